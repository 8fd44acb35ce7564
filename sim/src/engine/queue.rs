//! The frames that wait at a port: first in, first out, linked through their parcels.

use std::hint::select_unpredictable;

use super::{Charge, ParcelId, Parcels};

/// Frames are dealt in turn to this many lists. A parcel then names one well behind it, in time to fetch that.
const LISTS: usize = 4;

/// The head and the tail of a list mean nothing while it is empty.
#[derive(Clone, Copy, Default)]
pub(crate) struct Queue {
    heads: [ParcelId; LISTS],
    tails: [ParcelId; LISTS],
    /// Both wrap.
    pushed: u32,
    popped: u32,
    pub bytes: u32,
}

impl Queue {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.pushed.wrapping_sub(self.popped) as usize
    }

    pub fn has_been_used(&self) -> bool {
        self.pushed != 0
    }

    #[inline(always)]
    pub fn push(&mut self, parcels: &mut Parcels, id: ParcelId, charge: Charge) {
        (parcels[id].charge, parcels[id].next) = (charge, ParcelId::NONE);
        let (list, is_empty) = (self.pushed as usize % LISTS, self.len() < LISTS);
        *select_unpredictable(is_empty, &mut self.heads[list], &mut parcels[self.tails[list]].next) = id;
        self.tails[list] = id;
        self.pushed = self.pushed.wrapping_add(1);
        self.bytes += charge.bytes;
    }

    /// The queue must not be empty.
    #[inline(always)]
    pub fn pop(&mut self, parcels: &Parcels) -> (ParcelId, Charge) {
        let head = &mut self.heads[self.popped as usize % LISTS];
        let (id, parcel) = (*head, &parcels[*head]);
        *head = parcel.next;
        parcels.prefetch(parcel.next);
        self.popped = self.popped.wrapping_add(1);
        self.bytes -= parcel.charge.bytes;
        (id, parcel.charge)
    }

    /// Fetches what the next pops will touch.
    #[inline(always)]
    pub fn prefetch(&self, parcels: &Parcels) {
        self.heads.iter().for_each(|head| parcels.prefetch(*head));
    }

    pub fn charges<'p>(&self, parcels: &'p Parcels) -> impl Iterator<Item = Charge> + use<'p> {
        let (mut rest, count) = (*self, self.len());
        (0..count).map(move |_| rest.pop(parcels).1)
    }
}

#[test]
fn frames_leave_in_the_order_in_which_they_came() {
    let (mut parcels, mut queue) =
        (Parcels::default(), Queue { pushed: u32::MAX, popped: u32::MAX, ..Queue::default() });
    let mut model = std::collections::VecDeque::new();
    for (bytes, pushes) in (1..).zip("++-+++++++---+--+-----+-".chars().map(|step| step == '+')) {
        if pushes {
            let id = parcels.pack(Default::default());
            queue.push(&mut parcels, id, Charge { bytes, account: 0 });
            model.push_back(bytes);
        } else {
            let (id, charge) = queue.pop(&parcels);
            parcels.discard(id);
            assert_eq!(Some(charge.bytes), model.pop_front());
        }
        assert!(queue.charges(&parcels).map(|charge| charge.bytes).eq(model.iter().copied()));
        assert_eq!(queue.bytes, model.iter().sum());
    }
}
