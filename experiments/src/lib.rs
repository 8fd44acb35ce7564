//! From a scenario's text to its results: scenario, then fabric and workload, then a study, then results and a report.

pub mod fabric;
pub mod finding;
pub mod output;
pub mod perftest;
pub mod report;
pub mod results;
pub mod scenario;
pub mod study;
pub mod workload;

pub use rdmasim_topologies::{AtKey, InputError, Result, catalog, quantity, text};
