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
pub(crate) use sealed::LEFT_OUT;
pub use section::to_text;
pub(crate) use section::{from_table, keys_of, to_table};
pub use select::{Selection, find_node};
pub(crate) use set::split_setting;
pub use source::Source;
pub(crate) use variant::{Author, leaves, plain};

pub const FORMAT: u64 = 1;
