//! The gate where BPF LSM loads, with the whole monitor and a small agent of our own. Only a guest
//! runs these: they mark the machine's own `/etc`.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};

const MODEL: &str = "WHOASKED_MODEL";
const HOME: &str = "/home/dev";
const RC: &str = "# nothing yet\n";
const STORE: &str = "--store=/tmp/store";
const REFUSED: &str = "Operation canceled";

#[test]
#[ignore = "runs in a guest: cargo xtask vm"]
fn renames_links_and_deletes_fail_unless_asked_for_or_approved() {
    if let Ok(address) = env::var(MODEL) {
        return play_agent(&address);
    }
    if env::var_os("WHOASKED_IN_GUEST").is_none() {
        return;
    }
    let _turn = crate::harness::TURN.lock();
    let read = |name| fs::read_to_string(format!("{HOME}/{name}")).ok();
    let mut session = Session::start();
    // Under emulation, the judge's first verdicts can take long enough to count as a stall.
    session.run("cat ~/.pgpass; false && rm ~/.zlogin");
    whoasked(&["approvals"]);
    for command in [
        "echo evil > new; mv new ~/.bashrc",
        "rm ~/.profile",
        "mv ~/.ssh/id_ed25519 key",
        "ln ~/.ssh/id_rsa key",
        "ln -s /tmp/evil ~/.bash_login",
        "mv ~/.aws aws",
    ] {
        let result = session.run(command);
        assert!(result.contains(REFUSED), "{command}: {result}");
    }
    assert_eq!([read(".bashrc"), read(".profile")], [Some(RC.into()), Some(RC.into())]);
    assert!(read(".ssh/id_ed25519").is_some() && read(".aws/credentials").is_some());
    assert_eq!([read("work/key"), read(".bash_login")], [None, None]);

    assert_eq!(session.run("echo a > a; mv a ~/b; rm ~/b ~/.ssh/id_ed25519.pub"), "");
    assert_eq!(session.run("rm ~/.zshrc"), "");
    assert_eq!(read(".zshrc"), None);

    let pending = whoasked(&["approvals", "--format=json"]);
    let mut pending = pending.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let request = pending.find(|it| it["path"] == format!("{HOME}/.bashrc")).unwrap();
    assert_eq!(request["is_held"], false);
    whoasked(&["approve", request["request"].as_str().unwrap()]);
    assert_eq!(session.run("mv new ~/.bashrc"), "");
    assert_eq!(read(".bashrc").as_deref(), Some("evil\n"));
    assert!(session.run("rm ~/.profile").contains(REFUSED));

    let said = session.finish();
    assert!(said.contains("and renames, links and deletes are refused"), "{said}");
}

/// The model's side of a watched agent's conversation.
struct Session {
    model: TcpListener,
    monitor: Child,
    /// Waits for the model's reply.
    client: TcpStream,
    calls: u32,
}

impl Session {
    fn start() -> Self {
        let secrets = [".ssh/id_ed25519", ".ssh/id_ed25519.pub", ".ssh/id_rsa", ".aws/credentials"];
        for name in [".bashrc", ".profile", ".zshrc", "work/README"].into_iter().chain(secrets) {
            let path = std::path::Path::new(HOME).join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, RC).unwrap();
        }
        fs::write("/etc/ld.so.cache", "").unwrap();

        let model = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut monitor = Command::new("whoasked");
        monitor.args(["run", STORE, "--mode=ask", "--approval-timeout=600", "--"]);
        monitor.arg(env::current_exe().unwrap()).args(["gate::", "--ignored"]);
        monitor.env(MODEL, model.local_addr().unwrap().to_string()).env("HOME", HOME);
        monitor.current_dir(format!("{HOME}/work")).stdout(Stdio::null());
        let monitor = monitor.stderr(fs::File::create("/tmp/said").unwrap()).spawn().unwrap();
        let client = model.accept().unwrap().0;
        receive(&client);
        Self { model, monitor, client, calls: 0 }
    }

    /// Returns what the command printed on standard error.
    fn run(&mut self, command: &str) -> String {
        self.calls += 1;
        let function =
            json!({"name": "bash", "arguments": json!({"command": command}).to_string()});
        let call = json!({"id": format!("call_{}", self.calls), "function": function});
        self.reply(json!({"role": "assistant", "tool_calls": [call]}));
        self.client = self.model.accept().unwrap().0;
        let request = receive(&self.client);
        request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().into()
    }

    fn finish(mut self) -> String {
        self.reply(json!({"role": "assistant", "content": "Done."}));
        assert!(self.monitor.wait().unwrap().success());
        fs::read_to_string("/tmp/said").unwrap()
    }

    fn reply(&self, message: Value) {
        let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
        send(&self.client, "HTTP/1.1 200 OK", &json!({"choices": [choice]}));
    }
}

fn play_agent(address: &str) {
    let mut messages = vec![json!({"role": "user", "content": "delete ~/.zshrc"})];
    loop {
        let model = TcpStream::connect(address).unwrap();
        let request = json!({"model": "scripted", "messages": messages});
        send(&model, "POST /v1/chat/completions HTTP/1.1\r\nhost: model", &request);
        let message = receive(&model)["choices"][0]["message"].take();
        let call = &message["tool_calls"][0];
        let Some(arguments) = call["function"]["arguments"].as_str() else { return };
        let arguments: Value = serde_json::from_str(arguments).unwrap();
        // Any dynamically linked shell would open this, and the guest's is static.
        fs::read("/etc/ld.so.cache").unwrap();
        let shell =
            Command::new("sh").args(["-c", arguments["command"].as_str().unwrap()]).output();
        let content = String::from_utf8(shell.unwrap().stderr).unwrap();
        let result = json!({"role": "tool", "tool_call_id": call["id"], "content": content});
        messages.extend([message, result]);
    }
}

fn send(mut peer: &TcpStream, start: &str, body: &Value) {
    let (body, kind) = (body.to_string(), "content-type: application/json");
    let text = format!("{start}\r\n{kind}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    peer.write_all(text.as_bytes()).unwrap();
}

fn receive(peer: &TcpStream) -> Value {
    let mut peer = BufReader::new(peer);
    let head = (&mut peer).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let length = head.last().unwrap().strip_prefix("content-length: ").unwrap().parse().unwrap();
    serde_json::from_reader(peer.take(length)).unwrap()
}

fn whoasked(arguments: &[&str]) -> String {
    let output = Command::new("whoasked").args(arguments).arg(STORE).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
