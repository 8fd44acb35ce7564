//! How long a flow would take alone on the fabric: the divisor of its slowdown.
//!
//! This is the one answer that comes from arithmetic and not from packets, since simulating every flow a second time
//! would double the cost of a run. Tests hold it to the simulated time.

use crate::link::CUT_THROUGH_BYTES;
use crate::packet::{Kind, flag};
use crate::setup::{Device, World};
use crate::transport::{Operation, Reliability};
use crate::units::{ByteTime, Span};

/// One flow: `bytes`, cut into messages of at most `message` bytes, of which `depth` may be outstanding.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub operation: Operation,
    pub bytes: u64,
    pub message: u32,
    pub depth: u32,
}

#[derive(Clone, Copy)]
struct Frame {
    wire: u32,
    payload: u32,
}

/// What one frame does at one link.
#[derive(Clone, Copy)]
struct Passage {
    /// From its start until the next frame can start.
    busy: Span,
    /// From its start until it can start at the next link, or is received.
    lag: Span,
}

struct Hop {
    byte_time: ByteTime,
    cap: Option<ByteTime>,
    delay: Span,
    cuts_through: bool,
}

impl Hop {
    fn pass(&self, frame: Frame) -> Passage {
        let sent = self.byte_time.of(frame.wire);
        let seen = if self.cuts_through { self.byte_time.of(frame.wire.min(CUT_THROUGH_BYTES)) } else { sent };
        Passage { busy: self.cap.map_or(sent, |cap| sent.max(cap.of(frame.payload))), lag: seen + self.delay }
    }
}

fn hops(world: &World, endpoint: u32) -> Vec<Hop> {
    let profile = &world.connection_profiles[world.endpoints[endpoint as usize].profile as usize];
    let mut hops: Vec<Hop> = Vec::new();
    for (node, port) in world.path(endpoint) {
        let spec = world.port(node, port);
        let byte_time = ByteTime::at(spec.rate);
        let (latency, cuts_through) = match &world.nodes[spec.peer as usize].device {
            Device::Switch(switch) => (switch.latency, switch.cut_through),
            Device::Host(_) => (Span::ZERO, false),
        };
        let cap = profile.max_rate.filter(|_| hops.is_empty()).map(ByteTime::at);
        if let Some(before) = hops.last_mut() {
            before.cuts_through &= before.byte_time <= byte_time;
        }
        hops.push(Hop { byte_time, cap, delay: spec.delay + latency, cuts_through });
    }
    hops
}

/// A message's frames as runs of equal ones: the first, the middle ones and the last.
fn frames(kind: Kind, bytes: u32, rules: &Reliability) -> [(Frame, u64); 3] {
    let packets = rules.packets(bytes);
    let frame = |flags, payload| Frame {
        wire: u32::from(rules.framing.frame_length(kind, flags, payload)) + u32::from(rules.framing.gap),
        payload,
    };
    let last = frame(flag::LAST | if packets == 1 { flag::FIRST } else { 0 }, bytes - (packets as u32 - 1) * rules.mtu);
    [
        (frame(flag::FIRST, rules.mtu), u64::from(packets > 1)),
        (frame(0, rules.mtu), packets.saturating_sub(2)),
        (last, 1),
    ]
}

/// When the last of a train of frames is received. A run of equal frames is held up by one slowest link at most, which
/// gives its last frame's start at every link without stepping through the others.
fn train_time(hops: &[Hop], runs: &[(Frame, u64)]) -> Span {
    let mut free_at = vec![Span::ZERO; hops.len()];
    let mut received = Span::ZERO;
    for &(frame, count) in runs.iter().filter(|run| run.1 > 0) {
        let (mut first_ready, mut last_ready) = (Span::ZERO, Span::ZERO);
        for (hop, free_at) in hops.iter().zip(&mut free_at) {
            let Passage { busy, lag } = hop.pass(frame);
            let first_start = first_ready.max(*free_at);
            let last_start = last_ready.max(first_start + busy * (count - 1));
            (first_ready, last_ready, *free_at) = (first_start + lag, last_start + lag, last_start + busy);
        }
        received = last_ready;
    }
    received
}

/// `endpoint` is the end that issues the messages.
pub fn completion_time(world: &World, endpoint: u32, transfer: Transfer) -> Span {
    let end = &world.endpoints[endpoint as usize];
    let rules = &world.connection_profiles[end.profile as usize].reliability;
    let (data_kind, data_from, control_kind, control_from) = match transfer.operation {
        Operation::Write => (Kind::Write, endpoint, Kind::Ack, end.peer),
        Operation::Send => (Kind::Send, endpoint, Kind::Ack, end.peer),
        Operation::Read => (Kind::ReadResponse, end.peer, Kind::ReadRequest, endpoint),
    };
    let path = hops(world, data_from);
    let control = train_time(&hops(world, control_from), &frames(control_kind, 0, rules));
    let earlier_messages = transfer.bytes.saturating_sub(1) / u64::from(transfer.message);
    let last = frames(data_kind, (transfer.bytes - earlier_messages * u64::from(transfer.message)) as u32, rules);
    if earlier_messages == 0 {
        return train_time(&path, &last) + control;
    }
    let full = frames(data_kind, transfer.message, rules);
    let busy = |hop: &Hop| full.iter().fold(Span::ZERO, |sum, &(frame, count)| sum + hop.pass(frame).busy * count);
    let spacing = path.iter().map(busy).max().unwrap_or_default();
    let round_trip = train_time(&path, &full) + control;
    let depth = u64::from(transfer.depth);
    let streaming = spacing * (earlier_messages - 1) + train_time(&path, &[full, last].concat());
    let windowed =
        round_trip * (earlier_messages / depth) + spacing * (earlier_messages % depth) + train_time(&path, &last);
    streaming.max(windowed) + control
}
