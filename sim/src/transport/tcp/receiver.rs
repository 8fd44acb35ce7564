//! The receiving half: it puts segments in order, and decides when to acknowledge them and what the ACK says.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::{Tcp, WindowControl};
use crate::packet::{Kind, Packet, flag, unwrap_sequence};
use crate::skip::Jump;
use crate::transport::Replies;
use crate::transport::ranges::Ranges;
use crate::units::Time;

/// The SACK option with one block, padded.
const SACK_OPTION: u16 = 12;

#[derive(Clone, Default)]
pub(super) struct Receiver {
    pub expected: u64,
    early: Ranges,
    /// The last segment of each message that ended beyond a gap, by its end.
    early_ends: BTreeMap<u64, Packet>,
    /// The last segment of each message that is whole, until the caller takes it.
    pub whole: VecDeque<Packet>,
    /// Set while one segment waits for its ACK.
    pub ack_at: Option<Time>,
    heard_at: Option<Time>,
    echoing: bool,
}

impl Receiver {
    pub fn expecting(expected: u64) -> Receiver {
        Receiver { expected, ..Receiver::default() }
    }

    #[inline]
    pub fn on_segment(&mut self, now: Time, segment: &Packet, tcp: &Tcp, out: &mut impl Replies) {
        let start = unwrap_sequence(segment.sequence, self.expected);
        let end = start + tcp.span(segment.kind, segment.payload());
        // After a silence the sender may have a window of one segment, which a delayed ACK would stall.
        let after_silence = self.heard_at.replace(now).is_none_or(|heard_at| now > heard_at + tcp.delayed_ack);
        self.note_mark(segment, tcp, out);
        if start != self.expected {
            let block = (start > self.expected && tcp.keeps_out_of_order).then(|| self.keep(start..end, segment));
            return self.acknowledge(block, tcp, out);
        }
        let had_gap = !self.early.is_empty();
        self.expected = end;
        out.deliver(segment.payload().into());
        self.whole.extend(segment.has(flag::LAST).then_some(*segment));
        if let Some((end, bytes)) = self.early.take_from(end) {
            self.expected = end;
            out.deliver(bytes);
            while let Some(entry) = self.early_ends.first_entry().filter(|entry| *entry.key() <= end) {
                self.whole.push_back(entry.remove());
            }
        }
        if had_gap || after_silence || self.ack_at.is_some() || segment.has(flag::LAST) {
            self.acknowledge(None, tcp, out);
        } else {
            self.ack_at = Some(now + tcp.delayed_ack);
        }
    }

    /// A silence that has lasted throughout the window goes on through a jump.
    pub fn skip(&mut self, jump: &Jump) {
        if let Some(heard_at) = self.heard_at.filter(|heard_at| *heard_at <= jump.since) {
            self.heard_at = heard_at.0.checked_sub(jump.length.0).map(Time);
        }
    }

    /// DCTCP echoes exactly the bytes that were marked. Plain ECN echoes until the sender says that it has slowed.
    #[inline]
    fn note_mark(&mut self, segment: &Packet, tcp: &Tcp, out: &mut impl Replies) {
        let marked = segment.has(flag::ECN_MARKED);
        if tcp.control != WindowControl::Dctcp {
            self.echoing = marked || self.echoing && !segment.has(flag::WINDOW_REDUCED);
        } else if marked != self.echoing {
            if self.ack_at.is_some() {
                self.acknowledge(None, tcp, out);
            }
            self.echoing = marked;
        }
    }

    /// Returns the block that the segment is now part of.
    fn keep(&mut self, sequences: Range<u64>, segment: &Packet) -> Range<u64> {
        if segment.has(flag::LAST) {
            self.early_ends.insert(sequences.end, *segment);
        }
        let bytes = if self.early.contains(sequences.start) { 0 } else { segment.payload().into() };
        self.early.insert(sequences, bytes)
    }

    #[inline]
    pub fn acknowledge(&mut self, block: Option<Range<u64>>, tcp: &Tcp, out: &mut impl Replies) {
        self.ack_at = None;
        let mut ack = tcp.segment(Kind::Ack, if self.echoing { flag::ECN_ECHO } else { 0 }, self.expected, 0, 0);
        if let Some(block) = block.filter(|_| tcp.sack) {
            ack.flags |= flag::SELECTIVE;
            ack.word = block.start << 32 | u64::from(block.end as u32);
            ack.length = ack.length.max(tcp.framing.ack_frame + SACK_OPTION);
            ack.overhead = ack.length as u8;
        }
        out.reply(ack);
    }
}
