//! TCP, as iWARP NICs and kernels run it: state machines that know nothing of the engine.
//!
//! Sequence numbers count the bytes of the stream. A segment holds part of one message, so it has the same bounds each
//! time that it is sent.

mod receiver;
mod sender;
mod stream;
#[cfg(test)]
mod tests;
mod timer;
mod window;

pub(crate) use stream::Stream;

use crate::packet::{Kind, Packet};
use crate::units::{ByteTime, Span};
use crate::wire::Framing;

/// The most that window scaling can express (RFC 7323).
pub const MAX_WINDOW: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowControl {
    /// Only the receive window limits the sender.
    None,
    NewReno,
    Dctcp,
}

/// Bytes of the stream that are not payload, in each segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Records {
    /// Of a Write or a Read Response.
    pub tagged: u32,
    /// Of a Send.
    pub untagged: u32,
    pub read_request: u32,
}

impl Records {
    /// MPA's length and CRC take 6 bytes, DDP and RDMAP 14 or 18, and a Read Request's body 28.
    pub const IWARP: Records = Records { tagged: 20, untagged: 24, read_request: 52 };
    /// A socket adds nothing. An application's request for data is taken to be 64 bytes.
    pub const SOCKET: Records = Records { tagged: 0, untagged: 0, read_request: 64 };
}

/// What TCP costs when the host's cores run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stack {
    /// The sending and the receiving stack together, charged as a segment arrives.
    pub latency: Span,
    pub per_packet: Span,
    pub per_byte: Option<ByteTime>,
    pub cores: u32,
}

impl Stack {
    /// A core's time to send this packet, or to receive it.
    #[inline]
    pub fn work(&self, packet: &Packet) -> Span {
        self.per_packet + self.per_byte.map_or(Span::ZERO, |pace| pace.of(packet.payload()))
    }
}

/// One end's settings, after the handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tcp {
    /// The headers up to and including TCP's.
    pub framing: Framing,
    pub records: Records,
    pub mss: u32,
    pub control: WindowControl,
    /// In segments.
    pub initial_window: u32,
    /// The lesser of this end's send window and the peer's receive window. At least two segments.
    pub window: u64,
    pub min_rto: Span,
    pub retries: u8,
    pub delayed_ack: Span,
    pub sack: bool,
    /// Whether silence draws the last segment again, well before the timeout (RFC 8985). It needs SACK.
    pub probes_tail: bool,
    pub ecn: bool,
    /// If false, this end discards what arrives beyond a gap.
    pub keeps_out_of_order: bool,
    /// `None` if the NIC runs it.
    pub stack: Option<Stack>,
}

impl Tcp {
    #[inline]
    fn record(&self, kind: Kind) -> u32 {
        match kind {
            Kind::Write | Kind::ReadResponse => self.records.tagged,
            Kind::Send => self.records.untagged,
            Kind::ReadRequest => self.records.read_request,
            _ => 0,
        }
    }

    /// The most payload in one segment.
    #[inline]
    pub fn payload(&self, kind: Kind) -> u32 {
        self.mss - self.record(kind)
    }

    /// The sequence numbers that a segment takes. An empty message takes one, so that it is acknowledged.
    #[inline]
    fn span(&self, kind: Kind, payload: u32) -> u64 {
        (payload + self.record(kind)).max(1).into()
    }

    /// A packet with no address yet.
    #[inline]
    pub(crate) fn segment(&self, kind: Kind, flags: u16, sequence: u64, payload: u32, word: u64) -> Packet {
        let mut packet = self.framing.packet(kind, flags, sequence, payload + self.record(kind), word);
        packet.overhead += self.record(kind) as u8;
        packet
    }
}
