//! What the tests share: scenarios to run in this process, and a folder in which to run the binary.

mod case;
mod sandbox;

pub use case::{Case, PAYLOAD_SHARE, has_finding};
pub use sandbox::Sandbox;

#[track_caller]
pub fn assert_near(got: f64, expected: f64, tolerance: f64) {
    assert!((got / expected - 1.0).abs() <= tolerance, "{got} is not within {}% of {expected}", tolerance * 100.0);
}

/// A small scenario for the binary. Tests of errors rely on its line numbers.
pub const INCAST: &str = include_str!("../fixtures/incast.toml");
