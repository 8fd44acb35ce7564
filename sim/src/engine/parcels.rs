//! Where events are kept. A frame stays in one parcel from the NIC that sends it to the NIC that takes it, through
//! every link and queue, unless it crosses to another thread.

use std::ops::{Index, IndexMut};

use super::{Cause, Event, prefetch};
use crate::packet::Packet;
use crate::units::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ParcelId(pub(super) u32);

impl ParcelId {
    /// The default. It names a parcel that is never used.
    pub const NONE: ParcelId = ParcelId(0);
}

/// What a frame costs a buffer, kept so that the same can be given back.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Charge {
    pub bytes: u32,
    pub account: u32,
}

/// An event without its time, in one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Parcel {
    pub packet: Packet,
    pub node: u32,
    pub index: u32,
    pub cause: Cause,
    /// While it waits in a queue: what it is charged, and a parcel behind it.
    pub charge: Charge,
    pub next: ParcelId,
}

const _: () = assert!(size_of::<Parcel>() == 64);

impl Parcel {
    #[inline(always)]
    pub fn at(&self, time: Time) -> Event {
        Event { time, node: self.node, index: self.index, packet: self.packet, cause: self.cause }
    }

    #[inline(always)]
    pub fn fill(&mut self, event: &Event) {
        (self.packet, self.node, self.index, self.cause) = (event.packet, event.node, event.index, event.cause);
    }
}

/// The parcels of one thread.
pub(crate) struct Parcels {
    all: Vec<Parcel>,
    /// Heads a list through `next`, which ends one past the last parcel made. The first is the likeliest to be cached.
    free: ParcelId,
}

impl Default for Parcels {
    fn default() -> Parcels {
        Parcels::for_ports(0)
    }
}

impl Parcels {
    /// Sets aside what a busy fabric needs, since growing would copy them all. Unused room takes no memory.
    pub fn for_ports(ports: usize) -> Parcels {
        let mut parcels = Parcels { all: Vec::with_capacity((ports * 32).min(1 << 22)), free: ParcelId(1) };
        parcels.grow();
        parcels
    }

    #[cold]
    fn grow(&mut self) {
        let next = ParcelId(u32::try_from(self.all.len() + 1).expect("2^32 parcels would take 256 GiB"));
        let (packet, charge) = Default::default();
        self.all.push(Parcel { packet, node: 0, index: 0, cause: Cause::Frame, charge, next });
    }

    #[inline(always)]
    fn vacant(&mut self) -> (ParcelId, &mut Parcel) {
        let id = self.free;
        if id.0 as usize >= self.all.len() {
            self.grow();
        }
        let parcel = &mut self.all[id.0 as usize];
        self.free = parcel.next;
        prefetch(std::ptr::from_ref(parcel).wrapping_sub(id.0 as usize).wrapping_add(self.free.0 as usize));
        (id, parcel)
    }

    #[inline(always)]
    pub fn add(&mut self, event: &Event) -> ParcelId {
        let (id, parcel) = self.vacant();
        parcel.fill(event);
        id
    }

    /// A frame that is yet to be addressed.
    #[inline(always)]
    pub fn pack(&mut self, packet: Packet) -> ParcelId {
        let (id, parcel) = self.vacant();
        parcel.packet = packet;
        id
    }

    #[inline(always)]
    pub fn discard(&mut self, id: ParcelId) {
        self[id].next = self.free;
        self.free = id;
    }

    #[inline(always)]
    pub fn take(&mut self, id: ParcelId, time: Time) -> Event {
        let event = self[id].at(time);
        self.discard(id);
        event
    }

    #[inline(always)]
    pub fn prefetch(&self, id: ParcelId) {
        prefetch(self.all.as_ptr().wrapping_add(id.0 as usize));
    }
}

impl Index<ParcelId> for Parcels {
    type Output = Parcel;

    #[inline(always)]
    fn index(&self, id: ParcelId) -> &Parcel {
        &self.all[id.0 as usize]
    }
}

impl IndexMut<ParcelId> for Parcels {
    #[inline(always)]
    fn index_mut(&mut self, id: ParcelId) -> &mut Parcel {
        &mut self.all[id.0 as usize]
    }
}
