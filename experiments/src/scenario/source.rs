//! A scenario's text with its `--set` changes, and the way back from a key to the line that set it.

use std::path::{Path, PathBuf};

use rdmasim_topologies::text::TextFile;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::keys::Scenario;
use super::set::{self, Change};
use super::{FORMAT, Inputs, examples, from_table};
use crate::{InputError, Result};

const MAX_SCENARIO_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct Source {
    file: TextFile,
    /// `None` for a built-in example, or text from a program.
    path: Option<PathBuf>,
    table: Table,
    changes: Vec<Change>,
}

impl Source {
    /// `subject` is a file, or failing that the name of an example.
    pub fn open(subject: &Path) -> Result<Source> {
        let name = subject.to_string_lossy();
        let saved = subject.join("scenario.toml");
        let path = if saved.is_file() { &saved } else { subject };
        if (path.is_dir() || !path.exists()) && !name.contains(['.', '/', '\\']) {
            let example = examples::find(&name)?;
            return Source::parse(TextFile::built_in(example.name, example.text), None);
        }
        Source::parse(TextFile::read_at_most(path, MAX_SCENARIO_BYTES)?, Some(path.to_owned()))
    }

    /// Files that the text names are relative to the working directory. Errors call it `name`.
    pub fn from_text(name: &str, text: &str) -> Result<Source> {
        Source::parse(TextFile::decode(name.into(), text.as_bytes())?, None)
    }

    fn parse(file: TextFile, path: Option<PathBuf>) -> Result<Source> {
        let table = file.text.parse::<Table>().map_err(|error| {
            let line = file.line_at(error.span().map_or(0, |span| span.start));
            let fix = match error.message() {
                _ if line.text.contains(['“', '”', '‘', '’']) => "replace the curly quotes by plain ones",
                message if message.contains("duplicate") => "keep one of the two",
                _ if line.text.contains('\\') => "put a Windows path in single quotes",
                _ => {
                    "a scenario is TOML: write key = \"value\", with quotes around text and around anything with a unit"
                }
            };
            line.error(error.message()).fix(fix)
        })?;
        let mut source = Source { file, path, table: Table::new(), changes: Vec::new() };
        source.table = lower_keys(table, "").map_err(|error| source.locate(error))?;
        Ok(source)
    }

    /// Applies `KEY=VALUE`. An empty value removes the key.
    pub fn set(&mut self, setting: &str) -> Result<()> {
        let change = set::apply(&mut self.table, setting).map_err(|error| error.within(format!("--set {setting}")))?;
        self.changes.push(change);
        Ok(())
    }

    /// What the file gave a key before `--set` changed it.
    pub fn replaced(&self, key: &str) -> Option<&Value> {
        self.changes.iter().find(|change| change.key == key)?.before.as_ref()
    }

    pub fn scenario(&self) -> Result<Scenario> {
        if let Some(format) =
            self.table.get("format").and_then(Value::as_integer).filter(|format| *format > FORMAT as i64)
        {
            let cause = format!("this scenario has format {format}, and this version reads up to {FORMAT}");
            return Err(InputError::new(cause).fix("use a newer rdmasim").key("format"));
        }
        from_table(self.table.clone())
    }

    pub fn inputs(&self) -> Inputs {
        Inputs::relative_to(self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new("")))
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The file's name without its ending, or the example's.
    pub fn stem(&self) -> String {
        Path::new(&self.file.name).file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Gives an error that names a key its file and line, or the `--set` that it came from.
    pub fn locate(&self, error: InputError) -> InputError {
        let Some(key) = error.unplaced_key().map(str::to_owned) else { return error.within(&self.file.name) };
        let error = error.showing_key(set::as_typed(&self.table, &key));
        let (offset, found_whole) = self.offset_of(&key);
        let related = |change: &&Change| {
            let (changed, key) = (format!("{}.", change.key), format!("{key}."));
            key.starts_with(&changed) || (!found_whole && changed.starts_with(&key))
        };
        match (self.changes.iter().rfind(related), offset) {
            (Some(change), _) => error.within(format!("--set {}", change.text)),
            (None, Some(offset)) => self.file.line_at(offset).place(error),
            (None, None) => error.within(&self.file.name),
        }
    }

    /// Where the file has `key`, or else the nearest table around it.
    fn offset_of(&self, key: &str) -> (Option<usize>, bool) {
        let Ok(root) = DeTable::parse(&self.file.text) else { return (None, false) };
        let root = DeValue::Table(root.into_inner());
        let (mut value, mut offset) = (&root, None);
        for part in key.split('.') {
            let found = match value {
                DeValue::Table(table) => {
                    let entry = table.iter().find(|(name, _)| normal_key(name.get_ref()) == part);
                    entry.map(|(name, inner)| (name.span().start, inner))
                }
                DeValue::Array(items) => {
                    part.parse().ok().and_then(|index: usize| items.get(index)).map(|item| (item.span().start, item))
                }
                _ => None,
            };
            let Some((start, inner)) = found else { return (offset, false) };
            (value, offset) = (inner.get_ref(), Some(start));
        }
        (offset, true)
    }
}

pub(super) fn normal_key(key: &str) -> String {
    key.trim().to_lowercase().replace('-', "_")
}

fn lower_keys(table: Table, path: &str) -> Result<Table> {
    fn lower(value: Value, path: &str) -> Result<Value> {
        Ok(match value {
            Value::Table(table) => Value::Table(lower_keys(table, &format!("{path}."))?),
            Value::Array(items) if items.iter().any(Value::is_table) => {
                let items = items.into_iter().enumerate().map(|(index, item)| lower(item, &format!("{path}.{index}")));
                Value::Array(items.collect::<Result<_>>()?)
            }
            other => other,
        })
    }
    let mut lowered = Table::new();
    for (key, value) in table {
        let key = normal_key(&key);
        let path = format!("{path}{key}");
        if lowered.insert(key, lower(value, &path)?).is_some() {
            return Err(InputError::new("this key is given twice, spelt in two ways")
                .fix("keep one of the two")
                .key(path));
        }
    }
    Ok(lowered)
}
