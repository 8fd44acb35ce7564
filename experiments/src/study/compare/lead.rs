//! The leader's margin over its best rival, which is what `--sensitivity` tries to undo.

use super::scores::TOO_CLOSE;
use super::verdict::Ranking;
use super::{Candidate, Scores};
use crate::results::{Summary, percent};
use crate::study::require::Requirement;
use crate::study::sensitivity::Reading;

impl Ranking<'_> {
    /// How `leader` stands against its best rival on these runs, which are one for each candidate.
    pub fn read(&self, leader: &Candidate, runs: &[&Summary], requirements: &[Requirement]) -> Reading {
        let metric = self.metric;
        let lead = |runs: &[&Summary]| {
            let mut scored: Vec<_> =
                self.all.iter().zip(runs).map(|(each, run)| (&each.name, Scores::of(&[run], requirements))).collect();
            scored.sort_by(|one, other| one.1.rank(&other.1, metric));
            let (_, own) =
                scored.remove(scored.iter().position(|each| *each.0 == leader.name).expect("it is a candidate"));
            let (name, rival) = scored.swap_remove(0);
            let lead = match (rival.faults().cmp(&own.faults()), [&rival, &own].map(|each| each.cost(metric, None))) {
                (std::cmp::Ordering::Equal, [rival, own]) if rival == own => 0.0,
                (std::cmp::Ordering::Equal, [rival, own]) => {
                    (rival - own).signum() * (rival.max(own) / rival.min(own) - 1.0)
                }
                (order, _) => f64::from(order as i8) * f64::INFINITY,
            };
            (lead, name)
        };
        let (before, _) = lead(&self.all.iter().map(|each| &each.summary).collect::<Vec<_>>());
        // A lead that seeds have confirmed stands until it is lost, and a gap that they have not counts for nothing.
        let margin = match (leader.scores.runs.len(), self.best().count()) {
            (1, _) => TOO_CLOSE,
            (_, 1) => 0.0,
            _ => before.abs() + TOO_CLOSE,
        };
        let ((now, rival), own) = (lead(runs), &leader.name);
        let by = if now.is_finite() { format!("by {}", percent(now.abs())) } else { "outright".into() };
        let (verdict, text) = match now {
            _ if now > margin => (own.clone(), format!("{own} leads {rival} {by}")),
            _ if now < -margin => (rival.clone(), format!("{rival} leads {own} {by}")),
            _ => (String::new(), format!("{own} and {rival} are level, {} apart", percent(now.abs()))),
        };
        let danger = if before.abs() <= margin { now.abs() } else { -now * before.signum() };
        Reading { value: Some(now).filter(|lead| lead.is_finite()), text, verdict, danger }
    }
}
