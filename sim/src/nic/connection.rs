//! The seam between a NIC and its transports.
//!
//! A transport is a state machine under `crate::transport`, a [`Transport`] that ties it to the NIC, and a variant of
//! [`Connection`]. The rest of the NIC does not know which one a queue pair runs.

use super::datagram::DatagramConnection;
use super::pacer::Pacer;
use super::queue_pair::PairId;
use super::rc::RcConnection;
use super::skip::{CongestionWindow, DelayedAcks};
use super::tcp::TcpConnection;
use super::uet::UetConnection;
use super::{Host, Silence};
use crate::congestion::CongestionControl;
use crate::engine::{Cause, Event, Footprint, Scheduler};
use crate::packet::{Kind, Packet};
use crate::setup::{ConnectionProfile, Endpoint, Protocol, World};
use crate::skip::Jump;
use crate::transport::Message;
use crate::units::Time;

/// One of a connection's timers. Each transport says what they are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timer {
    First,
    Second,
}

impl Timer {
    /// The event that makes this timer of `endpoint`, on `host`, fire at `time`. It cannot be cancelled.
    #[inline]
    pub fn at(self, time: Time, host: u32, endpoint: u32) -> Event {
        let cause = match self {
            Timer::First => Cause::FirstTimer,
            Timer::Second => Cause::SecondTimer,
        };
        Event::timer(time, host, cause, endpoint)
    }
}

/// What a NIC asks of one end of a connection.
///
/// The functions that take the host in place of `self` may call programs, which may post to the same queue pair.
pub(super) trait Transport<'w> {
    /// Takes a work request.
    fn post(&mut self, message: Message, profile: &ConnectionProfile);
    /// Whether it has given up, so that every message fails.
    fn has_failed(&self) -> bool;
    /// Whether it has a packet that its window allows.
    fn has_packet(&self) -> bool;
    /// When the payload of that packet is at hand. It may also correct the pace.
    fn ready_at(&mut self, now: Time, pacer: &mut Pacer) -> Time;
    /// The oldest message that has ended, and whether it succeeded.
    fn take_completion(&mut self) -> Option<(Message, bool)>;
    /// Once it will never be needed again: the sequence that it expects next, in case a packet is repeated.
    fn finished_at(&self) -> Option<u64>;
    /// Notes the memory that its next packets will touch. Returns whether those include packets that it sends.
    fn note_footprint(&self, footprint: &mut Footprint) -> bool;

    /// Its wait for an answer, if one is due. `is_held` if its port is paused, so that it cannot ask for one.
    fn silence(&self, is_held: bool, profile: &ConnectionProfile) -> Option<Silence>;
    fn congestion_window(&self) -> Option<CongestionWindow> {
        None
    }
    fn delayed_acks(&self) -> DelayedAcks {
        DelayedAcks::default()
    }
    /// Lets a silence go on through a jump. Returns when [`Timer::First`] must now fire.
    fn skip_silence(&mut self, jump: &Jump, profile: &ConnectionProfile) -> Time;
    /// Ages what it knows of how long its peer has sent nothing.
    fn skip_as_receiver(&mut self, _jump: &Jump) {}
    /// The payload that [`Transport::shorten`] can take.
    fn unsent_bytes(&self, profile: &ConnectionProfile) -> u64;
    /// Takes up to so many bytes, in whole packets, out of the Writes and Sends that it has yet to send. Returns how many.
    fn shorten(&mut self, bytes: u64, profile: &ConnectionProfile) -> u64;
    /// Asks for ACKs from now on as if it had sent so many more packets.
    fn count_skipped(&mut self, _packets: u64, _profile: &ConnectionProfile) {}
    /// In bits a second, if its controller is raising it by the clock.
    fn recovering_rate(&mut self, _now: Time) -> Option<f64> {
        None
    }

    /// Handles a packet that has arrived for it.
    fn on_packet(host: &mut Host<'w>, now: Time, pair_id: PairId, packet: &Packet, scheduler: &mut impl Scheduler);
    /// Makes its next packet, addresses it, and tells the pacer of it. One that finds it cannot send by its port after all
    /// gives `None`, having either moved to another or ceased to have a packet.
    fn next_packet(host: &mut Host<'w>, now: Time, pair_id: PairId, scheduler: &mut impl Scheduler) -> Option<Packet>;
    /// Follows each packet that [`Transport::next_packet`] made, once that is on the wire. It may move to another port.
    fn after_send(host: &mut Host<'w>, now: Time, pair_id: PairId, packet: &Packet, scheduler: &mut impl Scheduler);
    fn on_timer(host: &mut Host<'w>, now: Time, pair_id: PairId, timer: Timer, scheduler: &mut impl Scheduler);
    /// Handles [`Cause::Flush`]: does the work that had to wait for an event of its own.
    fn on_flush(host: &mut Host<'w>, now: Time, pair_id: PairId, scheduler: &mut impl Scheduler);
    /// Gives up whatever it shares with other connections.
    fn on_close(_host: &mut Host<'w>, _pair_id: PairId) {}
}

/// One end of a connection. The tag comes first, in the cache line that every packet touches.
#[derive(Clone)]
#[repr(u8)]
#[expect(clippy::large_enum_variant, reason = "a box would cost the commonest transport a cache miss")]
pub(super) enum Connection<'w> {
    Rc(RcConnection<'w>),
    Tcp(Box<TcpConnection<'w>>),
    Uet(Box<UetConnection<'w>>),
    Datagram(DatagramConnection),
}

/// Evaluates `$body` with `$inner` bound to the connection, and `$Kind` to its type.
macro_rules! dispatch {
    ($connection:expr, |$inner:pat_param $(, $Kind:ident)?| $body:expr) => {
        match $connection {
            $crate::nic::connection::Connection::Rc($inner) => {
                $(type $Kind<'w> = $crate::nic::rc::RcConnection<'w>;)?
                $body
            }
            $crate::nic::connection::Connection::Tcp($inner) => {
                $(type $Kind<'w> = $crate::nic::tcp::TcpConnection<'w>;)?
                $body
            }
            $crate::nic::connection::Connection::Uet($inner) => {
                $(type $Kind<'w> = $crate::nic::uet::UetConnection<'w>;)?
                $body
            }
            $crate::nic::connection::Connection::Datagram($inner) => {
                $(type $Kind = $crate::nic::datagram::DatagramConnection;)?
                $body
            }
        }
    };
}
pub(super) use dispatch;

impl<'w> Connection<'w> {
    /// `finished` restores an end from what [`Transport::finished_at`] gave. `port` is the one that it sends by.
    pub fn new(
        world: &'w World,
        ends: [Endpoint; 2],
        port: u32,
        finished: Option<u64>,
        short_cuts: bool,
    ) -> Connection<'w> {
        let profile = world.connection_of(&ends[0]);
        match &profile.protocol {
            Protocol::Rc => Connection::Rc(RcConnection::new(world, ends, port, finished, short_cuts)),
            Protocol::Tcp(tcp) => Connection::Tcp(Box::new(TcpConnection::new(world, ends[0], tcp, finished))),
            Protocol::Uet(uet) => Connection::Uet(Box::new(UetConnection::new(profile, uet, finished))),
            Protocol::Datagram { members } => Connection::Datagram(DatagramConnection::new(profile, members.is_some())),
        }
    }

    /// Whether a packet of this kind needs an answer from an end that has no state in the NIC.
    pub fn is_opened_by(kind: Kind, profile: &ConnectionProfile) -> bool {
        match profile.protocol {
            Protocol::Rc => matches!(kind, Kind::Write | Kind::Send | Kind::ReadRequest),
            // TCP acknowledges Read Responses too, even after the reader is done.
            Protocol::Tcp(_) => kind.is_data() || kind == Kind::ReadRequest,
            Protocol::Uet(_) => kind.is_data() || matches!(kind, Kind::ReadRequest | Kind::Trimmed | Kind::Probe),
            Protocol::Datagram { .. } => kind == Kind::Send,
        }
    }

    /// Whether [`Clone`] can copy it. A user's own controller may not allow that.
    pub fn can_clone(&self) -> bool {
        match self {
            Connection::Rc(rc) => rc.controller.can_clone(),
            _ => true,
        }
    }
}
