//! What probes and the engine may read of a switch. Nothing here changes what the switch does.

use super::Switch;
use super::queues::Charge;
use crate::engine::prefetch_all;
use crate::link::Link;
use crate::probes::QueueReading;
use crate::setup::PRIORITIES;
use crate::units::Time;

impl Switch<'_> {
    pub fn link(&self, port: u32) -> &Link {
        &self.outlets[port as usize].link
    }

    #[inline]
    pub fn prefetch_ports(&self) {
        prefetch_all(&*self.lanes);
        prefetch_all(&*self.inlets);
        prefetch_all(&*self.outlets);
        prefetch_all(&*self.meters);
        prefetch_all(&*self.slices);
        self.router.prefetch(self.inlets.len());
    }

    #[inline]
    pub fn prefetch_queues(&self) {
        self.slab.prefetch(self.lanes.iter().map(|lane| &lane.queue));
    }

    pub fn read_queue(&mut self, port: u32, now: Time) -> QueueReading {
        let peak_headroom = self.inlets[port as usize].peak_headroom;
        QueueReading { peak_headroom, ..self.meters[port as usize].read(now) }
    }

    /// What the port's fullest ingress account holds, and the level at which it pauses. `None` if it never pauses.
    pub fn read_ingress(&mut self, port: u32, now: Time) -> Option<(u32, u64)> {
        self.settle(now);
        let inlet = self.inlets[port as usize];
        let accounts = self.lanes.iter().skip(port as usize).step_by(self.inlets.len()).map(|lane| lane.account);
        let fullest =
            accounts.map(|account| account.held + account.headroom).max().filter(|_| inlet.profile.lossless != 0)?;
        Some((fullest, self.slices[usize::from(inlet.slice)].pause_threshold(&inlet.profile.ingress)))
    }

    /// Each port and priority that has frames waiting behind a pause.
    pub fn blocked_queues(&self) -> impl Iterator<Item = (u32, u8)> + '_ {
        let blocked = (0..).zip(&self.outlets).map(|(port, outlet)| (port, outlet.backlog & outlet.link.paused));
        blocked.filter(|&(_, mask)| mask != 0).flat_map(|(port, mask)| {
            (0..PRIORITIES as u8)
                .filter(move |priority| mask >> priority & 1 != 0)
                .map(move |priority| (port, priority))
        })
    }

    /// The ingress account, as port and priority, and the bytes of each lossless frame in a queue.
    pub fn queued_charges(&self, port: u32, priority: u8) -> impl Iterator<Item = ((u32, u8), u32)> + '_ {
        let charges = self.slab.charges(&self.lanes[self.lane(port, priority)].queue);
        charges.filter(|charge| charge.group != Charge::LOSSY).map(|charge| ((charge.port, charge.group), charge.bytes))
    }

    /// The account that a frame of this priority is charged to at this port, and the bytes that it holds.
    pub fn account_of(&self, port: u32, priority: u8) -> ((u32, u8), u32) {
        let group = if self.inlets[port as usize].profile.global_pause { self.global_group } else { priority };
        let account = self.lanes[self.lane(port, group)].account;
        ((port, group), account.held + account.headroom)
    }
}
