//! Observation. Nothing here changes a result, and its memory does not grow with simulated time.

mod blast;
mod census;
mod counters;
mod deadlock;
mod sampler;
mod series;
mod tap;

pub use blast::{Blast, SILENCE};
pub(crate) use blast::{BlastMeter, Work};
pub use counters::{DropCause, DropCount, EndpointTotals, LinkCounters, PortTotals};
pub(crate) use counters::{QueueMeter, QueueReading};
pub(crate) use deadlock::Lookout;
pub use deadlock::{BlockedQueue, Deadlock};
pub(crate) use sampler::Sampler;
pub use series::{Bin, PortGroup, Series, Track, WatchedPort};
pub(crate) use tap::Tap;
pub use tap::{Recording, TapRules, TappedFrame, TappedHold};
