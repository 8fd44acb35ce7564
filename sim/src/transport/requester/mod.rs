//! The half of a queue pair that issues Writes, Sends and Reads, and sees them through.
//!
//! A Read takes one sequence number for each packet of its response. Responses are not acknowledged: the requester
//! asks again for what it lacks.

mod skip;

use std::collections::VecDeque;
use std::ops::Range;

use super::adaptive::{Adaptive, AdaptiveTimer};
use super::ranges::Ranges;
use super::reorder::ReorderWindow;
use super::{Message, Operation, Recovery, Reliability};
use crate::packet::{Kind, Packet, flag, unwrap_sequence};
use crate::units::{Span, Time};

#[derive(Clone)]
struct Posted {
    message: Message,
    first: u64,
    end: u64,
}

impl Posted {
    fn is_read(&self) -> bool {
        self.message.operation == Operation::Read
    }
}

#[derive(Clone, Default)]
struct Repairs {
    to_resend: VecDeque<(Range<u64>, u16)>,
    early_responses: Ranges,
    reorder_window: ReorderWindow,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Timeout {
    Idle,
    NotBefore(Time),
    Retrying,
    Failed,
}

#[derive(Clone, Default)]
pub(crate) struct Requester {
    /// Complete ones first, until the caller takes them.
    messages: VecDeque<Posted>,
    complete: usize,
    /// The index of the message that holds `next`.
    cursor: usize,
    next: u64,
    /// One past the highest sequence ever sent.
    sent: u64,
    posted: u64,
    /// The limit on Reads lets everything below this go.
    released: u64,
    reads_released: u32,
    /// Everything below is done, and will never be sent again.
    settled: u64,
    /// The responder has every request below this.
    acknowledged: u64,
    /// Every Read Response below this has arrived.
    responded: u64,
    deadline: Time,
    progress_at: Time,
    /// How much longer than the packet clock says it has been since then.
    skipped_silence: Span,
    adaptive: AdaptiveTimer,
    /// In packets.
    window: u32,
    since_ack_request: u32,
    retries_used: u8,
    /// Set from a gap in Read Responses until the missing one comes, so that one gap causes one rewind.
    asked_again: bool,
    /// Gaps in Read Responses that it has asked to have filled. The count wraps.
    gaps_seen: u8,
    failed: bool,
    repairs: Option<Box<Repairs>>,
}

impl Requester {
    /// If its connection could not be set up, every message fails. `draw` is a random word.
    pub fn new(connected: bool, rules: &Reliability, draw: u64) -> Requester {
        let window = rules.window.unwrap_or(u32::MAX);
        Requester { failed: !connected, window, adaptive: AdaptiveTimer::new(draw), ..Requester::default() }
    }

    pub fn post(&mut self, message: Message, rules: &Reliability) {
        let first = self.posted;
        self.posted += rules.packets(message.bytes);
        self.messages.push_back(Posted { message, first, end: self.posted });
        if self.failed {
            self.fail();
        }
        self.release(rules);
    }

    fn release(&mut self, rules: &Reliability) {
        for posted in self.messages.range(self.index_of(self.released)..) {
            if posted.is_read() && self.reads_released == rules.max_reads {
                break;
            }
            self.reads_released += u32::from(posted.is_read());
            self.released = posted.end;
        }
    }

    #[inline]
    pub fn has_packet(&self) -> bool {
        self.next < self.released.min(self.window_end()) || self.has_repair()
    }

    #[inline]
    fn window_end(&self) -> u64 {
        self.settled + u64::from(self.window)
    }

    #[inline]
    pub fn has_repair(&self) -> bool {
        self.repairs.as_ref().is_some_and(|repairs| !repairs.to_resend.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn oldest(&self) -> Option<&impl Sized> {
        self.messages.front()
    }

    pub fn gaps_seen(&self) -> u8 {
        self.gaps_seen
    }

    pub fn has_progressed_since_timeout(&self) -> bool {
        !self.adaptive.is_backing_off && self.retries_used == 0
    }

    pub fn has_failed(&self) -> bool {
        self.failed
    }

    #[inline]
    pub fn has_outstanding(&self) -> bool {
        self.settled < self.sent
    }

    /// When [`Requester::on_timer`] is next due, if anything is outstanding.
    #[inline]
    pub fn deadline(&self, now: Time, rules: &Reliability) -> Option<Time> {
        // Progress shortens an adaptive timeout, and the engine cannot move a timer, so it looks at least this often.
        let adaptive = |adaptive: Adaptive| {
            let latest = now + adaptive.shortest;
            let due = self.adaptive.deadline(self.settled, self.progress_at, &adaptive);
            due.map_or(latest, |due| due.clamp(now, latest))
        };
        self.has_outstanding().then(|| rules.adaptive.map_or(Time::NEVER, adaptive).min(self.deadline))
    }

    /// Call only if [`Requester::has_packet`].
    #[inline]
    pub fn next_packet(&mut self, now: Time, rules: &Reliability) -> Packet {
        if let Some(packet) = self.next_repair(rules) {
            return packet;
        }
        if self.settled == self.sent {
            self.note_progress(now, rules);
        }
        let ends_message = self.next + 1 == self.messages[self.cursor].end;
        let must_ask = ends_message || self.next + 1 == self.window_end();
        let flags = self.ask_for_ack(must_ask, rules) | if self.next < self.sent { flag::RESENT } else { 0 };
        let posted = &self.messages[self.cursor];
        let (packet, end) = packet_at(posted, self.next..posted.end, flags, rules);
        self.cursor += usize::from(end == posted.end);
        self.next = end;
        self.sent = self.sent.max(end);
        packet
    }

    /// The next packet, if it is new and in the middle of a Write or Send, and does not fill the window.
    #[inline(always)]
    pub fn next_in_stream(&mut self, now: Time, rules: &Reliability) -> Option<Packet> {
        let sequence = self.next;
        let posted = self.messages.get(self.cursor)?;
        let kind = kind_of(posted.message.operation);
        let tag = posted.message.tag;
        let in_the_middle = posted.first < sequence && sequence + 1 < posted.end && kind != Kind::ReadRequest;
        if !in_the_middle || sequence != self.sent || sequence + 1 >= self.window_end() || self.has_repair() {
            return None;
        }
        if self.settled == self.sent {
            self.note_progress(now, rules);
        }
        (self.next, self.sent) = (sequence + 1, sequence + 1);
        Some(rules.framing.packet(kind, self.ask_for_ack(false, rules), sequence, rules.mtu, tag))
    }

    /// Counts a packet, and returns its flag.
    #[inline(always)]
    fn ask_for_ack(&mut self, must_ask: bool, rules: &Reliability) -> u16 {
        let due = self.since_ack_request + 1 >= rules.ack_every || must_ask;
        self.since_ack_request = if due { 0 } else { self.since_ack_request + 1 };
        if due { flag::ACK_REQUEST } else { 0 }
    }

    /// Follows each packet that it makes, with the time at which the next may leave.
    #[inline]
    pub fn on_sent(&mut self, now: Time, packet: &mut Packet, next_send: Time, rules: &Reliability) {
        // A slow sender must ask for an ACK early, or its timer would fire on packets that arrived.
        if next_send + rules.ack_timeout > self.deadline + Span(rules.ack_timeout.0 / 4) {
            packet.flags |= flag::ACK_REQUEST;
        }
        if rules.adaptive.is_some() && (packet.has(flag::ACK_REQUEST) || packet.kind == Kind::ReadRequest) {
            self.adaptive.on_asked(now, self.next, self.settled);
        }
    }

    #[inline]
    fn next_repair(&mut self, rules: &Reliability) -> Option<Packet> {
        let (wanted, flags) = self.repairs.as_mut()?.to_resend.pop_front()?;
        let posted = &self.messages[self.index_of(wanted.start)];
        let (packet, end) = packet_at(posted, wanted.clone(), flags | flag::RESENT | flag::ACK_REQUEST, rules);
        if end < wanted.end {
            self.repairs.get_or_insert_default().to_resend.push_front((end..wanted.end, flags));
        }
        Some(packet)
    }

    fn index_of(&self, sequence: u64) -> usize {
        self.messages.partition_point(|posted| posted.end <= sequence)
    }

    #[inline]
    pub fn on_ack(&mut self, now: Time, packet: &Packet, rules: &Reliability) {
        let through = unwrap_sequence(packet.sequence, self.settled);
        self.acknowledged = self.acknowledged.max(through);
        if rules.recovery == Recovery::GoBack0 {
            // Part of a message counts for nothing here, but it does show that the peer is alive.
            self.deadline = now + rules.ack_timeout;
            self.adaptive.start(now);
        }
        self.settle(now, rules);
    }

    /// Takes an ACK if it covers more of the oldest message but does not end it, and nothing is being repaired.
    #[inline(always)]
    pub fn on_partial_ack(&mut self, now: Time, packet: &Packet, rules: &Reliability) -> bool {
        let through = unwrap_sequence(packet.sequence, self.settled);
        let taken = self.messages.front().is_some_and(|oldest| through < oldest.end && !oldest.is_read())
            && self.settled < through
            && self.acknowledged < through
            && through <= self.next
            && self.repairs.is_none()
            && rules.recovery != Recovery::GoBack0;
        if taken {
            (self.acknowledged, self.settled) = (through, through);
            self.note_answer(now, rules);
        }
        taken
    }

    pub fn on_nak(&mut self, now: Time, packet: &Packet, rules: &Reliability) {
        self.on_ack(now, packet, rules);
        self.adaptive.on_gap();
        if rules.recovery == Recovery::Selective {
            let [first, last] = [packet.word >> 32, packet.word].map(|low| unwrap_sequence(low as u32, self.settled));
            self.resend(first..last + 1, 0);
        } else {
            self.go_back(now, rules);
        }
    }

    /// The peer is alive, so this uses no retry. The caller holds the queue pair back for the delay.
    pub fn on_not_ready(&mut self, now: Time, packet: &Packet, rules: &Reliability) {
        self.on_ack(now, packet, rules);
        self.note_progress(now + rules.not_ready_delay, rules);
        self.go_back(now, rules);
    }

    /// Returns the payload that this response puts in order.
    pub fn on_read_response(&mut self, now: Time, packet: &Packet, rules: &Reliability) -> u64 {
        let sequence = unwrap_sequence(packet.sequence, self.settled);
        let Some(expected) = self.expected_response().filter(|expected| *expected <= sequence) else { return 0 };
        if sequence > expected {
            self.on_response_gap(now, expected, sequence, packet.payload(), rules);
            return 0;
        }
        self.asked_again = false;
        self.deadline = now + rules.ack_timeout;
        self.responded = sequence + 1;
        let mut delivered = u64::from(packet.payload());
        while let Some(expected) = self.repairs.as_ref().and_then(|_| self.expected_response())
            && let Some((end, bytes)) = self.repairs.get_or_insert_default().early_responses.take_from(expected)
        {
            self.responded = end;
            delivered += bytes;
        }
        let read = &self.messages[self.index_of(sequence)];
        if rules.recovery == Recovery::GoBack0 {
            delivered = if self.responded == read.end { read.message.bytes.into() } else { 0 };
        }
        if rules.recovery != Recovery::Selective {
            // A responder that takes requests in order had all that came before this Read.
            self.acknowledged = self.acknowledged.max(read.first);
        }
        self.settle(now, rules);
        delivered
    }

    fn expected_response(&self) -> Option<u64> {
        let from = self.responded.max(self.settled);
        let read = self.messages.range(self.index_of(from)..).find(|posted| posted.is_read())?;
        Some(from.max(read.first))
    }

    fn on_response_gap(&mut self, now: Time, expected: u64, sequence: u64, payload: u32, rules: &Reliability) {
        if rules.recovery != Recovery::Selective {
            if !std::mem::replace(&mut self.asked_again, true) {
                self.note_gap();
                self.go_back(now, rules);
            }
            return;
        }
        let Repairs { early_responses: early, reorder_window, .. } = &mut **self.repairs.get_or_insert_default();
        if !early.contains(sequence) {
            let newly_missing = expected.max(early.end())..sequence;
            early.insert(sequence..sequence + 1, payload.into());
            let lost = match rules.reorder_timeout {
                Some(timeout) => reorder_window.overdue(now, expected, early.end(), timeout).map(|end| expected..end),
                None => Some(newly_missing),
            };
            if let Some(lost) = lost.filter(|lost| !lost.is_empty()) {
                self.note_gap();
                self.ask_again(lost);
            }
        }
    }

    fn note_gap(&mut self) {
        self.gaps_seen = self.gaps_seen.wrapping_add(1);
        self.adaptive.on_gap();
    }

    /// Asks again for the Read Responses in `within` that have not arrived.
    fn ask_again(&mut self, within: Range<u64>) {
        let Repairs { to_resend, early_responses, .. } = &mut **self.repairs.get_or_insert_default();
        for read in self.messages.iter().filter(|posted| posted.is_read()) {
            let part = within.start.max(read.first).max(self.responded)..within.end.min(read.end);
            to_resend.extend(early_responses.gaps(part).map(|gap| (gap, 0)));
        }
    }

    fn resend(&mut self, sequences: Range<u64>, flags: u16) {
        let sequences = sequences.start.max(self.settled)..sequences.end.min(self.sent);
        if !sequences.is_empty() {
            self.repairs.get_or_insert_default().to_resend.push_back((sequences, flags));
        }
    }

    /// Moves `settled` over all that is done.
    #[inline]
    fn settle(&mut self, now: Time, rules: &Reliability) {
        let before = self.settled;
        while let Some(posted) = self.messages.get(self.complete) {
            let reached = if posted.is_read() { self.responded } else { self.acknowledged };
            if reached < posted.end {
                if rules.recovery != Recovery::GoBack0 {
                    self.settled = self.settled.max(reached);
                }
                break;
            }
            self.settled = posted.end;
            self.complete += 1;
            self.reads_released -= u32::from(posted.is_read());
        }
        if self.settled == before {
            return;
        }
        self.note_answer(now, rules);
        if self.released < self.posted {
            self.release(rules);
        }
        if self.next < self.settled {
            self.seek(self.settled);
        }
        if let Some(repairs) = &mut self.repairs {
            repairs.to_resend.retain_mut(|(sequences, _)| {
                sequences.start = sequences.start.max(self.settled);
                sequences.start < sequences.end
            });
        }
    }

    #[inline(always)]
    fn note_answer(&mut self, now: Time, rules: &Reliability) {
        self.adaptive.on_progress(now, self.progress_at, &rules.adaptive);
        self.note_progress(now, rules);
    }

    #[inline(always)]
    fn note_progress(&mut self, now: Time, rules: &Reliability) {
        self.retries_used = 0;
        self.progress_at = now;
        self.skipped_silence = Span::ZERO;
        self.adaptive.skipped = Span::ZERO;
        self.deadline = now + rules.ack_timeout;
    }

    fn seek(&mut self, sequence: u64) {
        self.next = sequence;
        self.cursor = self.index_of(sequence);
    }

    /// A connection that only ever goes back gets as long as its retries would last, so that a livelock ends.
    fn go_back(&mut self, now: Time, rules: &Reliability) {
        let longest_silence = rules.ack_timeout * (u64::from(rules.retries) + 1);
        if self.has_outstanding() && now + self.skipped_silence > self.progress_at + longest_silence {
            return self.fail();
        }
        if rules.recovery == Recovery::GoBack0 {
            self.responded = self.responded.min(self.settled);
        }
        self.seek(self.settled);
    }

    pub fn on_timer(&mut self, now: Time, rules: &Reliability) -> Timeout {
        let Some(deadline) = self.deadline(now, rules) else { return Timeout::Idle };
        if deadline > now {
            return Timeout::NotBefore(deadline);
        }
        if self.deadline <= now {
            if self.retries_used == rules.retries {
                self.fail();
                return Timeout::Failed;
            }
            self.retries_used += 1;
            self.deadline = now + rules.ack_timeout;
        }
        if let Some(adaptive) = &rules.adaptive {
            self.adaptive.back_off(now, adaptive, rules.ack_timeout);
        }
        if rules.recovery == Recovery::Selective {
            self.repairs.get_or_insert_default().to_resend.clear();
            self.ask_again(self.settled..self.sent);
            // The last packet shows the responder a lost tail, and makes it name every gap.
            self.resend(self.sent - 1..self.sent, flag::PROBE);
        } else {
            self.go_back(now, rules);
        }
        if self.failed { Timeout::Failed } else { Timeout::Retrying }
    }

    fn fail(&mut self) {
        self.failed = true;
        self.repairs = None;
        (self.settled, self.sent, self.released) = (self.posted, self.posted, self.posted);
        self.seek(self.posted);
    }

    /// The oldest message that has ended, and whether it succeeded.
    #[inline]
    pub fn take_completion(&mut self) -> Option<(Message, bool)> {
        let succeeded = self.complete > 0;
        let posted = self.messages.pop_front_if(|_| succeeded || self.failed)?;
        self.complete -= usize::from(succeeded);
        self.cursor -= 1;
        Some((posted.message, succeeded))
    }
}

#[inline(always)]
fn kind_of(operation: Operation) -> Kind {
    match operation {
        Operation::Write => Kind::Write,
        Operation::Send => Kind::Send,
        Operation::Read => Kind::ReadRequest,
    }
}

/// The packet that begins `wanted`, and one past the last sequence that it covers.
#[inline]
fn packet_at(posted: &Posted, wanted: Range<u64>, mut flags: u16, rules: &Reliability) -> (Packet, u64) {
    let message = &posted.message;
    let offset_of = |sequence: u64| ((sequence - posted.first) * u64::from(rules.mtu)).min(message.bytes.into());
    let kind = kind_of(message.operation);
    let end = if kind == Kind::ReadRequest { wanted.end.min(posted.end) } else { wanted.start + 1 };
    let bytes = offset_of(end) - offset_of(wanted.start);
    if wanted.start == posted.first {
        flags |= flag::FIRST;
    }
    if end == posted.end {
        flags |= flag::LAST | if message.last { flag::FINAL } else { 0 };
    }
    let (payload, word) = if kind == Kind::ReadRequest { (0, bytes) } else { (bytes as u32, message.tag) };
    (rules.framing.packet(kind, flags, wanted.start, payload, word), end)
}
