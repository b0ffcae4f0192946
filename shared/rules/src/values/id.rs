//! The ids of records, and hashes of requests.

use std::{fmt, str::FromStr};

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{as_string, inline_schema};

/// 128 bits derived from what they identify, so that a resent request finds its own record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u128);

impl Id {
    pub const ZERO: Self = Self(0);

    pub fn derive(parts: impl Serialize) -> Self {
        let json = serde_json::to_vec(&parts).expect("ids derive from plain data");
        let digest = Sha256::digest(json);
        Self(u128::from_be_bytes(*digest.first_chunk().expect("SHA-256 has 32 bytes")))
    }

    /// An evenly spread number under `bound`.
    pub fn below(self, bound: u64) -> u64 {
        (self.0 % u128::from(bound)) as u64
    }
}

impl From<u128> for Id {
    fn from(bits: u128) -> Self {
        Self(bits)
    }
}

impl From<Id> for u128 {
    fn from(id: Id) -> Self {
        id.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 16];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| "must be 32 hexadecimal digits")?;
        Ok(Self(u128::from_be_bytes(bytes)))
    }
}

as_string!(Id);
inline_schema!([] Id, {"type": "string", "pattern": "^[0-9a-f]{32}$"});
