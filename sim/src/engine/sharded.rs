//! The engine: shards take turns within a window no longer than any link between them, so none can affect another.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::calendar::Calendar;
use super::wheel::Wheel;
use super::{Agenda, Engine, Event, Partition, prefetch_all};
use crate::node::Node;
use crate::setup::World;
use crate::units::{Span, Time};

/// With fewer events in a window, waking other threads costs more than it saves.
const EVENTS_WORTH_THREADS: usize = 400;
/// The state of this many ports stays in a core's cache from one window to the next.
const PORTS_IN_CACHE: usize = 1000;
/// A shard with more ports than this for each event would leave most of a sweep unused.
const PORTS_WORTH_AN_EVENT: usize = 2;

/// Where a node lives. `shard` and `index` count within the worker.
#[derive(Clone, Copy, Default)]
struct Place {
    worker: u32,
    shard: u32,
    index: u32,
}

struct Shard {
    /// Within the worker.
    nodes: Range<usize>,
    ports: usize,
}

/// The shards of one thread. Aligned so that two threads never write one cache line.
#[repr(align(128))]
struct Worker<'w> {
    nodes: Vec<Node<'w>>,
    shards: Vec<Shard>,
    outgrows_cache: bool,
    /// For each node in an audit; otherwise empty.
    digests: Vec<u64>,
    queues: Queues,
    /// From each worker, sent in the window before.
    inboxes: Vec<Vec<Event>>,
    active_shards: Vec<u32>,
    postponed: Vec<Event>,
    handled: usize,
}

struct Queues {
    worker: u32,
    wheel: Wheel,
    calendar: Calendar,
    outboxes: Vec<Vec<Event>>,
    earliest_sent: Time,
    places: Arc<[Place]>,
    /// Of the window that is running.
    end: Time,
}

impl Agenda for Queues {
    /// Hands the event to no function that is not inlined, so that it is built in its place. A copy of an event that was
    /// just built field by field stalls the processor. That is why a distant event goes by mail, even to this worker.
    #[inline(always)]
    fn schedule(&mut self, event: Event) {
        let place = self.places[event.node as usize];
        if event.time < self.end {
            self.wheel.push(event, place.index);
        } else if place.worker == self.worker && self.calendar.is_near(event.time) {
            self.calendar.push_near(place.shard, event);
        } else {
            self.earliest_sent = self.earliest_sent.min(event.time);
            self.outboxes[place.worker as usize].push(event);
        }
    }
}

impl Worker<'_> {
    /// Runs the events of `window` that lie before `end`.
    fn run(&mut self, window: u64, start: Time, end: Time) {
        let queues = &mut self.queues;
        for event in self.inboxes.iter_mut().flat_map(|inbox| inbox.drain(..)) {
            queues.calendar.push(queues.places[event.node as usize].shard, event);
        }
        (queues.earliest_sent, queues.end) = (Time::NEVER, end);
        self.active_shards.clear();
        queues.calendar.open(window, &mut self.active_shards);
        self.handled = 0;
        let mut swept = 0..0;
        for turn in 0..self.active_shards.len() {
            if self.outgrows_cache {
                self.nodes[swept].iter().for_each(Node::prefetch_queues);
                swept = self.prefetch_after(turn);
            }
            self.run_shard(self.active_shards[turn], start, end);
        }
    }

    /// Fetches what the next two turns will need first. Returns the nodes whose ports were fetched.
    #[inline(never)]
    fn prefetch_after(&self, turn: usize) -> Range<usize> {
        let Some(&next) = self.active_shards.get(turn + 1) else { return 0..0 };
        let shard = &self.shards[next as usize];
        if self.queues.calendar.prefetch(next) * PORTS_WORTH_AN_EVENT < shard.ports {
            return 0..0;
        }
        self.nodes[shard.nodes.clone()].iter().for_each(Node::prefetch_ports);
        if let Some(&later) = self.active_shards.get(turn + 2) {
            prefetch_all(&self.nodes[self.shards[later as usize].nodes.clone()]);
        }
        shard.nodes.clone()
    }

    #[inline(never)]
    fn run_shard(&mut self, shard: u32, start: Time, end: Time) {
        let Queues { wheel, calendar, places, .. } = &mut self.queues;
        wheel.open(start);
        calendar.drain(shard, |event| {
            if event.time < end {
                wheel.push(*event, places[event.node as usize].index)
            } else {
                self.postponed.push(*event)
            }
        });
        while let Some(event) = self.postponed.pop() {
            calendar.push(shard, event);
        }
        let (nodes, digests) = (&mut self.nodes[..], &mut self.digests[..]);
        while let Some((&event, index)) = self.queues.wheel.pop() {
            let index = index as usize;
            if let Some(digest) = digests.get_mut(index) {
                *digest = event.fold_into(*digest);
            }
            nodes[index].handle(&event, &mut self.queues);
        }
        self.handled += self.queues.wheel.count();
    }
}

pub(crate) struct Sharded<'w> {
    workers: Vec<Worker<'w>>,
    places: Arc<[Place]>,
    width: Span,
    audited: bool,
}

impl<'w> Sharded<'w> {
    pub fn new(world: &World, nodes: Vec<Node<'w>>, partition: &Partition, salt: u64) -> Self {
        let threads = partition.thread_count();
        let new_worker = |worker: u32| Worker {
            nodes: Vec::new(),
            shards: Vec::new(),
            outgrows_cache: false,
            digests: Vec::new(),
            queues: Queues {
                worker,
                wheel: Wheel::new(partition.window, salt),
                calendar: Calendar::new(
                    partition.window,
                    partition.thread_of.iter().filter(|&&to| to == worker).count(),
                ),
                outboxes: vec![Vec::new(); threads],
                earliest_sent: Time::NEVER,
                places: Arc::default(),
                end: Time::ZERO,
            },
            inboxes: vec![Vec::new(); threads],
            active_shards: Vec::new(),
            postponed: Vec::new(),
            handled: 0,
        };
        let mut workers: Vec<Worker> = (0..threads as u32).map(new_worker).collect();
        let mut places = vec![Place::default(); nodes.len()];
        let mut members: Vec<Vec<(usize, Node)>> = partition.thread_of.iter().map(|_| Vec::new()).collect();
        nodes.into_iter().enumerate().for_each(|(id, node)| members[partition.shard_of[id] as usize].push((id, node)));
        for (members, &worker) in members.into_iter().zip(&partition.thread_of) {
            let Worker { nodes, shards, .. } = &mut workers[worker as usize];
            let ports = members.iter().map(|(id, _)| world.nodes[*id].ports.len()).sum();
            let first = nodes.len();
            for (id, node) in members {
                places[id] = Place { worker, shard: shards.len() as u32, index: nodes.len() as u32 };
                nodes.push(node);
            }
            shards.push(Shard { nodes: first..nodes.len(), ports });
        }
        let places: Arc<[Place]> = places.into();
        for worker in &mut workers {
            worker.queues.places = places.clone();
            worker.outgrows_cache = worker.shards.iter().map(|shard| shard.ports).sum::<usize>() > PORTS_IN_CACHE;
        }
        Sharded { workers, places, width: partition.window, audited: false }
    }

    /// Keeps a digest for each node, and takes the paths of a large fabric however small this one is.
    pub fn audited(mut self) -> Self {
        for worker in &mut self.workers {
            worker.digests = vec![0; worker.nodes.len()];
            worker.outgrows_cache = true;
        }
        Sharded { audited: true, ..self }
    }

    fn next_window(&self) -> Option<u64> {
        let of = |queues: &Queues| {
            let sent = (queues.earliest_sent != Time::NEVER).then(|| queues.earliest_sent.0 / self.width.0);
            sent.into_iter().chain(queues.calendar.next_window())
        };
        self.workers.iter().flat_map(|worker| of(&worker.queues)).min()
    }

    fn exchange_mail(&mut self) {
        for from in 0..self.workers.len() {
            for to in 0..self.workers.len() {
                let mail = std::mem::take(&mut self.workers[from].queues.outboxes[to]);
                self.workers[from].queues.outboxes[to] = std::mem::replace(&mut self.workers[to].inboxes[from], mail);
            }
        }
    }
}

impl<'w> Engine<'w> for Sharded<'w> {
    fn schedule(&mut self, event: Event) {
        let place = self.places[event.node as usize];
        self.workers[place.worker as usize].queues.calendar.push(place.shard, event);
    }

    fn run_until(&mut self, until: Time, stop: &AtomicBool) -> Time {
        while let Some(window) = self.next_window() {
            let start = Time(window * self.width.0);
            if start >= until {
                break;
            }
            let end = until.min(start + self.width);
            let run = |worker: &mut Worker| worker.run(window, start, end);
            let busy =
                self.audited || self.workers.iter().map(|worker| worker.handled).sum::<usize>() >= EVENTS_WORTH_THREADS;
            if busy && self.workers.len() > 1 {
                self.workers.par_iter_mut().for_each(run);
            } else {
                self.workers.iter_mut().for_each(run);
            }
            self.exchange_mail();
            if end == until || stop.load(Ordering::Relaxed) {
                return end;
            }
        }
        until
    }

    fn is_idle(&self) -> bool {
        self.next_window().is_none()
    }

    fn node(&self, id: u32) -> &Node<'w> {
        let place = self.places[id as usize];
        &self.workers[place.worker as usize].nodes[place.index as usize]
    }

    fn node_mut(&mut self, id: u32) -> &mut Node<'w> {
        let place = self.places[id as usize];
        &mut self.workers[place.worker as usize].nodes[place.index as usize]
    }

    fn digest(&self, id: u32) -> u64 {
        let place = self.places[id as usize];
        self.workers[place.worker as usize].digests[place.index as usize]
    }
}
