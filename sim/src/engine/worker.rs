//! The shards of one thread, and how one of them runs a window.

use std::ops::Range;
use std::sync::Arc;

use super::calendar::Calendar;
use super::key::{EventKey, KeyCodec, Task};
use super::partition::{Side, Windows};
use super::wheel::Wheel;
use super::{Event, Footprint, Handler, PacketPool, Scheduler, SlotId, prefetch};
use crate::node::Node;
use crate::units::{Span, Time};

/// The state of this many ports stays in a core's cache from one window to the next.
const PORTS_IN_CACHE: usize = 1000;
/// The list of memory that each shard uses, its [`Footprint`], is made again after this many events for each port.
const EVENTS_BETWEEN_SURVEYS: usize = 48;
/// A port that has been idle for this many windows is left out of the footprint.
const IDLE_WINDOWS: u64 = 4;
/// How many events ahead the slots for incoming mail are fetched.
const MAIL_AHEAD: usize = 16;

/// What one worker sends in one step, by the worker that it is for.
pub(super) type Outboxes = Vec<Vec<Event>>;

/// Where a node lives. `shard` counts within the worker.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub shard: u32,
    pub worker: u16,
    pub side: Side,
}

/// Every node's place, and its index among the nodes of its worker.
#[derive(Clone, Default)]
pub(super) struct Directory {
    pub places: Arc<[Place]>,
    pub indices: Arc<[u32]>,
}

#[derive(Clone)]
pub(super) struct Shard {
    /// Indices into the worker's nodes.
    pub nodes: Range<usize>,
    pub ports: usize,
}

/// What every worker does next: it runs the events of one side and window that lie before `end`.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub window: u64,
    pub side: Side,
    pub end: Time,
    /// No event of either side lies in an earlier window than this.
    pub first_window: u64,
}

/// The shards of one thread. It is aligned so that two threads never write the same cache line.
#[derive(Clone)]
#[repr(align(128))]
pub(super) struct Worker<'w> {
    pub nodes: Vec<Node<'w>>,
    shards: Vec<Shard>,
    ports: usize,
    outgrows_cache: bool,
    events_until_survey: usize,
    /// In an audit, a hash of the events that each node has handled. Otherwise it is empty.
    pub digests: Vec<u64>,
    pub queues: Queues,
    active_shards: Vec<u32>,
    /// How many events were waiting when the last step began. It tells whether threads are worth waking.
    pub handled: usize,
}

/// Where a worker's events wait. It is the [`Scheduler`] that its nodes see.
#[derive(Clone)]
pub(super) struct Queues {
    worker: u16,
    windows: Windows,
    codec: KeyCodec,
    salt: u64,
    pub skipped: Span,
    pub pool: PacketPool,
    wheel: Wheel,
    footprint: Footprint,
    /// The keys of the shard that runs next, and how many of their slots have been fetched.
    coming: Vec<EventKey>,
    fetched: usize,
    calendar: Calendar,
    pub outboxes: Outboxes,
    /// The slots whose events have been copied to the outboxes. Incoming mail reuses them. By then they have left the
    /// cache, so they are kept in an array, which can be prefetched, and not in the pool's linked free list.
    emptied: Vec<SlotId>,
    /// For each side, the time of the earliest event in the outboxes.
    earliest_sent: [Time; 2],
    directory: Directory,
    /// The shard that is running. The fields below give its side and its window.
    shard: u32,
    side: Side,
    start: Time,
    start_bits: u64,
    end: Time,
}

impl Scheduler for Queues {
    #[inline(always)]
    fn pool(&mut self) -> &mut PacketPool {
        &mut self.pool
    }

    #[inline(always)]
    fn dispatch(&mut self, time: Time, node: u32, id: SlotId) {
        let place = self.directory.places[node as usize];
        if place.worker != self.worker {
            self.mail(time, place, id);
        } else if place.shard == self.shard && time < self.end {
            self.wheel.push(self.codec.slot(time, id).since(self.start_bits));
        } else {
            self.calendar.push(time, place.shard, place.side, self.codec.slot(time, id));
        }
    }

    #[inline(always)]
    fn wake(&mut self, time: Time, node: u32, port: u32) {
        let key = self.codec.wake(time, node, port);
        if time < self.end {
            self.wheel.push(key.since(self.start_bits));
        } else {
            self.wake_later(time, key);
        }
    }
}

impl Queues {
    #[cold]
    #[inline(never)]
    fn wake_later(&mut self, time: Time, key: EventKey) {
        self.calendar.push(time, self.shard, self.side, key);
    }

    #[cold]
    #[inline(never)]
    fn mail(&mut self, time: Time, place: Place, id: SlotId) {
        let earliest = &mut self.earliest_sent[place.side as usize];
        *earliest = time.min(*earliest);
        self.outboxes[usize::from(place.worker)].push(self.pool[id].at(time));
        self.emptied.push(id);
    }

    /// Takes in an event for one of this worker's nodes, while no shard is running.
    #[inline]
    pub fn receive(&mut self, event: &Event) {
        let id = self.pool.add(event);
        self.file(event, id);
    }

    #[inline(always)]
    fn file(&mut self, event: &Event, id: SlotId) {
        let place = self.directory.places[event.node as usize];
        self.calendar.push(event.time, place.shard, place.side, self.codec.slot(event.time, id));
    }

    /// Takes in the mail of the step before, in the slots that its own mail left empty.
    #[inline(never)]
    fn receive_all(&mut self, posted: &[Outboxes]) {
        for outboxes in posted {
            for event in &outboxes[usize::from(self.worker)] {
                prefetch(std::ptr::from_ref(event).wrapping_add(2 * MAIL_AHEAD));
                if let Some(&later) = self.emptied.get(self.emptied.len().wrapping_sub(MAIL_AHEAD)) {
                    self.pool.prefetch(later);
                }
                if let Some(id) = self.emptied.pop() {
                    self.pool[id].fill(event);
                    self.file(event, id);
                } else {
                    self.receive(event);
                }
            }
        }
        self.emptied.drain(..).for_each(|id| self.pool.discard(id));
    }

    /// The first window in which this side has an event, here or in the mail from here.
    #[inline]
    pub fn next_window(&self, side: Side) -> Option<u64> {
        let sent = Some(self.earliest_sent[side as usize]).filter(|time| *time != Time::NEVER);
        sent.map(|time| self.windows.window_of(time, side)).into_iter().chain(self.calendar.next_window(side)).min()
    }

    /// Puts a shard's keys on the wheel. If the step ends before the window does, later keys go back to the calendar.
    #[inline(never)]
    fn load(&mut self, shard: u32) {
        let Queues { codec, start, start_bits, end, side, .. } = *self;
        let last = EventKey(codec.bits(end).wrapping_sub(start_bits).wrapping_sub(1));
        self.shard = shard;
        self.wheel.open();
        self.coming.iter().skip(self.fetched).for_each(|key| key.prefetch(&self.pool));
        for &key in &self.coming {
            if key.since(start_bits) <= last {
                self.wheel.push(key.since(start_bits));
            } else {
                std::hint::cold_path();
                self.calendar.push(codec.time(key.since(start_bits), start), shard, side, key);
            }
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<(Time, EventKey)> {
        self.footprint.fetch_some();
        if let Some(key) = self.coming.get(self.fetched) {
            key.prefetch(&self.pool);
            self.fetched += 1;
        }
        let Queues { wheel, codec, start, pool, salt, skipped, .. } = self;
        let key = wheel.pop(|key| {
            let time = codec.time(key, *start);
            time.0.wrapping_sub(start.0) << 34 | key.event(time + *skipped, pool).rank(*salt)
        })?;
        Some((codec.time(key, *start), key))
    }

    #[inline(always)]
    fn hand_to(&mut self, node: &mut impl Handler, now: Time, key: EventKey) {
        match key.task() {
            Task::Wake { port, .. } => node.on_wake(now, port, self),
            Task::Slot(id) => node.on_event(now, id, self),
        }
    }

    /// Runs a shard of one node, whose state can then stay in registers.
    #[inline(never)]
    fn run_alone(&mut self, node: &mut impl Handler, mut digest: Option<&mut u64>) {
        while let Some((now, key)) = self.pop() {
            if let Some(digest) = &mut digest {
                self.audit(now, key, digest);
            }
            self.hand_to(node, now, key);
        }
    }

    #[inline(never)]
    fn run_together<const HOSTS_ALONE: bool>(&mut self, nodes: &mut [Node], digests: &mut [u64]) {
        while let Some((now, key)) = self.pop() {
            let node = match key.task() {
                Task::Wake { node, .. } => node,
                Task::Slot(id) => self.pool[id].node,
            };
            let index = self.directory.indices[node as usize] as usize;
            if let Some(digest) = digests.get_mut(index) {
                self.audit(now, key, digest);
            }
            match &mut nodes[index] {
                Node::Host(host) => self.hand_to(host, now, key),
                _ if HOSTS_ALONE => unreachable!("the shard holds only hosts"),
                Node::Switch(switch) => self.hand_to(switch, now, key),
                Node::CreditSwitch(switch) => self.hand_to(switch, now, key),
            }
        }
    }

    #[cold]
    fn audit(&self, now: Time, key: EventKey, digest: &mut u64) {
        *digest = key.event(now, &self.pool).fold_into(*digest);
    }
}

impl<'w> Worker<'w> {
    pub fn new(
        (worker, workers): (u16, usize),
        (nodes, shards): (Vec<Node<'w>>, Vec<Shard>),
        directory: Directory,
        windows: Windows,
        salt: u64,
    ) -> Worker<'w> {
        let ports = shards.iter().map(|shard| shard.ports).sum();
        Worker {
            nodes,
            ports,
            outgrows_cache: ports > PORTS_IN_CACHE,
            events_until_survey: ports * 8,
            digests: Vec::new(),
            queues: Queues {
                worker,
                windows,
                codec: KeyCodec::new(windows.width),
                salt,
                skipped: Span::ZERO,
                start_bits: 0,
                pool: PacketPool::for_ports(ports),
                wheel: Wheel::new(),
                footprint: Footprint::default(),
                coming: Vec::new(),
                fetched: 0,
                calendar: Calendar::new(windows, shards.len(), ports),
                outboxes: vec![Vec::new(); workers],
                emptied: Vec::new(),
                earliest_sent: [Time::NEVER; 2],
                directory,
                shard: 0,
                side: Side::Late,
                start: Time::ZERO,
                end: Time::ZERO,
            },
            shards,
            active_shards: Vec::new(),
            handled: 0,
        }
    }

    /// Keeps a digest for each node, and takes the paths of a large fabric however small this one is.
    pub fn begin_audit(&mut self) {
        self.digests = vec![0; self.nodes.len()];
        self.outgrows_cache = true;
    }

    /// `posted` is what each worker sent in the step before.
    pub fn run(&mut self, step: Step, posted: &[Outboxes]) {
        let queues = &mut self.queues;
        queues.calendar.advance(step.first_window);
        queues.receive_all(posted);
        queues.outboxes.iter_mut().for_each(Vec::clear);
        queues.earliest_sent = [Time::NEVER; 2];
        (queues.side, queues.start, queues.end) = (step.side, queues.windows.start(step.window, step.side), step.end);
        queues.start_bits = queues.codec.bits(queues.start);
        self.active_shards.clear();
        queues.calendar.open(step.window, step.side, &mut self.active_shards);
        self.handled = 0;
        self.look_ahead(0, step.window);
        for turn in 0..self.active_shards.len() {
            let shard = self.active_shards[turn];
            self.queues.load(shard);
            self.handled += self.queues.coming.len();
            self.look_ahead(turn + 1, step.window);
            let members = &self.shards[shard as usize].nodes;
            match &mut self.nodes[members.clone()] {
                [Node::Switch(switch)] => self.queues.run_alone(switch, self.digests.get_mut(members.start)),
                [Node::CreditSwitch(switch)] => self.queues.run_alone(switch, self.digests.get_mut(members.start)),
                [Node::Host(host)] => self.queues.run_alone(host, self.digests.get_mut(members.start)),
                // Hosts are numbered first, so a shard whose last node is a host holds only hosts.
                [.., Node::Host(_)] => self.queues.run_together::<true>(&mut self.nodes, &mut self.digests),
                _ => self.queues.run_together::<false>(&mut self.nodes, &mut self.digests),
            }
        }
        self.events_until_survey = self.events_until_survey.saturating_sub(self.handled);
        if self.outgrows_cache && self.events_until_survey == 0 {
            self.events_until_survey = self.ports * EVENTS_BETWEEN_SURVEYS;
            let since = Time(step.end.0.saturating_sub(self.queues.windows.width.0 * IDLE_WINDOWS));
            self.queues.footprint.survey(since, self.shards.iter().map(|shard| &self.nodes[shard.nodes.clone()]));
        }
    }

    /// Takes a turn's keys from the calendar, and fetches what it and the turn after it will need.
    #[inline(never)]
    fn look_ahead(&mut self, turn: usize, window: u64) {
        let Queues { calendar, pool, footprint, coming, fetched, .. } = &mut self.queues;
        coming.clear();
        *fetched = if self.outgrows_cache { 0 } else { usize::MAX };
        let Some(&shard) = self.active_shards.get(turn) else { return };
        calendar.drain(window, shard, coming);
        if !self.outgrows_cache {
            return;
        }
        let nodes = &self.nodes[self.shards[shard as usize].nodes.clone()];
        nodes.iter().take(coming.len()).for_each(|node| node.prefetch_queues(pool));
        if let Some(&later) = self.active_shards.get(turn + 1) {
            footprint.want(later);
            calendar.prefetch(window, later);
        }
    }
}
