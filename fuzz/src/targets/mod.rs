//! One function for each parser. It must not panic, whatever its input. Each has a folder of the
//! same name in `fuzz/inputs`.

mod calls;
mod conversation;
mod files;
mod traffic;

pub type Target = fn(&[u8]);

pub const ALL: [(&str, Target); 17] = [
    ("api", traffic::api),
    ("btf", files::btf),
    ("elf", files::elf),
    ("http1", traffic::http1),
    ("http2", traffic::http2),
    ("import", files::import),
    ("javascript", calls::javascript),
    ("language", conversation::language),
    ("patch", calls::patch),
    ("policy", files::policy),
    ("python", calls::python),
    ("redact", conversation::redact),
    ("shell", calls::shell),
    ("sse", traffic::sse),
    ("store", files::store),
    ("ticket", files::ticket),
    ("websocket", traffic::websocket),
];
