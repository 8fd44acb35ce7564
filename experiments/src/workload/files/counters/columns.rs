//! What the headings of a table of counters mean.

use super::super::matrix::rate_unit;

const HOSTS: &[&str] = &["host", "server", "nic"];
const DEVICES: &[&str] =
    &["device", "switch", "hostname", "node", "nodedesc", "nodedescription", "instance", "sysname", "agenthost"];
const PORTS: &[&str] = &["port", "interface", "ifname", "ifdescr", "iface", "intf", "portnum", "portnumber", "ifindex"];
const TIMES: &[&str] = &["timestamp", "datetime", "time", "ts", "t", "epoch", "unixtime", "seconds", "elapsed", "date"];
const OTHER_COUNTS: &[&str] = &["pkt", "packet", "err", "drop", "discard", "pause", "prio", "cast", "speed", "buffer"];
const DIRECTIONS: [&[&str]; 2] =
    [&["tx", "xmit", "xmt", "transmit", "out", "sent", "egress"], &["rx", "rcv", "recv", "receive", "in"]];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Meaning {
    /// With its unit.
    Rate(String),
    /// The name of a hardware counter, which an export may yet have turned into differences.
    Counter,
    Cumulative,
    PerInterval,
    Unstated,
}

pub(super) struct Measure {
    pub index: usize,
    pub heading: String,
    pub meaning: Meaning,
    /// In each count.
    pub bits: f64,
}

pub(super) struct Columns {
    pub time: usize,
    pub time_unit: Option<String>,
    /// If the time has a column apart from it.
    pub date: Option<usize>,
    pub device: Option<usize>,
    /// Whether the device's heading says that it is a host.
    pub of_hosts: bool,
    pub port: Option<usize>,
    /// Those that could be what the port sent, and what it received.
    pub measures: [Vec<Measure>; 2],
}

fn squashed(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn measure(index: usize, heading: &str) -> Option<(usize, Measure)> {
    let name = squashed(heading);
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let direction = DIRECTIONS.iter().position(|words| has(words)).filter(|_| !has(OTHER_COUNTS))?;
    let per_second = has(&["persec", "bytessec", "bitssec"]) || name.ends_with("pers");
    // InfiniBand counts data in words of four bytes.
    let units: [(&[&str], f64); 3] =
        [(&["bytes", "octets"], 8.0), (&["xmitdata", "rcvdata", "xmtdata"], 32.0), (&["bits"], 1.0)];
    let bits = units.iter().find(|unit| has(unit.0)).map(|unit| unit.1);
    let meaning = match (rate_unit(heading), bits) {
        (Some(unit), _) => Meaning::Rate(unit.into()),
        (None, None) => return None,
        // A multiple that is not understood must not pass for the plain unit.
        _ if has(&["kbyte", "mbyte", "gbyte", "kbit", "mbit", "gbit", "kilo", "mega", "giga"]) => return None,
        _ if per_second || has(&["rate"]) || heading.to_lowercase().contains("/s") => Meaning::Rate("bps".into()),
        _ if has(&["delta", "interval", "diff"]) => Meaning::PerInterval,
        _ if has(&["cumulative"]) => Meaning::Cumulative,
        _ if has(&["octets", "data", "total"]) => Meaning::Counter,
        _ => Meaning::Unstated,
    };
    let bits = bits.filter(|_| rate_unit(heading).is_none()).unwrap_or(1.0);
    Some((direction, Measure { index, heading: heading.into(), meaning, bits }))
}

impl Columns {
    pub fn of(headings: &[&str]) -> Option<Columns> {
        let names = Vec::from_iter(headings.iter().map(|heading| squashed(heading)));
        let find = |known: &[&str], ends: &[&str]| {
            let is = |name: &String, known| name.strip_prefix(known).is_some_and(|rest| ends.contains(&rest));
            known.iter().find_map(|known| names.iter().position(|name| is(name, *known)))
        };
        let named = |known| find(known, &["", "name"]).filter(|at| known != HOSTS || names[*at] != "hostname");
        let time = find(TIMES, &["", "s", "sec", "seconds", "ms", "us", "ns", "min", "utc"])?;
        let mut measures = [Vec::new(), Vec::new()];
        for (direction, found) in headings.iter().enumerate().filter_map(|(index, heading)| measure(index, heading)) {
            measures[direction].push(found);
        }
        // SNMP has each counter in 32 bits and in 64.
        let is_wide = |measure: &Measure| squashed(&measure.heading).contains("ifhc");
        measures.iter_mut().filter(|all| all.iter().any(is_wide)).for_each(|all| all.retain(is_wide));
        let device = named(HOSTS).or(named(DEVICES));
        measures.iter().any(|found| !found.is_empty()).then(|| Columns {
            time,
            time_unit: headings[time]
                .rsplit(|c: char| !c.is_alphabetic())
                .find(|word| !word.is_empty())
                .map(String::from),
            date: named(&["date"]).filter(|date| *date != time && names[time] == "time"),
            device,
            of_hosts: named(HOSTS).is_some(),
            port: named(PORTS).or(named(&["device"]).filter(|index| Some(*index) != device)),
            measures,
        })
    }
}
