//! Two ends, scripted segment by segment. Segments are numbered from zero, and each holds 1000 bytes.

use super::*;
use crate::packet::flag;
use crate::transport::{Message, Operation, Replies, Timeout};
use crate::units::Time;

const MSS: u32 = 1000;
const FLOOR: Span = Span::from_micros(1000);
const PLAIN: Tcp = Tcp {
    framing: Framing { header: 58, reth: 0, aeth: 0, ack_frame: 58, align: 1, ..Framing::ROCE_V2 },
    records: Records::SOCKET,
    mss: MSS,
    control: WindowControl::NewReno,
    initial_window: 10,
    window: MAX_WINDOW,
    min_rto: FLOOR,
    retries: 3,
    delayed_ack: Span::from_micros(100),
    sack: false,
    probes_tail: false,
    ecn: false,
    keeps_out_of_order: true,
    stack: None,
};

#[derive(Default)]
struct Seen {
    acks: Vec<Packet>,
    delivered: u64,
    tags: Vec<u64>,
}

impl Replies for Seen {
    fn reply(&mut self, packet: Packet) {
        self.acks.push(packet);
    }
    fn deliver(&mut self, bytes: u64) {
        self.delivered += bytes;
    }
    fn arrive(&mut self, last: &Packet) {
        self.tags.push(last.word);
    }
    fn has_receive_buffer(&self) -> bool {
        true
    }
    fn fetched_at(&self, _: u32, _: u32) -> Time {
        Time::ZERO
    }
}

struct Script<'t> {
    near: Stream<'t>,
    far: Stream<'t>,
    now: Time,
    in_flight: Vec<Packet>,
    seen: Seen,
}

fn message(operation: Operation, bytes: u32, tag: u64) -> Message {
    Message { operation, bytes, tag, last: false, signaled: true }
}

impl<'t> Script<'t> {
    fn idle(tcp: &'t Tcp) -> Script<'t> {
        let [near, far] = [(); 2].map(|()| Stream::new(tcp, 1, Span::ZERO, None));
        Script { near, far, now: Time::ZERO, in_flight: Vec::new(), seen: Seen::default() }
    }

    fn writing(tcp: &'t Tcp, segments: u32) -> Script<'t> {
        let mut script = Script::idle(tcp);
        script.near.post(message(Operation::Write, segments * MSS, 0));
        script
    }

    /// Sends all that the window allows, and returns the numbers of all segments in flight.
    fn send(&mut self) -> Vec<u32> {
        while self.near.has_packet() {
            self.in_flight.push(self.near.next_packet(self.now));
        }
        self.in_flight.iter().map(|segment| segment.sequence / MSS).collect()
    }

    /// One round trip, in which each ACK may release more. Returns the segment that each ACK asks for.
    fn round(&mut self, lost: &[u32], marked: &[u32]) -> Vec<u32> {
        self.send();
        for mut segment in std::mem::take(&mut self.in_flight) {
            segment.flags |= if marked.contains(&(segment.sequence / MSS)) { flag::ECN_MARKED } else { 0 };
            if !lost.contains(&(segment.sequence / MSS)) {
                self.far.on_packet(self.now, &segment, &mut self.seen);
            }
        }
        self.return_acks()
    }

    fn return_acks(&mut self) -> Vec<u32> {
        let acks = std::mem::take(&mut self.seen.acks);
        for ack in &acks {
            self.near.on_packet(self.now, ack, &mut Seen::default());
            self.send();
        }
        acks.iter().map(|ack| ack.sequence / MSS).collect()
    }

    fn resent(&self) -> Vec<u32> {
        self.in_flight.iter().filter(|packet| packet.has(flag::RESENT)).map(|packet| packet.sequence / MSS).collect()
    }

    /// Returns how long the timer ran, in floors.
    fn time_out(&mut self, expected: Timeout) -> u64 {
        let before = std::mem::replace(&mut self.now, self.near.deadline().unwrap());
        assert_eq!(self.near.on_timer(self.now), expected);
        (self.now - before).0 / FLOOR.0
    }

    fn succeeded(&mut self) -> Option<bool> {
        self.near.take_completion().map(|completion| completion.1)
    }
}

#[test]
fn slow_start_adds_what_is_acknowledged() {
    let tcp = Tcp { initial_window: 3, ..PLAIN };
    let mut script = Script::writing(&tcp, 100);
    assert_eq!(script.send(), [0, 1, 2]);
    assert_eq!(script.round(&[], &[]), [1, 3]);
    assert_eq!(script.send(), [3, 4, 5, 6, 7, 8]);
    assert_eq!(script.round(&[], &[]), [5, 7, 9]);
    assert_eq!(script.send().len(), 12);
}

#[test]
fn a_lone_segment_waits_for_its_ack_unless_it_ends_a_message() {
    let tcp = Tcp { initial_window: 2, ..PLAIN };
    let mut script = Script::writing(&tcp, 100);
    assert_eq!(script.round(&[], &[]), [1]);
    let due = script.far.ack_at().unwrap();
    assert_eq!(due, Time::ZERO + tcp.delayed_ack);
    script.far.on_ack_delay(due, &mut script.seen);
    assert_eq!(script.return_acks(), [2]);
    assert_eq!(Script::writing(&tcp, 2).round(&[], &[]), [1, 2]);
}

#[test]
fn the_receive_window_caps_what_is_in_flight() {
    let tcp = Tcp { window: 5500, ..PLAIN };
    let mut script = Script::writing(&tcp, 100);
    assert_eq!(script.send(), [0, 1, 2, 3, 4]);
    script.round(&[], &[]);
    assert_eq!(script.send(), [5, 6, 7, 8, 9]);
}

#[test]
fn it_takes_three_duplicates_to_send_again() {
    for (segments, resent) in [(4, vec![]), (5, vec![1])] {
        let mut script = Script::writing(&PLAIN, segments);
        assert_eq!(script.round(&[1], &[]), vec![1; segments as usize - 1]);
        assert_eq!(script.resent(), resent);
    }
}

#[test]
fn a_loss_halves_the_window_and_then_it_grows_by_a_segment_a_round() {
    let mut script = Script::writing(&PLAIN, 1000);
    script.round(&[0], &[]);
    assert_eq!(script.resent(), [0]);
    let flights = [(); 9].map(|()| {
        script.round(&[], &[]);
        script.send().len()
    });
    assert_eq!(flights[0], 5);
    assert!((11..=13).contains(&flights[8]), "{flights:?}");
}

#[test]
fn new_reno_repairs_one_loss_for_each_partial_ack_and_sack_all_at_once() {
    let mut script = Script::writing(&PLAIN, 10);
    script.round(&[1, 3, 5], &[]);
    for (hole, next) in [(1, 3), (3, 5), (5, 10)] {
        assert_eq!((script.send(), script.round(&[], &[])), (vec![hole], vec![next]));
    }
    assert_eq!((script.succeeded(), script.seen.delivered), (Some(true), 10_000));

    let tcp = Tcp { sack: true, ..PLAIN };
    let mut script = Script::writing(&tcp, 10);
    script.round(&[1, 3, 5], &[]);
    assert_eq!((script.send(), script.round(&[], &[])), (vec![1, 3, 5], vec![3, 5, 10]));
}

#[test]
fn a_receiver_that_keeps_nothing_beyond_a_gap_needs_it_all_again() {
    let tcp = Tcp { keeps_out_of_order: false, ..PLAIN };
    let mut script = Script::writing(&tcp, 6);
    script.round(&[1], &[]);
    assert_eq!((script.send(), script.seen.delivered), (vec![1], 1000));
    script.round(&[], &[]);
    assert_eq!(script.seen.delivered, 2000);
}

#[test]
fn a_lost_tail_waits_for_the_timer_and_starts_from_one_segment() {
    let mut script = Script::writing(&PLAIN, 6);
    assert_eq!(script.round(&[3, 4, 5], &[]), [1, 3]);
    assert_eq!(script.time_out(Timeout::Retrying), 1);
    assert_eq!((script.send(), script.round(&[], &[])), (vec![3], vec![4]));
    assert_eq!((script.send(), script.round(&[], &[])), (vec![4, 5], vec![6]));
    assert_eq!((script.succeeded(), script.near.deadline()), (Some(true), None));
}

#[test]
fn a_probe_finds_a_lost_tail_before_the_timer() {
    let tcp = Tcp { sack: true, probes_tail: true, min_rto: FLOOR * 200, ..PLAIN };
    let mut script = Script::writing(&tcp, 6);
    script.round(&[3, 4, 5], &[]);
    assert_eq!(script.time_out(Timeout::NotBefore(Time::ZERO + tcp.min_rto)), 2);
    assert_eq!((script.send(), script.round(&[], &[])), (vec![5], vec![3]));
    assert_eq!((script.send(), script.round(&[], &[])), (vec![3, 4], vec![4, 6]));
}

#[test]
fn sack_sees_that_a_repair_was_lost_too() {
    let tcp = Tcp { sack: true, ..PLAIN };
    let mut script = Script::writing(&tcp, 100);
    for _ in 0..3 {
        script.round(&[0], &[]);
        assert_eq!(script.resent(), [0]);
    }
}

#[test]
fn the_timer_backs_off_and_then_gives_up() {
    let mut script = Script::writing(&PLAIN, 1);
    let waits = [Timeout::Retrying, Timeout::Retrying, Timeout::Retrying, Timeout::Failed].map(|expected| {
        script.round(&[0], &[]);
        script.time_out(expected)
    });
    assert_eq!((waits, script.succeeded()), ([1, 2, 4, 8], Some(false)));
    script.near.post(message(Operation::Send, 1, 0));
    assert_eq!((script.send(), script.succeeded()), (vec![], Some(false)));
}

#[test]
fn back_off_lasts_until_a_segment_that_was_sent_once_is_timed() {
    let mut script = Script::writing(&PLAIN, 1);
    script.round(&[0], &[]);
    script.time_out(Timeout::Retrying);
    script.round(&[], &[]);
    for floors in [2, 1] {
        script.near.post(message(Operation::Write, MSS, 0));
        script.send();
        assert_eq!(script.near.deadline(), Some(script.now + FLOOR * floors));
        script.round(&[], &[]);
    }
}

#[test]
fn marks_halve_the_window_once_a_round_and_nothing_is_sent_again() {
    let tcp = Tcp { ecn: true, initial_window: 21, ..PLAIN };
    let mut script = Script::writing(&tcp, 1000);
    script.round(&[], &[0, 5, 9]);
    assert_eq!((script.send().len(), script.resent()), (10, vec![]));
    assert!(script.in_flight[0].has(flag::WINDOW_REDUCED) && script.in_flight[0].has(flag::ECN_CAPABLE));
    script.round(&[], &[]);
    assert!(script.send().len() >= 10);
}

#[test]
fn dctcp_echoes_just_what_was_marked_and_cuts_by_its_share() {
    let tcp = Tcp { control: WindowControl::Dctcp, ecn: true, ..PLAIN };
    let mut script = Script::writing(&tcp, 6);
    assert_eq!(script.round(&[], &[2]), [1, 2, 3, 5, 6]);

    let tcp = Tcp { initial_window: 100, ..tcp };
    let mut window = window::Window::new(&tcp);
    for round in 0..200 {
        window.count_marks(1000, true, round * 10 + 1, round * 10 + 10);
        window.count_marks(4000, false, round * 10 + 10, round * 10 + 10);
    }
    window.on_echo(&tcp);
    assert_eq!((window.bytes + 500) / 1000, 90);
}

#[test]
fn messages_arrive_in_order_and_once() {
    let mut script = Script::idle(&PLAIN);
    (0..5).for_each(|tag| script.near.post(message(Operation::Send, MSS, tag)));
    script.round(&[0], &[]);
    assert!(script.seen.tags.is_empty());
    script.in_flight.push(script.in_flight[0]);
    script.round(&[], &[]);
    assert_eq!((&script.seen.tags[..], script.seen.delivered), (&[0, 1, 2, 3, 4][..], 5000));
}

#[test]
fn reads_are_framed_limited_and_outwait_a_dead_peer() {
    let tcp = Tcp { records: Records::IWARP, mss: 1460, framing: Framing { align: 4, ..PLAIN.framing }, ..PLAIN };
    assert_eq!([Kind::Write, Kind::Send].map(|kind| tcp.payload(kind)), [1440, 1436]);
    let mut script = Script::idle(&tcp);
    (0..2).for_each(|tag| script.near.post(message(Operation::Read, 1441, tag)));
    assert_eq!((script.send().len(), script.in_flight[0].length), (1, 110));
    script.round(&[], &[]);
    assert_eq!(script.succeeded(), None);
    for length in [1518, 82] {
        let response = script.far.next_packet(script.now);
        assert_eq!(response.length, length);
        script.near.on_packet(script.now, &response, &mut Seen::default());
    }
    assert_eq!(script.succeeded(), Some(true));
    script.round(&[], &[]);
    assert_eq!((script.time_out(Timeout::Failed), script.succeeded()), (2 * 15, Some(false)));
}
