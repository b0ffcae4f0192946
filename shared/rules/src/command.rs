//! Every command, for a function that runs one that another has sent it.

use serde::{Deserialize, Serialize};

use crate::{
    Command, Decision, Done, Tx,
    booking::{Annotate, Cancel, DiscardChange, Edit, Extend, Reserve},
    inventory::LineRequest,
    payment::{Pay, Redeem, Refund},
    queue::{Join, Leave},
    wallet::Submit,
};

macro_rules! commands {
    ($($command:ident,)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum AnyCommand {
            $($command(Box<$command>),)*
        }

        $(impl From<$command> for AnyCommand {
            fn from(command: $command) -> Self {
                Self::$command(Box::new(command))
            }
        })*

        /// Its sender reads the outcome from the table.
        impl Command for AnyCommand {
            type Output = ();

            fn decide(&self, tx: &mut Tx) -> Decision<Done<()>> {
                let replayed = match self {
                    $(Self::$command(command) => command.decide(tx)?.replayed,)*
                };
                Ok(Done { output: (), replayed })
            }
        }
    };
}

commands! {
    Submit,
    Reserve,
    Edit,
    DiscardChange,
    Extend,
    Annotate,
    Cancel,
    Pay,
    Refund,
    Redeem,
    Join,
    Leave,
}

impl AnyCommand {
    /// Whether it carries a reference or metadata, which staff must be able to erase.
    pub fn has_erasable_data(&self) -> bool {
        let any_metadata =
            |lines: &[LineRequest]| lines.iter().any(|line| !line.metadata.is_empty());
        match self {
            Self::Reserve(reserve) => {
                reserve.reference.is_some()
                    || !reserve.metadata.is_empty()
                    || any_metadata(&reserve.order.lines)
            }
            Self::Edit(edit) => any_metadata(&edit.lines),
            Self::Annotate(_) => true,
            _ => false,
        }
    }
}
