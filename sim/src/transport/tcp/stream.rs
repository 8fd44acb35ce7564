//! One end of a connection: Writes, Sends and Reads over its two byte streams, as RDMAP lays them out (RFC 5040).

use std::collections::VecDeque;

use super::Tcp;
use super::receiver::Receiver;
use super::sender::{Piece, Sender};
use crate::nic::{CongestionWindow, Silence};
use crate::packet::{Kind, Packet, flag};
use crate::skip::Jump;
use crate::transport::{Message, Operation, Replies, Timeout};
use crate::units::{Span, Time};

#[derive(Clone)]
pub(crate) struct Stream<'w> {
    pub tcp: &'w Tcp,
    sender: Sender,
    receiver: Receiver,
    max_reads: u32,
    /// Messages that wait behind a Read, because too many are outstanding.
    held: VecDeque<Message>,
    /// Messages in the stream, each with the sequence at which it ends.
    issued: VecDeque<(Message, u64)>,
    reads_waiting: u32,
    reads_answered: u32,
    /// While Reads wait: when the peer last showed life, and the silence after which it must have given up.
    alive_at: Time,
    time_to_give_up: Span,
    /// The part of that silence which jumps have skipped.
    skipped_silence: Span,
    /// The connection's last message has ended here.
    closing: bool,
    failed: bool,
}

impl<'w> Stream<'w> {
    /// `finished` restores an end from what [`Stream::finished_at`] gave.
    pub fn new(tcp: &'w Tcp, max_reads: u32, handshake: Span, finished: Option<u64>) -> Stream<'w> {
        let sender = Sender::new(tcp, handshake);
        Stream {
            tcp,
            time_to_give_up: sender.time_to_give_up(tcp) * 2,
            sender,
            receiver: Receiver::expecting(finished.unwrap_or(0)),
            max_reads,
            held: VecDeque::new(),
            issued: VecDeque::new(),
            reads_waiting: 0,
            reads_answered: 0,
            alive_at: Time::ZERO,
            skipped_silence: Span::ZERO,
            closing: finished.is_some(),
            failed: false,
        }
    }

    /// Once all is done, all that is left to remember is the next sequence, in case a segment is repeated.
    #[inline]
    pub fn finished_at(&self) -> Option<u64> {
        (self.closing && !self.failed && self.sender.is_empty()).then_some(self.receiver.expected)
    }

    pub fn post(&mut self, message: Message) {
        self.held.push_back(message);
        self.release();
    }

    fn release(&mut self) {
        let reads = |message: &Message| message.operation == Operation::Read;
        while let Some(message) = self.held.pop_front_if(|next| !reads(next) || self.reads_waiting < self.max_reads) {
            let (kind, bytes, word) = match message.operation {
                Operation::Write => (Kind::Write, message.bytes, message.tag),
                Operation::Send => (Kind::Send, message.bytes, message.tag),
                Operation::Read => (Kind::ReadRequest, 0, message.bytes.into()),
            };
            self.reads_waiting += u32::from(reads(&message));
            let piece = Piece { kind, bytes, word, closes: message.last, ready_at: Time::ZERO };
            self.issued.push_back((message, self.sender.write(piece, self.tcp)));
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failed
    }

    #[inline]
    pub fn has_packet(&self) -> bool {
        !self.failed && self.sender.due(self.tcp).is_some()
    }

    /// When the next segment's payload has been fetched.
    #[inline]
    pub fn ready_at(&self) -> Time {
        self.sender.ready_at()
    }

    /// Call only if [`Stream::has_packet`].
    #[inline]
    pub fn next_packet(&mut self, now: Time) -> Packet {
        self.sender.next_segment(now, self.tcp)
    }

    #[inline]
    pub fn on_packet(&mut self, now: Time, packet: &Packet, out: &mut impl Replies) {
        if self.failed {
            return;
        }
        self.alive_at = now;
        self.skipped_silence = Span::ZERO;
        if packet.kind == Kind::Ack {
            return self.sender.on_ack(now, packet, self.tcp);
        }
        self.receiver.on_segment(now, packet, self.tcp, out);
        while let Some(last) = self.receiver.whole.pop_front() {
            self.closing |= last.has(flag::FINAL);
            match last.kind {
                Kind::ReadRequest => {
                    let kind = Kind::ReadResponse;
                    let bytes = last.word as u32;
                    let ready_at = out.fetched_at(bytes, self.tcp.payload(kind));
                    self.sender.write(Piece { kind, bytes, word: 0, closes: false, ready_at }, self.tcp);
                }
                Kind::ReadResponse => {
                    (self.reads_waiting, self.reads_answered) = (self.reads_waiting - 1, self.reads_answered + 1);
                    self.release();
                }
                _ => out.arrive(&last),
            }
        }
    }

    /// When [`Stream::on_timer`] is next due. A reader has nothing to send again, so it can only outwait its peer.
    #[inline]
    pub fn deadline(&self) -> Option<Time> {
        let reading = self.only_reads().then(|| self.alive_at + self.time_to_give_up - self.skipped_silence);
        self.sender.deadline(self.tcp).or(reading).filter(|_| !self.failed)
    }

    #[inline]
    fn only_reads(&self) -> bool {
        self.reads_waiting > 0 && self.sender.is_empty()
    }

    pub fn silence(&self) -> Option<Silence> {
        let since = if self.only_reads() { self.alive_at } else { self.sender.silent_since(self.tcp)? };
        Some(Silence { since, deadline: self.deadline()? })
    }

    pub fn lone_since(&self) -> Option<Time> {
        self.sender.lone_since(self.tcp).filter(|_| !self.has_failed())
    }

    pub fn congestion_window(&self) -> CongestionWindow {
        self.sender.congestion_window()
    }

    pub fn skip_silence(&mut self, length: Span) {
        if self.only_reads() { self.skipped_silence += length } else { self.sender.skip_silence(length) }
    }

    pub fn skip_as_receiver(&mut self, jump: &Jump) {
        self.receiver.skip(jump);
    }

    pub fn unsent_bytes(&self) -> u64 {
        if self.failed { 0 } else { self.sender.unsent_bytes(self.tcp) }
    }

    /// Takes up to so many of those bytes out of its messages, and returns how many.
    pub fn shorten(&mut self, bytes: u64) -> u64 {
        let mut issued = self.issued.iter_mut().map(|(_, end)| end).peekable();
        self.sender.shorten(bytes, self.tcp, |old, new| {
            while let Some(end) = issued.next_if(|end| **end <= old) {
                *end = if *end == old { new } else { *end };
            }
        })
    }

    pub fn on_timer(&mut self, now: Time) -> Timeout {
        let timeout = match self.deadline() {
            None => Timeout::Idle,
            Some(deadline) if deadline > now => Timeout::NotBefore(deadline),
            Some(_) if self.sender.is_empty() => Timeout::Failed,
            Some(_) => self.sender.on_timeout(now, self.tcp),
        };
        self.failed |= timeout == Timeout::Failed;
        timeout
    }

    /// When [`Stream::on_ack_delay`] is next due.
    #[inline]
    pub fn ack_at(&self) -> Option<Time> {
        self.receiver.ack_at
    }

    pub fn on_ack_delay(&mut self, now: Time, out: &mut impl Replies) {
        if self.ack_at().is_some_and(|due| due <= now) {
            self.receiver.acknowledge(None, self.tcp, out);
        }
    }

    /// The oldest message that has ended, and whether it succeeded.
    #[inline]
    pub fn take_completion(&mut self) -> Option<(Message, bool)> {
        let Some(&(message, end)) = self.issued.front() else {
            return self.held.pop_front_if(|_| self.failed).map(|message| (message, false));
        };
        let reads = message.operation == Operation::Read;
        let succeeded = if reads { self.reads_answered > 0 } else { end <= self.sender.acknowledged };
        self.issued.pop_front_if(|_| succeeded || self.failed)?;
        self.reads_answered -= u32::from(reads && succeeded);
        self.closing |= message.last;
        Some((message, succeeded))
    }
}
