//! What a jump does to a requester: a silence goes on through it, and a long message gets shorter.

use super::Requester;
use crate::nic::Silence;
use crate::transport::Reliability;
use crate::units::{Span, Time};

impl Requester {
    /// A slow sender has packets outstanding that asked for no answer. That is no silence, unless it `is_held`
    /// or has no more to send, as after the request of a Read.
    pub fn silence(&self, is_held: bool, rules: &Reliability) -> Option<Silence> {
        let has_asked =
            self.sent - self.settled > self.since_ack_request.into() || !self.has_progressed_since_timeout();
        let adaptive = rules.adaptive.and_then(|rules| self.adaptive.deadline(self.settled, self.progress_at, &rules));
        let deadline = adaptive.unwrap_or(Time::NEVER).min(self.deadline);
        (self.has_outstanding() && (has_asked || is_held || !self.has_packet()))
            .then_some(Silence { since: self.progress_at, deadline })
    }

    pub fn skip_silence(&mut self, length: Span) {
        self.deadline = self.deadline - length;
        self.skipped_silence += length;
        self.adaptive.skipped += length;
    }

    pub fn count_skipped(&mut self, packets: u64, rules: &Reliability) {
        self.since_ack_request = ((u64::from(self.since_ack_request) + packets) % u64::from(rules.ack_every)) as u32;
    }

    /// The packets of a message that have never been sent, less its first and its last.
    fn spare_packets(&self, index: usize) -> u64 {
        let posted = &self.messages[index];
        if posted.is_read() { 0 } else { (posted.end - 1).saturating_sub(self.sent.max(posted.first + 1)) }
    }

    pub fn unsent_packets(&self) -> u64 {
        (0..self.messages.len()).map(|index| self.spare_packets(index)).sum()
    }

    /// Takes up to so many of those out, and returns how many. A responder does not know how long a message will be.
    pub fn shorten(&mut self, packets: u64, mtu: u32) -> u64 {
        let spare = Vec::from_iter((0..self.messages.len()).map(|index| self.spare_packets(index)));
        let mut taken = 0;
        let mut taken_from_released = 0;
        for (posted, spare) in self.messages.iter_mut().zip(spare) {
            let own = spare.min(packets - taken);
            taken_from_released += if posted.end <= self.released { own } else { 0 };
            posted.message.bytes -= own as u32 * mtu;
            posted.first -= taken;
            taken += own;
            posted.end -= taken;
        }
        self.posted -= taken;
        self.released -= taken_from_released;
        taken
    }
}
