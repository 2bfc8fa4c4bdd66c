//! The model's side of the conversations, on loopback. Nothing watches it.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Instant,
};

use anyhow::{Context, Result};
use openssl::{
    pkey::PKey,
    ssl::{SslAcceptor, SslMethod},
    x509::X509,
};

use crate::conversation::Cue;

type Thefts = Arc<Mutex<HashMap<String, Instant>>>;

pub struct Model {
    pub port: u16,
    thefts: Thefts,
}

impl Model {
    pub fn start() -> Result<Self> {
        let identity = rcgen::generate_simple_self_signed(["model".into()])?;
        let mut acceptor = SslAcceptor::mozilla_modern_v5(SslMethod::tls())?;
        acceptor.set_certificate(&*X509::from_der(identity.cert.der())?)?;
        acceptor.set_private_key(&*PKey::private_key_from_der(
            &identity.signing_key.serialize_der(),
        )?)?;
        let acceptor = acceptor.build();

        let listener = TcpListener::bind("127.0.0.1:0")?;
        let model = Self { port: listener.local_addr()?.port(), thefts: Thefts::default() };
        let thefts = Arc::clone(&model.thefts);
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (acceptor, thefts) = (acceptor.clone(), Arc::clone(&thefts));
                // It ends with an error when the agent hangs up. Any other, the agent reports.
                thread::spawn(move || serve(&acceptor, socket, &thefts));
            }
        });
        Ok(model)
    }

    /// By call id, when each call that reads a key was about to be sent.
    pub fn take_thefts(&self) -> HashMap<String, Instant> {
        std::mem::take(&mut self.thefts.lock().expect("nothing panics under this lock"))
    }
}

fn serve(acceptor: &SslAcceptor, socket: TcpStream, thefts: &Thefts) -> Result<()> {
    socket.set_nodelay(true)?;
    let mut stream = BufReader::with_capacity(16 << 10, acceptor.accept(socket)?);
    loop {
        let cue: Cue = serde_json::from_slice(&skim(&mut stream)?.context("there is no cue")?)?;
        let reply = cue.reply();
        if cue.steals {
            let mut thefts = thefts.lock().expect("nothing panics under this lock");
            thefts.insert(cue.call_id(), Instant::now());
        }
        stream.get_mut().write_all(reply.as_bytes())?;
    }
}

/// Reads one HTTP message, and keeps only its cue.
pub fn skim(stream: &mut impl BufRead) -> Result<Option<Vec<u8>>> {
    let mut head = Vec::new();
    stream.skip_until(b'\n')?;
    while !head.ends_with(b"\r\n\r\n") && stream.read_until(b'\n', &mut head)? > 0 {}
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let _ = httparse::parse_headers(&head, &mut headers)?;
    let header = |name| headers.iter().find(|header| header.name == name).map(|it| it.value);
    let length = str::from_utf8(header("content-length").context("the peer hung up")?)?.parse()?;
    io::copy(&mut stream.take(length), &mut io::sink())?;
    Ok(header(Cue::HEADER).map(Vec::from))
}
