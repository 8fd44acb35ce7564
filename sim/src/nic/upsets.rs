//! A host under a fault: stalled, slow, with PFC off, or short of a route.

use super::Host;
use crate::engine::Agenda;
use crate::units::{ByteTime, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Intake {
    #[default]
    Flowing,
    /// It takes nothing, and pauses its links.
    Stalled { since: Time },
    /// Its stall timer has run out, so it drops and no longer pauses.
    GivenUp,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Health {
    pub intake: Intake,
    pub drain: Option<ByteTime>,
}

impl Host<'_> {
    pub(super) fn on_fault(&mut self, now: Time, agenda: &mut impl Agenda) {
        let mut condition = self.world.condition(self.id, now);
        if !std::ptr::eq(self.routes, condition.routes) {
            self.routes = condition.routes;
            (0..self.pairs.len()).for_each(|slot| self.choose_port(slot as u32));
        }
        if let Some(pipeline) = &mut self.pipeline {
            let patience = self.stall_timeout.filter(|_| self.ports.iter().all(|port| !port.link.credited));
            let intake = match pipeline.health.intake {
                _ if !condition.stalled => Intake::Flowing,
                Intake::Flowing => Intake::Stalled { since: now },
                Intake::Stalled { since } if patience.is_some_and(|patience| since + patience <= now) => {
                    Intake::GivenUp
                }
                unchanged => unchanged,
            };
            if let (Intake::Stalled { since }, Some(patience)) = (intake, patience) {
                condition.next_change = condition.next_change.min(since + patience);
            }
            pipeline.health = Health { intake, drain: condition.drain };
            pipeline.drain_when_free(now, self.id, agenda);
        }
        for index in 0..self.ports.len() as u32 {
            self.ports[index as usize].link.set_pfc_off(now, condition.pfc_off.contains(&index));
            self.restate_pause(now, index, agenda);
        }
        condition.schedule_next(self.id, agenda);
    }

    /// A queue pair that is waiting at its old port moves when its turn there comes.
    pub(super) fn choose_port(&mut self, slot: u32) {
        let pair = &mut self.pairs[slot as usize];
        pair.port = self.world.egress_port_by(self.routes, self.id, &pair.envelope);
    }

    /// Makes a port pause what its receive buffer and its host's health call for.
    pub(super) fn restate_pause(&mut self, now: Time, index: u32, agenda: &mut impl Agenda) {
        let priorities = self.pipeline.as_ref().map_or(0, |pipeline| match pipeline.health.intake {
            Intake::Flowing => pipeline.buffer.pausing(index),
            Intake::Stalled { .. } => self.world.profile_of(self.world.port(self.id, index)).lossless,
            Intake::GivenUp => 0,
        });
        let port = &mut self.ports[index as usize];
        if !port.link.credited {
            if priorities != 0 {
                port.link.blame_self(now, agenda);
            }
            port.link.request_pause(now, priorities);
        }
        port.wake_if_ready(now, agenda);
    }
}
