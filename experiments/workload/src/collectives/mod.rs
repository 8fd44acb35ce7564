//! Collectives: the ranks of a training job, which pass slices along rings and trees as NCCL does.
//!
//! `nccl` chooses and lays out each operation. A `rank` runs them at one NIC, with a `kernel` for the lanes of each and
//! a `proxy` for the connections.

mod account;
mod driver;
pub(crate) mod kernel;
pub(crate) mod links;
mod measured;
pub(crate) mod nccl;
pub(crate) mod options;
pub(crate) mod placement;
pub(crate) mod progress;
pub(crate) mod proxy;
mod rank;
mod sizes;

use std::collections::BTreeMap;
use std::sync::Arc;

use rdmasim_input::finding::Finding;
use rdmasim_input::{InputError, Result};
use rdmasim_scenario::keys::{Pattern, Traffic};
use rdmasim_scenario::values::{Duration, Whole};
use rdmasim_sim::END_OF_TIME;
use rdmasim_sim::nic::Record;
use rdmasim_sim::units::Span;

use crate::fluid::Driver;
use crate::outcome::{Account, Portion};
use crate::patterns::Maker;
use crate::{Generated, Item, MAX_FLOWS, MAX_OUTSTANDING_BYTES, RecordKeys, Site};
use driver::CollectiveDriver;
use links::{Joined, Load};
use nccl::{Algorithm, Communicator, Kind, Operation, Skew};
use placement::Placed;
use rank::{Rank, Script};

pub(super) const MAKER: Maker = Maker::Generated(KEYS, install);

const KEYS: &[&str] = &[
    "hosts",
    "ranks",
    "placement",
    "size",
    "sizes",
    "measured",
    "measured_run",
    "algorithm",
    "env",
    "connections",
    "chunk",
    "depth",
    "step_cost",
    "iterations",
    "compute",
];

struct Job {
    pattern: Pattern,
    script: Arc<Script>,
    /// What nccl-tests took at each of its sizes, in microseconds.
    measured: BTreeMap<u64, f64>,
    /// For each of the script's operations.
    loads: Vec<Load>,
    /// See [`Joined::edges`].
    edges: Vec<[u32; 3]>,
    server_gpus: Vec<u32>,
}

fn kind_of(pattern: Pattern) -> Kind {
    match pattern {
        Pattern::AllGather => Kind::AllGather,
        Pattern::ReduceScatter => Kind::ReduceScatter,
        Pattern::AllToAll => Kind::AllToAll,
        Pattern::Broadcast => Kind::Broadcast,
        Pattern::SendReceive => Kind::SendReceive,
        _ => Kind::AllReduce,
    }
}

fn install(keys: &mut Traffic, site: &mut Site) -> Result<Box<dyn Generated>> {
    let pattern = keys.pattern.unwrap_or(Pattern::AllReduce);
    let kind = kind_of(pattern);
    let capture = measured::read(keys, pattern, site)?;
    let settings = options::settings(keys, kind, site)?;
    let placed = placement::place(keys, &settings, site)?;
    let Placed { hosts, server_gpus, mut hardware } = placed;
    if let Some(cost) = keys.step_cost {
        hardware.gpu.proxy_latency = Duration(cost.0);
    }
    let communicator = Communicator::new(hardware, settings);
    let algorithm = options::algorithm(keys, pattern, kind, &communicator, site)?;
    let grain = sizes::grain(kind, communicator.ranks);
    let measured = capture.as_ref().map(|capture| measured::times(capture, grain)).unwrap_or_default();
    let operation =
        |bytes| Operation { kind, bytes, choice: communicator.choose(kind, bytes, algorithm), skew: Skew::Even };
    let operations = Vec::from_iter(sizes::read(keys, grain, &measured)?.into_iter().map(operation));
    if operations.iter().any(|each| each.choice.slice * u64::from(each.choice.depth) > MAX_OUTSTANDING_BYTES) {
        let error = InputError::new("over 256 GiB would be outstanding to each peer");
        return Err(error.fix("lower `depth` or `chunk`").key("depth"));
    }
    let script = Arc::new(Script {
        communicator,
        operations,
        iterations: keys.iterations.get_or_insert(Whole(1)).0,
        start: site.common.start,
        compute: keys.compute.get_or_insert(Duration(0)).span(),
        addresses: hosts.iter().map(|host| site.next_address(*host)).collect(),
        records: RecordKeys::of(site.common.id),
    });
    let timings = script.all_iterations() * hosts.len() as u64;
    if !site.may_stream && timings > MAX_FLOWS as u64 {
        let error = format!("NICs, sizes and iterations multiply to {timings}, and the limit is {MAX_FLOWS}");
        return Err(InputError::new(error).fix("use fewer, or give the scenario a `duration`").key("iterations"));
    }
    let Joined { proxies, loads, edges } = links::join(&script.communicator, &script.operations, &hosts, site)?;
    links::connect_if_idle(&hosts, site)?;
    for ((nic, host), proxy) in (0..).zip(hosts).zip(proxies) {
        site.install(host, Rank::program(script.clone(), nic, proxy));
    }
    let job = Job { pattern, script, measured, loads, edges, server_gpus };
    let shape = [job.ranks() as usize, job.server_gpus.len()];
    site.findings.extend(capture.iter().flat_map(|capture| measured::findings(capture, &site.common.name, shape)));
    site.findings.extend(job.uneven_servers(&site.common.name));
    Ok(Box::new(job))
}

impl Job {
    fn uneven_servers(&self, name: &str) -> Option<Finding> {
        let counts = || self.script.communicator.hardware.nodes.iter().map(|node| node.nics);
        let (least, most) = counts().min().zip(counts().max())?;
        let message = format!(
            "`{name}` has {most} NICs on one server and {least} on another, which leaves NICs idle on the fuller \
             servers. Give it whole servers."
        );
        let is_direct = self.script.operations[0].choice.algorithm == Algorithm::Direct;
        (least < most && !is_direct).then(|| Finding::warning("uneven-servers", message))
    }

    fn ranks(&self) -> u32 {
        self.script.communicator.ranks
    }

    /// Over all iterations of all operations.
    fn total(&self, figure: impl Fn(&Load) -> f64) -> f64 {
        self.loads.iter().map(figure).sum::<f64>() * self.script.iterations as f64
    }
}

impl Generated for Job {
    /// One for each operation that began, and for the first in any case. It runs from when its last NIC begins it
    /// until its last NIC ends it.
    fn items(&self, records: &mut dyn Iterator<Item = Record>) -> Vec<Item> {
        let Script { iterations, start, compute, addresses, .. } = &*self.script;
        let bytes = |iteration: usize| self.loads[iteration / *iterations as usize].fabric as u64;
        crate::iterations::items(records, addresses.len(), *start + *compute, bytes)
    }

    fn account(&self, portion: &Portion) -> Account {
        account::account(self, portion)
    }

    /// The stages of halving and doubling wait for each other in a way that bundles do not.
    fn driver(&self) -> Option<Box<dyn Driver + '_>> {
        let halves = self.script.operations.iter().any(|each| each.choice.algorithm == Algorithm::HalvingDoubling);
        (!halves).then(|| Box::new(CollectiveDriver::new(&self.script, &self.edges)) as _)
    }

    fn kinds(&self) -> &'static [&'static str] {
        &["collective"]
    }

    fn item_count(&self) -> Option<u64> {
        Some(self.script.all_iterations())
    }

    fn payload(&self) -> Option<f64> {
        Some(self.total(|load| load.fabric))
    }

    fn shortest_run(&self) -> Option<Span> {
        let script = &self.script;
        let computing = script.start.0 as f64 + script.compute.0 as f64 * script.all_iterations() as f64;
        Some(Span((computing + self.total(|load| load.least_time) * 1e6).min(END_OF_TIME.0 as f64) as u64))
    }
}
