//! What probes and the engine may read of a switch. Nothing here changes what the switch does.

use super::Switch;
use crate::engine::prefetch_all;
use crate::link::Link;
use crate::probes::QueueReading;
use crate::setup::PRIORITIES;
use crate::units::Time;

impl Switch<'_> {
    pub fn link(&self, port: u32) -> &Link {
        &self.ports[port as usize].link
    }

    #[inline]
    pub fn prefetch_ports(&self) {
        prefetch_all(&*self.queues);
        prefetch_all(&*self.ports);
        self.ledger.prefetch();
        self.router.prefetch(self.ports.len());
    }

    #[inline]
    pub fn prefetch_queues(&self) {
        self.slab.prefetch(&self.queues);
    }

    pub fn read_queue(&mut self, port: u32, now: Time) -> QueueReading {
        let port = &mut self.ports[port as usize];
        QueueReading { peak_headroom: port.peak_headroom, ..port.meter.read(now) }
    }

    /// What the port's fullest ingress account holds, and the level at which it pauses. `None` if it never pauses.
    pub fn read_ingress(&mut self, port: u32, now: Time) -> Option<(u32, u64)> {
        self.settle(now);
        let profile = self.ports[port as usize].profile;
        let lanes = (port as usize..self.queues.len()).step_by(self.ports.len());
        let fullest = lanes.map(|lane| self.held_by(lane)).max().filter(|_| profile.lossless != 0)?;
        Some((fullest, self.ledger.slice_of(port as usize).pause_threshold(&profile.ingress)))
    }

    pub(super) fn held_by(&self, lane: usize) -> u32 {
        let account = self.ledger.account(lane);
        account.held + account.headroom
    }

    /// Each port and priority that has frames waiting behind a pause.
    pub fn blocked_queues(&self) -> impl Iterator<Item = (u32, u8)> + '_ {
        let blocked = (0..).zip(&self.ports).map(|(index, port)| (index, port.backlog & port.link.paused));
        blocked.filter(|&(_, mask)| mask != 0).flat_map(|(port, mask)| {
            (0..PRIORITIES as u8)
                .filter(move |priority| mask >> priority & 1 != 0)
                .map(move |priority| (port, priority))
        })
    }

    /// The ingress account, as port and priority, and the bytes of each lossless frame in a queue.
    pub fn queued_charges(&self, port: u32, priority: u8) -> impl Iterator<Item = ((u32, u8), u32)> + '_ {
        let charges = self.slab.charges(&self.queues[self.lanes.of(port, priority)]);
        charges.filter_map(|charge| Some((self.lanes.owner(self.ledger.lane_of(charge)?), charge.bytes)))
    }

    /// The account that a frame of this priority is charged to at this port, and the bytes that it holds.
    pub fn account_of(&self, port: u32, priority: u8) -> ((u32, u8), u32) {
        let group = if self.ports[port as usize].profile.global_pause { self.global_group } else { priority };
        ((port, group), self.held_by(self.lanes.of(port, group)))
    }
}
