//! An output-queued switch with a shared buffer.
//!
//! A frame's cells are free once its tail has left. An idle port does not wake just to say so: it goes on the
//! `unsettled` list, and the list is settled before any decision that the delay could change.

mod buffer;
mod inspect;
mod marking;
mod queues;
#[cfg(test)]
mod tests;

pub use buffer::{Alpha, BufferProfile, EgressLimit, IngressLimits, Threshold};
pub use marking::Red;

use buffer::{Account, Cells, Slice};
use queues::{Charge, Queue, Slab};

use crate::engine::{Agenda, Cause, Event};
use crate::link::{CUT_THROUGH_BYTES, Link};
use crate::packet::{Packet, flag};
use crate::probes::QueueMeter;
use crate::random::{Purpose, Stream, stream};
use crate::routes::Router;
use crate::setup::{PRIORITIES, PortProfile, SwitchProfile, World};
use crate::units::Time;

/// The receiving side of a port.
#[derive(Clone, Copy)]
struct Inlet<'w> {
    profile: &'w PortProfile,
    slice: u8,
    /// The mask of accounts that are over their threshold.
    pausing: u8,
    peak_headroom: u32,
}

/// The sending side of a port.
struct Outlet {
    link: Link,
    /// The frame on the wire, or the last one if its cells are not yet freed. Zero bytes if there is none.
    leaving: Charge,
    /// The mask of priorities with a frame waiting.
    backlog: u8,
    wake_pending: bool,
    unsettled: bool,
}

/// One priority of one port.
struct Lane {
    account: Account,
    queue: Queue,
}

pub(crate) struct Switch<'w> {
    router: Router<'w>,
    id: u32,
    cells: Cells,
    cut_through: bool,
    release_at_start: bool,
    inlets: Vec<Inlet<'w>>,
    outlets: Vec<Outlet>,
    meters: Vec<QueueMeter>,
    /// Where each priority's lanes start. Priorities that no packet can have take no room.
    lane_starts: [u32; PRIORITIES],
    lanes: Vec<Lane>,
    /// The priority whose account serves all eight under global pause.
    global_group: u8,
    slices: Vec<Slice>,
    slab: Slab,
    unsettled: Vec<u32>,
    marking_stream: Stream,
}

impl<'w> Switch<'w> {
    pub fn new(world: &'w World, id: u32, profile: &SwitchProfile, priorities_in_use: u8) -> Switch<'w> {
        let specs = &world.nodes[id as usize].ports;
        let ports = specs.len() as u32;
        let used_below = |priority: usize| (u32::from(priorities_in_use) & ((1 << priority) - 1)).count_ones();
        let inlet = |(port, spec)| Inlet {
            profile: world.profile_of(spec),
            slice: (port % usize::from(profile.buffer.slices)) as u8,
            pausing: 0,
            peak_headroom: 0,
        };
        let outlet = |port| Outlet {
            link: Link::new(world, id, port),
            leaving: Charge::default(),
            backlog: 0,
            wake_pending: false,
            unsettled: false,
        };
        let mut slab = Slab::default();
        let lane = |_| Lane { account: Account::default(), queue: slab.add_queue() };
        Switch {
            router: Router::new(world, id),
            id,
            cells: Cells::of_size(profile.buffer.cell),
            cut_through: profile.cut_through,
            release_at_start: profile.release_at_start,
            inlets: specs.iter().enumerate().map(inlet).collect(),
            outlets: (0..ports).map(outlet).collect(),
            meters: vec![QueueMeter::default(); specs.len()],
            lane_starts: std::array::from_fn(|priority| used_below(priority) * ports),
            lanes: (0..used_below(PRIORITIES) * ports).map(lane).collect(),
            global_group: priorities_in_use.trailing_zeros() as u8,
            slices: vec![Slice::of(&profile.buffer); profile.buffer.slices.into()],
            slab,
            unsettled: Vec::new(),
            marking_stream: stream(world.seed, id.into(), Purpose::Marking),
        }
    }

    #[inline(always)]
    pub fn handle(&mut self, event: &Event, agenda: &mut impl Agenda) {
        match event.cause {
            Cause::Frame | Cause::FrameTail => self.on_frame(event, agenda),
            Cause::Transmit => self.on_transmit(event.time, event.index, agenda),
            _ => {
                self.outlets[event.index as usize].link.on_flow_control(event, agenda);
                self.wake_if_ready(event.time, event.index, agenda);
            }
        }
    }

    #[inline]
    fn lane(&self, port: u32, priority: u8) -> usize {
        (self.lane_starts[usize::from(priority) % PRIORITIES] + port) as usize
    }

    #[inline(always)]
    fn on_frame(&mut self, event: &Event, agenda: &mut impl Agenda) {
        let (now, ingress, mut packet) = (event.time, event.index, event.packet);
        let egress = self.router.egress_port(&packet);
        if self.cut_through && self.stores_first(event, egress, agenda) {
            return;
        }
        let profile = self.inlets[ingress as usize].profile;
        let priority = profile.classifier.priority(packet.marking);
        let bytes = self.cells.footprint(packet.length);
        let (charge, admitted) = if profile.lossless >> priority & 1 != 0 {
            let group = if profile.global_pause { self.global_group } else { priority };
            let charge = Charge { bytes, port: ingress, group };
            (charge, self.admit_below_threshold(charge) || self.admit_near_threshold(now, charge, priority, agenda))
        } else {
            let charge = Charge { bytes, port: egress, group: Charge::LOSSY };
            (charge, self.admit_lossy(now, charge, priority))
        };
        if !admitted {
            return;
        }
        let outlet = &mut self.outlets[egress as usize];
        let paused = outlet.link.paused >> priority & 1 != 0;
        if !(outlet.wake_pending | paused | (outlet.link.busy_until > now)) {
            let sent = std::mem::take(&mut outlet.leaving);
            self.free(sent);
            return self.start(now, egress, packet, priority, charge, agenda);
        }
        outlet.backlog |= 1 << priority;
        let lane = self.lane(egress, priority);
        self.mark(egress, lane, &mut packet, false);
        self.slab.push(&mut self.lanes[lane].queue, packet, charge);
        self.meters[egress as usize].add(now, bytes);
        if !paused {
            self.wake(now, egress, agenda);
        }
    }

    /// A frame cannot cut through to a faster port, which would run out of bits. It is handled again at its tail.
    fn stores_first(&self, event: &Event, egress: u32, agenda: &mut impl Agenda) -> bool {
        let (from, to) = (&self.outlets[event.index as usize].link, &self.outlets[egress as usize].link);
        let stores = event.cause == Cause::Frame && to.byte_time < from.byte_time;
        if stores {
            let rest = from.byte_time.of(from.wire_length(&event.packet).saturating_sub(CUT_THROUGH_BYTES));
            agenda.schedule(Event { time: event.time + rest, cause: Cause::FrameTail, ..*event });
        }
        stores
    }

    /// The slice, account and limits of a lossless charge.
    #[inline(always)]
    fn books(&mut self, charge: Charge) -> (&mut Slice, &mut Account, &'w IngressLimits) {
        let (inlet, lane) = (&self.inlets[charge.port as usize], self.lane(charge.port, charge.group));
        (&mut self.slices[usize::from(inlet.slice)], &mut self.lanes[lane].account, &inlet.profile.ingress)
    }

    #[inline(always)]
    fn admit_below_threshold(&mut self, charge: Charge) -> bool {
        let (slice, account, limits) = self.books(charge);
        slice.admit_below_threshold(account, limits, charge.bytes)
    }

    #[inline(never)]
    fn admit_near_threshold(&mut self, now: Time, charge: Charge, priority: u8, agenda: &mut impl Agenda) -> bool {
        self.settle(now);
        if self.admit_below_threshold(charge) {
            return true;
        }
        let (slice, account, limits) = self.books(charge);
        let admitted = slice.admit_to_headroom(account, limits, charge.bytes);
        let Account { held, headroom } = *account;
        let inlet = &mut self.inlets[charge.port as usize];
        inlet.peak_headroom = inlet.peak_headroom.max(headroom);
        // Only a departure from the account lifts its pause, so an empty one must not start any.
        if !self.is_pausing(charge) && held + headroom > 0 {
            self.set_pausing(now, charge, true, agenda);
            for index in 0..self.unsettled.len() {
                let port = self.unsettled[index];
                if self.is_pausing(self.outlets[port as usize].leaving) {
                    self.wake(now, port, agenda);
                }
            }
        }
        admitted.map_err(|cause| self.outlets[charge.port as usize].link.count_drop(cause, priority)).is_ok()
    }

    fn admit_lossy(&mut self, now: Time, charge: Charge, priority: u8) -> bool {
        let Inlet { profile, slice, .. } = self.inlets[charge.port as usize];
        let queued = self.lanes[self.lane(charge.port, priority)].queue.bytes;
        let admit = |slices: &mut [Slice]| slices[usize::from(slice)].admit_lossy(queued, profile.egress, charge.bytes);
        let admitted = admit(&mut self.slices).or_else(|_| {
            self.settle(now);
            admit(&mut self.slices)
        });
        admitted.map_err(|cause| self.outlets[charge.port as usize].link.count_drop(cause, priority)).is_ok()
    }

    #[inline(always)]
    fn mark(&mut self, port: u32, lane: usize, packet: &mut Packet, dequeuing: bool) {
        if packet.flags & (flag::ECN_CAPABLE | flag::ECN_MARKED) == flag::ECN_CAPABLE
            && let Some(red) = &self.inlets[port as usize].profile.red
            && red.on_dequeue == dequeuing
            && red.marks(self.lanes[lane].queue.bytes, &mut self.marking_stream)
        {
            packet.flags |= flag::ECN_MARKED;
            self.meters[port as usize].marks += 1;
        }
    }

    #[inline(always)]
    fn on_transmit(&mut self, now: Time, port: u32, agenda: &mut impl Agenda) {
        let sent = std::mem::take(&mut self.outlets[port as usize].leaving);
        self.release(now, sent, agenda);
        let outlet = &mut self.outlets[port as usize];
        outlet.wake_pending = false;
        if outlet.link.signal_due {
            outlet.link.send_signal(now, agenda);
            return self.wake_if_ready(now, port, agenda);
        }
        let ready = outlet.backlog & !outlet.link.paused;
        if ready == 0 {
            return;
        }
        let priority = outlet.link.choose(ready);
        let lane = self.lane(port, priority);
        let (mut packet, charge) = self.slab.pop(&mut self.lanes[lane].queue);
        let outlet = &mut self.outlets[port as usize];
        outlet.link.charge(ready, priority, &packet);
        outlet.backlog &= !(u8::from(self.lanes[lane].queue.bytes == 0) << priority);
        self.meters[port as usize].remove(now, charge.bytes);
        self.mark(port, lane, &mut packet, true);
        self.start(now, port, packet, priority, charge, agenda);
        self.wake_if_ready(now, port, agenda);
    }

    #[inline(always)]
    fn start(&mut self, now: Time, port: u32, packet: Packet, priority: u8, charge: Charge, agenda: &mut impl Agenda) {
        let outlet = &mut self.outlets[port as usize];
        outlet.link.send(now, packet, priority, agenda);
        if self.release_at_start {
            return self.release(now, charge, agenda);
        }
        outlet.leaving = charge;
        if !outlet.unsettled {
            outlet.unsettled = true;
            self.unsettled.push(port);
        }
        if self.is_pausing(charge) {
            self.wake(now, port, agenda);
        }
    }

    #[inline(always)]
    fn is_pausing(&self, charge: Charge) -> bool {
        u64::from(self.inlets[charge.port as usize].pausing) >> (charge.group % 64) & u64::from(charge.bytes != 0) != 0
    }

    /// Gives a frame's cells back, and lifts its account's pause if it can.
    #[inline(always)]
    fn release(&mut self, now: Time, charge: Charge, agenda: &mut impl Agenda) {
        self.free(charge);
        if self.is_pausing(charge) {
            self.consider_resume(now, charge, agenda);
        }
    }

    #[inline(always)]
    fn free(&mut self, charge: Charge) {
        if charge.group == Charge::LOSSY {
            self.slices[usize::from(self.inlets[charge.port as usize].slice)].release_lossy(charge.bytes);
        } else if charge.bytes != 0 {
            let (slice, account, limits) = self.books(charge);
            slice.release(account, limits, charge.bytes);
        }
    }

    #[inline(never)]
    fn consider_resume(&mut self, now: Time, charge: Charge, agenda: &mut impl Agenda) {
        let (_, account, limits) = self.books(charge);
        if account.headroom > 0 {
            return;
        }
        if matches!(limits.threshold, Threshold::Dynamic { .. }) {
            self.settle(now);
        }
        let (slice, account, limits) = self.books(charge);
        if slice.may_resume(account, limits) {
            self.set_pausing(now, charge, false, agenda);
        }
    }

    fn set_pausing(&mut self, now: Time, charge: Charge, pausing: bool, agenda: &mut impl Agenda) {
        let inlet = &mut self.inlets[charge.port as usize];
        inlet.pausing = inlet.pausing & !(1 << charge.group) | u8::from(pausing) << charge.group;
        let priorities = if inlet.profile.global_pause && pausing { u8::MAX } else { inlet.pausing };
        self.outlets[charge.port as usize].link.request_pause(now, priorities);
        self.wake_if_ready(now, charge.port, agenda);
    }

    /// Frees every frame whose tail has left and whose port will not wake to do so.
    fn settle(&mut self, now: Time) {
        let mut unsettled = std::mem::take(&mut self.unsettled);
        unsettled.retain(|&port| {
            let outlet = &mut self.outlets[port as usize];
            outlet.unsettled = !outlet.wake_pending && outlet.link.busy_until > now;
            if outlet.unsettled || outlet.wake_pending {
                return outlet.unsettled;
            }
            let sent = std::mem::take(&mut outlet.leaving);
            self.free(sent);
            false
        });
        self.unsettled = unsettled;
    }

    #[inline(always)]
    fn wake_if_ready(&mut self, now: Time, port: u32, agenda: &mut impl Agenda) {
        let outlet = &self.outlets[port as usize];
        if (outlet.backlog & !outlet.link.paused != 0) | outlet.link.signal_due {
            self.wake(now, port, agenda);
        }
    }

    /// Makes the port look again as soon as its link is free.
    #[inline(always)]
    fn wake(&mut self, now: Time, port: u32, agenda: &mut impl Agenda) {
        let outlet = &mut self.outlets[port as usize];
        if !outlet.wake_pending {
            outlet.wake_pending = true;
            agenda.schedule(Event::timer(now.max(outlet.link.busy_until), self.id, Cause::Transmit, port));
        }
    }
}
