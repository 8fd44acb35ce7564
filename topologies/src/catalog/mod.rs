//! Devices as data. A part's file sets scenario keys, and says of each figure where it comes from.

mod built_in;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::text::TextFile;
use crate::{InputError, Result};

pub const PART_FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PartKind {
    Nic,
    Switch,
}

impl PartKind {
    /// Also the scenario table whose `model` names such a part.
    pub fn name(self) -> &'static str {
        match self {
            PartKind::Nic => "nic",
            PartKind::Switch => "switch",
        }
    }
}

/// How far a device figure can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Origin {
    /// From a measurement on hardware, or fitted to one.
    Measured,
    /// Stated by the maker, or in the settings that it ships.
    Vendor,
    /// Arithmetic on figures that are measured or the vendor's.
    Derived,
    /// A guess, or a figure that could not be confirmed.
    Assumed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Figure {
    pub value: toml::Value,
    pub origin: Origin,
    pub source: String,
}

pub type Figures = BTreeMap<String, Figure>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub format: u32,
    pub name: String,
    pub kind: PartKind,
    #[serde(default)]
    pub description: String,
    #[serde(default, skip_serializing_if = "Figures::is_empty")]
    pub nic: Figures,
    #[serde(default, skip_serializing_if = "Figures::is_empty")]
    pub switch: Figures,
    #[serde(default, skip_serializing_if = "Figures::is_empty")]
    pub pfc: Figures,
}

impl Part {
    pub fn parse(file: &TextFile) -> Result<Part> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let place =
            |error: toml::de::Error| file.line_at(error.span().map_or(0, |span| span.start)).error(error.message());
        let Versioned { format } = toml::from_str(&file.text).map_err(place)?;
        if format != PART_FORMAT {
            return Err(file
                .error(format!("this device profile has format {format}, and this version reads {PART_FORMAT}"))
                .fix("use a newer rdmasim"));
        }
        toml::from_str(&file.text).map_err(place)
    }

    /// Each figure with its table and key.
    pub fn figures(&self) -> impl Iterator<Item = (&'static str, &str, &Figure)> {
        let tables = [("nic", &self.nic), ("switch", &self.switch), ("pfc", &self.pfc)];
        tables
            .into_iter()
            .flat_map(|(table, figures)| figures.iter().map(move |(key, figure)| (table, key.as_str(), figure)))
    }
}

/// The names of the built-in parts of one kind.
pub fn names(kind: PartKind) -> impl Iterator<Item = &'static str> {
    built_in::PARTS.iter().filter(move |part| part.0 == kind).map(|part| part.1)
}

pub fn find(kind: PartKind, name: &str) -> Result<TextFile> {
    let wanted = name.trim().to_lowercase().replace([' ', '_'], "-");
    match built_in::PARTS.iter().find(|part| part.0 == kind && part.1 == wanted) {
        Some((_, name, text)) => Ok(TextFile::built_in(name, text)),
        None => Err(InputError::unknown(&format!("{} model", kind.name()), name, names(kind))),
    }
}
