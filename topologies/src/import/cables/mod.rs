//! A table with a row for each cable, from a spreadsheet or from NetBox.

mod columns;
mod panels;

use super::roles::{self, has_word};
use super::{Cabling, LinkFacts, NoteKind, Role, WiringFormat, truncated};
use crate::quantity::{Dimension, LENGTH, RATE, TIME};
use crate::table::{Column, Row, Table};
use crate::text::TextFile;
use crate::{InputError, Result};
use columns::{Columns, Side};
use panels::{Face, Segment, Socket};

pub(super) const NETBOX: WiringFormat = WiringFormat {
    name: "netbox",
    title: "a NetBox table of cables",
    recognises: |file| Table::find_by(file, Columns::of).is_some_and(|found| found.1.is_netbox),
    parse,
};

pub(super) const FORMAT: WiringFormat = WiringFormat {
    name: "csv-cables",
    title: "a table of cables",
    recognises: |file| Table::find_by(file, Columns::of).is_some(),
    parse,
};

/// The catalog's name for a kind of cable, such as NetBox's `dac-passive` or `Multimode Fiber (OM4)`.
pub(super) fn medium(text: &str) -> Option<&'static str> {
    let kinds = [("aoc", "aoc"), ("dac", "dac twinax"), ("fiber", "fiber fibre mmf smf om os optical")];
    kinds.into_iter().find(|kind| has_word(text, kind.1)).map(|kind| kind.0)
}

fn cell<'a>(row: &'a Row, column: &Option<Column>) -> &'a str {
    let text = column.as_ref().and_then(|column| row.text(column).ok()).unwrap_or("");
    let formula = text.strip_prefix('\'').filter(|rest| rest.starts_with(super::export::FORMULA_STARTS));
    formula.unwrap_or(if ["-", "—", "n/a", "N/A"].contains(&text) { "" } else { text })
}

fn facts(row: &Row, columns: &Columns) -> Result<LinkFacts> {
    let quantity = |column: &Option<Column>, dimension: &Dimension, unit: &str| {
        let given = column.as_ref().filter(|_| !cell(row, column).is_empty());
        given.map(|column| row.quantity(column, dimension, Some(unit))).transpose()
    };
    Ok(LinkFacts {
        rate: quantity(&columns.rate, &RATE, "")?,
        cable: medium(cell(row, &columns.cable)),
        length: quantity(&columns.length, &LENGTH, cell(row, &columns.length_unit))?.filter(|length| *length > 0),
        delay: quantity(&columns.delay, &TIME, "")?,
    })
}

fn socket(row: &Row, side: &Side) -> Socket {
    let (device, port, kind) = (cell(row, &side.device), cell(row, &side.port), cell(row, &side.kind).to_lowercase());
    let (device, port) = device.split_once(':').filter(|_| side.port.is_none()).unwrap_or((device, port));
    let untyped = |words| kind.is_empty() && has_word(port, words);
    let on_panel = has_word(&kind, "panel") || (kind.is_empty() && has_word(device, "panel patch pp odf"));
    let face = if kind.contains("rear") || untyped("rear") || (on_panel && has_word(port, "rear r rp back")) {
        Face::Rear
    } else if kind.contains("front") || untyped("front") || on_panel {
        Face::Front
    } else {
        Face::Interface
    };
    Socket { device: device.to_owned(), port: port.to_owned(), face }
}

/// Why a row is no data cable.
fn excluded(row: &Row, columns: &Columns, sockets: &[Socket; 2]) -> Option<&'static str> {
    let kinds = columns.sides.each_ref().map(|side| cell(row, &side.kind).to_lowercase());
    let is = |kind: &str, ports: &str| {
        kinds.iter().any(|given| given.contains(kind))
            || has_word(cell(row, &columns.cable), kind)
            || sockets.iter().any(|socket| has_word(&socket.port, ports))
    };
    if is("console", "console con ttys") {
        Some("console cables")
    } else if is("power", "power psu outlet") {
        Some("power cables")
    } else if kinds.iter().any(|kind| kind.contains("circuit")) {
        Some("cables to a provider's circuit")
    } else if has_word(cell(row, &columns.status), "decommissioning decommissioned removed") {
        Some("decommissioned cables")
    } else {
        None
    }
}

fn connect(cabling: &mut Cabling, [one, other]: [&Socket; 2], facts: LinkFacts) -> Result<()> {
    let has_role = |name: &str| cabling.find(name).is_some_and(|node| cabling.nodes[node as usize].role.is_some());
    let manages =
        |end: &Socket| roles::is_management(&end.port) || (roles::is_management(&end.device) && !has_role(&end.device));
    if manages(one) || manages(other) {
        cabling.left_out.add("management cables", &format!("{}:{}", one.device, one.port));
        return Ok(());
    }
    let ends = [cabling.end(&one.device, &one.port)?, cabling.end(&other.device, &other.port)?];
    cabling.connect(ends, facts)
}

fn declare(cabling: &mut Cabling, name: &str, role: Role) -> Result<()> {
    let node = cabling.node(name, Some(role))?;
    if cabling.nodes[node as usize].role != Some(role) {
        return Err(InputError::new(format!("`{name}` is listed as both a host and a switch")).fix("correct one"));
    }
    Ok(())
}

fn parse(file: &TextFile) -> Result<Cabling> {
    let (table, columns) = Table::find_by(file, Columns::of).ok_or_else(|| truncated(file, "its header"))?;
    if columns.sides.iter().any(|side| side.device.is_none()) {
        let fix = "export the cable list with the columns Device A, Termination A, Device B and Termination B";
        return Err(file
            .error("this NetBox export has database ids and no device names, so it shows no wiring")
            .fix(fix));
    }
    if let Some(heading) = &columns.repeated {
        return Err(table.header().error(format!("`{heading}` means the same as an earlier column")).fix("rename one"));
    }
    let (mut cabling, mut segments) = (Cabling::default(), Vec::new());
    for row in table.rows() {
        let row = row?;
        let sockets = columns.sides.each_ref().map(|side| socket(&row, side));
        let label = || format!("line {}", row.line.number);
        if table.is_header(&row) {
            continue;
        }
        if let Some(why) = excluded(&row, &columns, &sockets) {
            cabling.left_out.add(why, &label());
            continue;
        }
        let mut declared = false;
        for (side, socket) in columns.sides.iter().zip(&sockets).filter(|pair| !pair.1.device.is_empty()) {
            let kind = cell(&row, &side.kind);
            if let Some(role) = roles::stated(kind).or(side.role).filter(|_| !roles::is_management(kind)) {
                declare(&mut cabling, &socket.device, role).map_err(|error| row.line.place(error))?;
                declared |= !kind.is_empty();
            }
        }
        if table.is_cut_short(&row) {
            return Err(row.line.place(truncated(file, "the end of this row")));
        }
        if sockets.iter().any(|socket| socket.device.is_empty()) {
            if !declared {
                cabling.left_out.add("rows that do not name two devices", &label());
            }
            continue;
        }
        let facts = facts(&row, &columns)?;
        let kind = cell(&row, &columns.cable);
        if facts.cable.is_none() && !kind.is_empty() {
            cabling.left_out.add("cable types other than DAC, AOC and fiber, though their cables count", kind);
        }
        if sockets.iter().all(|socket| socket.face == Face::Interface) {
            connect(&mut cabling, sockets.each_ref(), facts).map_err(|error| row.line.place(error))?;
        } else {
            crate::Wiring::check_size(0, 0, segments.len() as u64)?;
            segments.push(Segment { sockets, facts, line: row.line });
        }
    }
    panels::join(&segments, &mut cabling)?;
    if !columns.unread.is_empty() {
        cabling.note(NoteKind::LeftOut, format!("the columns {}", columns.unread.join(", ").escape_debug()));
    }
    Ok(cabling)
}
