//! Finds the largest load that meets the targets: bracket, bisect, then look once beyond.

use std::collections::BTreeMap;

use crate::InputError;
use crate::study::require::Check;

/// Loads lie on a fixed ladder, with today's at zero, so that every seed and remedy is tried at the same ones.
pub(super) type Step = i32;
/// Which makes a step 1.1%.
pub(super) const STEPS_TO_DOUBLE: Step = 64;
/// A run far past the limit is slow, so the bracket grows by 41% at a time.
const STRIDE: Step = STEPS_TO_DOUBLE / 2;
/// Loads closer than this, which is 9%, differ as much by chance as by their size.
pub(super) const APART: Step = 8;
/// More load must gain this share of a target's limit to count as having helped.
const REAL_GAIN: f64 = 0.1;

pub(super) enum Trial {
    /// A check for each requirement.
    Ran(Vec<Check>),
    /// The scenario cannot take this load.
    Refused(InputError),
}

impl Trial {
    pub fn checks(&self) -> &[Check] {
        if let Trial::Ran(checks) = self { checks } else { &[] }
    }

    fn is_missed(&self) -> bool {
        self.checks().iter().any(|check| !check.met)
    }

    fn is_met(&self) -> bool {
        matches!(self, Trial::Ran(_)) && !self.is_missed()
    }
}

/// How a search ended. The lesser of two is the worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Reach {
    /// The highest load that met the targets, below the first miss.
    pub met: Option<Step>,
    pub never_missed: bool,
}

impl Reach {
    pub fn is_missed_today(self) -> bool {
        self.met < Some(0)
    }
}

pub(super) struct Search {
    /// It goes this far from today's load, up or down.
    range: Step,
    pub trials: BTreeMap<Step, Trial>,
}

impl Search {
    pub fn new(range: Step) -> Search {
        Search { range, trials: BTreeMap::new() }
    }

    /// The nearest steps on either side of the first miss.
    fn bracket(&self) -> (Option<Step>, Option<Step>) {
        let step = |(step, _): (&Step, &Trial)| *step;
        if self.trials[&0].is_met() {
            let above = self.trials.range(0..).find(|(_, trial)| !trial.is_met()).map(step);
            (self.trials.range(..above.unwrap_or(Step::MAX)).next_back().map(step), above)
        } else {
            let below = self.trials.range(..0).rfind(|(_, trial)| !trial.is_missed()).map(step);
            (below, self.trials.range(below.map_or(Step::MIN, |below| below + 1)..).next().map(step))
        }
    }

    /// `None` once it has ended.
    pub fn next(&self) -> Option<Step> {
        let Some((&highest, _)) = self.trials.last_key_value() else { return Some(0) };
        let is_refused = |step: Step| matches!(self.trials[&step], Trial::Refused(_));
        match self.bracket() {
            (Some(below), None) if below < self.range => Some((below + STRIDE).min(self.range)),
            (None, Some(above)) if above > -self.range => Some((above - 2 * STRIDE).max(-self.range)),
            (Some(below), Some(above))
                if above - below > if is_refused(below) || is_refused(above) { APART } else { 1 } =>
            {
                Some(below.midpoint(above))
            }
            // Bisection takes it that more load never helps. One run further on puts that to the test.
            _ => self.first_miss().filter(|miss| highest < miss + APART).map(|miss| miss + 2 * APART),
        }
    }

    pub fn reach(&self) -> Reach {
        let met = self.bracket().0.filter(|step| self.trials[step].is_met());
        Reach { met, never_missed: self.first_miss().is_none() }
    }

    /// Just above the limit, or today if no load met the targets.
    pub fn first_miss(&self) -> Option<Step> {
        match self.bracket() {
            (Some(below), above) if self.trials[&below].is_met() => above.filter(|step| self.trials[step].is_missed()),
            _ => Some(0),
        }
    }

    /// Why it could not go to the end of its range.
    pub fn refusal(&self) -> Option<&InputError> {
        if let Trial::Refused(error) = &self.trials[&self.bracket().1?] { Some(error) } else { None }
    }

    /// The requirement that fails first, or else the one that comes nearest to it.
    pub fn deciding(&self) -> usize {
        let step = self.first_miss().or(self.reach().met).expect("today's load is met or missed");
        // A limit of zero that holds has no margin, and is no nearer to failing for that.
        let margin = |check: &Check| Some(check.relative_margin()).filter(|margin| *margin != 0.0).unwrap_or(f64::MAX);
        let checks = self.trials[&step].checks().iter().enumerate();
        checks.min_by(|one, other| margin(one.1).total_cmp(&margin(other.1))).map_or(0, |(index, _)| index)
    }

    /// Two loads, of which the higher met the deciding requirement and did clearly better on it.
    pub fn reversal(&self) -> Option<[(Step, &Check); 2]> {
        let deciding = self.deciding();
        let checks = || self.trials.iter().filter_map(|(step, trial)| Some((*step, trial.checks().get(deciding)?)));
        let mut pairs = checks().flat_map(|lower| checks().map(move |higher| [lower, higher]));
        pairs.find(|[(low, before), (high, after)]| {
            let gained = !before.met || after.relative_margin() - before.relative_margin() > REAL_GAIN;
            high - low >= APART && after.met && gained
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::metric::Metric;
    use crate::study::require::Requirement;

    /// Against a maximum of 1. A load with no value is refused.
    fn searched(value_at: impl Fn(Step) -> Option<f64>) -> Search {
        let requirement = Requirement { metric: Metric::TAIL, min: None, max: Some(1.0) };
        let check = |value: f64| {
            let (margin, message) = (Some(1.0 - value), String::new());
            Trial::Ran(vec![Check { requirement, seed: 1, value: Some(value), met: value <= 1.0, margin, message }])
        };
        let mut search = Search::new(320);
        while let Some(step) = search.next() {
            let trial = value_at(step).map_or_else(|| Trial::Refused(InputError::new("too much")), check);
            assert!(search.trials.insert(step, trial).is_none());
        }
        search
    }

    #[test]
    fn every_limit_is_found_to_the_step_in_few_runs() {
        for limit in -320..320 {
            let search = searched(|step| Some(libm::exp2(f64::from(step - limit) / 64.0)));
            assert_eq!(search.reach(), Reach { met: Some(limit), never_missed: false });
            assert_eq!((search.first_miss(), search.reach().is_missed_today()), (Some(limit + 1), limit < 0));
            assert!(search.trials.len() as Step <= 9 + limit.abs() / STRIDE && search.reversal().is_none(), "{limit}");
        }
    }

    #[test]
    fn the_ends_of_the_range_are_no_limits() {
        assert_eq!(searched(|_| Some(0.5)).reach(), Reach { met: Some(320), never_missed: true });
        assert_eq!(searched(|_| Some(2.0)).reach(), Reach { met: None, never_missed: false });
        assert_eq!(searched(|step| (step > -70).then_some(2.0)).reach().met, None);
        let walled = searched(|step| (step < 50).then_some(0.5));
        assert!(walled.reach() == Reach { met: Some(48), never_missed: true } && walled.refusal().is_some());
    }

    #[test]
    fn a_metric_that_recovers_is_noticed() {
        let dip = searched(|step| Some(if (30..40).contains(&step) { 2.0 } else { 0.5 }));
        assert!(dip.reach().met == Some(29) && dip.reversal().is_some());
        assert!(searched(|step| Some(if step < 10 { 2.0 } else { 0.5 })).reversal().is_some());
    }
}
