//! The line between the monitor and the keeper.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::{BorrowedFd, OwnedFd},
    sync::Arc,
};

use rustix::{
    io::{Errno, retry_on_intr},
    net::{
        AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, sendmsg, socketpair,
    },
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use whoasked_record::Held;

use super::Guarded;

/// Two of the longest paths, with every byte escaped.
const MAX_MESSAGE_BYTES: usize = 96 << 10;

/// From the monitor. Those that are about a file come with a descriptor for it.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// With the table of watched processes.
    Begin {
        paces_programs: bool,
    },
    Beat,
    Admit {
        sandbox: u32,
        will: String,
    },
    Forget {
        sandbox: u32,
    },
    Mark {
        sandbox: u32,
        mark: Mark,
    },
    Unmark {
        sandbox: u32,
    },
    /// Whatever file comes to have this real path is guarded.
    Name {
        sandbox: u32,
        real: String,
        guard: Guard,
    },
    /// Its descriptor is closed, which shows that all earlier orders are carried out.
    Settle,
    /// The judge objects, and a person is being asked.
    Wait {
        token: u64,
    },
    Answer {
        token: u64,
        allows: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mark {
    File(Guard),
    /// Without `all`, only the entries that have a [`Order::Name`] are guarded.
    Folder {
        real: String,
        all: Option<Guard>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Guard {
    /// As the policy has it, whatever symlinks lie in it.
    pub name: String,
    pub guarded: Guarded,
}

/// From the keeper.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Ready,
    /// Without `held`, a new program waits only until the monitor has caught up with it.
    Question {
        token: u64,
        sandbox: u32,
        time: u64,
        held: Option<Held>,
    },
    /// The monitor is taken to have stalled, and no question is open any more.
    Opened,
    Lapse {
        sandbox: u32,
        detail: String,
    },
}

#[derive(Clone)]
pub struct Link(pub Arc<OwnedFd>);

impl Link {
    /// Our end, and the keeper's.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        Ok((Self(Arc::new(ours)), theirs))
    }

    /// Waits for room. The keeper reads promptly, or else is killed.
    pub fn order(&self, order: &Order, file: Option<BorrowedFd<'_>>) {
        let _ = self.send(order, file.as_slice(), SendFlags::empty());
    }

    /// Returns whether there was room.
    pub fn offer(&self, message: &impl Serialize) -> bool {
        self.send(message, &[], SendFlags::DONTWAIT) != Err(Errno::AGAIN)
    }

    /// `None` if nothing waits, and an error if the other end has gone.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<Option<(T, Option<OwnedFd>)>> {
        thread_local!(static BYTES: std::cell::RefCell<Vec<u8>> = vec![0; MAX_MESSAGE_BYTES].into());
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        let message = BYTES.with_borrow_mut(|bytes| {
            match recvmsg(&self.0, &mut [IoSliceMut::new(bytes)], &mut control, flags) {
                Err(Errno::AGAIN | Errno::INTR) => io::Result::Ok(None),
                received => Ok(Some(serde_json::from_slice(&bytes[..received?.bytes])?)),
            }
        })?;
        let file = control.drain().find_map(|it| match it {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        Ok(message.map(|message| (message, file)))
    }

    fn send(
        &self,
        message: &impl Serialize,
        files: &[BorrowedFd<'_>],
        flags: SendFlags,
    ) -> Result<usize, Errno> {
        let bytes = serde_json::to_vec(message).expect("a message is valid JSON");
        if bytes.len() > MAX_MESSAGE_BYTES {
            return Err(Errno::MSGSIZE);
        }
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(files));
        }
        let flags = flags | SendFlags::NOSIGNAL;
        retry_on_intr(|| sendmsg(&self.0, &[IoSlice::new(&bytes)], &mut control, flags))
    }
}
