//! A scenario cut loose from the disk, so that it runs alike on any machine.

use std::collections::HashMap;

use toml::{Table, Value};

use super::keys::Scenario;
use super::{Enclosed, Inputs, Source, leaves, to_table, to_text};
use crate::Result;

/// The seed is kept beside the text, and no run reads the others.
pub(crate) const LEFT_OUT: [&str; 6] = ["format", "name", "seed", "require", "candidate", "plan"];
/// The tables that a part gives figures to.
const OF_PARTS: [&str; 3] = ["nic.", "switch.", "pfc."];

/// Keeps the values for which `keep` holds. It is given each one's dotted key, as [`leaves`] spells it.
fn revise(table: &mut Table, path: &str, keep: &mut impl FnMut(&str, &mut Value) -> bool) {
    table.retain(|name, value| {
        let key = format!("{path}{name}");
        match value {
            Value::Table(inner) => revise(inner, &format!("{key}."), keep),
            Value::Array(items) if items.iter().any(Value::is_table) => {
                for (index, item) in items.iter_mut().enumerate() {
                    item.as_table_mut().into_iter().for_each(|inner| revise(inner, &format!("{key}.{index}."), keep));
                }
            }
            value => return keep(&key, value),
        }
        true
    });
}

impl Source {
    /// The keys that are given, each in its one spelling, and the files that they name. `resolved` and `inputs` are what
    /// this source came to. Defaults stay out, since a summary tells a figure that is assumed from one that is given.
    pub(crate) fn seal(&self, resolved: &Scenario, inputs: &Inputs) -> Result<(String, Enclosed)> {
        let (mut given, mut files) = (to_table(&self.scenario()?), Enclosed::new());
        given.retain(|key, _| !LEFT_OUT.contains(&key));
        let resolved: HashMap<_, _> = leaves(&to_table(resolved)).into_iter().collect();
        let has_new_part = ["nic.model", "switch.model"].iter().any(|key| self.replaced(key).is_some());
        revise(&mut given, "", &mut |key, value| {
            let now = resolved.get(key);
            if let Some(input) = inputs.files.iter().find(|input| now.and_then(Value::as_str) == Some(&input.saved_as))
            {
                files.insert(input.saved_as.clone(), input.file.clone());
                *value = input.saved_as.as_str().into();
            } else if has_new_part && OF_PARTS.iter().any(|table| key.starts_with(table)) {
                // The old part's figures went with it. A NIC's key is also missing if the transport has no use for it.
                let Some(now) = now else { return key.starts_with("nic.") };
                value.clone_from(now);
            }
            true
        });
        Ok((to_text(&given), files))
    }

    /// The reverse of [`Source::seal`]. It reads no file but `files`.
    pub(crate) fn unseal(name: &str, text: &str, files: Enclosed) -> Result<Source> {
        let mut source = Source::from_text(name, text)?;
        source.enclosed = Some(files);
        Ok(source)
    }
}
