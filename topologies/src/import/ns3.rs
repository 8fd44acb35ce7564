//! The topology file of the HPCC ns-3 simulator and its forks. Node `n` becomes `hn` or `sn`.

use rdmasim_sim::units::{Rate, Span};

use super::{Cabling, LinkFacts, WiringFormat};
use crate::quantity::{RATE, TIME};
use crate::text::TextFile;
use crate::{Result, Wiring};

pub(super) const FORMAT: WiringFormat =
    WiringFormat { name: "ns3-topology", title: "an HPCC ns-3 topology", recognises, parse };

fn recognises(file: &TextFile) -> bool {
    file.records()
        .next()
        .is_some_and(|line| line.words::<3>("").is_ok_and(|words| words.iter().all(|word| word.parse::<u64>().is_ok())))
        && file.records().take(10_000).any(|line| line.text.to_lowercase().contains("bps"))
}

fn parse(file: &TextFile) -> Result<Cabling> {
    let Ns3Topology { wiring, links } = read(file)?;
    Cabling::of_wiring(&wiring, |link| {
        let link = links[link as usize];
        LinkFacts { rate: Some(link.rate.0), delay: Some(link.delay.0), ..LinkFacts::default() }
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ns3Link {
    pub rate: Rate,
    pub delay: Span,
    pub loss: f64,
}

pub struct Ns3Topology {
    pub wiring: Wiring,
    /// In the order of the wiring's links.
    pub links: Vec<Ns3Link>,
}

/// The header's counts rule: as in that simulator, whatever follows the last link is not read.
pub fn read(file: &TextFile) -> Result<Ns3Topology> {
    let mut lines = file.records();
    let truncated =
        |what: String| file.error(format!("the file ends before {what}")).fix("check that it was copied whole");
    let header = lines.next().ok_or_else(|| truncated("its header".into()))?;
    let [nodes, switches, links] = header.words("NODES SWITCHES LINKS")?.map(|word| header.parse::<u64>(word, "count"));
    let (nodes, switches, links) = (nodes?, switches?, links?);
    let hosts = nodes.checked_sub(switches).ok_or_else(|| header.error("there are more switches than nodes"))?;
    Wiring::check_size(hosts, switches, links).map_err(|error| header.place(error))?;

    let mut is_switch = vec![false; nodes as usize];
    let mut listed = 0;
    while listed < switches {
        let line = lines.next().ok_or_else(|| truncated("its list of switches".into()))?;
        for word in line.text.split_whitespace() {
            let flag = is_switch
                .get_mut(line.parse::<usize>(word, "node number")?)
                .filter(|flag| !**flag && listed < switches);
            *flag.ok_or_else(|| {
                line.error(format!("this is not a list of {switches} different nodes below {nodes}"))
            })? = true;
            listed += 1;
        }
    }
    let name = |node: usize| format!("{}{node}", if is_switch[node] { 's' } else { 'h' });
    let named =
        |switch: bool| (0..nodes as usize).filter(|node| is_switch[*node] == switch).map(name).collect::<Vec<_>>();
    let mut topology = Ns3Topology { wiring: Wiring::new(named(false), named(true))?, links: Vec::new() };

    for index in 1..=links {
        let line = lines.next().ok_or_else(|| truncated(format!("link {index} of {links}")))?;
        let [one, other, rate, delay, loss] = line.words("NODE NODE RATE DELAY ERROR_RATE")?;
        let node = |word: &str| {
            let number = Some(line.parse::<usize>(word, "node number")?).filter(|number| *number < is_switch.len());
            let found = number.and_then(|number| topology.wiring.find(&name(number)));
            found.ok_or_else(|| {
                line.error(format!("there is no node {word}")).fix(format!("nodes are numbered below {nodes}"))
            })
        };
        let (one, other) = (node(one)?, node(other)?);
        if one == other {
            return Err(line.error("this link joins a node to itself"));
        }
        topology.wiring.connect(one, other);
        topology.links.push(Ns3Link {
            rate: Rate(RATE.parse(rate).map_err(|error| line.place(error))?),
            delay: Span(TIME.parse(delay).map_err(|error| line.place(error))?),
            loss: line.parse(loss, "error rate")?,
        });
    }
    Ok(topology)
}

#[test]
fn the_header_count_rules_and_a_short_file_is_refused() {
    let text = "3 1 2\n1\n0 1 100Gbps 0.001ms 0\n2 1 25Gb/s 500ns 0.01\n7 1 100Gbps 1us 0\nnotes follow";
    let topology = read(&TextFile::built_in("t", text)).unwrap();
    assert_eq!((0..3).map(|node| topology.wiring.name(node)).collect::<Vec<_>>(), ["h0", "h2", "s1"]);
    assert_eq!(topology.links[1], Ns3Link { rate: Rate::from_gbps(25), delay: Span::from_nanos(500), loss: 0.01 });
    let error = read(&TextFile::built_in("t", "3 1 2\n1\n0 1 100Gbps 1us 0")).err().unwrap();
    assert!(error.to_string().contains("link 2 of 2"));
}
