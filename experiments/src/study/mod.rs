//! The questions that the commands ask of a scenario.

mod checks;
pub mod import;
pub mod inspect;
mod model;

pub use model::{Design, Model};
pub use rdmasim_sim::{Control, Progress};
