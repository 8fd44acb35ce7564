//! A switch's rarer events: pauses and their roots, the watchdog's polls, and faults.

use super::Switch;
use super::ledger::Charge;
use crate::engine::{Agenda, Cause, Event};
use crate::link::ROOT_REACH;
use crate::routes::Router;
use crate::units::Time;

/// Frames looked at in each queue, to see whose they are.
const FRAMES_SAMPLED: usize = 64;

impl Switch<'_> {
    #[inline(never)]
    pub(super) fn on_rare_event(&mut self, event: &Event, agenda: &mut impl Agenda) {
        let (now, index) = (event.time, event.index);
        let link = &mut self.ports[index as usize].link;
        match event.cause {
            Cause::Root => {
                let reach = link.on_root(event);
                for ingress in 0..self.ports.len() {
                    let port = &mut self.ports[ingress];
                    if port.pausing != 0 && *port.link.waits_for() == Some(index) {
                        self.tell_root(now, ingress as u32, reach, agenda);
                    }
                }
            }
            Cause::Fault => self.on_fault(now, agenda),
            Cause::Watchdog => {
                link.on_watchdog(event, agenda);
                self.review_protection(now, index, agenda);
            }
            _ => {
                link.on_flow_control(event, agenda);
                if event.cause == Cause::PauseRefresh && self.ports[index as usize].pausing != 0 {
                    self.tell_root(now, index, ROOT_REACH, agenda);
                }
                self.wake_if_ready(now, index, agenda);
            }
        }
    }

    fn on_fault(&mut self, now: Time, agenda: &mut impl Agenda) {
        let condition = self.world.condition(self.id, now);
        self.router = Router::new(self.world, condition.routes, self.id);
        for index in 0..self.ports.len() as u32 {
            let (port, off) = (&mut self.ports[index as usize], condition.pfc_off.contains(&index));
            if port.link.has_pfc_off() != off {
                port.link.set_pfc_off(now, off);
                port.restate_pause(now);
                self.review_protection(now, index, agenda);
            }
        }
        condition.schedule_next(self.id, agenda);
    }

    fn review_protection(&mut self, now: Time, index: u32, agenda: &mut impl Agenda) {
        let port = &mut self.ports[index as usize];
        port.lossless = if port.link.has_pfc_off() { 0 } else { port.profile.lossless & !port.link.discarding() };
        self.wake_if_ready(now, index, agenda);
    }

    /// Finds the egress that holds most of an account which has begun to pause. Usually that is `egress`, to which the
    /// frame that tipped it is bound.
    pub(super) fn trace_pause(
        &mut self,
        now: Time,
        charge: Charge,
        egress: u32,
        priority: u8,
        agenda: &mut impl Agenda,
    ) {
        let lane = self.payer(charge).0;
        let (held, ingress) = (self.held_by(lane), self.lanes.owner(lane).0);
        let queue = |port: u32| &self.queues[self.lanes.of(port, priority)];
        let own_share = |port: &u32| {
            let sample = self.slab.charges(queue(*port)).take(FRAMES_SAMPLED);
            let (own, all) = sample
                .fold((0, 0), |(own, all), other| (own + u64::from(self.ledger.lane_of(other) == Some(lane)), all + 1));
            u64::from(queue(*port).bytes) * own / all
        };
        let deep = (0..self.ports.len() as u32).filter(|port| queue(*port).bytes > held / 8);
        let culprit =
            if queue(egress).bytes >= held / 2 { egress } else { deep.max_by_key(own_share).unwrap_or(egress) };
        *self.ports[ingress as usize].link.waits_for() = Some(culprit);
        self.tell_root(now, ingress, ROOT_REACH, agenda);
    }

    fn tell_root(&mut self, now: Time, ingress: u32, reach: u32, agenda: &mut impl Agenda) {
        if let Some(egress) = *self.ports[ingress as usize].link.waits_for() {
            let port = &self.ports[egress as usize];
            let root = port.link.root_of_backlog(now, port.meter.bytes());
            self.ports[ingress as usize].link.tell_root(now, root, reach, agenda);
        }
    }
}
