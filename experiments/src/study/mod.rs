//! The questions that the commands ask of a scenario.

pub mod appraisal;
pub mod calibrate;
pub mod check;
pub mod compare;
pub mod delivery;
pub mod design;
pub mod export;
pub mod grid;
pub mod headroom;
pub mod import;
pub mod inspect;
pub mod latency;
pub mod metric;
mod model;
pub mod plan;
pub mod require;
pub mod sensitivity;
pub mod store;
pub mod sweep;
pub mod uncertainty;
pub mod validate;

use uncertainty::basis;

pub use model::{Design, Model, Prepared};
pub use rdmasim_sim::{Control, Progress};
