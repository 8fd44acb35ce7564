//! Writes files whole or not at all, and never over an input.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::{InputError, Result};

/// Files that appear together, once all have been written.
pub struct Batch {
    inputs: Vec<PathBuf>,
    staged: Vec<(TempPath, PathBuf)>,
    outdated: Vec<PathBuf>,
}

fn unwritable(path: &Path, error: io::Error) -> InputError {
    // The writers of CSV and pcap wrap the system's error in their own.
    let cause = match error.get_ref().and_then(|inner| inner.downcast_ref()).map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(inner)) => inner,
        _ => error.source().and_then(|inner| inner.downcast_ref()).unwrap_or(&error),
    };
    let fix = match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "free some space, or choose another place with --out"
        }
        io::ErrorKind::FileTooLarge => "raise the limit on a file's size, which `ulimit -f` shows",
        _ => "choose another place with --out",
    };
    InputError::new(format!("cannot write {}: {cause}", path.display())).fix(fix)
}

/// A file in `folder` that goes when it is dropped.
fn stage(folder: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<TempPath> {
    // Made as any file is, since a temporary one would be readable by its owner alone.
    let (file, staged) = Builder::new().make_in(folder, |path| File::create_new(path))?.into_parts();
    let mut out = BufWriter::with_capacity(1 << 16, file);
    fill(&mut out)?;
    // A network file system may not say before this that it is full. Some file systems cannot be asked.
    match out.into_inner()?.sync_data() {
        Err(error) if ![io::ErrorKind::InvalidInput, io::ErrorKind::Unsupported].contains(&error.kind()) => Err(error),
        _ => Ok(staged),
    }
}

/// Tries a write in `folder`, or where it would be made, so that a long run does not end in finding that it cannot.
pub(crate) fn check_writable(folder: &Path) -> Result<()> {
    let nearest = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(Path::new("."));
    stage(nearest, |out| out.write_all(b"\n")).map(drop).map_err(|error| unwritable(folder, error))
}

impl Batch {
    pub fn sparing<'a>(inputs: impl IntoIterator<Item = &'a Path>) -> Batch {
        let inputs = inputs.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
        Batch { inputs, staged: Vec::new(), outdated: Vec::new() }
    }

    pub fn check(&self, path: &Path) -> Result<()> {
        if path.canonicalize().is_ok_and(|path| self.inputs.contains(&path)) {
            let cause = format!("{} is an input, and would be overwritten", path.display());
            return Err(InputError::new(cause).fix("choose another place with --out"));
        }
        Ok(())
    }

    pub fn add(&mut self, path: PathBuf, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.check(&path)?;
        // A folder there would stop the commit half way, and a pipe or a device would be replaced.
        if path.exists() && !path.is_file() {
            return Err(unwritable(&path, io::Error::other("it exists, and is not a plain file")));
        }
        let staged = fs::create_dir_all(folder_of(&path)).and_then(|()| stage(folder_of(&path), fill));
        self.staged.push((staged.map_err(|error| unwritable(&path, error))?, path));
        Ok(())
    }

    pub fn add_text(&mut self, path: PathBuf, text: &str) -> Result<()> {
        self.add(path, |out| out.write_all(text.as_bytes()))
    }

    /// A file of an earlier result that would pass for this one's. It goes at the commit, unless it is an input.
    pub(crate) fn remove(&mut self, path: PathBuf) {
        if path.is_file() && self.check(&path).is_ok() {
            self.outdated.push(path);
        }
    }

    /// Takes over what another batch has written, so that both appear or neither.
    pub(crate) fn join(&mut self, other: Batch) {
        self.staged.extend(other.staged);
        self.outdated.extend(other.outdated);
    }

    pub fn commit(self) -> Result<()> {
        self.outdated.iter().try_for_each(|path| fs::remove_file(path).map_err(|error| unwritable(path, error)))?;
        let place = |(staged, path): (TempPath, PathBuf)| staged.persist(&path).map_err(|e| unwritable(&path, e.error));
        self.staged.into_iter().try_for_each(place)
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `file` as seen from `folder`: relative if it lies below that folder or its parent, so that the two can move together.
pub fn relative(file: &Path, folder: &Path) -> String {
    let [file, folder] = [file, folder].map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    let beside =
        folder.parent().filter(|parent| parent.parent().is_some()).and_then(|parent| file.strip_prefix(parent).ok());
    let path = file.strip_prefix(&folder).map(Path::to_owned).ok().or(beside.map(|rest| Path::new("..").join(rest)));
    path.unwrap_or(file).to_string_lossy().into_owned()
}

/// Makes the folder `out`, or else a new one under `results/`. A folder that holds files called `names` is reused only
/// if it has the first of them, which marks it as an earlier result.
pub fn claim_folder(out: Option<&Path>, title: &str, names: &[&str]) -> Result<PathBuf> {
    let Some(out) = out else { return new_folder(title) };
    if let Some(name) = names.iter().find(|name| out.join(name).exists()).filter(|name| **name != names[0]) {
        return Err(not_an_earlier_result(out, name));
    }
    fs::create_dir_all(out).map_err(|error| unwritable(out, error))?;
    check_writable(out).map(|()| out.to_owned())
}

pub(crate) fn not_an_earlier_result(folder: &Path, name: &str) -> InputError {
    InputError::new(format!("{} has a {name} that is not from an earlier result of this command", folder.display()))
        .fix("choose a new or an empty folder with --out")
}

/// Refuses a file `name` in `folder`, unless it is JSON with a format number and a list called `list`.
pub(crate) fn check_earlier_result(folder: &Path, name: &str, list: &str) -> Result<()> {
    let read = |bytes: Vec<u8>| serde_json::from_slice::<serde_json::Value>(&bytes).ok();
    let earlier = fs::read(folder.join(name)).ok().and_then(read);
    let is_ours = earlier.is_some_and(|earlier| earlier["format"].is_u64() && earlier[list].is_array());
    if folder.join(name).exists() && !is_ours { Err(not_an_earlier_result(folder, name)) } else { Ok(()) }
}

pub(crate) fn default_folder(title: &str) -> PathBuf {
    let words: Vec<&str> = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem: String = words.join("-").to_lowercase().chars().take(48).collect();
    Path::new("results").join(if stem.is_empty() { "run" } else { &stem })
}

fn new_folder(title: &str) -> Result<PathBuf> {
    let first = default_folder(title);
    let (parent, stem) = (folder_of(&first), first.file_name().unwrap_or_default().display());
    fs::create_dir_all(parent).map_err(|error| unwritable(parent, error))?;
    let mut folder = first.clone();
    let mut copy = 1;
    loop {
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => copy += 1,
            Err(error) => return Err(unwritable(&folder, error)),
            Ok(()) => return check_writable(&folder).map(|()| folder),
        }
        folder = parent.join(format!("{stem}-{copy}"));
    }
}

/// A name for a file or folder. The number keeps names apart that differ only in what a file system cannot hold.
pub fn numbered(index: usize, title: &str) -> String {
    let words: Vec<&str> = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name: String = format!("{}-{}", index + 1, words.join("-")).to_lowercase().chars().take(48).collect();
    name.trim_end_matches('-').into()
}

/// A user's text as a CSV cell that a spreadsheet will not run as a formula.
pub fn inert(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t']) { format!("'{text}") } else { text.to_owned() }
}

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results have only text for keys") + "\n"
}
