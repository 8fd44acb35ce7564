//! Readers of traffic files. A format is recognised by its content.

mod flow_csv;
mod htsim;
mod ns3;
mod sizes;

pub use sizes::SizeDistribution;

use rdmasim_sim::units::{Span, Time};
use rdmasim_topologies::Wiring;
use rdmasim_topologies::quantity::{TIME, scaled};
use rdmasim_topologies::text::{Line, TextFile};

use super::{Demand, too_many_flows};
use crate::Result;
use crate::scenario::find_node;
use crate::scenario::values::{DAY, LARGEST_FLOW, SECOND};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlowFormat {
    Csv,
    Htsim,
    Ns3,
}

impl FlowFormat {
    pub fn of(file: &TextFile) -> FlowFormat {
        let first = file.records().next().map_or("", |line| line.text);
        if file.records().take(8).any(htsim::is_header) {
            FlowFormat::Htsim
        } else if first.parse::<u64>().is_ok() {
            FlowFormat::Ns3
        } else {
            FlowFormat::Csv
        }
    }

    /// The HPCC ns-3 simulator's inputs start at 2 s by convention.
    pub fn usual_origin(self) -> Span {
        Span(if self == FlowFormat::Ns3 { 2 * SECOND } else { 0 })
    }

    pub fn read(self, file: &TextFile, mut reader: FlowReader) -> Result<Vec<Demand>> {
        match self {
            FlowFormat::Csv => flow_csv::read(file, &mut reader),
            FlowFormat::Htsim => htsim::read(file, &mut reader),
            FlowFormat::Ns3 => ns3::read(file, &mut reader),
        }?;
        if reader.demands.is_empty() {
            return Err(file.error("this file lists no flow"));
        }
        Ok(reader.demands)
    }
}

/// The checks that every format's flows go through.
pub struct FlowReader<'a> {
    wiring: &'a Wiring,
    /// Whether host number `n` is the one named `hn`, and not the nth.
    numbered: bool,
    origin: Span,
    start: Span,
    room: usize,
    demands: Vec<Demand>,
}

impl<'a> FlowReader<'a> {
    pub fn new(wiring: &'a Wiring, origin: Span, start: Span, room: usize) -> FlowReader<'a> {
        let numbered = (0..wiring.host_count())
            .all(|host| wiring.number(host).is_some_and(|n| wiring.name(host) == format!("h{n}")));
        FlowReader { wiring, numbered, origin, start, room, demands: Vec::new() }
    }

    fn expect(&self, line: Line, count: u64) -> Result<()> {
        if count > self.room as u64 { Err(line.place(too_many_flows(count as f64))) } else { Ok(()) }
    }

    fn host(&self, line: Line, word: &str) -> Result<u32> {
        match word.parse::<u32>() {
            Ok(number) if self.numbered => find_node(self.wiring, &format!("h{number}"), true),
            Ok(number) if self.wiring.find(word).is_none() && self.wiring.is_host(number) => Ok(number),
            _ => find_node(self.wiring, word, true),
        }
        .map_err(|error| line.place(error))
    }

    /// A bare number of units that are each `scale` picoseconds or bytes.
    fn number(line: Line, word: &str, scale: u64, what: &str) -> Result<u64> {
        scaled(word, scale).ok_or_else(|| line.error(format!("`{word}` is not a valid {what}")))
    }

    /// `start` is in picoseconds, as the file counts them.
    fn push(&mut self, line: Line, [source, destination]: [&str; 2], bytes: u64, start: u64) -> Result<&mut Demand> {
        self.expect(line, self.demands.len() as u64 + 1)?;
        let (source, destination) = (self.host(line, source)?, self.host(line, destination)?);
        if source == destination {
            return Err(line.error("this flow goes from a host to itself").fix("remove it"));
        }
        if !(1..=LARGEST_FLOW).contains(&bytes) || start > DAY {
            return Err(line
                .error("this flow is out of range")
                .fix("use a size from 1 B to 1000 TB, and a start within a day"));
        }
        let Some(start) = start.checked_sub(self.origin.0) else {
            let cause = format!("this flow starts before the file's origin, {}", TIME.write(self.origin.0));
            return Err(line.error(cause).fix("set origin = \"0s\" in its [[traffic]] table"));
        };
        let start = Time(start) + self.start;
        Ok(self.demands.push_mut(Demand {
            source,
            destination,
            bytes: Some(bytes),
            start,
            priority: None,
            udp_port: None,
        }))
    }

    fn priority(line: Line, word: &str) -> Result<u8> {
        word.parse()
            .ok()
            .filter(|priority| *priority < 8)
            .ok_or_else(|| line.error(format!("`{word}` is not a priority from 0 to 7")))
    }
}

#[cfg(test)]
mod tests {
    use rdmasim_topologies::generators::single_switch;

    use super::*;

    fn read(text: &str) -> Result<Vec<(u32, u32, u64, u64)>> {
        let (file, wiring) = (TextFile::built_in("f", text), single_switch(4).unwrap());
        let format = FlowFormat::of(&file);
        let demands = format.read(&file, FlowReader::new(&wiring, format.usual_origin(), Span::ZERO, 10))?;
        Ok(demands.iter().map(|d| (d.source, d.destination, d.bytes.unwrap(), d.start.0)).collect())
    }

    #[test]
    fn three_formats_give_the_same_flows() {
        for text in [
            "2\n0 1 3 100 1000 2.0\n3 2 3 100 2500 2.0000015\n9 9 3 100 1 2",
            "Nodes 4\nConnections 2\n0->1 id 1 start 0 size 1000\n3->2 size 2500 start 1500000",
            "src,dst,bytes,start_us\nh0,h1,1000,0\nh3,h2,2500,1.5",
            "Flows of March\n\nFrom;To;Size;Start (us)\n;;;\n0;1;1 KB;0\n\"H3\";h2;2,5KB;1,5",
            "src\tdst\tsize\tstart\nh0\th1\t1000\t0us\nh3\th2\t2500\t1500ns",
        ] {
            assert_eq!(read(text), Ok(vec![(0, 1, 1000, 0), (3, 2, 2500, 1_500_000)]), "{text}");
        }
    }

    #[test]
    fn a_bad_file_names_its_line_and_cause() {
        for (text, expected) in [
            ("3\n0 1 3 100 1000 2.0", "f: the file ends after 1 of its 3 flows"),
            ("99\n0 1 3 100 1000 2.0", "f:1: this makes about 99 flows"),
            ("1\n0 1 3 100 1000 0.5", "f:2: this flow starts before"),
            ("Nodes 4\nConnections 1\n0->7 start 0 size 10", "f:3: there is no host `h7`"),
            ("Nodes 4\nConnections 1\n0->1 trigger 1 size 10", "f:3: triggers"),
            ("src,dst,bytes,start\nh0,h1,10,5", "f:2: the time `5` has no unit"),
            ("src;dst;bytes\nh0;h1;1.000", "f:2: `1.000` could"),
            ("a,b\n1,2", "f: no row names"),
        ] {
            let error = read(text).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
