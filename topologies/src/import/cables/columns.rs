//! Which column of a table of cables holds what, by the words of its heading.

use crate::import::Role;
use crate::table::Column;

#[derive(Default)]
pub(super) struct Side {
    pub device: Option<Column>,
    pub port: Option<Column>,
    /// A role, or NetBox's kind of port.
    pub kind: Option<Column>,
    /// What a heading such as `Switch` says of its whole column.
    pub role: Option<Role>,
}

#[derive(Default)]
pub(super) struct Columns {
    pub sides: [Side; 2],
    pub rate: Option<Column>,
    pub cable: Option<Column>,
    pub length: Option<Column>,
    pub length_unit: Option<Column>,
    pub delay: Option<Column>,
    pub status: Option<Column>,
    pub unread: Vec<String>,
    /// A heading that means the same as an earlier one.
    pub repeated: Option<String>,
    pub is_netbox: bool,
    /// NetBox's numbers for ports, which name nothing outside its database.
    pub has_ids: bool,
}

const SIDES: [&[&str]; 2] = [
    &["a", "1", "src", "source", "from", "local", "left", "near"],
    &[
        "b",
        "z",
        "2",
        "dst",
        "dest",
        "destination",
        "to",
        "target",
        "remote",
        "peer",
        "neighbor",
        "neighbour",
        "right",
        "far",
    ],
];

/// In lower case. `srcPort2` has three.
fn words(heading: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for c in heading.chars().take(80) {
        if (last.is_lowercase() && c.is_uppercase()) || last.is_ascii_digit() != c.is_ascii_digit() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        last = c;
    }
    spaced.to_lowercase().split_whitespace().map(str::to_owned).collect()
}

/// `Gb/s` for `Speed (Gb/s)` or `speed_Gb/s`.
fn unit(heading: &str, name: &str) -> Option<String> {
    let last = heading.rsplit([' ', '_', '-', '(', ')', '[', ']']).find(|word| !word.is_empty())?;
    let lower = last.to_ascii_lowercase();
    Some(lower.find(name).map_or(last, |at| &last[at + name.len()..]).to_owned()).filter(|unit| !unit.is_empty())
}

impl Columns {
    /// `None` unless the row names both ends of a cable.
    pub fn of(headings: &[&str]) -> Option<Columns> {
        let mut columns = Columns::default();
        let mut latest: Option<usize> = None;
        let names_devices = headings.iter().any(|heading| words(heading) == ["side", "a", "device"]);
        for (index, heading) in headings.iter().enumerate().filter(|heading| !heading.1.is_empty()) {
            let all = words(heading);
            let mut words = Vec::from_iter(all.iter().map(String::as_str));
            let side = SIDES.iter().position(|names| words.iter().any(|word| names.contains(word)));
            words.retain(|word| !SIDES.iter().any(|names| names.contains(word)) && !["side", "end"].contains(word));
            let mut column = Column::new(index, None);
            let slot = match (&words[..], side) {
                (["termination", "id"], Some(_)) => {
                    (columns.has_ids, columns.is_netbox) = (true, true);
                    continue;
                }
                (["name"], Some(side)) if all[0] == "side" && names_devices => {
                    columns.is_netbox = true;
                    &mut columns.sides[side].port
                }
                (["termination"], Some(side)) => {
                    columns.is_netbox = true;
                    &mut columns.sides[side].port
                }
                (
                    ["role" | "kind" | "type"] | ["device" | "node" | "termination", "role" | "kind" | "type"],
                    Some(side),
                ) => &mut columns.sides[side].kind,
                (["role"], None) if let Some(side) = latest => &mut columns.sides[side].kind,
                (
                    [.., "port" | "interface" | "intf" | "if" | "nic"]
                    | ["port" | "interface", "name" | "id" | "number"],
                    _,
                ) => {
                    let role = crate::import::roles::named(words[0]).filter(|_| words.len() == 2);
                    let owner = columns.sides.iter().position(|side| role.is_some() && side.role == role);
                    &mut columns.sides[side.or(owner).or(latest).unwrap_or(0)].port
                }
                ([] | ["name"], Some(side)) => {
                    latest = Some(side);
                    &mut columns.sides[side].device
                }
                ([what] | [what, "name"], _)
                    if ["device", "node", "host", "hostname", "server", "switch", "system", "endpoint"]
                        .contains(what) =>
                {
                    let free = side.unwrap_or(usize::from(columns.sides[0].device.is_some()));
                    if side.is_none() && ["host", "server", "switch"].contains(what) {
                        columns.sides[free].role = Some(if *what == "switch" { Role::Switch } else { Role::Host });
                    }
                    latest = Some(free);
                    &mut columns.sides[free].device
                }
                (["length", "unit" | "units"] | ["unit"], None) => &mut columns.length_unit,
                (["link" | "cable" | "port", name, ..] | [name, ..], None)
                    if ["rate", "speed", "bandwidth", "length", "distance", "delay", "latency"].contains(name) =>
                {
                    column = Column::new(index, unit(heading, name));
                    match *name {
                        "length" | "distance" => &mut columns.length,
                        "delay" | "latency" => &mut columns.delay,
                        _ => &mut columns.rate,
                    }
                }
                (["gbps" | "mbps"], None) => {
                    column = Column::new(index, Some(words[0].to_owned()));
                    &mut columns.rate
                }
                (["cable", "type"], None) => {
                    // A column called `Cable` beside it holds labels.
                    columns.cable = None;
                    &mut columns.cable
                }
                (["cable" | "type" | "media" | "medium"], None) if columns.cable.is_none() => &mut columns.cable,
                (["status"], None) => &mut columns.status,
                _ => {
                    columns.unread.push((*heading).to_owned());
                    continue;
                }
            };
            if slot.replace(column).is_some() {
                columns.repeated = Some((*heading).to_owned());
            }
        }
        (columns.has_ids || columns.sides.iter().all(|side| side.device.is_some())).then_some(columns)
    }
}
