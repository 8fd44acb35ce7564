//! A device's figures as scenario keys.

use rdmasim_topologies::catalog::{self, Origin, Part, PartKind};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::Settings;
use crate::scenario::values::Text;
use crate::scenario::{Inputs, from_table, to_table};
use crate::{InputError, Result};

/// A device figure that a result rests on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FigureUsed {
    /// The name of the part.
    pub part: String,
    /// The scenario key, such as `switch.buffer`.
    pub key: String,
    pub value: String,
    pub origin: Origin,
    pub source: String,
}

pub(super) struct LoadedPart {
    pub part: Part,
    /// Its figures as tables of keys, over those of the ideal part, and spelt as a saved scenario spells them.
    pub keys: Table,
}

fn keys_of(part: &Part) -> Table {
    let mut keys = Table::new();
    for (table, key, figure) in part.figures() {
        overlay(
            &mut keys,
            [(table.into(), Table::from_iter([(key.into(), figure.value.clone())]).into())].into_iter().collect(),
        );
    }
    keys
}

/// Lays tables of keys over others.
pub(super) fn overlay(below: &mut Table, above: Table) {
    for (name, keys) in above {
        if let (Value::Table(below), Value::Table(keys)) = (below.entry(name).or_insert(Table::new().into()), keys) {
            below.extend(keys);
        }
    }
}

impl LoadedPart {
    /// `model` is a catalog name or a path, and is rewritten to the form that a saved scenario needs.
    pub fn load(kind: PartKind, model: &mut Text, inputs: &mut Inputs) -> Result<LoadedPart> {
        let is_path = model.0.contains(['.', '/', '\\']);
        let file = if is_path { inputs.read(model)? } else { catalog::find(kind, &model.0)?.into() };
        let part = Part::parse(&file)?;
        if part.kind != kind {
            return Err(InputError::new(format!("`{}` is a {}, not a {}", part.name, part.kind.name(), kind.name())));
        }
        if !is_path {
            model.0.clone_from(&part.name);
        }
        let mut keys = keys_of(&Part::parse(&catalog::find(kind, "ideal")?)?);
        overlay(&mut keys, keys_of(&part));
        let settings: Settings = from_table(keys).map_err(|error| {
            let key = error.unplaced_key().and_then(|key| key.rsplit('.').next()).unwrap_or("").to_owned();
            let line = file
                .lines()
                .find(|line| line.text.split(['=', '.']).any(|word| word.trim_matches([' ', '[', ']']) == key));
            line.map_or_else(|| error.clone().within(&file.name), |line| line.place(error.clone()))
        })?;
        Ok(LoadedPart { part, keys: to_table(&settings) })
    }

    fn value(&self, table: &str, key: &str) -> Option<&Value> {
        self.keys.get(table)?.get(key)
    }

    /// Removes this part's figures from `settings`: all of them, or those alone that still have its values.
    pub fn withdraw(&self, settings: &mut Table, even_if_changed: bool) {
        for (name, keys) in settings.iter_mut().filter_map(|(name, keys)| Some((name, keys.as_table_mut()?))) {
            keys.retain(|key, value| self.value(name, key).is_none_or(|own| !even_if_changed && own != value));
        }
    }

    /// The part's own figures that `settings` has not replaced.
    pub fn figures_in<'a>(&'a self, settings: &'a Table) -> impl Iterator<Item = FigureUsed> + 'a {
        self.part.figures().filter_map(|(table, key, figure)| {
            let value = settings.get(table)?.get(key).filter(|value| Some(*value) == self.value(table, key))?;
            Some(FigureUsed {
                part: self.part.name.clone(),
                key: format!("{table}.{key}"),
                value: value.as_str().map_or_else(|| value.to_string(), str::to_owned),
                origin: figure.origin,
                source: figure.source.clone(),
            })
        })
    }
}
