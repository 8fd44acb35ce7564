//! An output-queued switch with a shared buffer.
//!
//! A frame's cells are free once its tail has left. An idle port does not wake just to say so: it goes on the
//! `unsettled` list, and the list is settled before any decision that the delay could change.

mod buffer;
mod inspect;
mod ledger;
mod marking;
mod port;
mod queues;
mod telemetry;
#[cfg(test)]
mod tests;
mod upsets;

pub use buffer::{Alpha, BufferProfile, EgressLimit, IngressLimits, Threshold};
pub use marking::Red;

use buffer::{Account, Cells};
use ledger::{Charge, Ledger};
use port::{Port, PortId};
use queues::{Queue, Slab};
use telemetry::Telemetry;

use crate::balance::Balancer;
use crate::engine::{Agenda, Cause, Event};
use crate::packet::Packet;
use crate::probes::DropCause;
use crate::random::{Purpose, Stream, stream};
use crate::routes::Router;
use crate::setup::{PRIORITIES, SwitchProfile, World};
use crate::units::Time;

/// Numbers the lanes. A lane is one priority of one port, with an ingress account and an egress queue.
struct Lanes {
    /// Where each priority's lanes start. Priorities that no packet can have take no room.
    starts: [u32; PRIORITIES],
}

impl Lanes {
    #[inline(always)]
    fn of(&self, port: u32, priority: u8) -> usize {
        (self.starts[usize::from(priority) % PRIORITIES] + port) as usize
    }

    /// The port and priority of a lane.
    fn owner(&self, lane: usize) -> (u32, u8) {
        // A priority that is not in use starts where the next one does.
        let priority = self.starts.partition_point(|&start| start as usize <= lane) - 1;
        (lane as u32 - self.starts[priority], priority as u8)
    }
}

pub(crate) struct Switch<'w> {
    world: &'w World,
    id: u32,
    router: Router<'w>,
    balancer: Option<Box<Balancer>>,
    telemetry: Option<Box<Telemetry>>,
    cells: Cells,
    cut_through: bool,
    release_at_start: bool,
    ports: Vec<Port<'w>>,
    lanes: Lanes,
    /// The priority whose account serves all eight under global pause.
    global_group: u8,
    ledger: Ledger,
    /// For each lane.
    queues: Vec<Queue>,
    slab: Slab,
    unsettled: Vec<u32>,
    marking_stream: Stream,
}

impl<'w> Switch<'w> {
    pub fn new(world: &'w World, id: u32, profile: &SwitchProfile, priorities_in_use: u8) -> Switch<'w> {
        let count = world.nodes[id as usize].ports.len() as u32;
        let ports: Vec<Port> = (0..count).map(|port| Port::new(world, id, port)).collect();
        let first_lane = |priority: usize| (u32::from(priorities_in_use) & ((1 << priority) - 1)).count_ones() * count;
        let lane_ports = (0..first_lane(PRIORITIES)).map(|lane| lane % count);
        let limits = lane_ports.clone().map(|port| (port, &ports[port as usize].profile.ingress));
        let mut slab = Slab::default();
        Switch {
            world,
            id,
            router: Router::new(world, &world.routes, id),
            balancer: Balancer::of(world, id),
            telemetry: Telemetry::of(world, ports.len()),
            cells: Cells::of_size(profile.buffer.cell),
            cut_through: profile.cut_through,
            release_at_start: profile.release_at_start,
            lanes: Lanes { starts: std::array::from_fn(first_lane) },
            global_group: priorities_in_use.trailing_zeros() as u8,
            ledger: Ledger::new(&profile.buffer, limits),
            ports,
            queues: lane_ports.map(|_| slab.add_queue()).collect(),
            slab,
            unsettled: Vec::new(),
            marking_stream: stream(world.seed, id.into(), Purpose::Marking),
        }
    }

    #[inline(always)]
    pub fn handle(&mut self, event: &Event, agenda: &mut impl Agenda) {
        match event.cause {
            Cause::Transmit => self.on_transmit(event.time, event.index, agenda),
            Cause::Frame | Cause::FrameTail => self.on_frame(event, agenda),
            _ => self.on_rare_event(event, agenda),
        }
    }

    #[inline(always)]
    fn on_frame(&mut self, event: &Event, agenda: &mut impl Agenda) {
        let (now, ingress, mut packet) = (event.time, event.index, event.packet);
        let egress = if self.balancer.is_none() & self.telemetry.is_none() {
            self.router.egress_port(&packet)
        } else {
            let state = |port: &Port| (port.meter.bytes(), port.link.busy_until);
            self.router.choose(event, self.balancer.as_deref_mut(), |port| state(&self.ports[port as usize]))
        };
        if self.cut_through && self.link(ingress).stores_before(self.link(egress), event, agenda) {
            return;
        }
        let Port { profile, lossless, .. } = self.ports[ingress as usize];
        let priority = profile.classifier.priority(packet.marking);
        let bytes = self.cells.footprint(packet.length);
        let admitted = if lossless >> priority & 1 != 0 {
            let group = if profile.global_pause { self.global_group } else { priority };
            let charge = self.ledger.charge(self.lanes.of(ingress, group), bytes);
            let fits = self.ledger.admit_below_threshold(charge, &profile.ingress);
            (fits || self.admit_near_threshold(now, charge, egress, priority, agenda)).then_some(charge)
        } else {
            self.admit_lossy(now, ingress, egress, priority, bytes)
        };
        let Some(charge) = admitted else { return };
        let port = &mut self.ports[egress as usize];
        let paused = port.link.paused >> priority & 1 != 0;
        if !(port.wake_pending | paused | (port.link.busy_until > now)) {
            self.ledger.free(std::mem::take(&mut port.leaving));
            return self.start(now, egress, packet, priority, charge, agenda);
        }
        let queue = &mut self.queues[self.lanes.of(egress, priority)];
        port.backlog |= 1 << priority;
        port.mark(&mut packet, queue.bytes, false, &mut self.marking_stream);
        port.meter.add(now, bytes);
        self.slab.push(queue, packet, charge);
        if !paused {
            port.wake(now, PortId { node: self.id, index: egress }, agenda);
        }
    }

    /// The ingress lane of a lossless charge, and the limits of its port.
    fn payer(&self, charge: Charge) -> (usize, &'w IngressLimits) {
        let lane = self.ledger.lane_of(charge).expect("only a lossless frame has an ingress account");
        (lane, &self.ports[self.lanes.owner(lane).0 as usize].profile.ingress)
    }

    #[inline(never)]
    fn admit_near_threshold(
        &mut self,
        now: Time,
        charge: Charge,
        egress: u32,
        priority: u8,
        agenda: &mut impl Agenda,
    ) -> bool {
        let (lane, limits) = self.payer(charge);
        self.settle(now);
        if self.ledger.admit_below_threshold(charge, limits) {
            return true;
        }
        let admitted = self.ledger.admit_to_headroom(charge, limits);
        let Account { held, headroom } = self.ledger.account(lane);
        let ingress = &mut self.ports[self.lanes.owner(lane).0 as usize];
        ingress.peak_headroom = ingress.peak_headroom.max(headroom);
        let admitted = admitted.map_err(|cause| ingress.link.count_drop(cause, priority)).is_ok();
        // Only a departure from the account lifts its pause, so an empty one must not start any.
        if !self.ledger.is_pausing(charge) && held + headroom > 0 {
            self.trace_pause(now, charge, egress, priority, agenda);
            self.set_pausing(now, charge, true, agenda);
            for &index in &self.unsettled {
                let port = &mut self.ports[index as usize];
                if self.ledger.is_pausing(port.leaving) {
                    port.wake(now, PortId { node: self.id, index }, agenda);
                }
            }
        }
        admitted
    }

    fn admit_lossy(&mut self, now: Time, ingress: u32, egress: u32, priority: u8, bytes: u32) -> Option<Charge> {
        if self.ports[ingress as usize].link.discarding() >> priority & 1 != 0 {
            self.ports[ingress as usize].link.count_drop(DropCause::Watchdog, priority);
            return None;
        }
        let lane = self.lanes.of(egress, priority);
        let (queued, limit) = (self.queues[lane].bytes, self.ports[egress as usize].profile.egress);
        let admitted = self.ledger.admit_lossy(lane, queued, limit, bytes).or_else(|_| {
            self.settle(now);
            self.ledger.admit_lossy(lane, queued, limit, bytes)
        });
        admitted.map_err(|cause| self.ports[egress as usize].link.count_drop(cause, priority)).ok()
    }

    #[inline(always)]
    fn on_transmit(&mut self, now: Time, index: u32, agenda: &mut impl Agenda) {
        let sent = std::mem::take(&mut self.ports[index as usize].leaving);
        self.release(now, sent, agenda);
        let port = &mut self.ports[index as usize];
        port.wake_pending = false;
        if port.link.signal_due {
            port.link.send_signal(now, agenda);
            return self.wake_if_ready(now, index, agenda);
        }
        let ready = port.backlog & !port.link.paused;
        if ready == 0 {
            return;
        }
        let priority = port.link.choose(ready);
        let queue = &mut self.queues[self.lanes.of(index, priority)];
        let (mut packet, charge) = self.slab.pop(queue);
        port.link.charge(ready, priority, &packet);
        port.backlog &= !(u8::from(queue.bytes == 0) << priority);
        port.meter.remove(now, charge.bytes);
        port.mark(&mut packet, queue.bytes, true, &mut self.marking_stream);
        self.start(now, index, packet, priority, charge, agenda);
    }

    /// Sends a frame, and wakes the port at its tail if another waits or its cells may lift a pause.
    #[inline(always)]
    fn start(&mut self, now: Time, index: u32, packet: Packet, priority: u8, charge: Charge, agenda: &mut impl Agenda) {
        let port = &mut self.ports[index as usize];
        let packet = match &mut self.telemetry {
            Some(telemetry) => telemetry.stamp(self.world, now, index, port, packet),
            None => packet,
        };
        port.link.send(now, packet, priority, agenda);
        if self.release_at_start {
            self.release(now, charge, agenda);
            return self.wake_if_ready(now, index, agenda);
        }
        port.leaving = charge;
        if port.is_ready() | self.ledger.is_pausing(charge) {
            port.wake(now, PortId { node: self.id, index }, agenda);
        } else if !port.unsettled {
            port.unsettled = true;
            self.unsettled.push(index);
        }
    }

    /// Gives a frame's cells back, and lifts its account's pause if it can.
    #[inline(always)]
    fn release(&mut self, now: Time, charge: Charge, agenda: &mut impl Agenda) {
        if self.ledger.free(charge) {
            self.consider_resume(now, charge, agenda);
        }
    }

    #[inline(never)]
    fn consider_resume(&mut self, now: Time, charge: Charge, agenda: &mut impl Agenda) {
        let (lane, limits) = self.payer(charge);
        if self.ledger.account(lane).headroom > 0 {
            return;
        }
        if matches!(limits.threshold, Threshold::Dynamic { .. }) {
            self.settle(now);
        }
        if self.ledger.slice_of(lane).may_resume(&self.ledger.account(lane), limits) {
            self.set_pausing(now, charge, false, agenda);
        }
    }

    fn set_pausing(&mut self, now: Time, charge: Charge, pausing: bool, agenda: &mut impl Agenda) {
        self.ledger.set_pausing(charge, pausing);
        let (index, group) = self.lanes.owner(self.payer(charge).0);
        let port = &mut self.ports[index as usize];
        port.pausing = port.pausing & !(1 << group) | u8::from(pausing) << group;
        port.restate_pause(now);
        self.wake_if_ready(now, index, agenda);
    }

    /// Frees every frame whose tail has left and whose port will not wake to do so.
    fn settle(&mut self, now: Time) {
        self.unsettled.retain(|&index| {
            let port = &mut self.ports[index as usize];
            port.unsettled = !port.wake_pending && port.link.busy_until > now;
            if !port.unsettled && !port.wake_pending {
                self.ledger.free(std::mem::take(&mut port.leaving));
            }
            port.unsettled
        });
    }

    #[inline(never)]
    fn wake_if_ready(&mut self, now: Time, index: u32, agenda: &mut impl Agenda) {
        let port = &mut self.ports[index as usize];
        if port.is_ready() {
            port.wake(now, PortId { node: self.id, index }, agenda);
        }
    }
}
