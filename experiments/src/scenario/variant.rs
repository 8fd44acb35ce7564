//! A scenario that is another with some keys changed, as each candidate of a comparison is.

use toml::{Table, Value};

use super::set::{self, Change};
use super::source::{Source, normal_key};
use crate::{InputError, Result};

/// Who gave a key its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Author {
    File,
    CommandLine,
    Candidate,
}

/// A candidate's `set` with each key whole, whether the file quotes it or lets TOML nest it.
pub(super) fn dotted(set: Table) -> Result<Table> {
    let (mut whole, mut seen) = (Table::new(), std::collections::HashSet::new());
    for (key, value) in set {
        let entries = match value {
            Value::Table(inner) if !key.contains('.') && !inner.is_empty() => {
                dotted(inner)?.into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)).collect()
            }
            value => vec![(key, value)],
        };
        for (key, value) in entries {
            if !seen.insert(normal_key(&key)) {
                return Err(InputError::new(format!("`{key}` is given twice")).fix("keep one of the two"));
            }
            whole.insert(key, value);
        }
    }
    Ok(whole)
}

/// Every value by its dotted key. An entry of a list of tables goes by its position.
pub(crate) fn leaves(table: &Table) -> Vec<(String, Value)> {
    fn of(key: String, value: &Value) -> Vec<(String, Value)> {
        match value {
            Value::Table(table) => table.iter().flat_map(|(name, inner)| of(format!("{key}.{name}"), inner)).collect(),
            Value::Array(items) if items.iter().any(Value::is_table) => {
                items.iter().enumerate().flat_map(|(index, inner)| of(format!("{key}.{index}"), inner)).collect()
            }
            _ => vec![(key, value.clone())],
        }
    }
    table.iter().flat_map(|(key, value)| of(key.clone(), value)).collect()
}

/// A value as the user would say it, with no quotes.
pub(crate) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Also removes the tables that this leaves empty.
fn remove(parent: &mut Value, key: &str) {
    let (first, rest) = key.split_once('.').map_or((key, None), |(first, rest)| (first, Some(rest)));
    match (parent, rest) {
        (Value::Array(items), Some(rest)) => {
            first
                .parse()
                .ok()
                .and_then(|index: usize| items.get_mut(index))
                .into_iter()
                .for_each(|at| remove(at, rest));
        }
        (Value::Table(table), _) => {
            table.get_mut(first).zip(rest).into_iter().for_each(|(inner, rest)| remove(inner, rest));
            if rest.is_none() || table.get(first).and_then(Value::as_table).is_some_and(Table::is_empty) {
                table.remove(first);
            }
        }
        _ => {}
    }
}

impl Source {
    /// The scenario with no `[[candidate]]` tables. Its errors name the candidate.
    pub(crate) fn variant(&self, name: &str) -> Source {
        let mut variant = self.clone();
        variant.table.remove("candidate");
        variant.candidate = Some((name.into(), None));
        variant
    }

    /// One `[[candidate]]`, and those of its keys that yield to the user's `--set`.
    pub(crate) fn candidate(&self, index: usize, name: &str, set: &Table) -> Result<(Source, Vec<String>)> {
        let (mut variant, mut yielded) = (self.variant(name), Vec::new());
        variant.candidate = Some((name.into(), self.offset_of(&format!("candidate.{index}")).0));
        for (key, value) in set {
            let place = format!("candidate.{index}.set.{key}");
            let setting = if value.as_str() == Some("") { format!("{key}=") } else { format!("{key}={value}") };
            let mut table = variant.table.clone();
            let change = set::apply(&mut table, &setting).map_err(|error| self.locate(error.key(&place)))?;
            if self.author(&change.key) == Author::CommandLine {
                yielded.push(key.clone());
            } else {
                variant.table = table;
                variant.changes.push(Change { offset: self.offset_of(&place).0, ..change });
            }
        }
        Ok((variant, yielded))
    }

    pub(crate) fn author(&self, key: &str) -> Author {
        let reaches = |change: &&Change| format!("{key}.").starts_with(&format!("{}.", change.key));
        match self.changes.iter().rfind(reaches) {
            Some(Change { offset: Some(_), .. }) => Author::Candidate,
            Some(_) => Author::CommandLine,
            None => Author::File,
        }
    }

    /// What is written, with no defaults.
    pub(crate) fn given(&self) -> Vec<(String, Value)> {
        leaves(&self.table)
    }

    /// Turns `traffic.0.size` into `traffic.rebuild.size`.
    pub(crate) fn as_typed(&self, key: &str) -> String {
        set::as_typed(&self.table, key)
    }

    /// A change that the program makes, so that no error is blamed on it.
    pub(crate) fn adjust(&mut self, key: &str, text: &str) -> Result<()> {
        let setting = format!("{}={}", self.as_typed(key), Value::from(text));
        set::apply(&mut self.table, &setting).map(drop)
    }

    /// Removes keys, and any `[[override]]` that then changes nothing.
    pub(crate) fn without<'k>(&self, keys: impl IntoIterator<Item = &'k str>) -> Source {
        let mut root = Value::Table(self.table.clone());
        keys.into_iter().for_each(|key| remove(&mut root, key));
        if let Some(Value::Array(entries)) = root.get_mut("override") {
            entries.retain(|entry| entry.as_table().is_none_or(|keys| keys.values().any(Value::is_table)));
        }
        let Value::Table(table) = root else { unreachable!("the root stays a table") };
        let mut less = self.clone();
        less.table = table;
        less
    }
}
