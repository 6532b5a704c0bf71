//! SHA-256 digests over unambiguously framed fields.

use std::fmt;
use std::str::FromStr;

use ring::digest::{Context, SHA256, digest};
use stepgate_text::{InvalidInput, text_serde};

/// A 256-bit hash, written as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The predecessor of a journal's first record.
    pub const ZERO: Self = Self([0; 32]);

    /// The SHA-256 of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self::copied(digest(&SHA256, bytes).as_ref())
    }

    /// Hashes each field behind its length, so that no two lists of fields hash alike.
    pub fn of_fields(fields: &[&[u8]]) -> Self {
        let mut hasher = Context::new(&SHA256);
        for field in fields {
            hasher.update(&(field.len() as u64).to_be_bytes());
            hasher.update(field);
        }
        Self::copied(hasher.finish().as_ref())
    }

    fn copied(hash: &[u8]) -> Self {
        Self(std::array::from_fn(|place| hash[place]))
    }

    /// Wraps a hash that was computed or stored elsewhere.
    pub const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// The raw bytes.
    pub const fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
        let hex = self.0.map(|byte| [digit(byte >> 4), digit(byte & 0xf)]);
        f.pad(str::from_utf8(hex.as_flattened()).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let invalid = || InvalidInput::new("a hash is 64 hexadecimal digits");
        if text.len() != 64 {
            return Err(invalid());
        }
        let mut bytes = [0; 32];
        for (index, digit) in text.bytes().enumerate() {
            let nibble = char::from(digit).to_digit(16).ok_or_else(invalid)?;
            bytes[index / 2] = (bytes[index / 2] << 4) | nibble as u8;
        }
        Ok(Self(bytes))
    }
}

text_serde!(Digest, {"type": "string", "pattern": "^[0-9a-f]{64}$"});
