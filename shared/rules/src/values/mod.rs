//! Values that are valid by construction: parsing one is checking it.

mod caller;
mod id;
mod metadata;
mod number;
mod percent;
mod refusal;
mod role;
mod text;
mod time;

pub use caller::Caller;
pub use id::Id;
pub use metadata::Metadata;
pub use number::{Amount, MAX_MONEY, Money, Price, Whole};
pub use percent::Percent;
pub use refusal::{Code, Refusal};
pub use role::{Permission, ROLES, Role};
pub use text::{CustomerId, Label, ListingId, Note};
pub use time::{Night, Time};

/// Lets serde leave a field out while it has its default, which keeps items under a write unit.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Describes a value in place in the OpenAPI document.
macro_rules! inline_schema {
    ([$($generics:tt)*] $type:ty, $schema:tt) => {
        impl<$($generics)*> schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
use inline_schema;

/// Carries a value in JSON as the string of its `Display` and `FromStr`.
macro_rules! as_string {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(from)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}
use as_string;
