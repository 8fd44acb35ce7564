//! A scenario as the user wrote it: its keys, their types, and where in the file each stands.

pub mod examples;
mod inputs;
pub mod keys;
pub mod schema;
mod sealed;
mod section;
mod select;
mod set;
mod source;
pub mod values;
mod variant;

pub use inputs::{Enclosed, InputFile, Inputs};
pub use section::to_text;
pub(crate) use section::{from_table, keys_of, to_table};
pub use select::{Selection, find_node};
pub use source::Source;
pub(crate) use variant::{Author, leaves};

pub const FORMAT: u64 = 1;
