//! A server that answers each message with its bytes reversed, and clients for it.

use std::{
    ffi::{c_int, c_void},
    fs,
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    os::fd::AsRawFd,
    sync::Arc,
    thread,
};

use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
    SupportedProtocolVersion, crypto::CryptoProvider, pki_types::PrivateKeyDer,
};

use crate::harness::Stage;

/// Leaves its port and certificate in the actor's folder.
pub fn serve(stage: &Stage) {
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
    let builder = ServerConfig::builder_with_provider(default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(builder.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    fs::write(stage.path("address"), listener.local_addr().unwrap().to_string()).unwrap();
    fs::write(stage.path("certificate"), made.cert.der()).unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let tls = ServerConnection::new(Arc::clone(&config)).unwrap();
            thread::spawn(move || {
                let mut first = [0];
                socket.peek(&mut first)?;
                if first == [0x16] { answer(StreamOwned::new(tls, socket)) } else { answer(socket) }
            });
        }
    });
}

fn answer(mut stream: impl Read + Write) -> io::Result<()> {
    loop {
        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        let mut body = vec![0; u32::from_be_bytes(length) as usize];
        stream.read_exact(&mut body)?;
        stream.write_all(&reply_to(&[&length, &*body].concat()))?;
        stream.flush()?;
    }
}

#[allow(deprecated, reason = "a loopback test needs no post-quantum key exchange")]
fn default_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// A length, and that many bytes.
pub fn message(length: u32) -> Vec<u8> {
    let mut message = vec![0; 4 + length as usize];
    fastrand::Rng::with_seed(length.into()).fill(&mut message);
    message[..4].copy_from_slice(&length.to_be_bytes());
    message
}

pub fn reply_to(message: &[u8]) -> Vec<u8> {
    message.iter().rev().take(40_000).copied().collect()
}

pub fn exchange(stream: &mut (impl Read + Write), length: u32) {
    let message = message(length);
    stream.write_all(&message).unwrap();
    let mut reply = reply_to(&message);
    stream.read_exact(&mut reply).unwrap();
}

pub fn plain() -> TcpStream {
    TcpStream::connect(fs::read_to_string("address").unwrap()).unwrap()
}

pub fn rustls(version: &'static SupportedProtocolVersion) -> impl Read + Write {
    rustls_on(default_provider(), version)
}

pub fn rustls_chacha(version: &'static SupportedProtocolVersion) -> impl Read + Write {
    let mut provider = default_provider();
    provider.cipher_suites.retain(|it| it.suite().as_str().is_some_and(|it| it.contains("CHACHA")));
    rustls_on(provider, version)
}

fn rustls_on(
    provider: CryptoProvider,
    version: &'static SupportedProtocolVersion,
) -> impl Read + Write {
    let mut roots = RootCertStore::empty();
    roots.add(fs::read("certificate").unwrap().into()).unwrap();
    let builder = ClientConfig::builder_with_provider(provider.into());
    let builder = builder.with_protocol_versions(&[version]).unwrap();
    let config = Arc::new(builder.with_root_certificates(roots).with_no_client_auth());
    StreamOwned::new(
        ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap(),
        plain(),
    )
}

#[link(name = "libssl.so.3", modifiers = "+verbatim")]
unsafe extern "C" {
    fn TLS_client_method() -> *mut c_void;
    fn SSL_CTX_new(method: *mut c_void) -> *mut c_void;
    fn SSL_new(context: *mut c_void) -> *mut c_void;
    fn SSL_set_fd(ssl: *mut c_void, descriptor: c_int) -> c_int;
    fn SSL_connect(ssl: *mut c_void) -> c_int;
    fn SSL_write_ex(ssl: *mut c_void, bytes: *const u8, length: usize, done: &mut usize) -> c_int;
    fn SSL_read(ssl: *mut c_void, bytes: *mut u8, length: c_int) -> c_int;
    fn SSL_free(ssl: *mut c_void);
}

pub struct OpenSsl {
    ssl: *mut c_void,
    _socket: TcpStream,
}

pub fn openssl() -> OpenSsl {
    let socket = plain();
    // SAFETY: each call gets what the one before returned, and the socket outlives the object.
    unsafe {
        let ssl = SSL_new(SSL_CTX_new(TLS_client_method()));
        assert_eq!((SSL_set_fd(ssl, socket.as_raw_fd()), SSL_connect(ssl)), (1, 1));
        OpenSsl { ssl, _socket: socket }
    }
}

impl Read for OpenSsl {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the buffer is as long as is said.
        Ok(unsafe { SSL_read(self.ssl, bytes.as_mut_ptr(), bytes.len() as c_int) }.max(0) as usize)
    }
}

impl Write for OpenSsl {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut done = 0;
        // SAFETY: the buffer is as long as is said.
        unsafe { SSL_write_ex(self.ssl, bytes.as_ptr(), bytes.len(), &mut done) };
        Ok(done)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for OpenSsl {
    fn drop(&mut self) {
        // SAFETY: nothing uses the object after this.
        unsafe { SSL_free(self.ssl) }
    }
}
