//! What a jump does to a sender: a silence goes on through it, and a long message gets shorter.

use super::{Probe, Queued, Sender};
use crate::nic::CongestionWindow;
use crate::packet::Kind;
use crate::transport::tcp::Tcp;
use crate::units::{Span, Time};

impl Sender {
    /// Since when an answer has been due. A lone segment may only be waiting for its delayed ACK.
    pub fn silent_since(&self, tcp: &Tcp) -> Option<Time> {
        (self.sent - self.acknowledged > tcp.mss.into() || self.retries_used > 0).then_some(self.waiting_since)
    }

    /// Since when such a segment has waited.
    pub fn lone_since(&self, tcp: &Tcp) -> Option<Time> {
        (self.sent > self.acknowledged && self.silent_since(tcp).is_none()).then_some(self.waiting_since)
    }

    pub fn congestion_window(&self) -> CongestionWindow {
        CongestionWindow { bytes: self.window.bytes, cut_at: self.cut_at }
    }

    pub fn skip_silence(&mut self, length: Span) {
        self.deadline = self.deadline - length;
        self.timed = None;
        if let Probe::At(due) = &mut self.probe {
            *due = Time(due.0.saturating_sub(length.0));
        }
    }

    /// The segments of a Write or Send that have never been sent, less its first and its last.
    fn spare_segments(&self, queued: &Queued, tcp: &Tcp) -> u64 {
        let mss = u64::from(tcp.mss);
        let unsent = (queued.end - 1).saturating_sub(self.sent.max(queued.first + mss));
        if matches!(queued.piece.kind, Kind::Write | Kind::Send) { unsent / mss } else { 0 }
    }

    pub fn unsent_bytes(&self, tcp: &Tcp) -> u64 {
        let bytes = |queued| self.spare_segments(queued, tcp) * u64::from(tcp.payload(queued.piece.kind));
        self.queue.iter().map(bytes).sum()
    }

    /// Takes up to so many of those bytes out, and returns how many. `moved` hears of each message's old and new end.
    pub fn shorten(&mut self, bytes: u64, tcp: &Tcp, mut moved: impl FnMut(u64, u64)) -> u64 {
        let spare = Vec::from_iter(self.queue.iter().map(|queued| self.spare_segments(queued, tcp)));
        let mut taken = 0;
        let mut shift = 0;
        for (queued, spare) in self.queue.iter_mut().zip(spare) {
            let payload = tcp.payload(queued.piece.kind);
            let segments = spare.min((bytes - taken) / u64::from(payload));
            taken += segments * u64::from(payload);
            queued.piece.bytes -= segments as u32 * payload;
            queued.first -= shift;
            shift += segments * u64::from(tcp.mss);
            moved(queued.end, queued.end - shift);
            queued.end -= shift;
        }
        self.written -= shift;
        taken
    }
}
