//! What the engine sorts: one word that stands for an event.

use super::{Cause, Event, ParcelId, Parcels};
use crate::units::{Span, Time};

/// From the top: the low bits of a time, as many as a window needs; a bit for the wheel's use; a flag for a wake-up;
/// then a node and its port, or else a parcel. Its bin says which window the time lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(pub u64);

pub(super) enum Task {
    Wake { node: u32, port: u32 },
    Parcel(ParcelId),
}

/// Turns times into the top bits of tickets, and back.
#[derive(Clone, Copy)]
pub(super) struct Dial {
    shift: u32,
    /// Multiplying by this shifts, and takes fewer instructions.
    scale: u64,
}

impl Dial {
    pub fn new(window: Span) -> Dial {
        let shift = u64::BITS - window.0.max(2).next_power_of_two().trailing_zeros();
        Dial { shift, scale: 1 << shift }
    }

    #[inline(always)]
    pub fn bits(self, time: Time) -> u64 {
        time.0.wrapping_mul(self.scale)
    }

    /// Of a ticket that counts its time from `start`.
    #[inline(always)]
    pub fn time(self, ticket: Ticket, start: Time) -> Time {
        Time(start.0.wrapping_add(ticket.0 >> self.shift))
    }

    #[inline(always)]
    pub fn parcel(self, time: Time, id: ParcelId) -> Ticket {
        Ticket(self.bits(time) | u64::from(id.0))
    }

    #[inline(always)]
    pub fn wake(self, time: Time, node: u32, port: u32) -> Ticket {
        Ticket(self.bits(time) | Ticket::WAKE | u64::from(node) << Ticket::PORT_BITS | u64::from(port))
    }
}

impl Ticket {
    pub const NONE: Ticket = Ticket(ParcelId::NONE.0 as u64);
    pub const MAX_WINDOW: Span = Span(1 << 22);
    pub const SPARE_BIT: u64 = 1 << 41;
    const WAKE: u64 = 1 << 40;
    const PORT_BITS: u32 = 20;
    /// Of nodes, and of the ports of one.
    pub const MOST: usize = 1 << Self::PORT_BITS;

    /// The same with its time counted from the start of its window, given as [`Dial::bits`].
    #[inline(always)]
    pub fn since(self, start: u64) -> Ticket {
        Ticket(self.0.wrapping_sub(start))
    }

    #[inline(always)]
    pub fn task(self) -> Task {
        if self.0 & Self::WAKE == 0 {
            return Task::Parcel(ParcelId(self.0 as u32));
        }
        let [node, port] = [self.0 >> Self::PORT_BITS, self.0].map(|bits| bits as u32 % Self::MOST as u32);
        Task::Wake { node, port }
    }

    #[inline(always)]
    pub fn prefetch(self, parcels: &Parcels) {
        let is_parcel = self.0 & Self::WAKE == 0;
        parcels.prefetch(std::hint::select_unpredictable(is_parcel, ParcelId(self.0 as u32), ParcelId::NONE));
    }

    #[inline]
    pub fn event(self, time: Time, parcels: &Parcels) -> Event {
        match self.task() {
            Task::Wake { node, port } => Event::timer(time, node, Cause::Transmit, port),
            Task::Parcel(id) => parcels[id].at(time),
        }
    }
}

#[test]
fn a_ticket_gives_back_its_time_node_and_port() {
    for window in [Span(1), Span(1000), Ticket::MAX_WINDOW] {
        let (dial, start, last) = (Dial::new(window), Time((7 << 22) - 5), Ticket::MOST as u32 - 1);
        let time = start + Span(window.0 - 1);
        let ticket = dial.wake(time, last, last - 1).since(dial.bits(start));
        assert_eq!(dial.time(ticket, start), time);
        assert!(matches!(ticket.task(), Task::Wake { node, port } if (node, port) == (last, last - 1)));
    }
}
