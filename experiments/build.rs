//! Digests the sources and the catalog, so that two builds of one version never share stored results.
//!
//! The digest is the same on any platform, with any line endings, and in a checkout as in packaged crates.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use sha2::{Digest, Sha256};

/// Each folder's name in the digest, the variable that holds its crate's root, and its place there.
const FOLDERS: [(&str, &str, &str); 4] = [
    ("sim", "DEP_RDMASIM_SIM_ROOT", "src"),
    ("topologies", "DEP_RDMASIM_TOPOLOGIES_ROOT", "src"),
    ("catalog", "DEP_RDMASIM_TOPOLOGIES_ROOT", "catalog"),
    ("experiments", "CARGO_MANIFEST_DIR", "src"),
];

/// Leaves out what editors and file managers drop beside sources.
fn collect(folder: &Path, name: &str, files: &mut BTreeMap<String, PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), format!("{name}/{}", entry.file_name().display()));
        if path.is_dir() {
            collect(&path, &name, files)?;
        } else if !name.contains("/.") && (name.ends_with(".rs") || name.ends_with(".toml")) {
            files.insert(name, path);
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut files = BTreeMap::new();
    for (name, root, place) in FOLDERS {
        let folder = Path::new(&env::var(root)?).join(place);
        println!("cargo::rerun-if-changed={}", folder.display());
        collect(&folder, name, &mut files)?;
    }
    let mut digest = Sha256::new();
    for (name, path) in files {
        digest.update(format!("{name}\0{}\0", fs::read_to_string(path)?.replace("\r\n", "\n")));
    }
    let digits: String = digest.finalize()[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    println!("cargo::rustc-env=SOURCE_DIGEST={digits}");
    Ok(())
}
