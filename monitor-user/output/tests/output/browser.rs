//! Drives headless Chromium over its DevTools pipe.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --disable-dev-shm-usage \
    --hide-scrollbars --remote-debugging-pipe";

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    sent: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    /// Starts the program that `CHROMIUM` names, or `chromium`, and loads `page`.
    pub fn open(page: &Path) -> Self {
        let profile = TempDir::new().unwrap();
        let mut process = Command::new("sh")
            .args([
                "-c",
                r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 </dev/null >/dev/null"#,
                "sh",
            ])
            .args(FLAGS.split_whitespace())
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser =
            Self { process, replies, session: None, sent: 0, events: vec![], _profile: profile };

        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Network", "Log", "Runtime"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1200, 800);
        browser.events.clear();
        browser.call("Page.navigate", json!({ "url": format!("file://{}", page.display()) }));
        while browser.events("Page.loadEventFired").is_empty() {
            browser.receive();
        }
        browser
    }

    /// Evaluates `expression` once the page has been drawn.
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let frame = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))";
        let expression = format!("{frame}.then(() => {expression})");
        let request =
            json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
        let mut reply = self.call("Runtime.evaluate", request);
        assert!(reply["exceptionDetails"].is_null(), "{reply}");
        reply["result"]["value"].take()
    }

    pub fn search(&mut self, text: &str) {
        self.evaluate("{ search.focus(); search.select() }");
        self.call("Input.insertText", json!({ "text": text }));
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    pub fn prefer(&mut self, scheme: &str) {
        let feature = json!({ "name": "prefers-color-scheme", "value": scheme });
        self.call("Emulation.setEmulatedMedia", json!({ "features": [feature] }));
    }

    pub fn screenshot(&mut self, file: &Path) {
        let png = self.call("Page.captureScreenshot", json!({}));
        std::fs::write(file, BASE64_STANDARD.decode(png["data"].as_str().unwrap()).unwrap())
            .unwrap();
    }

    pub fn events(&self, method: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["method"] == method).collect()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut request = json!({ "id": self.sent, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        // If Chromium did not start, the read below says so.
        _ = self.process.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes());
        loop {
            if let Some(mut reply) = self.receive() {
                assert!(reply["error"].is_null(), "{method}: {reply}");
                return reply["result"].take();
            }
        }
    }

    /// Returns a reply, or keeps an event.
    fn receive(&mut self) -> Option<Value> {
        let mut bytes = Vec::new();
        self.replies.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "Chromium is not running: install it, or set CHROMIUM");
        let message: Value = serde_json::from_slice(&bytes).unwrap();
        if message["id"].is_null() {
            assert_ne!(message["method"], "Page.javascriptDialogOpening");
            self.events.push(message);
            return None;
        }
        Some(message)
    }
}

impl Drop for Browser {
    /// Chromium quits when its pipe closes, and `wait` closes it.
    fn drop(&mut self) {
        _ = self.process.wait();
    }
}
