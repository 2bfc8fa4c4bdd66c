//! The watched process: an OpenSSL client that talks as an agent does, and times itself.

use std::{
    fs::{self, File},
    hint::black_box,
    io::{self, BufReader, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use openssl::ssl::{Ssl, SslContext, SslMethod, SslStream};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    attack::Attack,
    conversation::{Corpus, Session, Style},
    model::skim,
};

#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    Talk(Talk),
    /// Opens and closes a file this many times.
    Open(PathBuf, u32),
    /// Makes this many system calls that do nothing.
    Idle(u32),
    Attack(Attack),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Talk {
    /// This many new sessions replace the earlier ones. With 0, those go on.
    pub new_sessions: usize,
    /// For each session. The sessions take turns.
    pub turns: usize,
    pub result_bytes: usize,
    pub write_bytes: usize,
    /// The most that is written in a second.
    pub rate: Option<f64>,
    /// If given, all of this is repeated for so long.
    pub duration: Option<Duration>,
    pub style: Style,
}

impl Default for Talk {
    fn default() -> Self {
        Self {
            new_sessions: 1,
            turns: 50,
            result_bytes: 4 << 10,
            write_bytes: 16 << 10,
            rate: None,
            duration: None,
            style: Style::default(),
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Writes of the full size, opens or system calls.
    pub timed: u32,
    pub time: Duration,
    pub calls: u64,
    pub sent_bytes: u64,
    pub elapsed: Duration,
}

impl Outcome {
    pub fn mean_micros(self) -> f64 {
        self.time.as_secs_f64() * 1e6 / f64::from(self.timed)
    }
}

struct Agent {
    port: u16,
    corpus: Corpus,
    tls: SslContext,
    sessions: Vec<(Session, BufReader<SslStream<TcpStream>>)>,
    last_id: u64,
}

pub fn run(port: u16, corpus: &Path) -> Result<()> {
    let mut agent = Agent {
        port,
        corpus: Corpus(fs::read_to_string(corpus)?),
        tls: SslContext::builder(SslMethod::tls_client())?.build(),
        sessions: Vec::new(),
        last_id: u64::from(std::process::id()) << 32,
    };
    for line in io::stdin().lines() {
        let outcome = match serde_json::from_str(&line?)? {
            Order::Talk(talk) => agent.talk(talk)?,
            Order::Open(path, times) => repeat(times, || File::open(&path).map(drop))?,
            Order::Attack(attack) => attack.run().map(|()| Outcome::default())?,
            Order::Idle(times) => repeat(times, || {
                black_box(rustix::process::getppid());
                Ok(())
            })?,
        };
        println!("{}", json!(outcome));
    }
    Ok(())
}

fn repeat(timed: u32, act: impl Fn() -> io::Result<()>) -> Result<Outcome> {
    let start = Instant::now();
    (0..timed).try_for_each(|_| act())?;
    Ok(Outcome { timed, time: start.elapsed(), ..Outcome::default() })
}

impl Agent {
    fn talk(&mut self, talk: Talk) -> Result<Outcome> {
        let (start, mut outcome) = (Instant::now(), Outcome::default());
        let mut pace = Pace { rate: talk.rate, due: start };
        loop {
            if talk.new_sessions > 0 {
                self.sessions =
                    (0..talk.new_sessions).map(|_| self.begin()).collect::<Result<_>>()?;
            }
            for index in std::iter::repeat_n(0..self.sessions.len(), talk.turns).flatten() {
                let (session, stream) = &mut self.sessions[index];
                let request = session.request(&self.corpus, talk.result_bytes, talk.style);
                for bytes in request.as_bytes().chunks(talk.write_bytes) {
                    pace.admit(bytes.len());
                    let before = Instant::now();
                    stream.get_mut().write_all(bytes)?;
                    if bytes.len() == talk.write_bytes {
                        outcome.time += before.elapsed();
                        outcome.timed += 1;
                    }
                }
                skim(stream)?;
                outcome.calls += 1;
                outcome.sent_bytes += request.len() as u64;
                outcome.elapsed = start.elapsed();
                if talk.duration.is_some_and(|duration| outcome.elapsed >= duration) {
                    return Ok(outcome);
                }
            }
            if talk.duration.is_none() {
                return Ok(outcome);
            }
        }
    }

    fn begin(&mut self) -> Result<(Session, BufReader<SslStream<TcpStream>>)> {
        let socket = TcpStream::connect(("127.0.0.1", self.port))?;
        socket.set_nodelay(true)?;
        let stream = BufReader::with_capacity(16 << 10, Ssl::new(&self.tls)?.connect(socket)?);
        self.last_id += 1;
        Ok((Session::new(self.last_id, &self.corpus), stream))
    }
}

/// Spreads writes evenly.
struct Pace {
    rate: Option<f64>,
    due: Instant,
}

impl Pace {
    /// After a delay, it catches up by no more than this, so that it makes no burst.
    const SLACK: Duration = Duration::from_millis(1);

    fn admit(&mut self, bytes: usize) {
        let Some(rate) = self.rate else { return };
        let now = Instant::now();
        thread::sleep(self.due.saturating_duration_since(now));
        self.due = self.due.max(now - Self::SLACK) + Duration::from_secs_f64(bytes as f64 / rate);
    }
}
