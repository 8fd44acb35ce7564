//! Frames lost on a link.

use rand::RngExt;

use crate::random::{Purpose, Stream, stream};
use crate::units::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Loss {
    pub pattern: LossPattern,
    pub from: Time,
    pub until: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LossPattern {
    /// Each frame, with this probability.
    Random(f64),
    /// Every nth frame.
    Every(u64),
}

pub(super) struct LossProcess {
    /// Each loss, with the frames that it has seen.
    losses: Vec<(Loss, u64)>,
    stream: Stream,
}

impl LossProcess {
    pub fn new(losses: &[Loss], seed: u64, entity: u64) -> Option<LossProcess> {
        (!losses.is_empty()).then(|| LossProcess {
            losses: losses.iter().map(|loss| (*loss, 0)).collect(),
            stream: stream(seed, entity, Purpose::Loss),
        })
    }

    pub fn strikes(&mut self, now: Time, _wire_bytes: u32) -> bool {
        let mut lost = false;
        for (loss, seen) in self.losses.iter_mut().filter(|(loss, _)| (loss.from..loss.until).contains(&now)) {
            *seen += 1;
            lost |= match loss.pattern {
                LossPattern::Random(probability) => self.stream.random::<f64>() < probability,
                LossPattern::Every(period) => seen.is_multiple_of(period),
            };
        }
        lost
    }
}

#[test]
fn periodic_loss_counts_only_frames_within_its_time() {
    let loss = Loss { pattern: LossPattern::Every(3), from: Time(10), until: Time(20) };
    let mut process = LossProcess::new(&[loss], 1, 0).unwrap();
    let lost: Vec<u64> = (0..30).filter(|&time| process.strikes(Time(time), 100)).collect();
    assert_eq!(lost, [12, 15, 18]);
}
