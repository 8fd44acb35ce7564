//! The microbenchmarks of linux-rdma/perftest: simulated, and read from what people paste.

pub mod output;
mod test;

pub use test::{Quantity, Test};
