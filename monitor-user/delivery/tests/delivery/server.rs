//! An HTTP server on loopback, with or without TLS.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivatePkcs8KeyDer};
use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub head: String,
    pub body: Vec<u8>,
}

type Answer = dyn Fn(&Request) -> (u16, Vec<u8>) + Send + Sync;

pub struct Server {
    pub url: String,
    /// The PEM of its certificate, if it has one.
    pub certificate: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn accepting() -> Self {
        Self::start(false, |_| (200, Vec::new()))
    }

    pub fn start(
        has_tls: bool,
        answer: impl Fn(&Request) -> (u16, Vec<u8>) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if has_tls { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let (certificate, tls) = has_tls.then(tls).unzip();
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let seen = requests.clone();
        let answer: Arc<Answer> = Arc::new(move |request| {
            seen.lock().unwrap().push(request.clone());
            answer(request)
        });
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (tls, answer) = (tls.clone(), answer.clone());
                socket.set_nodelay(true).unwrap();
                thread::spawn(move || match tls {
                    Some(tls) => {
                        let connection = ServerConnection::new(tls).unwrap();
                        serve(StreamOwned::new(connection, socket), &*answer)
                    }
                    None => serve(socket, &*answer),
                });
            }
        });
        Self { url, certificate: certificate.unwrap_or_default(), requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.requests().iter().map(|it| serde_json::from_slice(&it.body).unwrap()).collect()
    }
}

#[allow(deprecated, reason = "the client uses ring too")]
fn tls() -> (String, Arc<ServerConfig>) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap();
    (made.cert.pem(), Arc::new(config))
}

fn serve(stream: impl Read + Write, answer: &Answer) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(head.as_bytes()).unwrap();
        let length = parsed.headers.iter().find(|it| it.name == "content-length");
        let mut body = vec![0; length.map_or(0, |it| serde_json::from_slice(it.value).unwrap())];
        stream.read_exact(&mut body)?;
        let (method, target) = (parsed.method.unwrap().into(), parsed.path.unwrap().into());
        let (status, body) = answer(&Request { method, target, head, body });
        let length = body.len();
        let head =
            format!("HTTP/1.1 {status} X\r\nlocation: /moved\r\ncontent-length: {length}\r\n\r\n");
        stream.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
        stream.get_mut().flush()?;
    }
}
