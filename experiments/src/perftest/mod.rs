//! The microbenchmarks of linux-rdma/perftest: simulated, and read from what people paste.

mod bench;
mod figures;
mod options;
pub mod output;
mod programs;
mod settle;
mod sweep;
mod test;

pub use bench::{Bench, Case};
pub(crate) use figures::Figures;
pub use options::{Options, Plan};
pub(crate) use settle::CutShort;
pub use settle::Row;
pub use sweep::Sweep;
pub use test::{Quantity, Test};
