//! Imports between the modules of `experiments/` go one way. Cargo sees to the crates.

use std::path::Path;

use crate::support::files_in;

/// Each may import those before it.
const LAYERS: [&str; 10] =
    ["finding", "output", "scenario", "fabric", "workload", "model", "results", "perftest", "report", "study"];
/// Files that start so may import that. CONTRIBUTING.md gives the reasons.
const EXCEPTIONS: [(&str, &str); 4] =
    [("workload/", "results"), ("workload/", "report"), ("results/folder.rs", "report"), ("report/", "study")];

/// The first name of each path that follows `crate::`.
fn imports(code: &str) -> impl Iterator<Item = &str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| path.trim_start().split(|letter: char| !letter.is_alphanumeric() && letter != '_').next())
}

#[test]
fn no_module_imports_a_later_one() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("experiments/src");
    let is_code = |file: &String| file.ends_with(".rs") && !file.ends_with("tests.rs") && file != "lib.rs";
    for file in files_in(&folder).into_iter().filter(is_code) {
        let layer = LAYERS.iter().position(|layer| file.starts_with(layer)).expect("each module has its layer");
        let code = std::fs::read_to_string(folder.join(&file)).unwrap();
        for later in imports(&code).filter(|name| LAYERS[layer + 1..].contains(name)) {
            let is_allowed = EXCEPTIONS.iter().any(|(start, module)| file.starts_with(start) && *module == later);
            assert!(is_allowed, "{file} imports {later}");
        }
    }
}
