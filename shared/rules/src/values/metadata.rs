//! JSON that users attach to what they store.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Code, Refusal};

/// The caller's own JSON object, stored and returned unread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Metadata(Map<String, Value>);

impl Metadata {
    const MAX_BYTES: usize = 4096;
    /// Well inside the parser's limit, so that whatever wraps it can still be read back.
    const MAX_DEPTH: usize = 32;

    /// Refuses what is over the limits, and sorts keys so that their order is no part of a request.
    pub fn accept(mut self, field: &str) -> Result<Self, Refusal> {
        fn depth(value: &Value) -> usize {
            match value {
                Value::Array(values) => 1 + values.iter().map(depth).max().unwrap_or(0),
                Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
                _ => 0,
            }
        }
        self.0.sort_keys();
        self.0.values_mut().for_each(Value::sort_all_objects);
        let whole = Value::Object(self.0.clone());
        let stored = whole.to_string();
        if stored.len() > Self::MAX_BYTES || depth(&whole) > Self::MAX_DEPTH {
            let (bytes, levels) = (Self::MAX_BYTES, Self::MAX_DEPTH);
            let detail = format!("{field} holds at most {bytes} bytes, {levels} levels deep");
            return Err(Code::TooLarge.because(detail).at(field));
        }
        // The parser takes an object's first key as an instruction, if it is one of its own.
        if stored.parse().ok() != Some(whole) {
            let detail = format!("{field} keys that begin with $serde_json:: are reserved");
            return Err(Refusal::invalid(field, detail));
        }
        Ok(self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Its size as it is stored.
    pub fn bytes(&self) -> usize {
        if self.is_empty() { 0 } else { Value::Object(self.0.clone()).to_string().len() }
    }

    /// Refuses a number that EventBridge would not take, or that the parser has had to round.
    pub fn require_64_bits(&self, field: &str) -> Result<(), Refusal> {
        fn fits(value: &Value) -> bool {
            match value {
                Value::Number(number) => {
                    number.is_i64() || number.as_f64().is_some_and(|n| n.abs() < i64::MAX as f64)
                }
                Value::Array(values) => values.iter().all(fits),
                Value::Object(fields) => fields.values().all(fits),
                _ => true,
            }
        }
        let Some((name, _)) = self.0.iter().find(|(_, value)| !fits(value)) else { return Ok(()) };
        let detail =
            format!("{field}.{name} has a number beyond signed 64 bits; send it as a string");
        Err(Refusal::invalid(field, detail))
    }
}
