//! A traffic matrix: a square of rates or bytes, or a row for each pair of hosts with its rate.

use std::collections::HashSet;

use rdmasim_topologies::import::NoteKind;
use rdmasim_topologies::quantity::{RATE, SIZE};
use rdmasim_topologies::table::{Column, Row, Table};
use rdmasim_topologies::text::TextFile;

use super::flow_csv::{BYTES, DESTINATION, SOURCE};
use super::{FlowReader, PairRate};
use crate::Result;

const LOADS: &[&str] = &["load", "demand", "traffic", "throughput", "offered"];
/// A table of cables may have these too.
const RATES: &[&str] = &["rate", "bandwidth", "bw", "value"];
const LINK_GBPS: [u64; 11] = [1, 10, 25, 32, 40, 50, 56, 100, 200, 400, 800];

fn words(heading: &str) -> impl DoubleEndedIterator<Item = &str> {
    heading.split(|c: char| !c.is_alphanumeric() && c != '/').filter(|word| !word.is_empty())
}

fn is_rate(text: &str) -> bool {
    ["ps", "/s", "/sec"].iter().any(|end| text.to_lowercase().ends_with(end))
}

/// The unit of rate that a heading names, as in `Out (Mb/s)`.
pub(super) fn rate_unit(heading: &str) -> Option<&str> {
    words(heading).rfind(|word| is_rate(word) && RATE.parse(&format!("1{word}")).is_ok())
}

fn unit(heading: &str) -> Option<&str> {
    let is_size = |word: &&str| word.len() > 1 && word.starts_with(char::is_alphabetic);
    rate_unit(heading).or_else(|| words(heading).filter(is_size).rfind(|word| SIZE.parse(&format!("1{word}")).is_ok()))
}

fn starts_with(heading: &str, names: &[&str]) -> bool {
    words(heading).next().is_some_and(|word| names.contains(&word.to_lowercase().as_str()))
}

/// The headings, and the columns of source, destination and rate.
type LongHeader = (Vec<String>, [usize; 3]);

fn long(file: &TextFile) -> Option<(Table<'_>, LongHeader)> {
    Table::find_by(file, |cells| {
        let at = |names| cells.iter().position(|cell| starts_with(cell, names));
        let rate = at(LOADS).or(at(RATES)).or_else(|| cells.iter().position(|cell| unit(cell).is_some()));
        let columns = [at(SOURCE)?, at(DESTINATION)?, rate.filter(|_| at(BYTES).is_none())?];
        Some((cells.iter().map(ToString::to_string).collect(), columns))
    })
}

/// The table and its headings: the corner, and then the receivers.
fn square(file: &TextFile) -> Option<(Table<'_>, Vec<String>)> {
    let (table, headings) = Table::find_by(file, |cells| {
        let named = &cells[..cells.iter().rposition(|cell| !cell.is_empty())? + 1];
        let fits = named.len() > 2 && !named[1..].contains(&"") && named[0].parse::<f64>().is_err();
        // A row of decimal commas, split at them, is no header.
        (fits && !named[0].contains([';', '\t'])).then(|| Vec::from_iter(named.iter().map(ToString::to_string)))
    })?;
    let first = table.rows().next()?.ok()?;
    let sender = first.text(&Column::new(0, None)).ok()?;
    let is_figure = |index| figure(&first, index).is_none_or(|cell| cell.starts_with(|c: char| c.is_ascii_digit()));
    let is_named = headings[1..].iter().any(|heading| heading.eq_ignore_ascii_case(sender));
    let is_marked = headings[0].contains('\\') || headings[0].is_empty() || unit(&headings[0]) == Some(&headings[0]);
    ((is_named || is_marked) && (1..headings.len()).all(is_figure)).then_some((table, headings))
}

/// The cell, unless it says that there is nothing.
pub(super) fn figure<'r>(row: &'r Row, index: usize) -> Option<&'r str> {
    let is_nothing = |cell: &str| ["-", "x", "n/a", "na", "nan", "null"].iter().any(|it| cell.eq_ignore_ascii_case(it));
    row.text(&Column::new(index, None)).ok().filter(|cell| !is_nothing(cell))
}

pub(super) fn can_read(file: &TextFile) -> bool {
    long(file).is_some() || square(file).is_some()
}

/// Whether it is traffic by its own evidence. A table of ends and rates is cables unless something says otherwise: a
/// heading such as `load`, a rate that no link has, or a pair in both directions.
pub(crate) fn is_matrix(file: &TextFile) -> bool {
    let Some((table, (headings, [source, destination, rate]))) = long(file) else { return square(file).is_some() };
    let of_cables = |word: &str| ["port", "length", "cable", "speed", "interface"].contains(&&*word.to_lowercase());
    if headings.iter().any(|heading| words(heading).any(of_cables)) {
        return false;
    }
    let (column, mut pairs) = (Column::new(rate, unit(&headings[rate]).map(String::from)), HashSet::new());
    starts_with(&headings[rate], LOADS)
        || table.rows().take(10_000).flatten().any(|row| {
            let [from, to] = [source, destination].map(|index| figure(&row, index).unwrap_or("").to_lowercase());
            let is_link = |rate| LINK_GBPS.iter().any(|gbps| gbps * 1_000_000_000 == rate);
            let is_answer = pairs.contains(&(to.clone(), from.clone()));
            pairs.insert((from, to));
            is_answer || row.quantity(&column, &RATE, None).is_ok_and(|rate| !is_link(rate))
        })
}

pub(super) fn read(file: &TextFile, reader: &mut FlowReader) -> Result<()> {
    let mut local = 0;
    if let Some((table, (headings, [source, destination, rate]))) = long(file) {
        for row in table.rows() {
            let row = row?;
            let ends = [row.text(&Column::new(source, None))?, row.text(&Column::new(destination, None))?];
            row.text(&Column::new(rate, None))?;
            local += usize::from(entry(&row, ends, rate, unit(&headings[rate]), reader)?);
        }
    } else if let Some((table, headings)) = square(file) {
        let titles = file.lines().take_while(|line| line.number < table.header().number);
        let unit = unit(&headings[0]).or_else(|| titles.filter_map(|line| unit(line.text)).last());
        let (is_total, mut senders) = (|name: &str| name.eq_ignore_ascii_case("total"), HashSet::new());
        for row in table.rows() {
            let row = row?;
            let sender = row.text(&Column::new(0, None))?;
            if table.is_cut_short(&row) {
                return Err(row.line.error("the file stops within this row").fix("check that it was copied whole"));
            }
            if !senders.insert(sender.to_lowercase()) {
                return Err(row.line.error(format!("`{sender}` has two rows")).fix("keep one"));
            }
            for (index, receiver) in headings.iter().enumerate().skip(1) {
                if !is_total(sender) && !is_total(receiver) {
                    local += usize::from(entry(&row, [sender, receiver], index, unit, reader)?);
                }
            }
        }
        let receivers = Vec::from_iter(headings[1..].iter().filter(|name| !is_total(name)));
        let absent = Vec::from_iter(receivers.iter().filter(|name| !senders.contains(&name.to_lowercase())));
        if let Some(name) = absent.first().filter(|_| absent.len() < receivers.len()) {
            return Err(file
                .error(format!("`{name}` has a column and no row"))
                .fix("check that it was copied whole; a host that sends nothing needs a row of zeros"));
        }
        reader.note(NoteKind::Assumed, "rows are senders and columns receivers");
    }
    if local > 0 {
        reader.note(NoteKind::LeftOut, format!("the traffic of {local} host(s) to themselves, which uses no link"));
    }
    Ok(())
}

/// Returns whether it is traffic from a host to itself, which is left out.
fn entry(row: &Row, ends: [&str; 2], index: usize, unit: Option<&str>, reader: &mut FlowReader) -> Result<bool> {
    let is_zero = |cell: &&str| cell.chars().all(|c| "0.,-".contains(c));
    let Some(cell) = row.text(&Column::new(index, None)).ok().filter(|cell| !is_zero(cell)) else { return Ok(false) };
    if figure(row, index).is_none() {
        let unknown = row.line.error(format!("`{cell}` is not an amount of traffic")).fix("write 0 if there is none");
        return if ends[0].eq_ignore_ascii_case(ends[1]) { Ok(false) } else { Err(unknown) };
    }
    let Some(stated) = Some(cell).filter(|cell| !cell.ends_with(|c: char| c.is_ascii_digit())).or(unit) else {
        return Err(row
            .line
            .error(format!("`{cell}` could be a rate or a number of bytes"))
            .fix("put a unit, such as `Gbps` or `MB`, in its heading or in the corner of a square"));
    };
    let dimension = if is_rate(stated) { &RATE } else { &SIZE };
    let amount = row.quantity(&Column::new(index, None), dimension, unit)?;
    let hosts = reader.pair(row.line, ends)?;
    if amount == 0 || hosts[0] == hosts[1] {
        return Ok(amount > 0);
    }
    if is_rate(stated) {
        reader.expect(row.line, reader.listing.rates.len() as u64 + 1)?;
        reader.listing.rates.push(PairRate { hosts, bits_per_second: amount as f64 });
    } else {
        reader.push(row.line, ends, amount, reader.origin.0)?;
    }
    if !reader.listing.rates.is_empty() && !reader.listing.demands.is_empty() {
        return Err(row.line.error("this matrix has both rates and bytes").fix("use one of the two throughout"));
    }
    Ok(false)
}
