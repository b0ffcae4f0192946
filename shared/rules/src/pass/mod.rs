//! Passes: a code for each paid seat, unit or room, which lets one person in once.
//!
//! A code names its pass and is signed with its reservation's [`PassKey`]. So no code is stored, and
//! a scan knows every item that it needs before it reads one. Nothing here is a `Command`, since a
//! command may be written into an inbox, and a code or a secret must not be.

mod code;
mod issue;
mod scan;

pub use self::{
    code::{PassCode, PassId, PassKey, Secret},
    issue::{Issue, Issued},
    scan::Scan,
};
