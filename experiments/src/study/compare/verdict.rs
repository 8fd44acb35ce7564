//! Which candidate is best, by what, and how sure that is.

use rdmasim_topologies::quantity::three_figures;

use super::candidates::TRAFFIC_DIFFERS;
use super::{Candidate, Metric, listed};
use crate::finding::Finding;
use crate::results::{Outcome, counted};
use crate::scenario::keys::Transport;
use crate::study::metric::Figures;

/// A rule of thumb: another seed, or another guess at an assumed figure, easily moves a result by this much.
const TOO_CLOSE: f64 = 0.05;
/// More would bury the verdict. The table has them all.
const MOST_NAMED: usize = 4;

pub(super) struct Ranking<'c> {
    pub metric: Metric,
    /// Best first. An interrupted candidate is not among them.
    order: Vec<&'c Candidate>,
    all: &'c [Candidate],
}

/// Lower is better, and a figure that is missing is worst.
fn cost(metric: Metric, figures: &impl Figures) -> f64 {
    metric.of(figures).map_or(f64::INFINITY, |value| if metric.more_is_better { 1.0 / value } else { value })
}

fn is_close(cost: f64, least: f64) -> bool {
    cost <= least * (1.0 + TOO_CLOSE)
}

/// No speed makes up for these.
fn breakdown(candidate: &Candidate) -> (bool, bool) {
    (candidate.summary.outcome == Outcome::Deadlock, candidate.summary.flows.failed > 0)
}

impl<'c> Ranking<'c> {
    pub fn of(all: &'c [Candidate]) -> Ranking<'c> {
        let mut order: Vec<&Candidate> = all.iter().filter(|candidate| !candidate.was_interrupted()).collect();
        let has_tail = order.iter().any(|candidate| candidate.summary.fct_us.p99.is_some());
        let metric = if has_tail { Metric::TAIL } else { Metric::GOODPUT };
        order.sort_by(|one, other| {
            let by_cost = || cost(metric, &one.summary).total_cmp(&cost(metric, &other.summary));
            breakdown(one).cmp(&breakdown(other)).then_with(by_cost)
        });
        Ranking { metric, order, all }
    }

    /// Nobody leads alone, or having broken down, or with nothing to show.
    pub fn leader(&self) -> Option<&'c Candidate> {
        let first = self.order.first().filter(|_| self.order.len() > 1)?;
        (breakdown(first) == (false, false) && cost(self.metric, &first.summary).is_finite()).then_some(first)
    }

    pub fn is_among_best(&self, candidate: &Candidate) -> bool {
        self.leader().is_some_and(|leader| {
            breakdown(candidate) == breakdown(leader)
                && is_close(cost(self.metric, &candidate.summary), cost(self.metric, &leader.summary))
        })
    }

    pub fn best(&self) -> impl Iterator<Item = &'c Candidate> {
        self.order.iter().copied().filter(|candidate| self.is_among_best(candidate))
    }

    pub fn sentences(&self, findings: &[Finding]) -> Vec<String> {
        let cut: Vec<_> =
            self.all.iter().filter(|candidate| candidate.was_interrupted()).map(|cut| &cut.name).collect();
        let mut sentences = Vec::new();
        if !cut.is_empty() {
            sentences.push(format!("Interrupted: the figures of {} are partial, and are not ranked.", listed(cut)));
        }
        match self.leader() {
            Some(leader) => {
                sentences.push(self.headline(leader));
                sentences.extend(self.the_rest(leader));
                sentences.extend(self.exceptions(leader));
                let margin =
                    format!("On one seed, a gap under {:.0}% is too small to mean anything.", TOO_CLOSE * 100.0);
                sentences.extend(self.best().nth(1).map(|_| margin));
            }
            None if self.order.len() > 1 => {
                let fates = self.order.iter().take(MOST_NAMED).map(|candidate| self.standing(candidate, candidate));
                sentences.push(format!("No candidate is best: {}.", listed(fates)));
            }
            None => {}
        }
        if findings.iter().any(|finding| finding.code == TRAFFIC_DIFFERS) {
            sentences.push("The candidates were not offered the same traffic, so this is not like for like.".into());
        }
        sentences
    }

    fn headline(&self, leader: &Candidate) -> String {
        let (best, metric): (Vec<_>, _) = (self.best().collect(), self.metric);
        let [first, last] = [leader, best[best.len() - 1]].map(|candidate| metric.write(&candidate.summary));
        if best.len() == 1 {
            return format!("{} is best by {}, at {first}.", leader.name, metric.label);
        }
        let names = listed(best.iter().map(|candidate| &candidate.name));
        let range = match (first == last, metric.more_is_better) {
            (true, _) => first,
            (false, true) => format!("{last} to {first}"),
            (false, false) => format!("{first} to {last}"),
        };
        let claim = if best.len() == self.order.len() { "are level" } else { "are jointly best" };
        format!("{names} {claim} by {}, at {range}.", metric.label)
    }

    fn the_rest(&self, leader: &Candidate) -> Option<String> {
        let rest: Vec<_> = self.order.iter().filter(|candidate| !self.is_among_best(candidate)).collect();
        let mut fates: Vec<_> =
            rest.iter().take(MOST_NAMED).map(|candidate| self.standing(candidate, leader)).collect();
        fates.extend((rest.len() > MOST_NAMED).then(|| format!("{} more did worse", rest.len() - MOST_NAMED)));
        (!fates.is_empty()).then(|| format!("{}.", fates.join("; ")))
    }

    fn standing(&self, candidate: &Candidate, leader: &Candidate) -> String {
        let (name, summary) = (&candidate.name, &candidate.summary);
        let (value, ratio) =
            (self.metric.write(summary), cost(self.metric, summary) / cost(self.metric, &leader.summary));
        match breakdown(candidate) {
            (true, _) => format!("{name} deadlocked"),
            (_, true) => format!("{name} failed {}", counted(summary.flows.failed, "flow")),
            _ if !ratio.is_finite() && self.metric.more_is_better => format!("{name} delivered nothing"),
            _ if !ratio.is_finite() => format!("{name} left {} unfinished", counted(summary.flows.unfinished, "flow")),
            _ if self.metric.more_is_better => format!("{name} gives {value}, {:.0}% less", 100.0 - 100.0 / ratio),
            _ if ratio < 1.995 => format!("{name} takes {value}, {:.0}% longer", 100.0 * ratio - 100.0),
            _ => format!("{name} takes {value}, {} times as long", three_figures(two_figures(ratio))),
        }
    }

    /// Where another measure, or one traffic by itself, would choose differently from the leader.
    fn exceptions(&self, leader: &Candidate) -> Option<String> {
        let sound = || self.order.iter().copied().filter(|candidate| breakdown(candidate) == (false, false));
        let upset = |what: String, metric: Metric, figures: &dyn Fn(&Candidate) -> Option<(f64, String)>| {
            let scored = sound().filter_map(|candidate| Some((figures(candidate)?, &candidate.name)));
            let ((least, value), name) = scored.min_by(|one, other| one.0.0.total_cmp(&other.0.0))?;
            let (own, own_value) = figures(leader)?;
            let (label, leader) = (metric.label, &leader.name);
            (!is_close(own, least))
                .then(|| format!("{name} leads in {label}{what} ({value}, against {own_value} for {leader})"))
        };
        // Fairness among flows of different sizes and starts says little, so it counts only for streams.
        let second = if self.metric == Metric::GOODPUT { Metric::FAIRNESS } else { Metric::GOODPUT };
        let overall = [Metric::MEDIAN, second].into_iter().filter_map(|metric| {
            upset(String::new(), metric, &|candidate| {
                Some((cost(metric, &candidate.summary), metric.write(&candidate.summary)))
            })
        });
        let traffic = &leader.summary.traffic;
        let by_traffic = traffic.iter().filter(|_| traffic.len() > 1).filter_map(|(name, own)| {
            let metric = if own.fct_us.count > 0 { Metric::TAIL } else { Metric::GOODPUT };
            upset(format!(" of traffic {name}"), metric, &|candidate| {
                candidate.summary.traffic.get(name).map(|figures| (cost(metric, figures), metric.write(figures)))
            })
        });
        let found: Vec<String> = overall.chain(by_traffic).take(2).collect();
        (!found.is_empty()).then(|| format!("But {}.", found.join(", and ")))
    }
}

fn two_figures(ratio: f64) -> f64 {
    if ratio < 10.0 { (ratio * 10.0).round() / 10.0 } else { ratio.round() }
}

/// What stands beside the verdict.
pub(super) fn basis(candidates: &[Candidate]) -> String {
    let mut assumed: Vec<_> = candidates
        .iter()
        .flat_map(|candidate| &candidate.summary.assumed_figures)
        .map(|figure| (&figure.part, &figure.key))
        .collect();
    assumed.sort_unstable();
    assumed.dedup();
    let mut basis =
        format!("Unvalidated under congestion, from one seed and {}.", counted(assumed.len() as u64, "assumed figure"));
    if candidates
        .iter()
        .flat_map(|candidate| &candidate.run.design.workload.traffic)
        .any(|plan| plan.transport == Transport::Iwarp)
    {
        basis += " No hardware check of iWARP under congestion exists.";
    }
    let timed_out: Vec<_> =
        candidates.iter().filter(|candidate| candidate.summary.timeouts > 0).map(|at| &at.name).collect();
    if !timed_out.is_empty() {
        basis += &format!(" The figures of {} rest on the length of a timeout.", listed(timed_out));
    }
    basis
}
