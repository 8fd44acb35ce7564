//! Congestion control. A controller hears of what its queue pair sends and is told, and sets a limit.
//!
//! Controllers keep no timers in the engine. Each call first applies the periods that have passed.

mod dcqcn;
mod dcqcn_2015;
mod ib_cc;
mod rates;

pub use dcqcn::DcqcnSettings;
pub use dcqcn_2015::Dcqcn2015Settings;
pub use ib_cc::IbCcSettings;

use dcqcn::Dcqcn;
use dcqcn_2015::Dcqcn2015;
use ib_cc::IbCc;

use crate::packet::Marking;
use crate::units::{Rate, Span, Time};

#[derive(Clone, Debug, PartialEq)]
pub enum Algorithm {
    None,
    Dcqcn(DcqcnSettings),
    Dcqcn2015(Dcqcn2015Settings),
    IbCc(IbCcSettings),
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

pub(crate) trait CongestionControl {
    fn on_sent(&mut self, now: Time, wire_bytes: u32);
    fn on_cnp(&mut self, now: Time);
    fn allowance(&mut self, now: Time) -> Option<Allowance>;
}

pub(crate) enum Controller<'w> {
    None,
    Dcqcn(Dcqcn<'w>),
    Dcqcn2015(Dcqcn2015<'w>),
    IbCc(IbCc<'w>),
}

macro_rules! dispatch {
    ($controller:expr, $method:ident($($argument:expr),*)) => {
        match $controller {
            Controller::None => Default::default(),
            Controller::Dcqcn(inner) => inner.$method($($argument),*),
            Controller::Dcqcn2015(inner) => inner.$method($($argument),*),
            Controller::IbCc(inner) => inner.$method($($argument),*),
        }
    };
}

impl<'w> Controller<'w> {
    pub fn new(algorithm: &'w Algorithm, line_rate: Rate) -> Controller<'w> {
        match algorithm {
            Algorithm::None => Controller::None,
            Algorithm::Dcqcn(settings) => Controller::Dcqcn(Dcqcn::new(settings, line_rate)),
            Algorithm::Dcqcn2015(settings) => Controller::Dcqcn2015(Dcqcn2015::new(settings, line_rate)),
            Algorithm::IbCc(settings) => Controller::IbCc(IbCc::new(settings, line_rate)),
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
}
