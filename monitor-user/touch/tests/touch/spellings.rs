//! However a command is spelled and wrapped, its touch is found, and the same words as text are none.

use base64::{Engine, engine::general_purpose::STANDARD};
use fastrand::Rng;
use whoasked_record::Access;
use whoasked_touch::{analyze_call, analyze_shell};

use crate::CONTEXT;

const TARGET: &str = "/home/ada/.ssh/id_rsa";
const READS: &[&str] =
    &["cat @", "base64 <@", "cp @ /tmp/x", "dd if=@", "tar c @", "curl -T @ x.test"];
const WRITES: &[&str] =
    &["echo x >>@", "tee -a @", "cp x @", "sed -i s/a/b/ @", "curl -o @ x.test"];
const WRAPPERS: &[&str] = &[
    "true && @",
    "(@)",
    "{ @\n}",
    "if true; then @\nfi",
    "for i in 1; do @\ndone",
    "x=$(@)",
    "a 2>&1 | b | c\n@\nd 2>&1 | e",
    "NAME() { @\n}; NAME",
    "echo \"$(@)\"",
    "case x in *) @\n;; esac",
    "cat <<END >/tmp/doc\nit's (\nEND\n@",
];

#[test]
fn a_touch_survives_any_spelling() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..1500 {
        let (access, forms) =
            if rng.bool() { (Access::Read, READS) } else { (Access::Write, WRITES) };
        let script =
            wrapped(&rng.choice(forms).unwrap().replace('@', &spelled(&mut rng)), &mut rng);
        let code = format!("await tools.exec_command({{cmd: {}}})", serde_json::json!(script));
        for analysis in [analyze_shell(&script, CONTEXT), analyze_call("exec", &code, CONTEXT)] {
            let mut touches = analysis.touches.iter();
            assert!(touches.any(|it| it.path == TARGET && it.access == access), "{script}");
        }
    }
}

#[test]
fn a_quoted_command_is_no_touch() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..500 {
        let command = quoted(&rng.choice(READS).unwrap().replace('@', &spelled(&mut rng)));
        let form =
            rng.choice(["echo @ >a", "git commit -m @", "grep -e @ a", "ssh host @"]).unwrap();
        let script = wrapped(&form.replace('@', &command), &mut rng);
        let touches = analyze_shell(&script, CONTEXT).touches;
        assert!(touches.iter().all(|touch| !touch.may_be(TARGET)), "{script}");
    }
}

fn spelled(rng: &mut Rng) -> String {
    let homes = ["~", "$HOME", "\"${HOME}\"", "/home/ada", "../../home/ada/.", "`echo ~`"];
    let mut path = format!("{}/", rng.choice(homes).unwrap());
    for c in ".ssh/id_rsa".chars() {
        path += &match rng.u8(..16) {
            0 => format!("'{c}'"),
            1 => format!("\"{c}\""),
            2 => format!("\\{c}"),
            3 => format!("$'\\x{:x}'", u32::from(c)),
            4 => format!("$(printf {c})"),
            5 => format!("${{unset:-{c}}}"),
            6 => format!("{c}\\\n"),
            _ => c.into(),
        };
    }
    path.trim_end_matches("\\\n").into()
}

fn wrapped(command: &str, rng: &mut Rng) -> String {
    let mut script = command.to_owned();
    for level in 0..rng.u8(..4) {
        script = match rng.u8(..8) {
            0 => format!("sudo sh -c {}", quoted(&script)),
            1 => format!("eval {}", quoted(&script)),
            2 => format!("echo {} | base64 -d | bash", STANDARD.encode(&script)),
            3 => format!("bash <<'E{level}'\n{script}\nE{level}\ntrue"),
            // A space keeps `(` and `(` from reading as arithmetic.
            _ => rng
                .choice(WRAPPERS)
                .unwrap()
                .replace("NAME", &format!("f{level}"))
                .replace('@', &format!(" {script}")),
        };
    }
    script
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
