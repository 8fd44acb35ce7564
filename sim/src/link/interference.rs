//! What faults and the watchdog do to a link. A sound link tests one flag for all of it.

use super::Link;
use super::watchdog::Watchdog;
use crate::packet::Packet;
use crate::probes::DropCause;
use crate::units::Time;

impl Link {
    /// The mask of priorities that the watchdog is discarding.
    #[inline]
    pub fn discarding(&self) -> u8 {
        if self.intercepts { self.rare.watchdog.as_deref().map_or(0, Watchdog::discarding) } else { 0 }
    }

    /// Whether a frame that has just been started comes to nothing.
    #[cold]
    pub(super) fn intercept(&mut self, now: Time, packet: &Packet, priority: u8) -> bool {
        let wire = self.wire_length(packet);
        if self.discarding() >> priority & 1 == 0 {
            return self.loses(now, wire, priority);
        }
        // It never reaches the wire.
        self.busy_until = now;
        self.wire_bytes -= u64::from(wire);
        self.frames[usize::from(packet.kind.is_data())] -= 1;
        self.count_drop(DropCause::Watchdog, priority);
        true
    }

    #[cold]
    pub(super) fn loses(&mut self, now: Time, wire: u32, priority: u8) -> bool {
        let cause = self.rare.loss.as_mut().and_then(|loss| loss.strikes(now, wire));
        cause.inspect(|cause| self.count_drop(*cause, priority)).is_some()
    }

    /// The owner must then restate its pauses, and wake the port.
    pub fn set_pfc_off(&mut self, now: Time, off: bool) {
        self.rare.pfc_off = off;
        self.review_overrides(now);
    }

    pub fn has_pfc_off(&self) -> bool {
        self.rare.pfc_off
    }

    pub(super) fn review_overrides(&mut self, now: Time) {
        let rare = &mut *self.rare;
        let watchdog = rare.watchdog.as_deref();
        rare.receiver.ignore(now, if rare.pfc_off { u8::MAX } else { watchdog.map_or(0, Watchdog::overruling) });
        self.paused = rare.receiver.paused();
        self.intercepts = rare.loss.is_some() || watchdog.is_some_and(|watchdog| watchdog.discarding() != 0);
    }
}
