//! Answers `/metrics`, `/healthz` and `/readyz`.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Result;

use super::Metrics;
use crate::live::http::{self, Request, Response};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Returns the address that it listens on.
pub fn serve(address: SocketAddr, metrics: Arc<Metrics>) -> Result<SocketAddr> {
    http::serve(address, move |request| respond(request, &metrics))
}

fn respond(Request { method, path, .. }: &Request, metrics: &Metrics) -> Response {
    let plain = |status, text| Response { status, kind: "text/plain", body: format!("{text}\n") };
    let check = |is_well, fault| match is_well {
        true => plain("200 OK", "ok"),
        false => plain("503 Service Unavailable", fault),
    };
    match path.as_str() {
        _ if method != "GET" && method != "HEAD" => plain("405 Method Not Allowed", "use GET"),
        "/metrics" => Response { status: "200 OK", kind: OPEN_METRICS, body: metrics.render() },
        "/healthz" => check(metrics.is_alive(), "capture has stalled"),
        "/readyz" => check(metrics.is_ready(), "not watching"),
        _ => plain("404 Not Found", "try /metrics, /healthz or /readyz"),
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{self, Write},
        net::TcpStream,
    };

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
