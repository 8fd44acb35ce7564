//! All the accounts of one switch, numbered so that giving a frame's cells back needs one look-up and no decision.

use super::buffer::{Account, BufferProfile, EgressLimit, IngressLimits, Slice};
use crate::engine::prefetch_all;
use crate::probes::DropCause;

/// What a frame costs the buffer, kept so that the same can be given back. The default costs nothing and never pauses.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Charge {
    pub bytes: u32,
    entry: u32,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    account: Account,
    reserve: u32,
    slice: u8,
    /// Whether the account has passed its threshold, and has yet to resume.
    pausing: bool,
}

pub(super) struct Ledger {
    /// One for the lossy frames of each slice, then one for each lane.
    entries: Vec<Entry>,
    slices: Vec<Slice>,
}

impl Ledger {
    /// Takes the port and the limits of each lane.
    pub fn new<'a>(buffer: &BufferProfile, lanes: impl Iterator<Item = (u32, &'a IngressLimits)>) -> Ledger {
        let entry =
            |port: u32, reserve| Entry { reserve, slice: (port % u32::from(buffer.slices)) as u8, ..Entry::default() };
        let lossy = (0..buffer.slices.into()).map(|slice| entry(slice, 0));
        Ledger {
            entries: lossy.chain(lanes.map(|(port, limits)| entry(port, limits.reserve))).collect(),
            slices: vec![Slice::of(buffer); buffer.slices.into()],
        }
    }

    /// A lossless frame's charge to its ingress lane.
    #[inline(always)]
    pub fn charge(&self, lane: usize, bytes: u32) -> Charge {
        Charge { bytes, entry: (self.slices.len() + lane) as u32 }
    }

    /// The ingress lane of a lossless charge.
    pub fn lane_of(&self, charge: Charge) -> Option<usize> {
        (charge.entry as usize).checked_sub(self.slices.len())
    }

    pub fn account(&self, lane: usize) -> Account {
        self.entries[self.slices.len() + lane].account
    }

    pub fn slice_of(&self, lane: usize) -> &Slice {
        &self.slices[usize::from(self.entries[self.slices.len() + lane].slice)]
    }

    #[inline(always)]
    fn books(&mut self, charge: Charge) -> (&mut Slice, &mut Entry) {
        let entry = &mut self.entries[charge.entry as usize];
        (&mut self.slices[usize::from(entry.slice)], entry)
    }

    #[inline(always)]
    pub fn admit_below_threshold(&mut self, charge: Charge, limits: &IngressLimits) -> bool {
        let (slice, entry) = self.books(charge);
        slice.admit_below_threshold(&mut entry.account, limits, charge.bytes)
    }

    pub fn admit_to_headroom(&mut self, charge: Charge, limits: &IngressLimits) -> Result<(), DropCause> {
        let (slice, entry) = self.books(charge);
        slice.admit_to_headroom(&mut entry.account, limits, charge.bytes)
    }

    /// Charges a frame to the slice of its egress lane, whose queue holds `queued` already.
    #[inline]
    pub fn admit_lossy(
        &mut self,
        lane: usize,
        queued: u32,
        limit: EgressLimit,
        bytes: u32,
    ) -> Result<Charge, DropCause> {
        let charge = Charge { bytes, entry: self.entries[self.slices.len() + lane].slice.into() };
        let (slice, entry) = self.books(charge);
        slice.admit_lossy(queued, limit, bytes)?;
        entry.account.held += bytes;
        Ok(charge)
    }

    /// Gives a frame's cells back, and tells whether its account is pausing.
    #[inline(always)]
    pub fn free(&mut self, charge: Charge) -> bool {
        let (slice, entry) = self.books(charge);
        slice.release(&mut entry.account, entry.reserve, charge.bytes);
        entry.pausing
    }

    #[inline(always)]
    pub fn is_pausing(&self, charge: Charge) -> bool {
        self.entries[charge.entry as usize].pausing
    }

    pub fn set_pausing(&mut self, charge: Charge, pausing: bool) {
        self.entries[charge.entry as usize].pausing = pausing;
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_all(&*self.entries);
        prefetch_all(&*self.slices);
    }
}
