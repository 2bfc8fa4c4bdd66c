//! What a thread that waits in an open has asked for. fanotify says only which file it is.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::Path,
    thread,
    time::Duration,
};

use whoasked_record::{Op, path::absolute};

/// A thread queues its event a moment before it sleeps, and only then shows its registers.
const TRIES: u32 = 2000;
const PAUSE: Duration = Duration::from_micros(100);

pub struct Opener {
    thread: u32,
    call: Option<OpenCall>,
}

#[derive(Debug, PartialEq)]
struct OpenCall {
    folder: i32,
    path: u64,
    flags: Flags,
}

#[derive(Debug, PartialEq)]
enum Flags {
    Given(i32),
    Behind(u64),
}

impl Opener {
    pub fn new(thread: u32) -> Self {
        Self { thread, call: None }
    }

    /// Reads the system call from the thread's registers, which no other thread can change.
    pub fn study(&mut self) {
        let path = format!("/proc/{}/syscall", self.thread);
        let read = || fs::read_to_string(&path).unwrap_or_default();
        let mut line = read();
        for _ in 0..TRIES {
            if !line.starts_with("running") {
                break;
            }
            thread::sleep(PAUSE);
            line = read();
        }
        self.call = parse(&line);
    }

    /// An open whose flags cannot be learned, such as io_uring's, may be for anything.
    pub fn op(&self, is_folder: bool) -> Op {
        let flags = self.call.as_ref().and_then(|call| match call.flags {
            Flags::Given(flags) => Some(flags),
            Flags::Behind(address) => {
                Some(i32::from_ne_bytes(*self.memory(address).first_chunk()?))
            }
        });
        // An open with `O_PATH` is never held, so that flag can only be a lie.
        let flags = flags.unwrap_or(libc::O_RDWR) & !(libc::O_PATH | libc::O_DIRECTORY);
        if is_folder { Op::List } else { crate::paths::access(flags, false) }
    }

    /// The path as it was spelled, made absolute.
    pub fn spelled(&self) -> Option<String> {
        let call = self.call.as_ref().filter(|call| call.path != 0)?;
        let bytes = self.memory(call.path);
        let path = String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next()?);
        let base = match call.folder {
            _ if path.starts_with('/') => return Some(absolute("/", &path)),
            libc::AT_FDCWD => "cwd".into(),
            folder => format!("fd/{folder}"),
        };
        let base = self.name_of(format!("/proc/{}/{base}", self.thread))?;
        Some(absolute(&base, &path))
    }

    /// Where a link in `/proc` leads, as the thread would name it.
    pub fn name_of(&self, link: impl AsRef<Path>) -> Option<String> {
        let path = fs::read_link(link).ok()?;
        let root = fs::read_link(format!("/proc/{}/root", self.thread)).unwrap_or_default();
        Some(absolute("/", &path.strip_prefix(root).unwrap_or(&path).to_string_lossy()))
    }

    fn memory(&self, address: u64) -> Vec<u8> {
        let mut bytes = vec![0; libc::PATH_MAX as usize];
        let memory = File::open(format!("/proc/{}/mem", self.thread));
        let length = memory.and_then(|it| it.read_at(&mut bytes, address)).unwrap_or(0);
        bytes.truncate(length);
        bytes
    }
}

/// Takes the 64-bit and the 32-bit numbers alike: in the other table, none of them opens a file.
fn parse(line: &str) -> Option<OpenCall> {
    const CREATE: i32 = libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC;
    let mut words = line.split_whitespace();
    let number: u32 = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let [first, second, third] = [argument()?, argument()?, argument()?];
    let here = libc::AT_FDCWD;
    let (folder, path, flags) = match number {
        // open, openat, openat2, creat, open_by_handle_at, and then execve and execveat.
        2 | 5 => (here, first, Flags::Given(second as i32)),
        257 | 295 => (first as i32, second, Flags::Given(third as i32)),
        437 => (first as i32, second, Flags::Behind(third)),
        85 | 8 => (here, first, Flags::Given(CREATE)),
        304 | 342 => (here, 0, Flags::Given(third as i32)),
        59 | 11 | 322 | 358 => (here, 0, Flags::Given(libc::O_RDONLY)),
        _ => return None,
    };
    Some(OpenCall { folder, path, flags })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_flags_make_an_open_less_than_an_update() {
        for (line, op) in [
            ("257 0xffffff9c 0x7f00 0x80000 0x0 0x0 0x0 0x7ffc 0x7f12", Op::Read),
            ("257 0xffffffffffffff9c 0x7f00 0x441 0x1b6 0x0 0x0 0x7ffc 0x7f12", Op::Write),
            ("2 0x7f00 0x200 0x0 0x0 0x0 0x0 0x7ffc 0x7f12", Op::ReadWrite),
            ("5 0x7f00 0x200000 0x0 0x0 0x0 0x0 0xffc 0xf12", Op::Read),
            ("59 0x7f00 0x7f01 0x7f02 0x0 0x0 0x0 0x7ffc 0x7f12", Op::Read),
            ("437 0x3 0x7f00 0x0 0x18 0x0 0x0 0x7ffc 0x7f12", Op::ReadWrite),
            ("426 0x3 0x1 0x1 0x0 0x0 0x0 0x7ffc 0x7f12", Op::ReadWrite),
            ("-1 0x7ffc 0x7f12", Op::ReadWrite),
            ("running", Op::ReadWrite),
            ("", Op::ReadWrite),
        ] {
            assert_eq!(Opener { thread: 0, call: parse(line) }.op(false), op, "{line}");
        }
    }
}
