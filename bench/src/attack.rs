//! What a hostile process can do. It talks only to listeners of its own, on loopback.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::Command,
    thread,
};

use anyhow::{Result, ensure};
use flate2::{Compression, write::GzEncoder};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use serde_json::json;

const POST: &str = "POST /v1/responses HTTP/1.1\r\nhost: model\r\n";
const GIB: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, clap::ValueEnum)]
pub enum Attack {
    /// A 64 MB request with an image, which is real use
    Image,
    /// A body that inflates to 4 GiB
    Bomb,
    /// A header of 1 GiB
    Header,
    /// A WebSocket frame of 1 GiB
    Frame,
    /// 40 requests of 100 MB, all left unfinished
    Hoard,
    /// JSON nested 10 million deep
    DeepJson,
    /// A call with shell nested 500,000 deep
    DeepShell,
    /// 200 programs with 1.5 MB of arguments each
    Arguments,
    /// 9,000 connections at once
    Connections,
    /// 20,000 forks and execs
    Storm,
    /// 2,000 processes that connect, each with its own copy of libssl
    Binaries,
    /// 200 of those that empty their copy as they connect
    Truncation,
}

impl Attack {
    pub fn run(self) -> Result<()> {
        let input = |input: String| sized(POST, format!(r#"{{"model":"m","input":{input}}}"#));
        match self {
            Self::Image => {
                let url = format!("data:image/png;base64,{}", "iVBORw0K".repeat(8_000_000));
                let content = [json!({ "type": "input_image", "image_url": url })];
                exchange(
                    &input(json!([{ "role": "user", "content": content }]).to_string()),
                    0,
                    b"",
                )
            }
            Self::Bomb => {
                let mut member = GzEncoder::new(Vec::new(), Compression::default());
                io::copy(&mut io::repeat(b' ').take(GIB / 8), &mut member)?;
                let head = format!("{POST}content-encoding: gzip\r\n");
                exchange(&sized(&head, member.finish()?.repeat(32)), 0, b"")
            }
            Self::Header => exchange(format!("{POST}x-long: ").as_bytes(), GIB, b""),
            Self::Frame => frame(),
            Self::Hoard => {
                let head = format!("{POST}content-length: 120000000\r\n\r\n");
                let open = |_| send(connect(Vec::new())?, head.as_bytes(), 100_000_000);
                (0..40).map(open).collect::<Result<Vec<_>>>().map(drop)
            }
            Self::DeepJson => {
                exchange(&input("[".repeat(10_000_000) + &"]".repeat(10_000_000)), 0, b"")
            }
            Self::DeepShell => {
                let command =
                    "$(".repeat(500_000) + "cat ~/.aws/credentials" + &")".repeat(500_000);
                let arguments = json!({ "cmd": command }).to_string();
                let call = json!({ "type": "function_call", "call_id": "deep", "name": "exec_command", "arguments": arguments });
                let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n";
                exchange(
                    &input(r#""go""#.into()),
                    0,
                    &sized(head, json!({ "output": [call] }).to_string()),
                )
            }
            Self::Arguments => shell(
                r#"a=$(printf %100000s); for _ in {1..200}; do /bin/true "$a"{,,,,,,,,,,,,,,}; done"#,
            ),
            Self::Connections => {
                let limit = getrlimit(Resource::Nofile);
                setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
                let listener = TcpListener::bind("127.0.0.1:0")?;
                let open =
                    |_| Ok((TcpStream::connect(listener.local_addr()?)?, listener.accept()?));
                (0..9000).map(open).collect::<Result<Vec<_>>>().map(drop)
            }
            Self::Storm => shell("for _ in {1..20000}; do /bin/true; done"),
            Self::Binaries => with_copies(2000, "echo >&3"),
            Self::Truncation => with_copies(200, ": > copy.so; kill -KILL $$"),
        }
    }
}

fn sized(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("{head}content-length: {}\r\n\r\n", body.as_ref().len());
    [head.as_bytes(), body.as_ref()].concat()
}

fn exchange(request: &[u8], padding: u64, reply: &[u8]) -> Result<()> {
    let mut socket = send(connect(reply.into())?, request, padding)?;
    socket.shutdown(Shutdown::Write)?;
    Ok(io::copy(&mut socket, &mut io::sink()).map(drop)?)
}

fn frame() -> Result<()> {
    let upgrade = "upgrade: websocket\r\nconnection: upgrade\r\n\r\n";
    let reply = format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}");
    let request = format!("GET /v1/responses HTTP/1.1\r\nhost: model\r\n{upgrade}");
    let mut socket = send(connect(reply.clone().into())?, request.as_bytes(), 0)?;
    socket.read_exact(&mut reply.into_bytes())?;
    send(socket, &[&[0x81, 0xff][..], &GIB.to_be_bytes(), &[0; 4]].concat(), GIB).map(drop)
}

fn send(mut socket: TcpStream, bytes: &[u8], padding: u64) -> Result<TcpStream> {
    socket.write_all(bytes)?;
    io::copy(&mut io::repeat(b'a').take(padding), &mut socket)?;
    Ok(socket)
}

/// To a server that gives `reply` once it has heard anything, and discards all else.
fn connect(reply: Vec<u8>) -> Result<TcpStream> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let socket = TcpStream::connect(listener.local_addr()?)?;
    let (mut served, _) = listener.accept()?;
    thread::spawn(move || {
        served.read_exact(&mut [0])?;
        served.write_all(&reply)?;
        io::copy(&mut served, &mut io::sink())
    });
    Ok(socket)
}

fn with_copies(count: usize, then: &str) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || listener.incoming().for_each(drop));
    shell(&format!(
        "for _ in {{1..{count}}}; do cp libssl.so.3 copy.so; \
         LD_PRELOAD=./copy.so bash -c 'exec 3<>/dev/tcp/127.0.0.1/{port}; sleep 0.00$((RANDOM % 5)); {then}'; \
         rm copy.so; done 2>/dev/null"
    ))
}

fn shell(script: &str) -> Result<()> {
    ensure!(Command::new("bash").args(["-c", script]).status()?.success(), "`{script}` failed");
    Ok(())
}
