//! Where a job's ranks are: the node of each, and the NICs that serve it.

use std::collections::BTreeSet;
use std::ops::Range;

use rdmasim_input::Result;
use rdmasim_scenario::keys::{Environment, Traffic};
use rdmasim_scenario::values::Duration;
use rdmasim_sim::units::Span;

use super::{Call, Library, Messaging};
use crate::Site;
use crate::collectives::nccl::{Algorithm, Communicator, Hardware, Kind, Node, Operation, Settings};
use crate::collectives::options;
use crate::collectives::placement::{self, Placed};

pub(crate) struct Seating {
    /// By NIC.
    pub hosts: Vec<u32>,
    pub hardware: Hardware,
    pub settings: Settings,
    environment: Option<Environment>,
    /// For each node, and then the count of all.
    first_ranks: Vec<u32>,
    first_nics: Vec<u32>,
    /// The node of each rank.
    nodes: Vec<u32>,
}

impl Seating {
    pub fn new(keys: &mut Traffic, site: &mut Site) -> Result<Seating> {
        let settings = options::settings(keys, Kind::AllReduce, site)?;
        let placed = placement::place(keys, &settings, site)?;
        let Placed { hosts, hardware, .. } = placed;
        let firsts = |count: fn(&Node) -> u32| {
            let sums = hardware.nodes.iter().scan(0, |sum, node| {
                *sum += count(node);
                Some(*sum)
            });
            Vec::from_iter([0].into_iter().chain(sums))
        };
        let nodes =
            (0..).zip(&hardware.nodes).flat_map(|(number, node)| std::iter::repeat_n(number, node.gpus as usize));
        Ok(Seating {
            first_ranks: firsts(|node| node.gpus),
            first_nics: firsts(|node| node.nics),
            nodes: nodes.collect(),
            environment: keys.env.clone(),
            hosts,
            hardware,
            settings,
        })
    }

    pub fn rank_count(&self) -> u32 {
        self.nodes.len() as u32
    }

    pub fn node_count(&self) -> u32 {
        self.hardware.nodes.len() as u32
    }

    pub fn node_of(&self, rank: u32) -> u32 {
        self.nodes[rank as usize]
    }

    pub fn ranks_of(&self, node: u32) -> Range<u32> {
        self.first_ranks[node as usize]..self.first_ranks[node as usize + 1]
    }

    pub fn nics_of(&self, node: u32) -> Range<u32> {
        self.first_nics[node as usize]..self.first_nics[node as usize + 1]
    }

    /// GPUs share NICs, or NICs a GPU, evenly and in order.
    fn nics_serving(&self, rank: u32) -> Range<u32> {
        let node = self.node_of(rank);
        let Node { gpus, nics } = self.hardware.nodes[node as usize];
        let gpu = rank - self.ranks_of(node).start;
        let first = gpu * nics / gpus;
        let end = ((gpu + 1) * nics / gpus).max(first + 1);
        self.nics_of(node).start + first..self.nics_of(node).start + end
    }

    /// Those that a message leaves and arrives by, or `None` within a node. With PXN it leaves on the receiver's rail.
    pub fn nics_between(&self, [from, to]: [u32; 2], nths: [u8; 2], messaging: Messaging) -> Option<[u32; 2]> {
        let [own, theirs] = [from, to].map(|rank| self.nics_of(self.node_of(rank)));
        let nth_of = |nics: Range<u32>, nth: u8| nics.start + u32::from(nth) % nics.len() as u32;
        let arrives = nth_of(self.nics_serving(to), nths[1]);
        let uses_pxn = messaging == Messaging::Nccl && self.settings.pxn && own.len() == theirs.len();
        let leaves =
            if uses_pxn { own.start + arrives - theirs.start } else { nth_of(self.nics_serving(from), nths[0]) };
        (own != theirs).then_some([leaves, arrives])
    }

    /// What some of the ranks run on, and the job's number for each NIC of that.
    pub fn part(&self, ranks: &[u32]) -> (Hardware, Vec<u32>) {
        let mut nodes = Vec::new();
        let mut nics = Vec::new();
        let mut first_hosts = Vec::new();
        for together in placement::group(ranks.iter().copied(), |rank| self.node_of(*rank)) {
            let own = BTreeSet::from_iter(together.iter().flat_map(|rank| self.nics_serving(*rank)));
            nodes.push(Node { gpus: together.len() as u32, nics: own.len() as u32 });
            first_hosts.push(self.hosts[self.nics_serving(together[0]).start as usize]);
            nics.extend(own);
        }
        let mut cabling_order = Vec::from_iter(0..nodes.len() as u32);
        cabling_order.sort_by_key(|node| first_hosts[*node as usize]);
        let Hardware { nic_rate, gpu, link, has_switch, has_sharp, .. } = &self.hardware;
        let hardware = Hardware {
            nodes,
            cabling_order,
            nic_rate: *nic_rate,
            gpu: gpu.clone(),
            link: link.clone(),
            has_switch: *has_switch,
            has_sharp: *has_sharp,
        };
        (hardware, nics)
    }

    pub fn communicator(&self, mut hardware: Hardware, library: Library) -> Communicator {
        let mut settings = self.settings.clone();
        if let Library::OnDevice { on_rails } = library {
            hardware.gpu.peer_cost = Duration(0);
            settings.pxn = on_rails;
        }
        Communicator::new(hardware, settings)
    }

    /// NCCL_ALGO and NCCL_PROTO may say something else for each kind.
    pub fn operation(&self, communicator: &Communicator, Call { kind, bytes, skew }: Call) -> Operation {
        let mut chooser = communicator.clone();
        if let Some(own) = self.environment.as_ref().and_then(|environment| Settings::read(environment, kind).ok()) {
            chooser.settings.algorithms = own.algorithms;
            chooser.settings.protocols = own.protocols;
        }
        let bytes = bytes.max(communicator.ranks.into());
        Operation { kind, bytes, choice: chooser.choose(kind, bytes, Algorithm::Auto), skew }
    }

    /// What a call takes among the first so many ranks, if each such run of ranks lies within a node.
    pub fn time_inside(&self, ranks: u32, call: Call) -> Option<Span> {
        self.first_ranks.iter().all(|first| first.is_multiple_of(ranks)).then(|| {
            let communicator = self.communicator(self.part(&Vec::from_iter(0..ranks)).0, Library::Nccl);
            communicator.time_inside(&self.operation(&communicator, call))
        })
    }
}
