//! Percentages, exact to four decimal places.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::{Money, inline_schema};

const PER_PERCENT: u64 = 10_000;
const WHOLE: u128 = 100 * PER_PERCENT as u128;

/// From 0 to 100, kept in millionths so that no float ever touches money.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Percent(u64);

inline_schema!([] Percent, {"type": "number", "minimum": 0, "maximum": 100});

impl Percent {
    pub fn millionths(self) -> u64 {
        self.0
    }

    pub fn rounded_down(self, of: Money) -> Money {
        (u128::from(of) * u128::from(self.0) / WHOLE) as Money
    }

    pub fn rounded_half_up(self, of: Money) -> Money {
        ((u128::from(of) * u128::from(self.0) + WHOLE / 2) / WHOLE) as Money
    }

    fn as_f64(self) -> f64 {
        self.0 as f64 / PER_PERCENT as f64
    }
}

impl Serialize for Percent {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 % PER_PERCENT {
            0 => to.serialize_u64(self.0 / PER_PERCENT),
            _ => to.serialize_f64(self.as_f64()),
        }
    }
}

impl<'de> Deserialize<'de> for Percent {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let written = f64::deserialize(from)?;
        let percent = Self((written * PER_PERCENT as f64).round() as u64);
        if written > 100.0 || percent.as_f64() != written {
            return Err(D::Error::custom("must be from 0 to 100, with at most 4 decimal places"));
        }
        Ok(percent)
    }
}
