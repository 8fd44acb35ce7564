//! When a client makes requests, and what each asks for.

use rand::RngExt;
use rdmasim_sim::units::{Span, Time};

use super::Plan;
use super::exchange::Kind;
use crate::arrival_clock::{ArrivalClock, Gap};

#[derive(Clone, Copy, Debug)]
pub(super) enum Pace {
    /// This many are outstanding.
    Closed(u32),
    /// Bursts come at random, whatever became of earlier ones.
    Random {
        per_second: f64,
        burst: u32,
    },
    Regular(Span),
}

impl Pace {
    /// `None` for a closed loop.
    pub(crate) fn per_second(self) -> Option<f64> {
        match self {
            Pace::Closed(_) => None,
            Pace::Random { per_second, .. } => Some(per_second),
            Pace::Regular(interval) => Some(1e12 / interval.0 as f64),
        }
    }

    /// How many requests a client makes at one instant.
    fn at_once(self) -> u32 {
        match self {
            Pace::Closed(count) | Pace::Random { burst: count, .. } => count,
            Pace::Regular(_) => 1,
        }
    }
}

/// Nothing that the fabric does reaches these draws, so an open loop offers every candidate the same requests.
#[derive(Clone)]
pub(super) struct Arrivals {
    clock: ArrivalClock,
    /// The client's targets, with those last chosen at the front.
    pub order: Vec<u32>,
}

impl Arrivals {
    pub fn new(plan: &Plan, seed: u64, host: u32, targets: usize) -> Arrivals {
        let gap = match plan.pace {
            Pace::Closed(_) => Gap::Fixed(f64::INFINITY),
            Pace::Random { per_second, burst } => Gap::Exponential { mean: f64::from(burst) * 1e12 / per_second },
            Pace::Regular(interval) => Gap::Fixed(interval.0 as f64),
        };
        Arrivals { clock: ArrivalClock::new(seed, host, plan.start, gap), order: (0..targets as u32).collect() }
    }

    /// On the run's clock. `None` once there are no more.
    pub fn next_at(&self, plan: &Plan) -> Option<Time> {
        Some(self.clock.next_at()).filter(|date| *date < plan.load_until)
    }

    /// How many requests come at that time.
    pub fn take(&mut self, plan: &Plan) -> u32 {
        let epoch = self.clock.epoch();
        self.clock.tick();
        if self.clock.epoch() != epoch {
            self.order.sort_unstable();
        }
        plan.pace.at_once()
    }

    /// Draws the kind and the size of a request, and puts its targets at the front of [`Arrivals::order`].
    pub fn request(&mut self, plan: &Plan, client_is_target: bool) -> (Kind, u32) {
        let random = &mut self.clock.random;
        let kind = if random.random::<f64>() < plan.read_share { Kind::Read } else { Kind::Write };
        let share = random.random();
        let (_, remote_copies) = plan.copies_of(kind, client_is_target);
        for place in 0..remote_copies {
            let pick = random.random_range(place..self.order.len() as u32);
            self.order.swap(place as usize, pick as usize);
        }
        (kind, plan.sizes.as_ref().map_or(0, |sizes| sizes.at(share) as u32))
    }

    /// Leaves out the requests that come before `date`.
    pub fn pass_until(&mut self, date: Time, plan: &Plan, client_is_target: bool) {
        // Requests are drawn after the gap that follows them, so an epoch's stream also serves the last of the one before.
        let mut undrawn = 0;
        if self.clock.leap_towards(date) {
            self.order.sort_unstable();
            undrawn = plan.pace.at_once();
        }
        loop {
            for _ in 0..undrawn {
                self.request(plan, client_is_target);
            }
            if self.clock.next_at() >= date {
                return;
            }
            undrawn = self.take(plan);
        }
    }
}
