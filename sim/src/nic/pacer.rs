//! Spaces one queue pair's packets, by its cap on payload and by its controller's rate.

use crate::congestion::Allowance;
use crate::packet::Packet;
use crate::setup::ConnectionProfile;
use crate::units::{ByteTime, Span, Time};

/// Bits in a byte, times picoseconds in a second.
const BIT_PS: f64 = 8e12;

#[derive(Clone, Default)]
pub(super) struct Pacer {
    cap: Option<ByteTime>,
    capped_until: Time,
    burst_start: Time,
    /// The wire bytes of the burst so far, and of a whole one.
    burst_bytes: u32,
    burst_size: u32,
    /// The next packet may not start before this.
    pub next_send: Time,
    /// Whether `next_send` is only the time at which the rate may rise.
    provisional: bool,
}

/// When `max_rate` lets the next packet go. One that went less than its `gap` after it was `due` costs the flow nothing.
#[inline(always)]
pub(crate) fn next_under_cap(due: Option<Time>, now: Time, gap: Span) -> Time {
    due.filter(|due| *due + gap > now).unwrap_or(now) + gap
}

impl Pacer {
    pub fn new(profile: &ConnectionProfile) -> Pacer {
        Pacer { cap: profile.max_rate.map(ByteTime::at), burst_size: profile.rate_control.burst, ..Pacer::default() }
    }

    /// Paces the packet after this one by the cap alone. Returns this one's bytes on the wire.
    #[inline(always)]
    pub fn on_sent(&mut self, now: Time, packet: &Packet, profile: &ConnectionProfile) -> u32 {
        self.capped_until = self.cap.map_or(now, |cap| {
            let due = (self.burst_bytes > 0).then_some(self.capped_until);
            next_under_cap(due, now, cap.of(packet.payload()))
        });
        self.next_send = self.capped_until;
        if self.burst_bytes >= self.burst_size || self.burst_bytes == 0 {
            self.burst_start = now;
            self.burst_bytes = 0;
        }
        let wire_bytes = u32::from(packet.length) + u32::from(profile.reliability.framing.gap);
        self.burst_bytes += wire_bytes;
        wire_bytes
    }

    /// The gap after a burst is fixed as it ends, unless the rate is due to rise before the gap ends.
    /// Returns when the next packet is due if it does not.
    #[inline]
    pub fn set_rate(&mut self, allowance: Option<Allowance>) -> Time {
        let mut due = self.capped_until;
        let mut review_at = Time::NEVER;
        if let Some(limit) = allowance.filter(|_| self.burst_bytes >= self.burst_size) {
            let gap = Span((f64::from(self.burst_bytes) * BIT_PS / limit.bits_per_second) as u64);
            due = due.max(self.burst_start + gap);
            review_at = limit.review_at;
        }
        self.provisional = review_at < due;
        self.next_send = due.min(review_at);
        due
    }

    /// The time between packets of this payload, if the cap is what has been spacing them.
    pub fn beat(&self, now: Time, payload: u32) -> Option<Span> {
        self.cap.map(|cap| cap.of(payload)).filter(|gap| self.burst_bytes > 0 && self.capped_until + *gap > now)
    }

    /// Moves its beat by up to half a `gap`, to where it would be after a jump. Returns the gaps of that jump.
    pub fn keep_beat(&mut self, gap: Span, jump: Span) -> u64 {
        let packets = (jump.0 + gap.0 / 2) / gap.0;
        self.capped_until = self.capped_until + gap * packets - jump;
        self.next_send = self.next_send.max(self.capped_until);
        packets
    }

    /// Whether the time has come to ask the controller for its rate again.
    #[inline(always)]
    pub fn is_due_for_review(&self, now: Time) -> bool {
        self.provisional && self.next_send <= now
    }
}
