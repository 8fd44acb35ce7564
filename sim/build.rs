//! Tells `rdmasim-experiments` where this crate's sources are, for its digest of them.

fn main() {
    let root = std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it");
    println!("cargo::metadata=root={root}");
    // With the whole path, this runs again when the checkout is moved or copied.
    println!("cargo::rerun-if-changed={root}/build.rs");
}
