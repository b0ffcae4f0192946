//! What a pass's holder shows, and the key that signs it.

use std::{fmt, str::FromStr};

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use unicode_normalization::UnicodeNormalization;

use crate::{Code, Id, Key, Kind, Record, Refusal};

/// What the keys for 0 to 9 give on a French keyboard, to a scanner that takes it for an American one.
const AZERTY_DIGITS: &str = "à&é\"'(-è_ç";
/// Enough for 128 bits.
const WIDE_DIGITS: usize = 39;
const LINE_DIGITS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PassId {
    pub reservation: Id,
    /// The line's position, from 0.
    pub line: usize,
    pub number: u64,
}

/// It is written in digits alone. They have no case, are on the same keys in most layouts, and make
/// the smallest QR code.
#[derive(Clone, Copy)]
pub struct PassCode {
    pub pass: PassId,
    signature: u128,
}

impl PassCode {
    pub(super) fn unknown() -> Refusal {
        Code::NotFound.because("no pass has this code; it may have been replaced").at("code")
    }

    fn from_digits(digits: &str) -> Option<Self> {
        let (signature, rest) = digits.split_at_checked(WIDE_DIGITS)?;
        let (reservation, rest) = rest.split_at_checked(WIDE_DIGITS)?;
        let (line, number) = rest.split_at_checked(LINE_DIGITS)?;
        let reservation = Id::from(reservation.parse::<u128>().ok()?);
        let pass = PassId { reservation, line: line.parse().ok()?, number: number.parse().ok()? };
        let code = Self { pass, signature: signature.parse().ok()? };
        (code.to_string() == digits).then_some(code)
    }
}

impl fmt::Display for PassCode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { pass: PassId { reservation, line, number }, signature } = *self;
        let reservation = u128::from(reservation);
        write!(
            f,
            "{signature:0WIDE_DIGITS$}{reservation:0WIDE_DIGITS$}{line:0LINE_DIGITS$}{number}"
        )
    }
}

/// Reads what a hand scanner has typed, which may have a line end, or an input method's wide digits.
impl FromStr for PassCode {
    type Err = Refusal;

    fn from_str(typed: &str) -> Result<Self, Refusal> {
        let meant = |key: char| {
            let mut digits = AZERTY_DIGITS.chars().zip('0'..='9');
            digits.find(|(french, _)| *french == key).map_or(key, |(_, digit)| digit)
        };
        let keys = typed.nfkc().filter(|key| !key.is_whitespace() && !key.is_control());
        Self::from_digits(&keys.map(meant).collect::<String>()).ok_or_else(Self::unknown)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    /// The bytes must come from the operating system's generator.
    pub fn new(random: [u8; 32]) -> Self {
        Self(hex::encode(random))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Secret")
    }
}

/// An item of its own, so that it is in no stream record that a function is given, and so that
/// making it is no change of the reservation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PassKey {
    pub reservation: Id,
    pub(super) secret: Secret,
}

impl PassKey {
    pub fn code(&self, line: usize, number: u64) -> PassCode {
        let pass = PassId { reservation: self.reservation, line, number };
        let mac = self.mac(pass).finalize().into_bytes();
        let signature = u128::from_be_bytes(*mac.first_chunk().expect("SHA-256 has 32 bytes"));
        PassCode { pass, signature }
    }

    pub(super) fn has_signed(&self, code: &PassCode) -> bool {
        self.mac(code.pass).verify_truncated_left(&code.signature.to_be_bytes()).is_ok()
    }

    /// Every code that has been issued depends on this spelling.
    fn mac(&self, PassId { reservation, line, number }: PassId) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(self.secret.0.as_bytes());
        let mac: Hmac<Sha256> = mac.expect("HMAC takes a key of any length");
        mac.chain_update(format!("{reservation} {line} {number}"))
    }
}

impl Kind for PassKey {
    const NAME: &'static str = "pass_key";
}

impl Record for PassKey {
    fn key(&self) -> Key {
        Key::pass_key(self.reservation)
    }

    fn format(&self) -> u64 {
        2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> PassKey {
        PassKey { reservation: Id::from(7), secret: Secret::new([1; 32]) }
    }

    fn is_accepted(typed: &str) -> bool {
        typed.parse().is_ok_and(|code| key().has_signed(&code))
    }

    #[test]
    fn the_codes_that_customers_hold_do_not_change() {
        let golden =
            "2240875385380757100802079598270659284810000000000000000000000000000000000000070215";
        assert_eq!(key().code(2, 15).to_string(), golden);
    }

    #[test]
    fn a_code_survives_being_typed() {
        let code = key().code(2, 15).to_string();
        let on_keys = |keys: &str| -> String {
            code.bytes().filter_map(|digit| keys.chars().nth((digit - b'0').into())).collect()
        };
        for typed in
            [format!(" {code}\r\n"), on_keys("à&é\"'(-è_ç"), on_keys("０１２３４５６７８９")]
        {
            assert!(is_accepted(&typed), "{typed}");
        }
    }

    #[test]
    fn no_digit_can_be_changed_added_or_left_out() {
        let code = key().code(2, 15).to_string();
        for index in 0..code.len() {
            let (head, tail) = (&code[..index], &code[index + 1..]);
            assert!(!is_accepted(&format!("{head}{tail}")));
            for digit in ('0'..='9').chain(['+']) {
                let changed = format!("{head}{digit}{tail}");
                assert_eq!(is_accepted(&changed), changed == code);
                assert!(!is_accepted(&format!("{head}{digit}{}", &code[index..])));
            }
        }
    }
}
