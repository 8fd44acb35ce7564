//! The questions that the commands ask of a scenario.

pub mod calibrate;
pub mod check;
pub mod compare;
pub mod design;
pub mod headroom;
pub mod import;
pub mod inspect;
pub mod latency;
pub mod metric;
mod model;
pub mod require;
pub mod store;
pub mod uncertainty;
pub mod validate;

pub use model::{Design, Model, Prepared};
pub use rdmasim_sim::{Control, Progress};
