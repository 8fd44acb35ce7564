//! What the tests share: scenarios to run in this process, and a folder in which to run the binary.

mod case;
mod sandbox;
mod schema;

use std::path::{Path, PathBuf};

pub use case::{Case, PAYLOAD_SHARE, has_finding};
pub use sandbox::Sandbox;
pub use schema::scenario_keys;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/fixtures").join(name)
}

/// The files at any depth, as paths from `folder`, in order.
pub fn files_in(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            names.extend(files_in(&entry.path()).iter().map(|inner| format!("{name}/{inner}")));
        } else {
            names.push(name);
        }
    }
    names.sort();
    names
}

#[track_caller]
pub fn assert_near(got: f64, expected: f64, tolerance: f64) {
    assert!((got / expected - 1.0).abs() <= tolerance, "{got} is not within {}% of {expected}", tolerance * 100.0);
}

/// A small scenario for the binary. Tests of errors rely on its line numbers.
pub const INCAST: &str = include_str!("../fixtures/incast.toml");
