//! The questions that the commands ask of a scenario.

pub mod calibrate;
pub mod check;
pub mod compare;
pub mod design;
pub mod headroom;
pub mod import;
pub mod inspect;
pub mod latency;
mod model;
pub mod validate;

pub use model::{Design, Model, Prepared};
pub use rdmasim_sim::{Control, Progress};
