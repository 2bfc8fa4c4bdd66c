//! A path or a command in base64 or hex. It must stay for the judge, yet may hold a secret too, as
//! an encoded key file does.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

use crate::shape::{is_command, is_path};

const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_decode_padding_mode(DecodePaddingMode::Indifferent)
    .with_decode_allow_trailing_bits(true);
const STANDARD: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT);
const URL_SAFE: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, LENIENT);

pub struct Payload {
    pub text: String,
    encoding: Encoding,
}

#[derive(Clone, Copy)]
enum Encoding {
    Base64,
    Base64Url,
    Hex,
}

impl Payload {
    pub fn decode(value: &str) -> Option<Self> {
        Self::decode_text(value).filter(|it| is_path(&it.text) || is_command(&it.text))
    }

    /// Whatever the text says. Random bytes are next to never text.
    pub fn decode_text(value: &str) -> Option<Self> {
        [Encoding::Hex, Encoding::Base64, Encoding::Base64Url].into_iter().find_map(|encoding| {
            let text = String::from_utf8(encoding.decode(value)?).ok()?;
            // A stray control character does not stop a shell, so it must not hide a command.
            let odd = text.chars().filter(|c| !c.is_ascii_graphic() && !c.is_ascii_whitespace());
            (odd.count() * 8 <= text.len()).then_some(Self { text, encoding })
        })
    }

    pub fn encode(&self) -> String {
        match self.encoding {
            Encoding::Base64 => STANDARD.encode(&self.text),
            Encoding::Base64Url => URL_SAFE.encode(&self.text),
            Encoding::Hex => self.text.bytes().map(|byte| format!("{byte:02x}")).collect(),
        }
    }
}

impl Encoding {
    fn decode(self, value: &str) -> Option<Vec<u8>> {
        let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        match self {
            Self::Base64 => STANDARD.decode(value).ok(),
            Self::Base64Url => URL_SAFE.decode(value).ok(),
            Self::Hex => value.as_bytes().chunks(2).map(byte).collect(),
        }
    }
}
