//! As much HTTP as the monitor's endpoints need. Any pod may reach a port, so no client can make
//! another wait: a liveness probe that failed would get the monitor killed.

use std::{
    collections::VecDeque,
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};

/// With more, the oldest is closed.
const MAX_CLIENTS: usize = 64;
const MAX_REQUEST: usize = 16 << 10;
pub const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Request {
    pub method: String,
    /// Without the query.
    pub path: String,
    pub authorization: String,
    pub body: Vec<u8>,
}

pub struct Response {
    pub status: &'static str,
    pub kind: &'static str,
    pub body: String,
}

/// Returns the address that it listens on.
pub fn serve(
    address: SocketAddr,
    respond: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> Result<SocketAddr> {
    let listener =
        TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    let (address, respond) = (listener.local_addr()?, Arc::new(respond));
    thread::spawn(move || {
        let mut clients = VecDeque::<Weak<TcpStream>>::new();
        for client in listener.incoming() {
            let Ok(client) = client.map(Arc::new) else {
                thread::sleep(Duration::from_millis(100));
                continue;
            };
            clients.retain(|client| client.strong_count() > 0);
            if clients.len() >= MAX_CLIENTS
                && let Some(oldest) = clients.pop_front().and_then(|client| client.upgrade())
            {
                let _ = oldest.shutdown(Shutdown::Both);
            }
            clients.push_back(Arc::downgrade(&client));
            let respond = Arc::clone(&respond);
            let _ = thread::Builder::new().spawn(move || {
                client.set_read_timeout(Some(TIMEOUT))?;
                client.set_write_timeout(Some(TIMEOUT))?;
                answer(&*client, &*respond)
            });
        }
    });
    Ok(address)
}

pub fn answer(
    mut client: impl Read + Write,
    respond: impl Fn(&Request) -> Response,
) -> io::Result<()> {
    let request = read_request(&mut client)?;
    let Response { status, kind, body } = respond(&request);
    let length = body.len();
    let body = if request.method == "HEAD" { "" } else { &body };
    let head = format!("content-type: {kind}\r\ncontent-length: {length}\r\nconnection: close");
    client.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes())
}

fn read_request(client: &mut impl Read) -> io::Result<Request> {
    let (mut bytes, mut length) = (vec![0; MAX_REQUEST], 0);
    loop {
        length += match client.read(&mut bytes[length..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => read,
        };
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Request::new(&mut headers);
        let parsed = head.parse(&bytes[..length]).map_err(io::Error::other)?;
        let httparse::Status::Complete(start) = parsed else { continue };
        let header = |name| {
            let found = head.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
            found.map(|it| String::from_utf8_lossy(it.value).into_owned()).unwrap_or_default()
        };
        let wanted = header("content-length").trim().parse().unwrap_or(0);
        if let Some(body) = bytes[start..length].get(..wanted) {
            return Ok(Request {
                method: head.method.unwrap_or_default().into(),
                path: head.path.and_then(|it| it.split('?').next()).unwrap_or_default().into(),
                authorization: header("authorization"),
                body: body.into(),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_read_whole_wherever_it_is_split_and_never_in_part() {
        let text = b"POST /a?b HTTP/1.1\r\nAuthorization: x\r\nContent-Length: 2\r\n\r\n{}";
        for at in 1..text.len() {
            let request = read_request(&mut text[..at].chain(&text[at..])).unwrap();
            assert_eq!((&*request.path, &*request.authorization), ("/a", "x"));
            assert_eq!(request.body, b"{}");
            assert!(read_request(&mut &text[..at]).is_err());
        }
        let endless = b"POST / HTTP/1.1\r\ncontent-length: 99999999999\r\n\r\n";
        assert!(read_request(&mut endless.chain(io::repeat(0))).is_err());
    }
}
