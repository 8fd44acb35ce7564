//! Turns `[[traffic]]` into connections and host programs.
//!
//! `setup` takes the tables in turn. Each of the `patterns` reads its keys at a `site`, and then either lists its flows
//! (`listed`) or installs schedules that make traffic as they run (`generated`). One executor runs every `schedule`.
//! Training, inference and traces each describe a `graph` of tasks, and have it run.

mod addresses;
mod arrival_clock;
mod collectives;
mod connections;
mod fluid;
mod generated;
mod graph;
mod iterations;
mod listed;
mod offered;
pub mod outcome;
mod patterns;
mod reconnect;
mod schedule;
mod setup;
mod site;
mod workload;

pub use connections::{Class, Connection, Connector, End, Retry, Service, USE_DATAGRAM_TRANSPORT, require_datagrams};
pub use fluid::{Audit, FluidRun};
pub use generated::{ConnectionId, Generated, Item, RecordKeys, Server};
pub use listed::FIRST_ARRIVALS;
pub use rdmasim_formats::traffic::{Demand, MAX_FLOWS};
pub use workload::{Flow, LastingLoad, TrafficId, TrafficPlan, Workload, host_rate};

use site::Site;

/// Keeps the packets outstanding on a connection well within its 32-bit sequence numbers.
const MAX_OUTSTANDING_BYTES: u64 = 256 << 30;
