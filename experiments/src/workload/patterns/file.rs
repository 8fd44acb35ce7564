//! Flows listed in a file.

use rdmasim_sim::units::Span;

use super::{Context, Demand};
use crate::scenario::keys::{Traffic, required};
use crate::scenario::values::Duration;
use crate::workload::files::{FlowFormat, FlowReader};
use crate::{AtKey, Result};

pub(super) fn generate(keys: &mut Traffic, context: &mut Context) -> Result<Vec<Demand>> {
    let mut path = required(&keys.path, "path", "\"flows.csv\"", "the file pattern")?.clone();
    let file = context.inputs.read(&mut path).at("path")?;
    keys.path = Some(path);
    let format = FlowFormat::of(&file);
    let origin = keys.origin.get_or_insert(Duration(format.usual_origin().0)).span();
    let start: Span = keys.start().span();
    format.read(&file, FlowReader::new(&context.fabric.wiring, origin, start, context.room))
}
