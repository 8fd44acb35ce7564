//! Flows that arrive at random at each sender, at a set average load. They are drawn as the run needs them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rand::RngExt;
use rdmasim_formats::traffic::SizeDistribution;
use rdmasim_input::{AtKey, InputError, Result};
use rdmasim_scenario::keys::Traffic;
use rdmasim_scenario::values::Whole;
use rdmasim_sim::random::{Stream, scramble};
use rdmasim_sim::units::{Span, Time};

use super::Listing;
use crate::arrival_clock::{ArrivalClock, Gap};
use crate::site::endless_arrivals;
use crate::{Demand, LastingLoad, Site};

/// So many of the first arrivals are listed, for the checks that look at flows before a run.
pub const FIRST_ARRIVALS: usize = 20_000;

pub(crate) struct Sender {
    pub host: u32,
    pub bits_per_second: f64,
}

/// Each of some hosts may send to each of some others.
pub(crate) struct Reach {
    pub senders: Vec<u32>,
    pub receivers: Vec<u32>,
}

/// Draws a receiver for the sender with this index, if it has any.
type DrawReceiver = dyn Fn(usize, &mut Stream) -> Option<u32> + Send + Sync;

struct Law {
    senders: Vec<Sender>,
    receiver: Box<DrawReceiver>,
    sizes: SizeDistribution,
    burst: u64,
}

impl Law {
    /// Between bursts, in picoseconds.
    fn mean_gap(&self, sender: usize) -> f64 {
        self.sizes.mean() * self.burst as f64 * 8e12 / self.senders[sender].bits_per_second
    }
}

/// Where one sender's draws have come to.
#[derive(Clone)]
struct Progress {
    /// Of its bursts.
    clock: ArrivalClock,
    drawn_of_burst: u64,
    /// Its arrivals so far in the clock's epoch.
    drawn_of_epoch: u16,
}

/// One flow of a sender.
pub(super) struct Draw {
    /// The sender and the receiver.
    pub hosts: [u32; 2],
    pub bytes: u64,
    /// It counts the sender's arrivals, and wraps.
    pub serial: u16,
}

impl Progress {
    fn take(&mut self, law: &Law, index: usize) -> Draw {
        let Progress { clock, drawn_of_burst, drawn_of_epoch } = self;
        let receiver = (law.receiver)(index, &mut clock.random).expect("a sender in the queue has a receiver");
        let bytes = law.sizes.at(clock.random.random());
        let epoch = clock.epoch();
        let serial = (scramble(epoch) as u16).wrapping_add(*drawn_of_epoch);
        *drawn_of_burst = (*drawn_of_burst + 1) % law.burst;
        if *drawn_of_burst == 0 {
            clock.tick();
        }
        *drawn_of_epoch = if clock.epoch() == epoch { drawn_of_epoch.wrapping_add(1) } else { 0 };
        Draw { hosts: [law.senders[index].host, receiver], bytes, serial }
    }

    fn pass_until(&mut self, date: Time, law: &Law, index: usize) {
        if self.clock.leap_towards(date) {
            self.drawn_of_burst = 0;
            self.drawn_of_epoch = 0;
        }
        while self.clock.next_at() < date {
            self.take(law, index);
        }
    }
}

/// The arrivals of one traffic that are still to come. Each sender has draws of its own, which nothing else moves.
#[derive(Clone)]
pub(super) struct Draws {
    law: Arc<Law>,
    senders: Vec<Progress>,
    /// Those that have a receiver, by their next arrival.
    queue: BinaryHeap<Reverse<(Time, usize)>>,
}

impl Draws {
    fn new(law: Law, seed: u64, start: Time) -> Draws {
        let begin = |index: usize| Progress {
            clock: ArrivalClock::new(seed, index as u32, start, Gap::Exponential { mean: law.mean_gap(index) }),
            drawn_of_burst: 0,
            drawn_of_epoch: 0,
        };
        let senders = Vec::from_iter((0..law.senders.len()).map(begin));
        let first = senders.iter().enumerate().filter_map(|(index, Progress { clock, .. })| {
            (law.receiver)(index, &mut clock.random.clone())?;
            Some(Reverse((clock.next_at(), index)))
        });
        Draws { queue: first.collect(), senders, law: Arc::new(law) }
    }

    pub fn next_at(&self) -> Time {
        self.queue.peek().map_or(Time::NEVER, |Reverse((time, _))| *time)
    }

    pub fn take(&mut self) -> Draw {
        let mut first = self.queue.peek_mut().expect("an arrival is due");
        let Reverse((time, index)) = &mut *first;
        let sender = &mut self.senders[*index];
        let draw = sender.take(&self.law, *index);
        *time = sender.clock.next_at();
        draw
    }

    /// Leaves out those that come before `date`.
    pub fn pass_until(&mut self, date: Time) {
        let pass = |Reverse((_, index)): Reverse<(Time, usize)>| {
            let sender = &mut self.senders[index];
            sender.pass_until(date, &self.law, index);
            Reverse((sender.clock.next_at(), index))
        };
        self.queue = std::mem::take(&mut self.queue).into_iter().map(pass).collect();
    }
}

pub(crate) struct Arrivals {
    pub(super) draws: Draws,
    pub(super) reach: Vec<Reach>,
    pub(super) load: LastingLoad,
}

impl Arrivals {
    /// Lists the first of those that come within the run. `receiver` keeps to what `reach` allows.
    pub fn list(
        keys: &mut Traffic,
        site: &mut Site,
        senders: Vec<Sender>,
        reach: Vec<Reach>,
        receiver: impl Fn(usize, &mut Stream) -> Option<u32> + Send + Sync + 'static,
    ) -> Result<Listing> {
        let sizes = match (keys.size, &mut keys.sizes) {
            (Some(size), None) => SizeDistribution::fixed(size.0),
            (None, Some(path)) => SizeDistribution::read(&*site.inputs.read(&mut path.0).at("sizes")?)?,
            _ => {
                let error = InputError::new("arrivals take exactly one of `size` and `sizes`");
                return Err(error.fix("write size = \"100KB\""));
            }
        };
        let until = keys.until.map_or(Time::NEVER, |until| Time(until.0));
        let end = site.arrivals_end(until)?;
        if end == Time::NEVER {
            return Err(endless_arrivals());
        }
        let burst = keys.burst.get_or_insert(Whole(1)).0;
        let law = Law { senders, receiver: Box::new(receiver), sizes, burst };
        let draws = Draws::new(law, site.common.seed, site.common.start);
        let law = &draws.law;
        let bits_per_second: f64 =
            draws.queue.iter().map(|Reverse((_, index))| law.senders[*index].bits_per_second).sum();
        let load = LastingLoad {
            during: site.common.start..until,
            per_second: bits_per_second / 8.0 / law.sizes.mean(),
            places: None,
            mean_bytes: law.sizes.mean(),
            largest_bytes: law.sizes.largest(),
            messages: 1.0,
            least_service: Span::ZERO,
        };
        let mut first = draws.clone();
        let next = || {
            let start = Some(first.next_at()).filter(|start| *start < end)?;
            let Draw { hosts: [source, destination], bytes, .. } = first.take();
            Some(Demand { start, ..site.common.demand(source, destination, Some(bytes)) })
        };
        let demands = std::iter::from_fn(next).take(FIRST_ARRIVALS).collect();
        Ok(Listing { demands, ties: Vec::new(), arrivals: Some(Arrivals { draws, reach, load }) })
    }
}
