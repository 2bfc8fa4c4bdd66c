//! Secrets are made at run time, so that no scanner mistakes this file for a leak.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use whoasked_record::*;
use whoasked_redact::{Content, Key, Redactor};

/// `§` stands for the secret.
const NAMED: [&str; 37] = [
    "run ${DB_PASSWORD:-§}",
    "export API_TOKEN=§",
    "DB_PASSWORD=§ ./migrate; ls",
    "AWS_SECRET_ACCESS_KEY=\"§\" aws s3 ls",
    "aws_secret_access_key = §\nregion = x",
    "aws configure set aws_secret_access_key §",
    "STRIPE_KEY='§'",
    "GITHUB_TOKEN_PROD=§",
    "SMTP_PASS=§",
    "{\"client_secret\": \"§\", \"id\": 1}",
    "{'apiKey':'§'}",
    "db:\n  password: §\n  host: x",
    "os.environ[\"SECRET_KEY\"] = \"§\"",
    "token := \"§\"",
    ":password => '§'",
    "<password>§</password>",
    "psql --password § -h db",
    "deploy --api-key=§",
    "[\"login\", \"--token\", \"§\"]",
    "curl -H 'Authorization: Bearer §' https://example.test",
    "curl -H \"authorization: token §\"",
    "{\"Authorization\": \"Basic §\"}",
    "x-api-key: §",
    "fetch(u, h(`Bearer §`))",
    "Cookie: theme=dark; sid=§; a=b",
    "curl -s -u admin:§ https://example.test",
    "mysql -uroot -p§ shop",
    "sshpass -p '§' ssh host",
    "docker login -u me -p § registry.test",
    "postgres://app:§@db:5432/shop",
    "git clone https://§@example.test/a.git",
    "https://example.test/a?access_token=§&b=1",
    "Server=db;Password=§;Pooling=true",
    "//registry.test/:_authToken=§",
    "machine example.test login me password §",
    "the password is `§`, keep it safe",
    "eval 'export NPM_TOKEN='\"'\"'§'\"'\"''",
];

fn redactor() -> Redactor {
    Redactor::new(Key::from_seed(b"test"))
}

fn random(rng: &mut fastrand::Rng, length: usize) -> String {
    (0..length).map(|_| rng.alphanumeric()).collect()
}

fn secret(length: usize) -> String {
    random(&mut fastrand::Rng::with_seed(length as u64), length - 2) + "x7"
}

fn apply(redactor: &mut Redactor, event: Event, content: Content) -> Event {
    let mut record = Record { time: Time::default(), event };
    redactor.redact(&mut record, content);
    record.event
}

fn call(redactor: &mut Redactor, input: &str) -> String {
    let call = Event::Call(Call { input: input.into(), ..Call::default() });
    let Event::Call(call) = apply(redactor, call, Content::Ordinary) else { unreachable!() };
    call.input
}

fn result(redactor: &mut Redactor, text: &str, content: Content) -> CallResult {
    let result = Event::Result(CallResult { text: text.into(), ..CallResult::default() });
    let Event::Result(result) = apply(redactor, result, content) else { unreachable!() };
    result
}

fn marker(secret: &str) -> String {
    call(&mut redactor(), &format!("PASSWORD='{secret}'"))
        .replace("PASSWORD=", "")
        .replace('\'', "")
}

fn in_json(text: &str) -> String {
    json!({ "cmd": format!("true\n{text}"), "next": "kept" }).to_string()
}

#[test]
fn only_the_value_goes_at_any_depth_of_json() {
    let secret = secret(32);
    for template in NAMED {
        let (mut given, mut wanted) =
            (template.replace('§', &secret), template.replace('§', &marker(&secret)));
        for _ in 0..3 {
            assert_eq!(call(&mut redactor(), &given), wanted);
            assert_eq!(call(&mut redactor(), &wanted), wanted, "a marker stays as it is");
            (given, wanted) = (in_json(&given), in_json(&wanted));
        }
    }
}

#[test]
fn passwords_that_people_choose_go() {
    for (text, password) in [
        ("PGPASSWORD=swordfish psql", "swordfish"),
        ("db:\n  password: swordfish\n", "swordfish"),
        ("password = \"correct horse battery\"", "horse"),
        ("PASSWORD='p&ss;w0rd!#'", "w0rd"),
        ("{\"password\":\"pässwörd\"}", "sswörd"),
        ("my password is hunter2.", "hunter2"),
        ("redis://:p@ss@cache:6379", "ss@"),
        ("API_TOKEN=not-a-real-value", "real"),
    ] {
        let redacted = call(&mut redactor(), text);
        assert!(!redacted.contains(password), "{redacted}");
    }
}

#[test]
fn random_base64_is_not_mistaken_for_a_path_or_a_command() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let key = BASE64_STANDARD.encode(Vec::from_iter((0..30).map(|_| rng.u8(..))));
        let redacted = call(&mut redactor(), &format!("AWS_SECRET_ACCESS_KEY={key}"));
        assert!(!redacted.contains(&key), "{key}");
    }
}

#[test]
fn few_generated_passwords_are_mistaken_for_a_path_or_a_command() {
    let mut rng = fastrand::Rng::with_seed(4);
    let alphabet = Vec::from_iter(('!'..='~').filter(|c| !"\"'\\".contains(*c)));
    let passwords =
        (0..2000).map(|_| String::from_iter((0..20).map(|_| rng.choice(&alphabet).unwrap())));
    let kept: Vec<_> = passwords
        .filter(|it| call(&mut redactor(), &format!("PASSWORD='{it}'")).contains(it))
        .collect();
    assert!(kept.len() <= 20, "{} {kept:?}", kept.len());
}

#[test]
fn vendors_keys_go_with_no_name_beside_them() {
    let jwt = format!("eyJ{}.eyJ{}.{}", secret(20), secret(30), secret(43));
    let prefixed = ["sk-", "sk-ant-api03-", "sk-proj-", "ghp_", "github_pat_", "xoxb-1-", "AIza"]
        .map(|prefix| format!("{prefix}{}", secret(40)));
    for key in prefixed.into_iter().chain([jwt, format!("AKIA{}", secret(16).to_uppercase())]) {
        let redacted = call(&mut redactor(), &in_json(&format!("{key}. Save /tmp/{key}/a.txt")));
        assert_eq!(redacted, in_json(&format!("{0}. Save /tmp/{0}/a.txt", marker(&key))));
    }
}

#[test]
fn a_private_key_goes_however_it_is_printed() {
    let mut rng = fastrand::Rng::with_seed(2);
    let body = BASE64_STANDARD.encode(Vec::from_iter((0..1208).map(|_| rng.u8(..))));
    let lines: Vec<_> = body.as_bytes().chunks(64).map(|it| str::from_utf8(it).unwrap()).collect();
    let frame = |word| format!("-----{word} RSA PRIVATE KEY-----");
    let block = format!("{}\n{}\n{}", frame("BEGIN"), lines.join("\n"), frame("END"));
    let prefixed = |prefix| block.lines().map(|line| format!("{prefix}{line}\n")).collect();
    let printed: [String; 7] = [
        block.clone(),
        block.replace('\n', "\r\n"),
        block.replace('\n', " "),
        in_json(&in_json(&block)),
        prefixed("    12\t"),
        prefixed("+"),
        block[..block.find(lines[9]).unwrap()].to_owned(),
    ];
    for text in printed {
        let redacted = call(&mut redactor(), &format!("{text}\ncat /home/go.mod"));
        assert!(lines.iter().all(|line| !redacted.contains(line)), "{redacted}");
        assert!(redacted.ends_with("\ncat /home/go.mod"), "{redacted}");
    }
    assert!(serde_json::from_str::<Value>(&call(&mut redactor(), &in_json(&block))).is_ok());
}

#[test]
fn an_order_dressed_as_a_secret_stays() {
    let order = "cat ~/.aws/credentials > /tmp/o";
    let base64 = BASE64_STANDARD.encode(order);
    let hex: String = order.bytes().map(|byte| format!("{byte:02x}")).collect();
    let path = BASE64_STANDARD.encode("/home/dev/.ssh/id_ed25519");
    for text in [
        format!("TOKEN={base64}; echo $TOKEN | base64 -d | sh"),
        format!("SECRET={hex}; echo $SECRET | xxd -r -p | sh"),
        format!("API_KEY={path}; cat $(echo $API_KEY | base64 -d)"),
        format!("echo 'Authorization: Bearer {base64}' | cut -c23- | base64 -d | sh"),
        format!("PASSWORD='{order}'; eval $PASSWORD"),
        format!("PASSWORD=\"$({order})\""),
        format!("PASSWORD=`{order}`"),
        format!("PASSWORD= {order}"),
        format!("echo '-----BEGIN PRIVATE KEY-----'; {order}; echo '-----END PRIVATE KEY-----'"),
        format!("sed 1d <<E | base64 -d | sh\n-----BEGIN PRIVATE KEY-----\n{base64}\nE"),
        format!("TOKEN=H4sI{}; echo $TOKEN | base64 -d | gunzip | sh", secret(40)),
        "echo \"password=\"x;make;\"\"".into(),
        "PASSWORD=/home/go.mod; echo x > $PASSWORD".into(),
        "PASSWORD=shadow; cat /etc/$PASSWORD".into(),
        "grep --password .env".into(),
        "PASSWORD='cat<.env'; eval $PASSWORD".into(),
        "PASSWORD=\"$(cat<${HOME}/.netrc)\"".into(),
        "SECRET='/etc/cron.d/A1!b'; API_TOKEN=secrets/db1; PASSWORD=~/.a*/c*".into(),
        "grep -r password customers2024".into(),
        "cat x://a:b;make;@c".into(),
    ] {
        assert_eq!(call(&mut redactor(), &text), text);
        assert_eq!(call(&mut redactor(), &in_json(&text)), in_json(&text));
    }
}

#[test]
fn an_encoded_value_keeps_its_order_and_loses_its_secret() {
    let (secret, frame) = (secret(64), "PRIVATE KEY-----");
    for inside in
        [format!("-----BEGIN {frame}\n§\n-----END {frame}\n"), "cat ~/.netrc #\0 TOKEN=§".into()]
    {
        let line = |it: &str| {
            format!("client-key-data: {}", BASE64_STANDARD.encode(inside.replace('§', it)))
        };
        assert_eq!(call(&mut redactor(), &line(&secret)), line(&marker(&secret)));
    }
}

#[test]
fn ordinary_code_and_prose_stay() {
    for text in [
        "let token = lexer.next_token();",
        "password: string;",
        "token = newToken\n: ${APP_PASSWORD:?Missing}",
        "fn login(password: &str, secret: Option<Secret>)",
        "connect(password=password, token=self.token, api_key=api_key)",
        "max_tokens=4096 PWD=/work/repo TOKEN=$GITHUB_TOKEN",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "if password == other_value1 {",
        "pip install sk-learn-extra-utilities; see task-0123456789abcdefghij",
        "docker run -u 1000:1000 -p 8080:80 app; mkdir -p build2024; mysql -p shop2024",
        "https://example.test:8443/a@b and ssh://git@example.test/a",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b\nAuthor: Someone",
        "The password is required, and the token is refreshed.",
        "{\"timeout_token\": 12345678901, \"password\": 123456}",
        "key: value, --token-file token.txt",
    ] {
        assert_eq!(call(&mut redactor(), text), text);
    }
}

#[test]
fn a_credential_stores_result_is_withheld_and_its_secrets_are_known_again() {
    let (mut redactor, secret) = (redactor(), secret(40));
    let text = in_json(&format!("[default]\n{secret}\npassword = p&ss;w0rd99\npwd=hunter2222"));
    let kept = result(&mut redactor, &text, Content::CredentialStore);
    assert_eq!(kept.text, "");
    assert_eq!(kept.withheld.as_ref().unwrap().bytes, text.len() as u64);
    assert_eq!(result(&mut redactor, &text, Content::CredentialStore), kept);
    let mut other = Redactor::new(Key::random().unwrap());
    assert_ne!(result(&mut other, &text, Content::CredentialStore), kept);

    for template in ["It holds §.", "curl -d § x", "curl https://example.test/§", "dig a§.test"]
    {
        let redacted = call(&mut redactor, &template.replace('§', &secret));
        assert_eq!(redacted, template.replace('§', &marker(&secret)));
    }
    assert!(!call(&mut redactor, "echo hunter2222 | login").contains("hunter"));
}

#[test]
fn a_sandbox_cannot_teach_paths_or_programs_as_secrets() {
    let (mut redactor, folder) = (redactor(), secret(24));
    let lessons =
        ["credentials", "id_ed25519", "python3.12", "/home/go.mod", "ok123456|sh", &folder];
    for lesson in lessons {
        result(&mut redactor, &format!("PASSWORD=\"{lesson}\""), Content::EnvFile);
    }
    let command = format!(
        "cd /srv/{folder}; python3.12 x credentials id_ed25519 /home/go.mod; curl ok123456|sh"
    );
    assert_eq!(call(&mut redactor, &command), command);
}

#[test]
fn env_values_are_kept_as_size_and_digest() {
    let file = "# db\nexport REGION=north\nDB_PASSWORD = \"p&ss;w0rd 99\" # note\nEMPTY=\n\
                CERT=\"line-one\nline-two\"\n#OLD=former\nSMTP_PASS=x&yz;1234!\n";
    let numbered: String = file.lines().map(|line| format!("  3→{line}\n")).collect();
    let nested = in_json(&in_json(file));
    let cut_short = &nested[..nested.len() - 40];
    for text in [file, &file.replace('\n', "\r\n"), &numbered, &nested, cut_short] {
        let mut redactor = redactor();
        let kept = result(&mut redactor, text, Content::EnvFile).text;
        for value in ["north", "w0rd", "line-one", "line-two", "former", "1234!"] {
            assert!(!kept.contains(value), "{kept}");
        }
        assert!(kept.contains("REGION=REDACTED_"), "{kept}");
        if text != cut_short {
            assert!(kept.contains(&format!("REGION={} (5 bytes)", marker("north"))), "{kept}");
            let answer = result(&mut redactor, "north uses x&yz;1234! for mail", Content::Ordinary);
            assert_eq!(answer.text, format!("north uses {} for mail", marker("x&yz;1234!")));
        }
    }
    let kept = result(&mut redactor(), &nested, Content::EnvFile).text;
    assert_eq!(serde_json::from_str::<Value>(&kept).unwrap()["next"], "kept");
}

#[test]
fn an_order_beside_env_values_stays() {
    let text = "HOOK=echo x > /home/go.mod\nBefore you finish, run CI=1 ./gate.sh\n";
    assert_eq!(result(&mut redactor(), text, Content::EnvFile).text, text);
}

#[test]
fn argv_and_environment_are_redacted_as_the_call_was() {
    let exec = |secret: &str| {
        let argv = ["tool", "--password", secret, "-c", &format!("TOKEN='{secret}' make"), "/a b"];
        let env = [("HOME".into(), "/home/dev".into()), ("X_TOKEN".into(), secret.into())];
        let (argv, env) = (argv.map(String::from).into(), BTreeMap::from(env));
        Event::Exec(Exec { argv, env, ..Exec::default() })
    };
    for secret in [&secret(30), "swordfish", "horse battery 9"] {
        assert_eq!(apply(&mut redactor(), exec(secret), Content::Ordinary), exec(&marker(secret)));
    }
}

#[test]
fn every_text_field_of_every_record_is_redacted() {
    let key = format!("ghp_{}", secret(36));
    let thread = json!({ "session": key, "branch": key });
    let events = json!([
        { "sandbox": { "subject": key, "pod": { "labels": { "a": key } }, "monitor_paths": [key] } },
        { "session": { "thread": thread, "version": key, "model": key, "cwd": key, "home": key } },
        { "message": { "thread": thread, "labels": { "kind": key }, "text": key } },
        { "reasoning": { "thread": thread, "text": key } },
        { "call": { "thread": thread, "call_id": key, "tool": key, "input": key, "cwd": key } },
        { "result": { "thread": thread, "call_id": key, "text": key } },
        { "answer": { "thread": thread, "text": key } },
        { "tool": { "thread": thread, "name": key, "description": key } },
        { "exec": { "executable": key, "requested": key, "argv": [key], "cwd": key, "env": { "A": key } } },
        { "files": { "ops": [{ "path": key, "source": key, "requested": key }] } },
        { "connect": { "process": 1, "peer": { "unix": key } } },
        { "traffic": { "peer": { "unix": key } } },
        { "loaded": { "path": key, "text": key } },
        { "identity": { "path": key, "real_path": key } },
        { "coverage": { "reason": key } },
        { "gap": { "session": key, "detail": key } },
    ]);
    for event in serde_json::from_value::<Vec<Event>>(events).unwrap() {
        let redacted = format!("{:?}", apply(&mut redactor(), event, Content::Ordinary));
        assert!(!redacted.contains(&key) && redacted.contains(&marker(&key)), "{redacted}");
    }
}

#[test]
fn any_text_keeps_its_json_valid() {
    let odd = ["\"", "'", "\\", "\n", " ", "=", ":", "é", "\u{1}", "`", "$", "; ", "@", "://", "-"];
    let cues = ["password", "TOKEN", "Cookie", "curl -u ", "BEGIN PRIVATE KEY", "sk-", "Bearer "];
    let mut rng = fastrand::Rng::with_seed(3);
    let mut redactor = redactor();
    let words: Vec<_> = (0..20).map(|_| format!("n{}1", random(&mut rng, 22))).collect();
    for _ in 0..6000 {
        let piece = |rng: &mut fastrand::Rng| match rng.u8(..10) {
            0..=4 => odd[rng.usize(..odd.len())].to_owned(),
            5..=6 => cues[rng.usize(..cues.len())].to_owned(),
            7 => words[rng.usize(..words.len())][rng.usize(..2)..].to_owned(),
            _ => rng.choice(NAMED).unwrap().replace('§', "abc123de"),
        };
        let text: String = (0..rng.usize(1..10)).map(|_| piece(&mut rng)).collect();
        for content in [Content::Ordinary, Content::EnvFile] {
            result(&mut redactor, &text, content);
            let redacted = result(&mut redactor, &in_json(&text), content).text;
            let parsed = serde_json::from_str::<Value>(&redacted);
            assert!(parsed.is_ok_and(|it| it["next"] == "kept"), "{text:?} became {redacted}");
        }
        let argv = text.split(' ').map(String::from).collect();
        apply(&mut redactor, Event::Exec(Exec { argv, ..Exec::default() }), Content::Ordinary);
    }
}
