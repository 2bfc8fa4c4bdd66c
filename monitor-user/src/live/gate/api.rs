//! The approval API: on a socket in the store for root, and on a port for the holder of a token.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::SocketAddr,
    os::{
        fd::AsRawFd,
        unix::net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    str::FromStr,
    sync::mpsc::{self, Receiver, Sender},
    thread,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::{net::sockopt::socket_peercred, process::geteuid};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use whoasked_output::Request as Pending;
use whoasked_record::{Decision, How};
use whoasked_sensor::gate::Roll;

use crate::live::http::{self, Request, Response};

const SOCKET: &str = "approvals.sock";
const MAX_NAME_BYTES: usize = 200;
const MIN_TOKEN_BYTES: usize = 16;

/// For the capture loop, which owns the requests.
pub enum Errand {
    List(Sender<Vec<Pending>>),
    Decide { id: String, approved: bool, how: How, by: String, reply: Sender<Decision> },
}

/// All that the monitor knows of the token, so that root in a sandbox has nothing to steal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenHash([u8; 32]);

pub struct Server {
    pub errands: Receiver<Errand>,
    socket: Socket,
}

/// The folder stays open, since a socket's path may have only 107 bytes.
struct Socket(File);

#[derive(Serialize, Deserialize)]
struct Answer {
    by: String,
}

#[derive(Serialize, Deserialize)]
struct Failure {
    error: String,
}

impl Server {
    pub fn start(store: &Path, roll: Roll, port: Option<(SocketAddr, TokenHash)>) -> Result<Self> {
        let (sender, errands) = mpsc::channel();
        let socket = Socket(File::open(store)?);
        // The store has one writer, so any socket there is a dead monitor's.
        let _ = fs::remove_file(socket.path());
        let listener = UnixListener::bind(socket.path())
            .with_context(|| format!("cannot listen on {}", store.join(SOCKET).display()))?;
        if let Some((address, hash)) = port {
            let sender = sender.clone();
            http::serve(address, move |request| match hash.admits(&request.authorization) {
                true => respond(request, How::Api, &sender),
                false => {
                    fail("401 Unauthorized", "give the token as `Authorization: Bearer TOKEN`")
                }
            })?;
        }
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (refusal, sender) = (refusal(&client, &roll), sender.clone());
                let _ = thread::Builder::new().spawn(move || {
                    client.set_read_timeout(Some(http::TIMEOUT))?;
                    http::answer(client, |request| match refusal {
                        Some(why) => fail("403 Forbidden", why),
                        None => respond(request, How::Command, &sender),
                    })
                });
            }
        });
        Ok(Self { errands, socket })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.socket.path());
    }
}

pub fn list(store: &Path) -> Result<Vec<Pending>> {
    call(store, "GET /approvals", "")
}

pub fn decide(store: &Path, id: &str, approves: bool, by: String) -> Result<Decision> {
    ensure!(id.bytes().all(|it| it.is_ascii_hexdigit()), "{id:?} is not the id of a request");
    let verb = if approves { "approve" } else { "deny" };
    call(store, &format!("POST /approvals/{id}/{verb}"), &serde_json::to_string(&Answer { by })?)
}

fn call<T: DeserializeOwned>(store: &Path, line: &str, body: &str) -> Result<T> {
    let connected = File::open(store).map(Socket).and_then(|it| UnixStream::connect(it.path()));
    let mut monitor = connected.map_err(|cause| match cause.kind() {
        std::io::ErrorKind::PermissionDenied => anyhow!("only root can answer requests: use sudo"),
        _ => anyhow!("no monitor with --mode deny or ask is using {} ({cause})", store.display()),
    })?;
    // The agent's account may own the store, and could put a socket of its own there.
    ensure!(socket_peercred(&monitor)?.uid == geteuid(), "another user listens in this store");
    monitor.set_read_timeout(Some(3 * http::TIMEOUT))?;
    write!(monitor, "{line} HTTP/1.1\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    let mut text = String::new();
    monitor.read_to_string(&mut text).context("the monitor does not answer")?;
    let (head, body) = text.split_once("\r\n\r\n").context("the monitor has gone")?;
    if !head.starts_with("HTTP/1.1 200 ") {
        bail!(serde_json::from_str::<Failure>(body)?.error);
    }
    Ok(serde_json::from_str(body)?)
}

/// The agent's own account will not do: it could have any unwatched program of its own ask for it.
fn refusal(client: &UnixStream, roll: &Roll) -> Option<&'static str> {
    let Ok(peer) = socket_peercred(client) else { return Some("the caller is unknown") };
    if !roll.is_stranger(peer.pid.as_raw_pid() as u32) {
        return Some("a watched process can neither see nor answer requests");
    }
    (peer.uid != geteuid()).then_some("only root can answer requests: use sudo")
}

fn respond(request: &Request, how: How, errands: &Sender<Errand>) -> Response {
    let names: Vec<_> = request.path.trim_matches('/').split('/').collect();
    match (request.method.as_str(), &names[..]) {
        ("GET", ["approvals"]) => match run(errands, Errand::List) {
            Some(pending) => json("200 OK", &pending),
            None => fail("503 Service Unavailable", "the monitor is stopping"),
        },
        ("POST", ["approvals", id, verb @ ("approve" | "deny")]) => {
            let by =
                serde_json::from_slice(&request.body).map(|Answer { by }| by.trim().to_owned());
            let Some(by) = by.ok().filter(|by| (1..=MAX_NAME_BYTES).contains(&by.len())) else {
                return fail("400 Bad Request", r#"send {"by": "NAME"}, with 1 to 200 bytes"#);
            };
            let (id, approved) = (id.to_string(), *verb == "approve");
            match run(errands, |reply| Errand::Decide { id, approved, how, by, reply }) {
                Some(decision) => json("200 OK", &decision),
                None => fail("404 Not Found", "no such request waits: it may have been decided"),
            }
        }
        _ => fail("404 Not Found", "try GET /approvals, or POST /approvals/ID/approve or deny"),
    }
}

fn run<T>(errands: &Sender<Errand>, errand: impl FnOnce(Sender<T>) -> Errand) -> Option<T> {
    let (reply, replies) = mpsc::channel();
    errands.send(errand(reply)).ok()?;
    replies.recv().ok()
}

fn fail(status: &'static str, error: &str) -> Response {
    json(status, &Failure { error: error.into() })
}

fn json(status: &'static str, value: &impl Serialize) -> Response {
    let body = whoasked_output::json(value).expect("an answer is valid JSON") + "\n";
    Response { status, kind: "application/json", body }
}

impl Socket {
    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}/{SOCKET}", self.0.as_raw_fd()).into()
    }
}

impl TokenHash {
    /// Comparing hashes tells a timer nothing of the token.
    fn admits(&self, authorization: &str) -> bool {
        let (scheme, token) = authorization.trim().split_once(' ').unwrap_or_default();
        let is_it = |end| Sha256::new().chain_update(token).chain_update(end).finalize() == self.0;
        // `echo "$TOKEN" | sha256sum` hashes a line feed too.
        scheme.eq_ignore_ascii_case("bearer")
            && token.len() >= MIN_TOKEN_BYTES
            && ["", "\n"].into_iter().any(is_it)
    }
}

impl FromStr for TokenHash {
    type Err = &'static str;

    /// Takes the whole line that `sha256sum` prints, too.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.split_whitespace().next().unwrap_or_default().chars();
        let digits: Option<Vec<_>> = digits.map(|digit| Some(digit.to_digit(16)? as u8)).collect();
        let digits = digits.filter(|digits| digits.len() == 64);
        let digits = digits.ok_or("expected the 64 hex digits that `sha256sum` prints")?;
        Ok(Self(std::array::from_fn(|at| digits[2 * at] << 4 | digits[2 * at + 1])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash(text: &str) -> TokenHash {
        let digits: String = Sha256::digest(text).iter().map(|it| format!("{it:02X}")).collect();
        format!("{digits}  -\n").parse().unwrap()
    }

    #[test]
    fn only_the_token_itself_is_admitted_and_never_a_short_one() {
        const TOKEN: &str = "0123456789abcdef";
        for known in [hash(TOKEN), hash(&format!("{TOKEN}\n"))] {
            assert!(known.admits(&format!("bearer {TOKEN}")));
            let wrong = ["", TOKEN, "Bearer", "Bearer 0123456789abcdeg", "Basic 0123456789abcdef"];
            assert!(!wrong.into_iter().any(|it| known.admits(it)));
        }
        assert!(!hash("").admits("Bearer ") && !hash("short").admits("Bearer short"));
        assert!(["", TOKEN, &"é".repeat(32)].iter().all(|it| it.parse::<TokenHash>().is_err()));
    }
}
