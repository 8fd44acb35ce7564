//! A host: its programs, and the NIC that turns their messages into packets on demand.

mod connection;
mod context_cache;
mod datagram;
mod endpoints;
mod faults;
mod host_path;
mod intake;
mod interconnect;
mod pacer;
mod pipeline;
mod port;
mod program;
mod queue_pair;
mod rc;
mod receive;
mod receive_buffer;
mod reconnect;
mod samples;
mod send;
mod skip;
mod tcp;
mod uet;

pub use context_cache::Contexts;
pub(crate) use endpoints::Closed;
pub use host_path::{HostPath, Launch, Pcie};
pub use interconnect::{Address, Notice, SIGNAL_DELAY};
pub(crate) use pacer::next_under_cap;
pub use program::{Command, NewFlow, Program, Record, RecordId, Verbs};
pub use samples::SampleId;
pub(crate) use samples::{Sample, Samples};
pub(crate) use skip::{CongestionWindow, Silence};

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::sync::Arc;

use connection::{Timer, Transport, dispatch};
use endpoints::{EndpointState, EphemeralSlots, PairState};
use pipeline::{Pipeline, QueueEntry};
use port::Port;
use queue_pair::{PairId, QueuePair, QueuePairs};
use reconnect::Renewal;

use crate::engine::{Cause, Event, Footprint, Handler, PacketPool, Scheduler, SlotId};
use crate::faults::FaultTimer;
use crate::link::Link;
use crate::probes::Work;
use crate::routes::Routes;
use crate::setup::World;
use crate::transport::Message;
use crate::units::{Span, Time};

const MOST_PAIRS_FETCHED: usize = 8;
const MOST_PAIRS_SURVEYED: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct NicProfile {
    /// Whether ACKs and CNPs are sent even into a paused priority.
    pub acks_ignore_pause: bool,
    /// The sending and the receiving pipeline together, charged as a frame arrives. Pause frames skip it.
    pub latency: Span,
    /// `None` if the host adds no delay and sets no limit.
    pub path: Option<Arc<HostPath>>,
    /// A NIC whose host has been stalled for this long stops pausing.
    pub stall_timeout: Option<Span>,
}

/// What every packet touches comes first.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct Host<'w> {
    pub id: u32,
    first_endpoint: u32,
    ports: Vec<Port<'w>>,
    /// For each of this host's endpoints.
    endpoints: Vec<EndpointState>,
    pairs: QueuePairs<'w>,
    /// Payload received in order, by traffic.
    delivered: Vec<(u16, u64)>,
    pipeline: Option<Box<Pipeline<'w>>>,
    world: &'w World,
    /// The messages that one packet has made whole; empty between events.
    arrivals: Vec<QueueEntry>,
    /// When each core that runs the kernel's TCP is next free.
    cores: Vec<Time>,
    routes: &'w Routes,
    stall_timeout: Option<Span>,
    signals_free_at: Time,
    programs: Vec<Box<dyn Program>>,
    verbs: Verbs,
    running: usize,
    /// The routes that the switches now follow, which its packets carry. `None` if it takes no short cuts.
    carried: Option<&'w Routes>,
    finished_at: Time,
    pub ended_run_at: Option<Time>,
    /// For each of its endpoints; empty unless the run has a fault.
    pub work: Vec<Work>,
    /// By endpoint.
    renewals: BTreeMap<u32, Renewal>,
    /// The connections that this host has set up again.
    pub reconnects: u64,
    ephemeral: EphemeralSlots,
    fault_timer: FaultTimer,
    /// The port of the frame that is being handled.
    ingress: u32,
    /// From its first use of Ultra Ethernet.
    uet: Option<Box<uet::Contexts<'w>>>,
}

impl Handler for Host<'_> {
    #[inline(always)]
    fn on_event(&mut self, now: Time, id: SlotId, scheduler: &mut impl Scheduler) {
        if !self.take_expected(now, id, scheduler) {
            self.on_other_event(now, id, scheduler);
        }
    }

    #[inline(always)]
    fn on_wake(&mut self, now: Time, port: u32, scheduler: &mut impl Scheduler) {
        self.on_transmit(now, port, scheduler);
    }
}

impl<'w> Host<'w> {
    pub fn new(
        world: &'w World,
        id: u32,
        profile: &'w NicProfile,
        programs: Vec<Box<dyn Program>>,
        short_cuts: bool,
    ) -> Host<'w> {
        let [first, end] = [id, id + 1].map(|host| world.endpoints.partition_point(|endpoint| endpoint.host < host));
        let ports = 0..world.nodes[id as usize].ports.len() as u32;
        Host {
            world,
            id,
            first_endpoint: first as u32,
            ports: ports.map(|port| Port::new(world, id, port, profile.acks_ignore_pause)).collect(),
            endpoints: (first as u32..end as u32).map(EndpointState::unused).collect(),
            pairs: QueuePairs::with_capacity((end - first).min(2)),
            delivered: Vec::new(),
            arrivals: Vec::new(),
            pipeline: profile
                .path
                .as_deref()
                .or(world.incidents_at(id).first().map(|_| &HostPath::IDEAL))
                .map(|path| Box::new(Pipeline::new(world, id, path, programs.len(), end - first))),
            cores: Vec::new(),
            routes: &world.routes,
            stall_timeout: profile.stall_timeout,
            signals_free_at: Time::ZERO,
            running: programs.len(),
            carried: short_cuts.then_some(&world.routes),
            programs,
            verbs: Verbs::default(),
            finished_at: Time::ZERO,
            ended_run_at: None,
            work: vec![Work::default(); if world.faults.changes.is_empty() { 0 } else { end - first }],
            renewals: BTreeMap::new(),
            reconnects: 0,
            ephemeral: EphemeralSlots::default(),
            fault_timer: FaultTimer::default(),
            ingress: 0,
            uet: None,
        }
    }

    /// The events that start this host's programs.
    pub fn first_events(&self) -> impl Iterator<Item = Event> + use<> {
        let id = self.id;
        (0..self.programs.len() as u32).map(move |program| Event::timer(Time::ZERO, id, Cause::ProgramTimer, program))
    }

    #[cold]
    #[inline(never)]
    fn on_other_event(&mut self, now: Time, id: SlotId, scheduler: &mut impl Scheduler) {
        let event = &scheduler.pool().take(id, now);
        let index = event.index;
        match event.cause {
            Cause::Frame | Cause::FrameTail => {
                self.ports[index as usize].note_arrival(&event.packet);
                if self.takes_at_once(now, index, &event.packet, scheduler) {
                    self.ports[index as usize].note_taken(now, &event.packet, scheduler);
                    self.on_frame(now, index, &event.packet, scheduler);
                }
            }
            Cause::ServerSignal | Cause::Signal => self.on_signal(event, scheduler),
            Cause::Drain => self.on_drain(now, scheduler),
            Cause::QueueEntry => self.on_entry_due(now, scheduler),
            Cause::ProgramTimer => self.call(now, index as u16, scheduler, |program, verbs| program.on_wake(verbs)),
            Cause::FirstTimer => self.on_timer(now, index, Timer::First, scheduler),
            Cause::SecondTimer => self.on_timer(now, index, Timer::Second, scheduler),
            Cause::Flush => self.on_flush(now, index, scheduler),
            Cause::Reconnect => self.on_reconnect_timer(now, index, scheduler),
            Cause::NewFlow => self.on_new_flow(event, scheduler),
            Cause::Grant => self.on_grant_timer(now, scheduler),
            Cause::Credit => {
                self.ports[index as usize].link.on_credit(event);
                self.ports[index as usize].wake_if_ready(now, scheduler);
            }
            Cause::Root => _ = self.ports[index as usize].link.on_root(event),
            Cause::Fault => self.on_fault(now, scheduler),
            Cause::Transmit => unreachable!("a wake-up has no slot"),
            Cause::HeadOfQueue | Cause::Watchdog => unreachable!("only a switch sets this timer"),
            Cause::PauseFrame | Cause::PauseExpiry | Cause::PauseRefresh => {
                let port = &mut self.ports[index as usize];
                port.link.on_flow_control(event, scheduler);
                port.wake_if_ready(now, scheduler);
            }
        }
    }

    fn on_new_flow(&mut self, event: &Event, scheduler: &mut impl Scheduler) {
        let end = self.end(event.index);
        let flow = NewFlow {
            endpoint: event.index.wrapping_sub(self.first_endpoint),
            key: event.packet.sequence,
            bytes: event.packet.word,
            can_connect: self.world.connection_of(&end).connected,
        };
        let program = end.program.expect("a flow has a program to issue it");
        self.call(event.time, program, scheduler, |program, verbs| program.on_flow(verbs, flow));
    }

    /// Opens a queue pair for an endpoint that has none.
    #[inline(never)]
    fn allocate(&mut self, endpoint: u32) -> PairId {
        let finished = match self.state(endpoint).pair {
            PairState::Closed { expected } => Some(expected),
            PairState::Unused | PairState::Open(_) => None,
        };
        let traffic = self.connection(endpoint).traffic;
        let traffic_index = self.delivered.iter().position(|entry| entry.0 == traffic).unwrap_or_else(|| {
            self.delivered.push((traffic, 0));
            self.delivered.len() - 1
        });
        let pair =
            QueuePair::new(self.world, endpoint, self.ends(endpoint), finished, traffic_index as u16, self.carried);
        let pair_id = self.pairs.open(pair);
        self.stamp_generation(pair_id);
        if self.ports.len() > 1 {
            self.choose_port(pair_id);
        }
        self.state(endpoint).pair = PairState::Open(pair_id);
        pair_id
    }

    /// Hands a queue pair to its port if it has something to send, or frees it if it never will.
    #[inline]
    fn review(&mut self, now: Time, pair_id: PairId, scheduler: &mut impl Scheduler) {
        let pair = &mut self.pairs[pair_id];
        if pair.scheduled {
            return;
        }
        if pair.has_packet() {
            let port = &mut self.ports[pair.port as usize];
            port.enlist(now, pair_id, &mut self.pairs);
            port.wake_if_ready(now, scheduler);
        } else if let Some(expected) = pair.finished_at() {
            let endpoint = pair.endpoint;
            self.state(endpoint).pair = PairState::Closed { expected };
            self.end_connection(pair_id);
            self.pairs.close(pair_id);
        }
    }

    /// Call before a queue pair is closed, or given a new connection.
    fn end_connection(&mut self, pair_id: PairId) {
        dispatch!(&self.pairs[pair_id].connection, |_, Own| Own::on_close(self, pair_id));
    }

    fn on_timer(&mut self, now: Time, endpoint: u32, timer: Timer, scheduler: &mut impl Scheduler) {
        if let Some(pair_id) = self.pair_if_open(endpoint) {
            dispatch!(&self.pairs[pair_id].connection, |_, Own| Own::on_timer(self, now, pair_id, timer, scheduler));
        }
    }

    fn on_flush(&mut self, now: Time, endpoint: u32, scheduler: &mut impl Scheduler) {
        if let Some(pair_id) = self.pair_if_open(endpoint) {
            dispatch!(&self.pairs[pair_id].connection, |_, Own| Own::on_flush(self, now, pair_id, scheduler));
        }
    }

    #[inline]
    fn report_completions(&mut self, now: Time, pair_id: PairId, scheduler: &mut impl Scheduler) {
        while let Some((message, succeeded)) =
            dispatch!(&mut self.pairs[pair_id].connection, |own| own.take_completion())
        {
            let endpoint = self.pairs[pair_id].endpoint;
            self.convey(now, endpoint, QueueEntry::Completion(message, succeeded), scheduler);
        }
    }

    #[inline(never)]
    fn call(
        &mut self,
        now: Time,
        program: u16,
        scheduler: &mut impl Scheduler,
        call: impl FnOnce(&mut dyn Program, &mut Verbs),
    ) {
        self.verbs.now = now;
        call(&mut *self.programs[usize::from(program)], &mut self.verbs);
        let mut commands = std::mem::take(&mut self.verbs.commands);
        for command in commands.drain(..) {
            match command {
                Command::Post { endpoint, message } => {
                    self.convey(now, self.first_endpoint.wrapping_add(endpoint), QueueEntry::Post(message), scheduler)
                }
                Command::Signal { notice, to, tag } => scheduler.schedule(self.start_signal(now, notice, to, tag)),
                Command::WakeAt(time) => {
                    scheduler.schedule(Event::timer(time, self.id, Cause::ProgramTimer, program.into()))
                }
                Command::Reconnect { endpoint, backoff } => {
                    self.reconnect(now, self.first_endpoint.wrapping_add(endpoint), backoff, scheduler)
                }
                Command::EndRun => _ = self.ended_run_at.get_or_insert(self.verbs.date()),
                Command::Finish => {
                    self.running -= 1;
                    self.finished_at = self.verbs.date();
                }
            }
        }
        self.verbs.commands = commands;
    }

    fn post(&mut self, now: Time, endpoint: u32, message: Message, scheduler: &mut impl Scheduler) {
        let pair_id = self.pair_if_open(endpoint).unwrap_or_else(|| self.allocate(endpoint));
        let pair = &mut self.pairs[pair_id];
        let failed = dispatch!(&mut pair.connection, |own| {
            own.post(message, pair.profile);
            own.has_failed()
        });
        if failed {
            // The flush is reported by an event, so that no program is called from within itself.
            scheduler.schedule(Event::timer(now, self.id, Cause::Flush, endpoint));
        }
        self.review(now, pair_id, scheduler);
    }

    /// Notes the memory that this host will touch soon. Of many queue pairs few are touched in one window, so only those
    /// that are at work count, and none if there are too many to look through.
    pub fn note_footprint(&self, footprint: &mut Footprint) {
        let since = footprint.since;
        if self.ports.iter().all(|port| port.link.busy_until <= since && port.link.paused == 0) {
            return;
        }
        footprint.add_start(self, offset_of!(Host, world));
        footprint.add(&*self.delivered);
        self.pipeline.iter().for_each(|pipeline| footprint.add(&**pipeline));
        self.ports.iter().for_each(|port| port.note_footprint(footprint));
        if self.pairs.open_count() > MOST_PAIRS_SURVEYED {
            return;
        }
        let are_few = self.pairs.open_count() <= MOST_PAIRS_FETCHED;
        self.uet.iter().filter(|_| are_few).for_each(|contexts| contexts.note_footprint(footprint));
        let open =
            self.pairs.ids().filter(|pair_id| self.pair_if_open(self.pairs[*pair_id].endpoint) == Some(*pair_id));
        let states =
            open.map(|pair_id| &self.pairs[pair_id]).map(|pair| (pair, &self.endpoints[self.slot(pair.endpoint)]));
        let at_work = states.filter(|(pair, state)| are_few || pair.scheduled || state.totals.last_delivery > since);
        for (pair, state) in at_work.take(MOST_PAIRS_FETCHED) {
            footprint.add(state);
            pair.note_footprint(footprint);
        }
    }

    /// Whether [`Clone`] can copy it. A user's own controller may not allow that.
    pub fn can_clone(&self) -> bool {
        self.pairs.ids().all(|pair_id| self.pairs[pair_id].connection.can_clone())
    }

    #[inline(always)]
    pub fn prefetch_queues(&self, pool: &PacketPool) {
        self.ports.iter().for_each(|port| port.prefetch_reply(pool));
    }

    pub fn link(&self, port: u32) -> &Link {
        &self.ports[port as usize].link
    }

    pub fn links(&mut self) -> impl Iterator<Item = &mut Link> {
        self.ports.iter_mut().map(|port| &mut port.link)
    }

    /// When the last program finished, if all have.
    pub fn finished_at(&self) -> Option<Time> {
        (self.running == 0).then_some(self.finished_at)
    }

    pub fn samples(&mut self) -> &mut Samples {
        &mut self.verbs.samples
    }

    pub fn delivered_by_traffic(&self) -> &[(u16, u64)] {
        &self.delivered
    }

    pub fn records(&self) -> &[Record] {
        &self.verbs.records
    }
}
