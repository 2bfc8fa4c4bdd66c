//! Answers `/metrics`, `/healthz` and `/readyz`. Any pod may reach the port, so no client can make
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

use super::Metrics;

/// With more, the oldest is closed.
const MAX_CLIENTS: usize = 64;
const MAX_REQUEST: usize = 16 << 10;
const TIMEOUT: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Returns the address that it listens on.
pub fn serve(address: SocketAddr, metrics: Arc<Metrics>) -> Result<SocketAddr> {
    let listener =
        TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    let address = listener.local_addr()?;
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
            let metrics = Arc::clone(&metrics);
            let _ = thread::Builder::new().spawn(move || answer(&client, &metrics));
        }
    });
    Ok(address)
}

fn answer(mut client: &TcpStream, metrics: &Metrics) -> io::Result<()> {
    client.set_read_timeout(Some(TIMEOUT))?;
    client.set_write_timeout(Some(TIMEOUT))?;
    let (method, target) = read_request(client)?;
    let plain = |status, text: &str| (status, "text/plain", format!("{text}\n"));
    let check = |is_well, fault| match is_well {
        true => plain("200 OK", "ok"),
        false => plain("503 Service Unavailable", fault),
    };
    let (status, kind, body) = match target.split('?').next().unwrap_or_default() {
        _ if method != "GET" && method != "HEAD" => plain("405 Method Not Allowed", "use GET"),
        "/metrics" => ("200 OK", OPEN_METRICS, metrics.render()),
        "/healthz" => check(metrics.is_alive(), "capture has stalled"),
        "/readyz" => check(metrics.is_ready(), "not watching"),
        _ => plain("404 Not Found", "try /metrics, /healthz or /readyz"),
    };
    let length = body.len();
    let body = if method == "HEAD" { "" } else { &body };
    let head = format!("content-type: {kind}\r\ncontent-length: {length}\r\nconnection: close");
    client.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes())
}

/// The method and the target.
fn read_request(mut client: &TcpStream) -> io::Result<(String, String)> {
    let (mut bytes, mut length) = (vec![0; MAX_REQUEST], 0);
    loop {
        length += match client.read(&mut bytes[length..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => read,
        };
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&bytes[..length]).map_err(io::Error::other)?.is_complete() {
            let text = |part: Option<&str>| part.unwrap_or_default().to_owned();
            return Ok((text(request.method), text(request.path)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(address: SocketAddr, path: &str) -> String {
        let mut server = TcpStream::connect(address).unwrap();
        write!(server, "GET {path} HTTP/1.1\r\nhost: monitor\r\n\r\n").unwrap();
        io::read_to_string(server).unwrap()
    }

    #[test]
    fn probes_are_answered_while_silent_clients_crowd_the_port() {
        let metrics = Arc::new(Metrics::new());
        let address = serve("127.0.0.1:0".parse().unwrap(), Arc::clone(&metrics)).unwrap();
        let _crowd: Vec<_> = (0..100).map(|_| TcpStream::connect(address).unwrap()).collect();

        assert!(get(address, "/healthz").starts_with("HTTP/1.1 200 "));
        assert!(get(address, "/readyz").starts_with("HTTP/1.1 503 "));
        metrics.set_ready(true);
        assert!(get(address, "/readyz?verbose").starts_with("HTTP/1.1 200 "));
        assert!(get(address, "/metrics").ends_with("# EOF\n"));
        assert!(get(address, "/alerts.jsonl").starts_with("HTTP/1.1 404 "));
    }
}
