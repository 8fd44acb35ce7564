//! The sending half: what may go next, fast retransmit, NewReno's recovery (RFC 6582) or SACK's, and the timeout.

use std::collections::VecDeque;

use super::timer::Estimator;
use super::window::Window;
use super::{Tcp, WindowControl};
use crate::packet::{Kind, Packet, flag, unwrap_sequence};
use crate::transport::Timeout;
use crate::transport::ranges::Ranges;
use crate::units::{Span, Time};

const DUPLICATES_FOR_LOSS: u32 = 3;

/// A message as the stream carries it.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub kind: Kind,
    pub bytes: u32,
    pub word: u64,
    /// Whether it is the last that this end will send.
    pub closes: bool,
    pub ready_at: Time,
}

struct Queued {
    piece: Piece,
    first: u64,
    end: u64,
}

/// Fast recovery.
struct Repair {
    /// The segment to send again at once, whatever the window.
    urgent: bool,
    /// With SACK: the next hole, where the holes that were sent again end, and the bytes of those still missing.
    hole: Option<u64>,
    resent_to: u64,
    resent_bytes: u64,
    had_partial_ack: bool,
}

pub(super) struct Sender {
    queue: VecDeque<Queued>,
    pub acknowledged: u64,
    next: u64,
    /// One past the highest sequence ever sent.
    sent: u64,
    written: u64,
    window: Window,
    /// The most in flight during the round trip that ends at `flight_until`.
    most_in_flight: u64,
    flight_until: u64,
    duplicates: u32,
    /// Without SACK: the bytes that duplicate ACKs show to have left the network.
    departed: u64,
    sacked: Ranges,
    repair: Option<Repair>,
    /// What had been sent at the last loss, and at the last cut of any kind. A window of data is cut for once.
    recover: Option<u64>,
    cut_at: Option<u64>,
    announce_cut: bool,
    estimator: Estimator,
    /// The end of the one segment that is being timed, and when it left.
    timed: Option<(u64, Time)>,
    deadline: Time,
    retries_used: u8,
}

impl Sender {
    pub fn new(tcp: &Tcp, handshake: Span) -> Sender {
        Sender {
            queue: VecDeque::new(),
            acknowledged: 0,
            next: 0,
            sent: 0,
            written: 0,
            window: Window::new(tcp),
            most_in_flight: 0,
            flight_until: 0,
            duplicates: 0,
            departed: 0,
            sacked: Ranges::default(),
            repair: None,
            recover: None,
            cut_at: None,
            announce_cut: false,
            estimator: Estimator::new(handshake),
            timed: None,
            deadline: Time::NEVER,
            retries_used: 0,
        }
    }

    /// Returns the sequence at which it ends.
    pub fn write(&mut self, piece: Piece, tcp: &Tcp) -> u64 {
        let (first, most) = (self.written, tcp.payload(piece.kind));
        let full = piece.bytes.saturating_sub(1) / most;
        self.written += u64::from(full) * u64::from(tcp.mss) + tcp.span(piece.kind, piece.bytes - full * most);
        self.queue.push_back(Queued { piece, first, end: self.written });
        self.written
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    #[inline]
    fn holding(&self, sequence: u64) -> Option<&Queued> {
        self.queue.get(self.queue.partition_point(|queued| queued.end <= sequence))
    }

    /// What is thought to be in the network. With SACK, every hole below the highest block counts as lost.
    #[inline]
    fn in_network(&self, tcp: &Tcp) -> u64 {
        match &self.repair {
            Some(repair) if tcp.sack => self.next - self.sacked.end().max(self.acknowledged) + repair.resent_bytes,
            _ => (self.next - self.acknowledged).saturating_sub(self.departed),
        }
    }

    /// The sequence of the segment that may go now.
    #[inline]
    pub fn due(&self, tcp: &Tcp) -> Option<u64> {
        let (mss, room) = (u64::from(tcp.mss), self.window.bytes.saturating_sub(self.in_network(tcp)));
        match self.repair {
            Some(Repair { urgent: true, .. }) => Some(self.acknowledged),
            Some(Repair { hole: Some(hole), .. }) => (room >= mss).then_some(hole),
            _ => {
                let length = mss.min(self.written - self.next);
                let fits = length <= room && self.next + length <= self.acknowledged + tcp.window;
                (length > 0 && fits).then_some(self.next)
            }
        }
    }

    /// When the next new segment's payload has been fetched.
    #[inline]
    pub fn ready_at(&self) -> Time {
        self.holding(self.next).filter(|_| self.repair.is_none()).map_or(Time::ZERO, |queued| queued.piece.ready_at)
    }

    /// Call only if one is [`Sender::due`].
    #[inline]
    pub fn next_segment(&mut self, now: Time, tcp: &Tcp) -> Packet {
        let start = self.due(tcp).expect("a segment is due");
        let &Queued { piece, first, end: last } = self.holding(start).expect("what is due was written");
        let (end, most) = (last.min(start + u64::from(tcp.mss)), tcp.payload(piece.kind));
        let mut flags = if start == first { flag::FIRST } else { 0 };
        let mut payload = most;
        if end == last {
            flags |= flag::LAST | if piece.closes { flag::FINAL } else { 0 };
            payload = piece.bytes - piece.bytes.saturating_sub(1) / most * most;
        }
        if self.acknowledged == self.sent {
            self.restart_timer(now, tcp);
        }
        if start < self.sent {
            flags |= flag::RESENT;
            self.timed = None;
        } else {
            self.timed.get_or_insert((end, now));
            flags |= if tcp.ecn { flag::ECN_CAPABLE } else { 0 };
            flags |= if std::mem::take(&mut self.announce_cut) { flag::WINDOW_REDUCED } else { 0 };
        }
        if let Some(repair) = self.repair.as_mut().filter(|_| start < self.next) {
            (repair.urgent, repair.resent_to) = (false, repair.resent_to.max(end));
            self.survey_holes();
        }
        (self.next, self.sent) = (self.next.max(end), self.sent.max(end));
        let in_flight = self.next - self.acknowledged;
        if in_flight >= self.most_in_flight || self.acknowledged >= self.flight_until {
            (self.most_in_flight, self.flight_until) = (in_flight, self.next);
        }
        tcp.segment(piece.kind, flags, start, payload, piece.word)
    }

    fn survey_holes(&mut self) {
        let Some(repair) = &mut self.repair else { return };
        let resent_to = repair.resent_to.max(self.acknowledged);
        repair.resent_bytes = self.sacked.gaps(self.acknowledged..resent_to).map(|gap| gap.end - gap.start).sum();
        repair.hole = self.sacked.gaps(resent_to..self.sacked.end()).next().map(|gap| gap.start);
    }

    #[inline]
    pub fn on_ack(&mut self, now: Time, ack: &Packet, tcp: &Tcp) {
        let through = unwrap_sequence(ack.sequence, self.acknowledged);
        if through < self.acknowledged || through > self.sent || self.acknowledged == self.sent {
            return;
        }
        // After a timeout, what arrived twice draws duplicate ACKs that mean no loss.
        let trusted = self.repair.is_some() || self.recover.is_none_or(|recover| through >= recover);
        if ack.has(flag::SELECTIVE) && trusted {
            let [start, end] = [ack.word >> 32, ack.word].map(|low| unwrap_sequence(low as u32, through));
            self.sacked.insert(start..end, 0);
        }
        let (acked, echoed) = (through - self.acknowledged, ack.has(flag::ECN_ECHO));
        if acked > 0 {
            if tcp.control == WindowControl::Dctcp {
                self.window.count_marks(acked, echoed, through, self.sent);
            }
            if self.repair.is_none() && !echoed {
                self.window.grow(acked, self.most_in_flight, tcp);
            }
            self.on_progress(now, through, tcp);
        } else if trusted && (ack.has(flag::SELECTIVE) || !tcp.sack && self.recover != Some(through)) {
            self.on_duplicate(tcp);
        }
        if echoed && self.may_cut() {
            self.window.on_echo(tcp);
            self.note_cut();
        }
        self.survey_holes();
    }

    fn may_cut(&self) -> bool {
        self.cut_at.is_none_or(|cut_at| self.acknowledged > cut_at)
    }

    fn note_cut(&mut self) {
        (self.cut_at, self.announce_cut) = (Some(self.sent), true);
    }

    #[inline]
    fn on_progress(&mut self, now: Time, through: u64, tcp: &Tcp) {
        let acked = through - std::mem::replace(&mut self.acknowledged, through);
        (self.next, self.duplicates, self.retries_used) = (self.next.max(through), 0, 0);
        while self.queue.pop_front_if(|queued| queued.end <= through).is_some() {}
        while self.sacked.take_from(through).is_some() {}
        if let Some((_, sent_at)) = self.timed.take_if(|timed| timed.0 <= through) {
            self.estimator.sample(now - sent_at);
        }
        match self.repair.as_mut().filter(|_| Some(through) < self.recover) {
            Some(repair) => {
                repair.urgent = repair.resent_to <= through && (!tcp.sack || through < self.sacked.end());
                self.departed = (self.departed + u64::from(tcp.mss)).saturating_sub(acked);
                // NewReno repairs one loss a round trip. It is impatient: after many, the timer takes over.
                if std::mem::replace(&mut repair.had_partial_ack, true) && !tcp.sack {
                    return;
                }
            }
            None => (self.repair, self.departed) = (None, 0),
        }
        self.restart_timer(now, tcp);
    }

    fn on_duplicate(&mut self, tcp: &Tcp) {
        self.duplicates += 1;
        self.departed += u64::from(tcp.mss);
        if self.duplicates == DUPLICATES_FOR_LOSS && self.repair.is_none() {
            if self.cut_at.is_none_or(|cut_at| self.acknowledged >= cut_at) {
                self.window.on_loss(self.next - self.acknowledged, tcp);
            }
            self.note_cut();
            self.recover = Some(self.sent);
            self.repair =
                Some(Repair { urgent: true, hole: None, resent_to: 0, resent_bytes: 0, had_partial_ack: false });
        }
    }

    #[inline]
    fn restart_timer(&mut self, now: Time, tcp: &Tcp) {
        self.deadline = now + self.estimator.timeout(tcp.min_rto);
    }

    /// When [`Sender::on_timeout`] is due, if anything is outstanding.
    #[inline]
    pub fn deadline(&self) -> Option<Time> {
        (self.acknowledged < self.sent).then_some(self.deadline)
    }

    pub fn patience(&self, tcp: &Tcp) -> Span {
        self.estimator.patience(tcp.min_rto, tcp.retries)
    }

    /// Forgets what SACK told it (RFC 2018), and sends everything again from the first loss.
    pub fn on_timeout(&mut self, now: Time, tcp: &Tcp) -> Timeout {
        if self.retries_used == tcp.retries {
            return Timeout::Failed;
        }
        if self.retries_used == 0 && self.repair.is_none() {
            self.window.on_loss(self.sent - self.acknowledged, tcp);
        }
        self.retries_used += 1;
        self.window.restart(tcp);
        self.note_cut();
        (self.next, self.recover, self.repair, self.timed) = (self.acknowledged, Some(self.sent), None, None);
        (self.duplicates, self.departed, self.sacked) = (0, 0, Ranges::default());
        self.estimator.back_off();
        self.restart_timer(now, tcp);
        Timeout::Retrying
    }
}
