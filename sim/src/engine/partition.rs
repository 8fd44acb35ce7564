//! Cuts a fabric into shards, and shares them among threads. No choice made here may change a result.

use super::calendar::Calendar;
use crate::setup::World;
use crate::units::Span;

/// A fabric this small fits in cache whole.
const ONE_SHARD_PORTS: usize = 192;
/// Cutting a shorter link would leave too little work in a window.
const SHORTEST_CUT: Span = Span::from_nanos(100);

pub(crate) struct Partition {
    /// For each node. Shards are numbered from zero with no gaps.
    pub shard_of: Vec<u32>,
    /// For each shard.
    pub thread_of: Vec<u32>,
    /// No longer than any link between shards.
    pub window: Span,
}

impl Partition {
    /// A shard is a switch or the hosts that hang on it alone, joined to any node at the end of a short link.
    pub fn for_speed(world: &World, threads: usize) -> Partition {
        let small = world.nodes.iter().map(|node| node.ports.len()).sum::<usize>() <= ONE_SHARD_PORTS;
        let mut labels = vec![usize::MAX; world.nodes.len()];
        let mut frontier = Vec::new();
        for first in (0..labels.len()).rev() {
            frontier.push(first);
            while let Some(node) = frontier.pop() {
                if labels[node] != usize::MAX {
                    continue;
                }
                labels[node] = first;
                let ports = &world.nodes[node].ports;
                let joined = ports.iter().filter(|port| {
                    let dangling = ports.len() == 1 || world.nodes[port.peer as usize].ports.len() == 1;
                    small || dangling || port.delay < SHORTEST_CUT
                });
                frontier.extend(joined.map(|port| port.peer as usize));
            }
        }
        // Hosts and switches that take turns mispredict less, so they part wherever that keeps the window as long.
        let window = Partition::from_labels(world, &labels, threads).window;
        let mut first_host = vec![None; labels.len()];
        for (host, node) in world.nodes[..world.host_count()].iter().enumerate().filter(|_| !small) {
            if let [port] = &node.ports[..]
                && port.delay >= window
            {
                labels[host] = *first_host[port.peer as usize].get_or_insert(host);
            }
        }
        Partition::from_labels(world, &labels, threads)
    }

    /// Nodes with one label, which must be below the node count, form a shard.
    pub fn from_labels(world: &World, labels: &[usize], threads: usize) -> Partition {
        let mut shard_of_label = vec![None; labels.len()];
        let mut tiers: Vec<usize> = Vec::new();
        let mut shard_of = Vec::with_capacity(labels.len());
        for (node, &label) in world.nodes.iter().zip(labels) {
            shard_of.push(*shard_of_label[label].get_or_insert_with(|| {
                tiers.push(node.ports.first().map_or(0, |port| port.tier.into()));
                tiers.len() as u32 - 1
            }));
        }
        let cut_delays = world.nodes.iter().zip(&shard_of).flat_map(|(node, shard)| {
            node.ports.iter().filter(|port| shard_of[port.peer as usize] != *shard).map(|port| port.delay)
        });
        let window =
            cut_delays.chain(world.interconnect.map(|inside| inside.delay)).fold(Calendar::MAX_WIDTH, Span::min);
        Partition { thread_of: share_each_tier(&tiers, threads), shard_of, window }
    }

    pub fn thread_count(&self) -> usize {
        self.thread_of.iter().max().map_or(1, |last| *last as usize + 1)
    }
}

/// Gives each thread one stretch of every tier, which balances the work and keeps most of a pod on one thread.
fn share_each_tier(tiers: &[usize], threads: usize) -> Vec<u32> {
    let mut sizes = vec![0; tiers.iter().max().map_or(0, |last| last + 1)];
    tiers.iter().for_each(|&tier| sizes[tier] += 1);
    let mut seen = vec![0; sizes.len()];
    let threads = threads.min(tiers.len());
    let place = |&tier: &usize| {
        seen[tier] += 1;
        ((seen[tier] - 1) * threads / sizes[tier]) as u32
    };
    tiers.iter().map(place).collect()
}
