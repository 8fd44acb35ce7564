//! A table of flows, with columns for source, destination and size, and optionally start and priority.

use rdmasim_topologies::import::NoteKind;
use rdmasim_topologies::quantity::{SIZE, TIME};
use rdmasim_topologies::table::Table;
use rdmasim_topologies::text::TextFile;

use super::FlowReader;
use crate::Result;

pub(super) const SOURCE: &[&str] = &["src", "source", "from", "sender"];
pub(super) const DESTINATION: &[&str] = &["dst", "destination", "dest", "to", "receiver"];
pub(super) const BYTES: &[&str] = &["bytes", "size"];

pub(super) fn recognises(file: &TextFile) -> bool {
    Table::find(file, [SOURCE, DESTINATION, BYTES]).is_ok()
}

pub(super) fn read(file: &TextFile, reader: &mut FlowReader) -> Result<()> {
    let (table, [source, destination, size]) = Table::find(file, [SOURCE, DESTINATION, BYTES])?;
    let (start, priority) = (table.column(&["start", "time"])?, table.column(&["priority"])?);
    let mut empty = 0;
    for row in table.rows() {
        let row = row?;
        let bytes = row.quantity(&size, &SIZE, Some("B"))?;
        if bytes == 0 {
            empty += 1;
            continue;
        }
        let start = start.as_ref().map_or(Ok(0), |start| row.quantity(start, &TIME, None))?;
        let demand = reader.push(row.line, [row.text(&source)?, row.text(&destination)?], bytes, start)?;
        if let Some(word) = priority.as_ref().and_then(|column| row.text(column).ok()) {
            demand.priority = Some(FlowReader::priority(row.line, word)?);
        }
    }
    if empty > 0 {
        reader.note(NoteKind::LeftOut, format!("{empty} row(s) of no bytes"));
    }
    Ok(())
}
