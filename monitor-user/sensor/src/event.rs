//! Reads the ring's events into types.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use bytemuck::Pod;
use whoasked_events::{Bytes, Connect, Fork, Header, Notice, Paths, SocketEvent, kind};
use whoasked_record::Peer;

use crate::{Direction, paths::Texts};

pub enum RingEvent<'a> {
    Fork(&'a Fork),
    Arguments(&'a Bytes, &'a [u8]),
    Exec(Texts<'a>),
    Exit { status: i32 },
    File(Texts<'a>),
    Connect(&'a Connect),
    Handshake { socket: u64 },
    Bind { stream: u64, socket: u64 },
    Close(&'a SocketEvent),
    Plaintext(&'a Bytes, &'a [u8]),
    Mapped,
    LeaderExit,
    ForgottenCall,
    Unseen { route: usize },
}

pub fn parse(bytes: &[u8]) -> Option<(&Header, RingEvent<'_>)> {
    let (header, _) = split::<Header>(bytes)?;
    let texts = || split::<Paths>(bytes).map(|(head, text)| Texts { head, text });
    let socket = || split::<SocketEvent>(bytes).map(|(event, _)| event);
    let value = || split::<Notice>(bytes).map(|(notice, _)| notice.value);
    let chunk = || {
        split::<Bytes>(bytes)
            .and_then(|(head, rest)| Some((head, rest.get(..head.length as usize)?)))
    };
    let event = match header.kind {
        kind::FORK => RingEvent::Fork(split(bytes)?.0),
        kind::ARGUMENTS => chunk().map(|(head, bytes)| RingEvent::Arguments(head, bytes))?,
        kind::EXEC => RingEvent::Exec(texts()?),
        kind::EXIT => RingEvent::Exit { status: value()? as i32 },
        kind::FILE => RingEvent::File(texts()?),
        kind::CONNECT => RingEvent::Connect(split(bytes)?.0),
        kind::HANDSHAKE => RingEvent::Handshake { socket: socket()?.socket },
        kind::BIND => {
            socket().map(|it| RingEvent::Bind { stream: it.stream, socket: it.socket })?
        }
        kind::CLOSE => RingEvent::Close(socket()?),
        kind::SENT | kind::RECEIVED => {
            chunk().map(|(head, bytes)| RingEvent::Plaintext(head, bytes))?
        }
        kind::MAPPED => RingEvent::Mapped,
        kind::LEADER_EXIT => RingEvent::LeaderExit,
        kind::FORGOTTEN_CALL => RingEvent::ForgottenCall,
        kind::UNSEEN => RingEvent::Unseen { route: value()? as usize },
        _ => return None,
    };
    Some((header, event))
}

pub fn direction(chunk: &Bytes) -> Direction {
    if chunk.header.kind == kind::SENT { Direction::Sent } else { Direction::Received }
}

pub fn peer(connect: &Connect) -> Option<Peer> {
    let address = bytemuck::bytes_of(&connect.address);
    let address = address.get(..connect.address_bytes as usize).unwrap_or(address);
    let (family, rest) = address.split_first_chunk()?;
    let port = || rest.first_chunk().copied().map(u16::from_be_bytes);
    match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => {
            let ip = Ipv4Addr::from(*rest.get(2..)?.first_chunk()?);
            Some(Peer::Ip(SocketAddr::new(ip.into(), port()?)))
        }
        libc::AF_INET6 => {
            let ip = Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?);
            Some(Peer::Ip(SocketAddr::new(ip.to_canonical(), port()?)))
        }
        libc::AF_UNIX => {
            let (sign, name) = rest.strip_prefix(&[0]).map_or(("", rest), |name| ("@", name));
            let name = name.split(|byte| *byte == 0).next()?;
            Some(Peer::Unix(format!("{sign}{}", String::from_utf8_lossy(name))))
        }
        _ => None,
    }
}

fn split<T: Pod>(bytes: &[u8]) -> Option<(&T, &[u8])> {
    let (head, rest) = bytes.split_at_checked(size_of::<T>())?;
    Some((bytemuck::try_from_bytes(head).ok()?, rest))
}
