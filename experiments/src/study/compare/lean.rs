//! A saved scenario spells out its transport's defaults and its parts' figures, which must not bind other candidates.

use std::collections::HashMap;

use crate::scenario::keys::Scenario;
use crate::scenario::{Author, Source, leaves, to_table};
use crate::study::Prepared;

/// Their defaults are the same for every candidate.
const KEPT_TABLES: [&str; 6] = ["topology.", "links.", "traffic.", "fault.", "override.", "candidate."];
/// Endings of keys that other keys' defaults follow. Each group is settled before the next is looked at.
const DECIDING: [&[&str]; 3] = [&[".model", ".algorithm", ".enabled"], &[".buffer"], &[""]];

/// The least that resolves to the same scenario. `None` unless it is a saved one, since what a user wrote is meant.
pub(super) fn without_defaults(source: &Source, resolved: &Scenario) -> Option<Source> {
    let wanted: HashMap<_, _> = leaves(&to_table(resolved)).into_iter().collect();
    let mut spare: Vec<String> = source.given().into_iter().map(|(key, _)| key).collect();
    let is_of_nic = |key: &&String| key.starts_with("nic.");
    // A user may have deleted a few lines, but nobody writes most of a NIC's keys by hand.
    let spells_out_nic = 4 * spare.iter().filter(is_of_nic).count() > 3 * wanted.keys().filter(is_of_nic).count();
    if !(spells_out_nic && spare.iter().any(|key| key == "format")) {
        return None;
    }
    spare.retain(|key| {
        key.contains('.')
            && !KEPT_TABLES.iter().any(|table| key.starts_with(table))
            && source.author(key) == Author::File
    });
    let mut group = 0;
    while let Some(endings) = DECIDING.get(group) {
        let deciding = |key: &String| endings.iter().any(|ending| key.ends_with(ending));
        let count = spare.len();
        match Prepared::new(&source.without(spare.iter().map(String::as_str))) {
            Ok(lean) => {
                let found: HashMap<_, _> = leaves(&to_table(&lean.scenario)).into_iter().collect();
                spare.retain(|key| !deciding(key) || found.get(key) == wanted.get(key));
            }
            // The scenario is unsound without one of them.
            Err(_) => spare.retain(|key| !deciding(key)),
        }
        group += usize::from(spare.len() == count);
    }
    Some(source.without(spare.iter().map(String::as_str)))
}
