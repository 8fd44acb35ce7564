//! The settings of each node, port and link: the model's figures, then the scenario's keys, then each override.
//!
//! Places that the same overrides reach share one layer, so a large fabric holds only a few.

use std::collections::HashMap;

use rdmasim_topologies::Wiring;
use rdmasim_topologies::catalog::PartKind;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::parts::{FigureUsed, LoadedPart, overlay};
use crate::finding::Finding;
use crate::scenario::keys::{AlgorithmKind, Ecn, Link, Links, Nic, Override, Pfc, Qos, Scenario, Switch, allow_only};
use crate::scenario::values::Text;
use crate::scenario::{Inputs, Source, from_table, keys_of, to_table};
use crate::{AtKey, InputError, Result};

const KINDS: [PartKind; 2] = [PartKind::Nic, PartKind::Switch];
/// Ethernet MTU that Linux keeps for RoCE's headers when it derives the payload size.
const HEADER_ALLOWANCE: u64 = 96;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub nic: Nic,
    pub switch: Switch,
    pub pfc: Pfc,
    pub ecn: Ecn,
    pub qos: Qos,
}

impl Settings {
    fn filled(keys: Table) -> Result<Settings> {
        let mut settings: Settings = from_table(keys)?;
        settings.nic.fill_defaults();
        settings.switch.fill_defaults();
        settings.pfc.fill_defaults();
        settings.ecn.fill_defaults();
        settings.qos.fill_defaults();
        Ok(settings)
    }

    fn given(
        nic: &Option<Nic>,
        switch: &Option<Switch>,
        pfc: &Option<Pfc>,
        ecn: &Option<Ecn>,
        qos: &Option<Qos>,
    ) -> Settings {
        Settings {
            nic: nic.clone().unwrap_or_default(),
            switch: switch.clone().unwrap_or_default(),
            pfc: pfc.clone().unwrap_or_default(),
            ecn: ecn.clone().unwrap_or_default(),
            qos: qos.clone().unwrap_or_default(),
        }
    }

    fn model(&mut self, kind: PartKind) -> &mut Option<Text> {
        if kind == PartKind::Nic { &mut self.nic.model } else { &mut self.switch.model }
    }

    /// The most payload in one packet.
    pub fn payload(&self) -> u32 {
        let derived = || (1 << (self.nic.mtu().0 - HEADER_ALLOWANCE).ilog2()).min(4096);
        self.nic.rdma_mtu.map_or_else(derived, |mtu| mtu.0 as u32)
    }
}

struct Layer {
    settings: Settings,
    /// Indices of its NIC and switch parts.
    parts: [usize; 2],
    /// The last override that made it.
    made_by: Option<usize>,
}

pub struct Layers {
    layers: Vec<Layer>,
    parts: Vec<LoadedPart>,
    of_node: Vec<u32>,
    of_port: Vec<Vec<u32>>,
    links: Vec<Link>,
    of_link: Vec<u32>,
    host_count: usize,
}

impl Layers {
    pub(super) fn resolve(
        scenario: &mut Scenario,
        source: &Source,
        inputs: &mut Inputs,
        wiring: &Wiring,
        findings: &mut Vec<Finding>,
    ) -> Result<Layers> {
        let nodes = 0..wiring.node_count();
        let mut layers = Layers {
            layers: Vec::new(),
            parts: Vec::new(),
            of_node: vec![0; nodes.len()],
            of_port: nodes.map(|node| vec![0; wiring.ports(node).len()]).collect(),
            links: Vec::new(),
            of_link: wiring.links().map(|ends| u32::from(!ends.iter().any(|node| wiring.is_host(*node)))).collect(),
            host_count: wiring.host_count() as usize,
        };
        layers.lay_links(scenario.links.get_or_insert_default(), findings)?;
        for (index, entry) in scenario.r#override.iter().flatten().enumerate() {
            layers.override_links(entry, wiring).at(format_args!("override.{index}"))?;
        }
        layers.lay_base(scenario, source, inputs, wiring, findings)?;
        for (index, entry) in scenario.r#override.iter_mut().flatten().enumerate() {
            layers.override_devices(index, entry, inputs, wiring).at(format_args!("override.{index}"))?;
        }
        Ok(layers)
    }

    fn lay_links(&mut self, keys: &mut Links, findings: &mut Vec<Finding>) -> Result<()> {
        let host = keys.host.get_or_insert_default();
        host.fill_defaults();
        let fabric = laid_over(host, &keys.fabric.clone().unwrap_or_default())?;
        self.links = vec![host.clone(), fabric.clone()];
        if self.of_link.contains(&1) {
            keys.fabric = Some(fabric);
        } else if keys.fabric.is_some() {
            findings.push(Finding::not_applicable("[links.fabric]", "no link joins two switches"));
        }
        Ok(())
    }

    fn lay_base(
        &mut self,
        scenario: &mut Scenario,
        source: &Source,
        inputs: &mut Inputs,
        wiring: &Wiring,
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let mut given = Settings::given(&scenario.nic, &scenario.switch, &scenario.pfc, &scenario.ecn, &scenario.qos);
        let mut keys = Table::new();
        for kind in KINDS {
            let model = given.model(kind).get_or_insert_with(|| Text("ideal".into()));
            self.parts.push(LoadedPart::load(kind, model, inputs).at(format_args!("{}.model", kind.name()))?);
            overlay(&mut keys, self.parts[kind as usize].keys.clone());
        }
        let mut given = to_table(&given);
        // A saved scenario spells out its model's figures. They must not outlive a `--set` of the model.
        for kind in KINDS {
            let replaced = source.replaced(&format!("{}.model", kind.name())).and_then(|model| model.as_str());
            if let Some(Ok(old)) =
                replaced.map(|model| LoadedPart::load(kind, &mut Text(model.into()), &mut source.inputs()))
            {
                old.withdraw(&mut given, false);
            }
        }
        overlay(&mut keys, given);
        let settings = Settings::filled(keys)?;
        let has_switches = wiring.switch_count() > 0;
        let reacts = scenario.congestion.as_ref().is_some_and(|keys| keys.algorithm() != AlgorithmKind::None);
        if has_switches {
            scenario.switch = Some(settings.switch.clone());
        } else if scenario.switch.as_ref().is_some_and(|keys| keys_of(keys) != ["model"]) {
            findings.push(Finding::not_applicable("[switch]", "this topology has no switch"));
        }
        if has_switches && reacts {
            scenario.ecn = Some(settings.ecn.clone());
        } else if scenario.ecn.is_some() && settings.ecn.enabled().0 {
            let why =
                if reacts { "this topology has no switch" } else { "with no congestion control, nothing is marked" };
            findings.push(Finding::not_applicable("[ecn]", why));
        }
        (scenario.nic, scenario.pfc, scenario.qos) =
            (Some(settings.nic.clone()), Some(settings.pfc.clone()), Some(settings.qos.clone()));
        self.layers.push(Layer { settings, parts: [0, 1], made_by: None });
        Ok(())
    }

    fn chosen_ports(&self, entry: &Override, wiring: &Wiring) -> Result<Vec<(u32, usize)>> {
        let distinct = |mut nodes: Vec<u32>| {
            nodes.sort_unstable();
            nodes.dedup();
            nodes
        };
        let nodes = distinct(entry.nodes().nodes(wiring).at("nodes")?);
        let peers = entry.peers.as_ref().map(|peers| peers.nodes(wiring).map(distinct)).transpose().at("peers")?;
        let mut ports: Vec<(u32, usize)> =
            nodes.iter().flat_map(|&node| (0..wiring.ports(node).len()).map(move |port| (node, port))).collect();
        ports.retain(|&(node, port)| {
            let end = wiring.ports(node)[port];
            peers.as_ref().is_none_or(|peers| peers.binary_search(&end.peer).is_ok())
                && entry.port_rate.is_none_or(|rate| self.link(end.link).rate() == rate)
        });
        if ports.is_empty() {
            return Err(InputError::new("this override matches no port")
                .fix("check `nodes`, `peers` and `port_rate` against the topology"));
        }
        Ok(ports)
    }

    fn override_links(&mut self, entry: &Override, wiring: &Wiring) -> Result<()> {
        let Some(keys) = &entry.link else { return Ok(()) };
        if entry.port_rate.is_some() {
            return Err(InputError::new("a link cannot be chosen by its rate")
                .fix("choose it by `nodes` and `peers`")
                .key("port_rate"));
        }
        let mut made = HashMap::new();
        for (node, port) in self.chosen_ports(entry, wiring)? {
            let layer = &mut self.of_link[wiring.ports(node)[port].link as usize];
            if !made.contains_key(layer) {
                self.links.push(laid_over(&self.links[*layer as usize], keys)?);
                let new = self.links.len() as u32 - 1;
                made.extend([(*layer, new), (new, new)]);
            }
            *layer = made[layer];
        }
        Ok(())
    }

    fn override_devices(
        &mut self,
        index: usize,
        entry: &mut Override,
        inputs: &mut Inputs,
        wiring: &Wiring,
    ) -> Result<()> {
        let mut ports = self.chosen_ports(entry, wiring)?;
        let whole_nodes = entry.peers.is_none() && entry.port_rate.is_none();
        if !whole_nodes {
            let owner = "an override of some ports alone";
            allow_only(
                &entry.switch.clone().unwrap_or_default(),
                &[&["reserve", "egress_alpha", "egress_limit"]],
                owner,
            )
            .at("switch")?;
            allow_only(&entry.nic.clone().unwrap_or_default(), &[&["pause_response"]], owner).at("nic")?;
        }
        let reaches = |hosts: bool| ports.iter().any(|port| wiring.is_host(port.0) == hosts);
        for (table, given, hosts) in [
            ("nic", entry.nic.is_some(), true),
            ("switch", entry.switch.is_some(), false),
            ("ecn", entry.ecn.is_some(), false),
        ] {
            if given && !reaches(hosts) {
                let cause = format!("this override matches no {}", if hosts { "host" } else { "switch" });
                return Err(InputError::new(cause).fix("name one in `nodes`").key(table));
            }
        }
        let mut new_parts = [None; 2];
        let models = [
            entry.nic.as_mut().and_then(|nic| nic.model.as_mut()),
            entry.switch.as_mut().and_then(|switch| switch.model.as_mut()),
        ];
        for (kind, model) in KINDS.into_iter().zip(models).filter_map(|(kind, model)| Some((kind, model?))) {
            new_parts[kind as usize] = Some(self.parts.len());
            self.parts.push(LoadedPart::load(kind, model, inputs).at(format_args!("{}.model", kind.name()))?);
        }
        let given = to_table(&Settings::given(&entry.nic, &entry.switch, &entry.pfc, &entry.ecn, &entry.qos));
        if given.values().all(|keys| keys.as_table().is_none_or(Table::is_empty)) {
            return match entry.link {
                Some(_) => Ok(()),
                None => Err(InputError::new("this override changes nothing")
                    .fix("add a table such as link = { rate = \"25Gbps\" }")),
            };
        }
        let mut made: HashMap<u32, u32> = HashMap::new();
        let mut change = |layer: &mut u32| -> Result<()> {
            if !made.contains_key(layer) {
                let Layer { settings, parts, .. } = &self.layers[*layer as usize];
                let (mut keys, mut parts) = (to_table(settings), *parts);
                for (old, new) in parts.iter_mut().zip(new_parts).filter_map(|(old, new)| Some((old, new?))) {
                    self.parts[std::mem::replace(old, new)].withdraw(&mut keys, true);
                    overlay(&mut keys, self.parts[new].keys.clone());
                }
                overlay(&mut keys, given.clone());
                made.insert(*layer, self.layers.len() as u32);
                self.layers.push(Layer { settings: Settings::filled(keys)?, parts, made_by: Some(index) });
            }
            *layer = made[layer];
            Ok(())
        };
        ports.iter().try_for_each(|&(node, port)| change(&mut self.of_port[node as usize][port]))?;
        ports.dedup_by_key(|port| port.0);
        ports.iter().filter(|_| whole_nodes).try_for_each(|&(node, _)| change(&mut self.of_node[node as usize]))
    }

    /// Equal numbers mean equal settings.
    pub fn node_layer(&self, node: u32) -> u32 {
        self.of_node[node as usize]
    }

    pub fn port_layer(&self, node: u32, port: u32) -> u32 {
        self.of_port[node as usize][port as usize]
    }

    pub fn node(&self, node: u32) -> &Settings {
        &self.layers[self.node_layer(node) as usize].settings
    }

    pub fn port(&self, node: u32, port: u32) -> &Settings {
        &self.layers[self.port_layer(node, port) as usize].settings
    }

    pub fn base(&self) -> &Settings {
        &self.layers[0].settings
    }

    pub fn link(&self, link: u32) -> &Link {
        &self.links[self.of_link[link as usize] as usize]
    }

    /// Puts an error about a port's settings on the override that gave them, if one did.
    pub(super) fn blame(&self, layer: u32, error: InputError) -> InputError {
        match self.layers[layer as usize].made_by {
            Some(index) => error.key(format_args!("override.{index}")),
            None => error,
        }
    }

    fn layers_of(&self, kind: PartKind) -> impl Iterator<Item = &Layer> {
        let (hosts, switches) = self.of_node.split_at(self.host_count);
        let used: std::collections::BTreeSet<u32> =
            if kind == PartKind::Nic { hosts } else { switches }.iter().copied().collect();
        used.into_iter().map(|layer| &self.layers[layer as usize])
    }

    /// Each different set of settings that some host has.
    pub fn of_hosts(&self) -> impl Iterator<Item = &Settings> {
        self.layers_of(PartKind::Nic).map(|layer| &layer.settings)
    }

    /// The names of the parts of one kind that are in use.
    pub fn part_names(&self, kind: PartKind) -> Vec<String> {
        distinct(self.layers_of(kind).map(|layer| self.parts[layer.parts[kind as usize]].part.name.clone()))
    }

    /// The figures in use that come from a part, and not from the scenario.
    pub fn figures(&self) -> Vec<FigureUsed> {
        let of = |kind: PartKind, layer: &Layer| {
            self.parts[layer.parts[kind as usize]].figures_in(&to_table(&layer.settings)).collect::<Vec<_>>()
        };
        distinct(KINDS.into_iter().flat_map(|kind| self.layers_of(kind).flat_map(move |layer| of(kind, layer))))
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

fn laid_over(below: &Link, above: &Link) -> Result<Link> {
    let mut keys = to_table(below);
    keys.extend(to_table(above));
    from_table(keys)
}
