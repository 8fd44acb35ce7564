//! Congestion control. A controller hears of what its queue pair sends and is told, and sets a limit.
//!
//! Controllers keep no timers in the engine. Each call first applies the periods that have passed.

pub mod custom;
mod dcqcn;
mod dcqcn_2015;
mod dctcp;
mod feedback;
mod hpcc;
mod ib_cc;
mod rates;
mod timely;

pub use dcqcn::DcqcnSettings;
pub use dcqcn_2015::Dcqcn2015Settings;
pub use dctcp::DctcpSettings;
pub(crate) use feedback::{Feedback, Half};
pub use feedback::{FeedbackRules, Window};
pub(crate) use hpcc::HopLoad;
pub use hpcc::HpccSettings;
pub use ib_cc::IbCcSettings;
pub use timely::TimelySettings;

use custom::{Connection, Custom, Factory};
use dcqcn::Dcqcn;
use dcqcn_2015::Dcqcn2015;
use dctcp::Dctcp;
use hpcc::Hpcc;
use ib_cc::IbCc;
use timely::Timely;

use crate::packet::Marking;
use crate::setup::ConnectionProfile;
use crate::units::{Rate, Span, Time};

#[derive(Clone, Debug, PartialEq)]
pub enum Algorithm {
    None,
    Dcqcn(DcqcnSettings),
    Dcqcn2015(Dcqcn2015Settings),
    IbCc(IbCcSettings),
    Dctcp(DctcpSettings),
    Timely(TimelySettings),
    Hpcc(HpccSettings),
    Custom(Factory),
}

/// How a receiver reports marked packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notification {
    /// Packets are not ECN-capable.
    None,
    /// A CNP, at most once in `interval`. If `deferred`, marks within the interval draw one at its end.
    Cnp { marking: Marking, interval: Span, deferred: bool },
    /// A flag on the next ACK.
    Echo,
}

impl Notification {
    pub(crate) fn marking(&self) -> Option<Marking> {
        match self {
            Notification::Cnp { marking, .. } => Some(*marking),
            Notification::None | Notification::Echo => None,
        }
    }
}

/// A limit below the line rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Allowance {
    /// Of wire bytes.
    pub bits_per_second: f64,
    /// When the rate may next rise with no news. A sender that is still waiting then should ask again.
    pub review_at: Time,
}

/// What an ACK says of the packets that it newly covers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ack {
    /// When the newest started to leave. A round trip has passed since a time once this is no earlier.
    pub sent_at: Time,
    pub bytes: u64,
    pub marked: bool,
    pub hop: HopLoad,
}

/// Only a connection with [`FeedbackRules`] hears of ACKs and losses, and obeys a window.
pub(crate) trait CongestionControl {
    fn on_sent(&mut self, _now: Time, _wire_bytes: u32) {}
    fn on_cnp(&mut self, _now: Time) {}
    fn on_ack(&mut self, _now: Time, _ack: &Ack) {}
    fn on_loss(&mut self, _now: Time) {}
    fn allowance(&mut self, now: Time) -> Option<Allowance>;
    /// The most payload in flight, if the controller sets that itself.
    fn window(&self) -> Option<u64> {
        None
    }
}

pub(crate) enum Controller<'w> {
    None,
    Dcqcn(Dcqcn<'w>),
    Dcqcn2015(Dcqcn2015<'w>),
    IbCc(IbCc<'w>),
    Dctcp(Dctcp<'w>),
    Timely(Timely<'w>),
    Hpcc(Hpcc<'w>),
    Custom(Custom),
}

macro_rules! dispatch {
    ($controller:expr, $method:ident($($argument:expr),*)) => {
        match $controller {
            Controller::None => Default::default(),
            Controller::Dcqcn(inner) => inner.$method($($argument),*),
            Controller::Dcqcn2015(inner) => inner.$method($($argument),*),
            Controller::IbCc(inner) => inner.$method($($argument),*),
            Controller::Dctcp(inner) => inner.$method($($argument),*),
            Controller::Timely(inner) => inner.$method($($argument),*),
            Controller::Hpcc(inner) => inner.$method($($argument),*),
            Controller::Custom(inner) => inner.$method($($argument),*),
        }
    };
}

impl<'w> Controller<'w> {
    pub fn new(profile: &'w ConnectionProfile, line_rate: Rate, base_rtt: Span) -> Controller<'w> {
        match &profile.algorithm {
            Algorithm::None => Controller::None,
            Algorithm::Dcqcn(settings) => Controller::Dcqcn(Dcqcn::new(settings, line_rate)),
            Algorithm::Dcqcn2015(settings) => Controller::Dcqcn2015(Dcqcn2015::new(settings, line_rate)),
            Algorithm::IbCc(settings) => Controller::IbCc(IbCc::new(settings, line_rate)),
            Algorithm::Dctcp(settings) => Controller::Dctcp(Dctcp::new(settings, line_rate)),
            Algorithm::Timely(settings) => Controller::Timely(Timely::new(settings, line_rate)),
            Algorithm::Hpcc(settings) => Controller::Hpcc(Hpcc::new(settings, line_rate)),
            Algorithm::Custom(factory) => {
                let (line_rate_gbps, payload_bytes) = (line_rate.gbps(), profile.reliability.mtu);
                let connection = Connection { line_rate_gbps, base_rtt_us: base_rtt.micros(), payload_bytes };
                Controller::Custom(Custom::new(factory, &connection))
            }
        }
    }
}

impl CongestionControl for Controller<'_> {
    #[inline]
    fn on_sent(&mut self, now: Time, wire_bytes: u32) {
        dispatch!(self, on_sent(now, wire_bytes))
    }

    #[inline]
    fn on_cnp(&mut self, now: Time) {
        dispatch!(self, on_cnp(now))
    }

    #[inline]
    fn allowance(&mut self, now: Time) -> Option<Allowance> {
        dispatch!(self, allowance(now))
    }

    fn on_ack(&mut self, now: Time, ack: &Ack) {
        dispatch!(self, on_ack(now, ack))
    }

    fn on_loss(&mut self, now: Time) {
        dispatch!(self, on_loss(now))
    }

    fn window(&self) -> Option<u64> {
        dispatch!(self, window())
    }
}
