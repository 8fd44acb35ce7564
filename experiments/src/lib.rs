//! From a scenario's text to its results: scenario, fabric, workload, model, results and report, which a study drives.
//!
//! This crate is internal to `rdmasim`, and any version may change it.

pub mod fabric;
pub mod finding;
mod model;
pub mod output;
pub mod perftest;
pub mod report;
pub mod results;
pub mod scenario;
pub mod study;
pub mod workload;

pub(crate) use rdmasim_topologies::AtKey;
pub use rdmasim_topologies::{InputError, Result, catalog, quantity, text};
