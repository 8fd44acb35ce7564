//! Observation. Nothing here changes a result, and its memory does not grow with simulated time.

mod counters;
mod deadlock;
mod sampler;
mod series;

pub use counters::{DropCause, DropCount, EndpointTotals, LinkCounters, PortTotals};
pub(crate) use counters::{QueueMeter, QueueReading};
pub(crate) use deadlock::Lookout;
pub use deadlock::{BlockedQueue, Deadlock};
pub(crate) use sampler::Sampler;
pub use series::{Bin, Series, Track, WatchedPort};
