//! When the arrivals of one sender or client come. Their dates follow from the seed alone, so a run that skips time meets
//! the same ones after a jump as a run in packets does.
//!
//! Time is cut into *epochs*, each with a random stream of its own. A jump therefore has only to draw the arrivals of the
//! epoch in which it lands. A Poisson process has no memory, so starting it afresh in each epoch leaves it as it is.

use rand::RngExt;
use rdmasim_sim::random::{Purpose, Stream, stream};
use rdmasim_sim::units::Time;

/// An epoch lasts this many mean gaps.
const GAPS_OF_AN_EPOCH: f64 = 4096.0;

/// Between one arrival and the next, in picoseconds. It may be infinite.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Gap {
    Exponential { mean: f64 },
    Fixed(f64),
}

#[derive(Clone)]
pub(crate) struct ArrivalClock {
    seed: u64,
    entity: u32,
    start: Time,
    gap: Gap,
    epoch: u64,
    /// From the start of the epoch to the next arrival.
    offset: f64,
    /// It gives the gaps, and whatever else is drawn for each arrival.
    pub random: Stream,
}

impl ArrivalClock {
    /// With a fixed gap, the first arrival falls at a random point of one.
    pub fn new(seed: u64, entity: u32, start: Time, gap: Gap) -> ArrivalClock {
        let random = stream(seed, entity.into(), Purpose::Traffic);
        let mut clock = ArrivalClock { seed, entity, start, gap, epoch: 0, offset: 0.0, random };
        clock.offset = match gap {
            Gap::Exponential { .. } => clock.draw_gap(),
            Gap::Fixed(f64::INFINITY) => 0.0,
            Gap::Fixed(gap) => clock.random.random::<f64>() * gap,
        };
        clock.leave_spent_epochs();
        clock
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The date of the next arrival, or [`Time::NEVER`].
    pub fn next_at(&self) -> Time {
        let epochs = if self.epoch == 0 { 0.0 } else { self.epoch as f64 * self.epoch_length() };
        Time(self.start.0.saturating_add((epochs + self.offset) as u64))
    }

    /// Goes on to the arrival after the next.
    pub fn tick(&mut self) {
        self.offset += self.draw_gap();
        self.leave_spent_epochs();
    }

    /// Goes on to the first arrival of the epoch in which `date` lies. Returns false if that is no later epoch.
    pub fn leap_towards(&mut self, date: Time) -> bool {
        let epoch = (date.since(self.start).0 as f64 / self.epoch_length()) as u64;
        let is_later = epoch > self.epoch;
        if is_later {
            self.begin_epoch(epoch);
            self.leave_spent_epochs();
        }
        is_later
    }

    fn epoch_length(&self) -> f64 {
        let (Gap::Exponential { mean: gap } | Gap::Fixed(gap)) = self.gap;
        GAPS_OF_AN_EPOCH * gap
    }

    fn draw_gap(&mut self) -> f64 {
        match self.gap {
            // The least draw is kept above zero, so that an endless gap stays endless.
            Gap::Exponential { mean } => mean * (-libm::log(1.0 - self.random.random::<f64>())).max(f64::MIN_POSITIVE),
            Gap::Fixed(gap) => gap,
        }
    }

    fn leave_spent_epochs(&mut self) {
        while self.offset.is_finite() && self.offset >= self.epoch_length() {
            self.begin_epoch(self.epoch + 1);
        }
    }

    fn begin_epoch(&mut self, epoch: u64) {
        self.epoch = epoch;
        self.random = stream(self.seed, epoch << 32 | u64::from(self.entity), Purpose::Traffic);
        self.offset = match self.gap {
            Gap::Exponential { .. } => self.draw_gap(),
            // The first draw of the first epoch is the phase of all.
            Gap::Fixed(gap) => stream(self.seed, self.entity.into(), Purpose::Traffic).random::<f64>() * gap,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dates(mut clock: ArrivalClock) -> impl Iterator<Item = Time> {
        std::iter::repeat_with(move || {
            let date = clock.next_at();
            clock.tick();
            date
        })
    }

    #[test]
    fn a_leap_meets_the_arrivals_that_ticking_would() {
        for gap in [Gap::Exponential { mean: 1e6 }, Gap::Fixed(1e6)] {
            let clock = ArrivalClock::new(7, 3, Time(5_000), gap);
            let date = Time(30_000_000_000);
            let mut leapt = clock.clone();
            assert!(leapt.leap_towards(date) && !leapt.leap_towards(date));
            let [found, truth] =
                [leapt, clock].map(|clock| Vec::from_iter(dates(clock).skip_while(|at| *at < date).take(10_000)));
            assert_eq!(found, truth);
        }
    }

    #[test]
    fn epochs_leave_the_gaps_as_they_are() {
        let gaps = |gap| {
            let dates = Vec::from_iter(dates(ArrivalClock::new(1, 0, Time::ZERO, gap)).take(200_001));
            Vec::from_iter(dates.windows(2).map(|two| (two[1] - two[0]).0))
        };
        assert!(gaps(Gap::Fixed(1e6)).iter().all(|gap| gap.abs_diff(1_000_000) <= 1));
        let random = gaps(Gap::Exponential { mean: 1e6 });
        let mean = random.iter().sum::<u64>() as f64 / 2e5;
        let above_mean = random.iter().filter(|gap| **gap > 1_000_000).count() as f64 / 2e5;
        assert!((mean / 1e6 - 1.0).abs() < 0.01 && (above_mean - (-1.0_f64).exp()).abs() < 0.005);
    }

    #[test]
    fn an_endless_gap_never_ends() {
        let first_two = |gap| Vec::from_iter(dates(ArrivalClock::new(1, 0, Time(9), gap)).take(2));
        assert_eq!(first_two(Gap::Fixed(f64::INFINITY)), [Time(9), Time::NEVER]);
        assert_eq!(first_two(Gap::Exponential { mean: f64::INFINITY }), [Time::NEVER; 2]);
    }
}
