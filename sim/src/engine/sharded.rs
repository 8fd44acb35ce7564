//! The engine: shards take turns within windows so short that none can affect another.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::key::EventKey;
use super::partition::{Side, Windows};
use super::worker::{Directory, Outboxes, Place, Shard, Step, Worker};
use super::{Engine, Event, PacketPool, Partition};
use crate::node::Node;
use crate::setup::World;
use crate::units::{Span, Time};

/// With fewer events in a step, waking other threads costs more than it saves.
const EVENTS_WORTH_THREADS: u64 = 250;

/// How well a run's events divide among threads. It counts those that wait as a window opens, and takes them to cost alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CriticalPath {
    /// Each ends with every thread waiting for the busiest.
    pub windows: u64,
    pub events: u64,
    /// The events of the busiest thread of each window, summed over the windows.
    pub events_on_path: u64,
}

#[derive(Clone)]
pub(crate) struct Sharded<'w> {
    workers: Vec<Worker<'w>>,
    /// The mail of the last step, from each worker. Every worker reads its own part in the next.
    posted: Vec<Outboxes>,
    pub critical_path: CriticalPath,
    directory: Directory,
    windows: Windows,
    audited: bool,
}

impl<'w> Sharded<'w> {
    /// `build` makes each node, in the order in which they lie in memory.
    pub fn new(world: &World, mut build: impl FnMut(u32) -> Node<'w>, partition: &Partition, salt: u64) -> Self {
        let most_ports = world.nodes.iter().map(|node| node.ports.len()).fold(world.nodes.len(), usize::max);
        assert!(most_ports <= EventKey::MOST, "a key names every node and port");
        let mut members = vec![Vec::new(); partition.thread_of.len()];
        (0..).zip(&partition.shard_of).for_each(|(id, &shard)| members[shard as usize].push(id));
        let mut places = vec![Place::default(); world.nodes.len()];
        let mut indices = vec![0; world.nodes.len()];
        let threads = partition.thread_count();
        let mut contents: Vec<(Vec<Node>, Vec<Shard>)> = (0..threads).map(|_| Default::default()).collect();
        for side in Side::BOTH {
            for shard in (0..members.len()).filter(|&shard| partition.side_of[shard] == side) {
                let worker = partition.thread_of[shard];
                let (nodes, shards) = &mut contents[usize::from(worker)];
                let first = nodes.len();
                for &id in &members[shard] {
                    places[id as usize] = Place { worker, shard: shards.len() as u32, side };
                    indices[id as usize] = nodes.len() as u32;
                    nodes.push(build(id));
                }
                let ports = members[shard].iter().map(|&id| world.nodes[id as usize].ports.len()).sum();
                shards.push(Shard { nodes: first..nodes.len(), ports });
            }
        }
        let directory = Directory { places: places.into(), indices: indices.into() };
        let windows = partition.windows;
        let worker = |(index, contents)| Worker::new((index, threads), contents, directory.clone(), windows, salt);
        let workers = (0..).zip(contents).map(worker).collect();
        let posted = vec![vec![Vec::new(); threads]; threads];
        Sharded { workers, posted, critical_path: CriticalPath::default(), directory, windows, audited: false }
    }

    pub fn audited(mut self) -> Self {
        self.workers.iter_mut().for_each(Worker::begin_audit);
        Sharded { audited: true, ..self }
    }

    fn next_windows(&self) -> [Option<u64>; 2] {
        Side::BOTH.map(|side| self.workers.iter().filter_map(|worker| worker.queues.next_window(side)).min())
    }

    /// The earliest window that starts before `until`, of a side that has yet to reach it.
    fn next_step(&self, until: Time, reached: [bool; 2]) -> Option<Step> {
        let windows = self.next_windows();
        let open = Side::BOTH.into_iter().filter(|side| !reached[*side as usize]);
        let (window, side) = open.filter_map(|side| Some((windows[side as usize]?, side))).min()?;
        let end = self.windows.start(window + 1, side);
        let first_window = windows.into_iter().flatten().min()?;
        (end < until + self.windows.width).then_some(Step { window, side, end: end.min(until), first_window })
    }

    /// Runs every worker, and posts their mail.
    fn run(&mut self, step: Step) {
        let Sharded { workers, posted, critical_path, audited, .. } = self;
        let events = |workers: &[Worker]| workers.iter().map(|worker| worker.handled as u64).sum::<u64>();
        if workers.len() > 1 && (*audited || events(workers) >= EVENTS_WORTH_THREADS) {
            workers.par_iter_mut().for_each(|worker| worker.run(step, posted));
        } else {
            workers.iter_mut().for_each(|worker| worker.run(step, posted));
        }
        critical_path.windows += 1;
        critical_path.events += events(workers);
        critical_path.events_on_path += workers.iter().map(|worker| worker.handled as u64).max().unwrap_or(0);
        for (worker, posted) in workers.iter_mut().zip(posted) {
            std::mem::swap(&mut worker.queues.outboxes, posted);
        }
    }

    /// A node's worker, and its index there.
    #[inline]
    fn find(&self, id: u32) -> (usize, usize) {
        (self.directory.places[id as usize].worker.into(), self.directory.indices[id as usize] as usize)
    }
}

impl<'w> Engine<'w> for Sharded<'w> {
    fn schedule(&mut self, event: Event) {
        let (worker, _) = self.find(event.node);
        self.workers[worker].queues.receive(&event);
    }

    fn run_until(&mut self, mut until: Time, stop: &AtomicBool) -> Time {
        let mut reached = [false; 2];
        while let Some(step) = self.next_step(until, reached) {
            self.run(step);
            // After an interruption the other side still has to catch up.
            if stop.load(Ordering::Relaxed) && reached == [false; 2] {
                until = step.end;
            }
            reached[step.side as usize] = step.end == until;
        }
        until
    }

    fn is_idle(&self) -> bool {
        self.next_windows() == [None; 2]
    }

    fn forget_routes(&mut self) {
        self.workers.iter_mut().for_each(|worker| worker.queues.pool.forget_routes());
        self.posted.iter_mut().flatten().flatten().for_each(|event| event.packet.route.forget());
    }

    fn set_skipped(&mut self, skipped: Span) {
        self.workers.iter_mut().for_each(|worker| worker.queues.skipped = skipped);
    }

    #[inline]
    fn node(&self, id: u32) -> &Node<'w> {
        let (worker, index) = self.find(id);
        &self.workers[worker].nodes[index]
    }

    #[inline]
    fn node_mut(&mut self, id: u32) -> &mut Node<'w> {
        let (worker, index) = self.find(id);
        &mut self.workers[worker].nodes[index]
    }

    fn parts(&mut self) -> Vec<&mut [Node<'w>]> {
        self.workers.iter_mut().map(|worker| &mut *worker.nodes).collect()
    }

    fn pool_of(&self, id: u32) -> &PacketPool {
        &self.workers[self.find(id).0].queues.pool
    }

    fn digest(&self, id: u32) -> u64 {
        let (worker, index) = self.find(id);
        self.workers[worker].digests[index]
    }
}
