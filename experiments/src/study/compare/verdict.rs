//! Which candidate is best, by what, and how sure that is.

use rdmasim_topologies::quantity::three_figures;

use super::candidates::TRAFFIC_DIFFERS;
use super::scores::{TOO_CLOSE, part};
use super::{Candidate, Metric, listed};
use crate::finding::Finding;
use crate::report::Unit;
use crate::results::{counted, percent};

/// More would bury the verdict. The table has them all.
const MOST_NAMED: usize = 4;

pub(super) struct Ranking<'c> {
    pub metric: Metric,
    /// Best first. An interrupted candidate is not among them.
    order: Vec<&'c Candidate>,
    pub all: &'c [Candidate],
}

impl<'c> Ranking<'c> {
    /// By `metric`, or else by the usual one.
    pub fn of(all: &'c [Candidate], metric: Option<Metric>) -> Ranking<'c> {
        let mut order: Vec<&Candidate> = all.iter().filter(|candidate| !candidate.was_interrupted()).collect();
        let has_tail = order.iter().any(|candidate| Metric::TAIL.raw(&candidate.scores.mean).is_some());
        let metric = metric.unwrap_or(if has_tail { Metric::TAIL } else { Metric::GOODPUT });
        order.sort_by(|one, other| one.scores.rank(&other.scores, metric));
        Ranking { metric, order, all }
    }

    /// Nobody leads alone, or having broken down, or with nothing to show.
    pub fn leader(&self) -> Option<&'c Candidate> {
        let first = self.order.first().filter(|_| self.order.len() > 1)?;
        (!first.scores.broke_down() && first.scores.cost(self.metric, None).is_finite()).then_some(first)
    }

    pub fn is_among_best(&self, Candidate { scores, .. }: &Candidate) -> bool {
        self.leader().is_some_and(|leader| {
            scores.faults() == leader.scores.faults() && !scores.trails(&leader.scores, self.metric, None)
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
                sentences.extend(self.certainty(leader));
                sentences.extend(self.for_the_money(leader));
                let miss = leader.scores.requirements.iter().find(|check| !check.met);
                sentences.extend(
                    miss.map(|miss| format!("None meets every requirement. For {}: {}", leader.name, miss.message)),
                );
            }
            None if self.order.len() > 1 => {
                let fates = self.order.iter().take(MOST_NAMED).map(|candidate| self.standing(candidate, candidate));
                sentences.push(format!("No candidate is best: {}.", listed(fates)));
            }
            None => {}
        }
        let tuned = self.order.iter().filter(|candidate| !candidate.tuned.0.is_empty()).take(MOST_NAMED);
        let tuned: Vec<_> = tuned.map(|candidate| format!("{} at {}", candidate.name, candidate.tuned)).collect();
        sentences
            .extend((!tuned.is_empty()).then(|| format!("Each is at its own best setting: {}.", tuned.join("; "))));
        if findings.iter().any(|finding| finding.code == TRAFFIC_DIFFERS) {
            sentences.push("The candidates were not offered the same traffic, so this is not like for like.".into());
        }
        sentences
    }

    fn headline(&self, leader: &Candidate) -> String {
        let (best, metric): (Vec<_>, _) = (self.best().collect(), self.metric);
        let [first, last] = [leader, best[best.len() - 1]].map(|candidate| metric.write(&candidate.scores.mean));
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

    /// How sure the gap to the runner-up is.
    fn certainty(&self, leader: &Candidate) -> Option<String> {
        let (seeds, second) = (leader.scores.runs.len(), self.best().nth(1));
        if seeds == 1 {
            let margin = TOO_CLOSE * 100.0;
            return second
                .map(|_| format!("On one seed, a gap under {margin:.0}% is too small to mean anything: try --seeds."));
        }
        let rival =
            second.or(self.order.get(1).copied()).filter(|rival| rival.scores.faults() == leader.scores.faults())?;
        let [low, high] = rival.scores.less(&leader.scores, self.metric, None).ci95?;
        let [low, high] = [low, high].map(|end| self.metric.unit.write(end * self.metric.scale));
        let claim =
            if second.is_some() { "There is no distinguishable difference" } else { "The lead is more than chance" };
        let gap = if low == high {
            format!("{low} on each of")
        } else {
            format!("{low} to {high}, with 95% confidence from")
        };
        let [own, other] = [leader, rival].map(|candidate| candidate.scores.cost(self.metric, None));
        let is_slight = second.is_none() && other <= own * (1.0 + TOO_CLOSE);
        let doubt = if is_slight { " But it is so slight that an assumed figure could undo it." } else { "" };
        Some(format!("{claim}: {} less {} is {gap} {seeds} paired seeds.{doubt}", rival.name, leader.name))
    }

    fn the_rest(&self, leader: &Candidate) -> Option<String> {
        let rest: Vec<_> = self.order.iter().filter(|candidate| !self.is_among_best(candidate)).collect();
        let mut fates: Vec<_> =
            rest.iter().take(MOST_NAMED).map(|candidate| self.standing(candidate, leader)).collect();
        fates.extend((rest.len() > MOST_NAMED).then(|| format!("{} more did worse", rest.len() - MOST_NAMED)));
        (!fates.is_empty()).then(|| format!("{}.", fates.join("; ")))
    }

    fn standing(&self, candidate: &Candidate, leader: &Candidate) -> String {
        let (name, scores, metric) = (&candidate.name, &candidate.scores, self.metric);
        let (value, ratio) = (metric.write(&scores.mean), scores.cost(metric, None) / leader.scores.cost(metric, None));
        let (seeds, unfinished) =
            (scores.runs.len(), scores.runs.iter().filter_map(|run| run["flows"]["unfinished"].as_u64()));
        let over = if seeds > 1 { format!(" over {seeds} seeds") } else { String::new() };
        let is_time = metric.unit == Unit::Picoseconds && !metric.more_is_better;
        match scores.faults() {
            [true, ..] if seeds > 1 => format!("{name} deadlocked on {} of {seeds} seeds", scores.deadlocks),
            [true, ..] => format!("{name} deadlocked"),
            [_, true, _] => format!("{name} failed {}{over}", counted(scores.failed_flows, "flow")),
            [.., true] if !leader.scores.misses() => format!("{name} misses a requirement"),
            _ if !ratio.is_finite() && metric == Metric::GOODPUT => format!("{name} delivered nothing"),
            _ if !ratio.is_finite() && metric == Metric::TAIL => {
                format!("{name} left {} unfinished{over}", counted(unfinished.sum(), "flow"))
            }
            _ if metric.raw(&scores.mean).is_none() => format!("{name} has no such figure"),
            _ if !ratio.is_finite() || !(is_time || metric.more_is_better) => format!("{name} has {value}"),
            _ if self.metric.more_is_better => format!("{name} gives {value}, {} less", percent(1.0 - 1.0 / ratio)),
            _ if ratio < 1.995 => format!("{name} takes {value}, {} longer", percent(ratio - 1.0)),
            _ => format!("{name} takes {value}, {} times as long", three_figures(two_figures(ratio))),
        }
    }

    /// Where another measure, or one traffic by itself, would choose differently from the leader.
    fn exceptions(&self, leader: &Candidate) -> Option<String> {
        let sound = || self.order.iter().copied().filter(|each| each.scores.faults() == leader.scores.faults());
        let upset = |metric: Metric, traffic: Option<&str>| {
            let cost = |candidate: &Candidate| candidate.scores.cost(metric, traffic);
            let best = sound().min_by(|one, other| cost(one).total_cmp(&cost(other)))?;
            let [value, own] = [best, leader].map(|candidate| metric.write(part(&candidate.scores.mean, traffic)));
            let what = traffic.map(|name| format!(" of traffic {name}")).unwrap_or_default();
            let text =
                format!("{} leads in {}{what} ({value}, against {own} for {})", best.name, metric.label, leader.name);
            leader.scores.trails(&best.scores, metric, traffic).then_some(text)
        };
        // Fairness among flows of different sizes and starts says little, so it counts only for streams.
        let has_times = Metric::MEDIAN.raw(&leader.scores.mean).is_some();
        let second = if self.metric == Metric::GOODPUT || !has_times { Metric::FAIRNESS } else { Metric::GOODPUT };
        let overall = [Metric::TAIL, Metric::MEDIAN, second].into_iter().filter_map(|metric| upset(metric, None));
        let traffic = &leader.summary.traffic;
        let by_traffic = traffic.iter().filter(|_| traffic.len() > 1).filter_map(|(name, own)| {
            upset(if own.fct_us.count > 0 { Metric::TAIL } else { Metric::GOODPUT }, Some(name))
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
    let summaries = candidates.iter().map(|candidate| &candidate.summary);
    let mut basis = crate::study::basis(summaries, candidates[0].scores.runs.len());
    let timed_out: Vec<_> = candidates
        .iter()
        .filter(|candidate| candidate.scores.mean["timeouts"].as_f64() > Some(0.0))
        .map(|at| &at.name)
        .collect();
    if !timed_out.is_empty() {
        basis += &format!(" The figures of {} rest on the length of a timeout.", listed(timed_out));
    }
    basis
}
