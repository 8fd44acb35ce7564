//! How each candidate met the traffic, and why it trails. Every clause states a counter, and none is given without it.

use rdmasim_sim::units::Span;

use super::verdict::Ranking;
use super::{Candidate, Metric, listed};
use crate::report::Unit;
use crate::results::{FlowResult, Outcome, PortResult, Status, counted};

/// A cause is named only if it is of at least this share of the gap that it is to explain.
const SHARE_OF_GAP: f64 = 0.5;
/// Shares of time or of packets that differ by less are alike.
const ALIKE: f64 = 0.03;
/// A link that is this busy is a bottleneck.
const FULL: f64 = 0.9;
const MOST_CAUSES: usize = 2;

struct Evidence<'c> {
    candidate: &'c Candidate,
    busiest: PortResult<'c>,
    /// The flows that set the metric: those from the 99th percentile up, or all of them for goodput.
    deciding: Vec<&'c FlowResult>,
    /// Of the data packets that hosts sent.
    resent_share: f64,
    /// The most that a port between two switches was held back, as a share of the run.
    held_in_fabric: f64,
    /// The time to send the deepest queue, in picoseconds.
    longest_wait: f64,
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn time(picoseconds: f64) -> String {
    Unit::Picoseconds.write(picoseconds)
}

fn most(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max)
}

fn slowest(candidate: &Candidate) -> Vec<&FlowResult> {
    let from = candidate.summary.fct_us.p99;
    let is_slow = |flow: &&FlowResult| from.map_or(flow.status != Status::Completed, |from| flow.age.micros() >= from);
    candidate.timed_flows().filter(is_slow).collect()
}

impl<'c> Evidence<'c> {
    fn of(candidate: &'c Candidate, metric: Metric) -> Evidence<'c> {
        let (run, summary) = (&candidate.run, &candidate.summary);
        let is_host = |node| run.design.fabric.wiring.is_host(node);
        let sent: u64 = run.ports().filter(|port| is_host(port.node)).map(|port| port.totals.link.data_frames).sum();
        let in_fabric = run.ports().filter(|port| !is_host(port.node) && !is_host(port.spec.peer));
        let wait = |port: PortResult| port.spec.rate.time_to_send(port.totals.peak_queue.into()).0 as f64;
        Evidence {
            candidate,
            busiest: run
                .ports()
                .rev()
                .max_by(|a, b| a.utilization().total_cmp(&b.utilization()))
                .expect("a flow has a link"),
            deciding: if metric == Metric::TAIL { slowest(candidate) } else { run.flows.iter().collect() },
            resent_share: summary.retransmitted_packets as f64 / sent.max(1) as f64,
            held_in_fabric: most(in_fabric.map(|port| port.paused_share())),
            longest_wait: most(run.ports().map(wait)),
        }
    }

    /// The share of the deciding flows of which this is true.
    fn share(&self, test: impl Fn(&FlowResult) -> bool) -> f64 {
        self.deciding.iter().filter(|flow| test(flow)).count() as f64 / self.deciding.len().max(1) as f64
    }

    /// The mean time that the deciding flows would take on an idle fabric, if all completed.
    fn alone(&self) -> Option<f64> {
        let times = self.deciding.iter().map(|flow| (flow.alone > Span::ZERO).then_some(flow.alone.0 as f64));
        Some(times.sum::<Option<f64>>()? / self.deciding.len().max(1) as f64)
    }

    /// What it did about the load, whatever its place.
    fn conduct(&self) -> String {
        let summary = &self.candidate.summary;
        let signals = [(summary.pause_frames, "pause"), (summary.cnps, "congestion notification")];
        let signals: Vec<_> =
            signals.iter().filter(|signal| signal.0 > 0).map(|&(count, noun)| counted(count, noun)).collect();
        let loss = match (summary.drops, summary.retransmitted_packets) {
            (0, 0) => "lost nothing".into(),
            (0, resent) => format!("lost nothing but resent {}", counted(resent, "packet")),
            (drops, resent) => {
                format!("dropped {} and resent {}", counted(drops, "frame"), Unit::Count.write(resent as f64))
            }
        };
        let brakes = if signals.is_empty() {
            String::new()
        } else {
            format!("held its senders back with {}, ", listed(signals))
        };
        format!(
            "{} {brakes}{loss}, and kept its busiest link ({}) {} busy.",
            self.candidate.name,
            self.candidate.run.design.fabric.port_name(self.busiest.node, self.busiest.port),
            percent(self.busiest.utilization())
        )
    }

    /// What sets it apart from the leader in a way that would make it worse, strongest first.
    fn handicaps(&self, leader: &Evidence, metric: Metric) -> Vec<String> {
        let figures = metric.of(&self.candidate.summary).zip(metric.of(&leader.candidate.summary));
        let (share, time) = figures.map_or((1.0, f64::INFINITY), |(a, b)| ((a - b).abs() / a.max(b), (a - b).abs()));
        let flows = match (metric == Metric::TAIL, self.deciding.len()) {
            (true, 1) => "its slowest flow",
            (true, _) => "its slowest flows",
            (false, _) => "its flows",
        };
        let time = if metric == Metric::TAIL { time } else { f64::INFINITY };
        let gap = Gap { own: self, leader, rival: &leader.candidate.name, flows, share, time };
        let causes =
            [gap.timeouts(), gap.starvation(), gap.repeats(), gap.slower_path(), gap.throttling(), gap.spreading()];
        let found: Vec<String> = causes.into_iter().flatten().take(MOST_CAUSES).collect();
        if found.is_empty() { gap.queueing().into_iter().collect() } else { found }
    }

    /// Times alone tell of the fabric only if the flows are of one size.
    fn same_sizes(&self, other: &Evidence) -> bool {
        let mut sizes = self.deciding.iter().chain(&other.deciding).map(|flow| flow.delivered);
        sizes.next().is_some_and(|first| sizes.all(|size| size == first))
    }
}

/// A candidate against the leader. Each method gives one cause, if the counters bear it out.
struct Gap<'e> {
    own: &'e Evidence<'e>,
    leader: &'e Evidence<'e>,
    rival: &'e str,
    /// Words for the deciding flows.
    flows: &'static str,
    /// Of the larger of the two figures.
    share: f64,
    /// In picoseconds. It is infinite if the metric is no time.
    time: f64,
}

impl Gap<'_> {
    fn is_filled_by(&self, share: f64) -> bool {
        share > ALIKE.max(SHARE_OF_GAP * self.share)
    }

    fn timeouts(&self) -> Option<String> {
        let [own, best] = [self.own, self.leader].map(|evidence| evidence.share(|flow| flow.timeouts > 0));
        let count = counted(self.own.deciding.iter().map(|flow| flow.timeouts).sum(), "timeout");
        (own >= SHARE_OF_GAP && own > best).then(|| format!("{} sat out {count}", self.flows))
    }

    fn starvation(&self) -> Option<String> {
        let is_starved = |flow: &FlowResult| flow.measured == 0 && flow.window.0 < flow.window.1;
        let [own, best] = [self.own, self.leader].map(|evidence| evidence.share(is_starved));
        let count = self.own.deciding.iter().filter(|flow| is_starved(flow)).count();
        self.is_filled_by(own - best).then(|| format!("{count} of its flows delivered nothing in the time measured"))
    }

    fn repeats(&self) -> Option<String> {
        let is_cause = self.is_filled_by(self.own.resent_share - self.leader.resent_share);
        is_cause.then(|| format!("{} of the packets that it sent were repeats", percent(self.own.resent_share)))
    }

    fn slower_path(&self) -> Option<String> {
        let Gap { own, leader, rival, flows, .. } = self;
        let [rate, best_rate] = [own, leader].map(|evidence| evidence.busiest.spec.rate.0 as f64);
        let same_link = (own.busiest.node, own.busiest.port) == (leader.busiest.node, leader.busiest.port);
        if same_link && self.is_filled_by(1.0 - rate / best_rate) {
            let [rate, best_rate] = [rate, best_rate].map(|rate| Unit::BitsPerSecond.write(rate));
            return Some(format!("that link runs at {rate}, against {best_rate} for {rival}"));
        }
        let (alone, best) = own.alone().zip(leader.alone()).filter(|_| own.same_sizes(leader))?;
        (alone - best > SHARE_OF_GAP * self.time).then(|| {
            format!("even on an idle fabric {flows} would take {}, against {} for {rival}", time(alone), time(best))
        })
    }

    fn throttling(&self) -> Option<String> {
        let Gap { own, leader, rival, flows, .. } = self;
        let [notices, best_notices] = [own, leader].map(|at| at.deciding.iter().map(|flow| flow.cnps).sum::<u64>());
        let [busy, best_busy] = [own, leader].map(|evidence| evidence.busiest.utilization());
        if own.share(|flow| flow.cnps > 0) < SHARE_OF_GAP || self.timeouts().is_some() {
            None
        } else if best_busy >= FULL {
            self.is_filled_by(best_busy - busy).then(|| {
                let idle = percent(1.0 - busy);
                format!("congestion control slowed its senders so far that the link stood idle for {idle} of the run")
            })
        } else {
            let (count, best) = (counted(notices, "congestion notification"), Unit::Count.write(best_notices as f64));
            (notices > 2 * best_notices).then(|| format!("{count} slowed {flows}, against {best} for {rival}"))
        }
    }

    /// Backpressure costs nothing while a lone bottleneck stays full, so it counts only if other traffic is in its way.
    fn spreading(&self) -> Option<String> {
        let Gap { own, leader, rival, .. } = self;
        let sharing = own.candidate.run.flows_through(own.busiest.node, own.busiest.port);
        let has_bystanders = sharing < own.candidate.run.flows.len();
        (has_bystanders && self.is_filled_by(own.held_in_fabric - leader.held_in_fabric)).then(|| {
            let [held, best] = [own, leader].map(|evidence| percent(evidence.held_in_fabric));
            format!("backpressure stopped a link between switches for {held} of the run, against {best} for {rival}")
        })
    }

    /// Behind a full link, flows wait as long whether they do so in a switch or in their hosts.
    fn queueing(&self) -> Option<String> {
        let Gap { own, leader, rival, .. } = self;
        let is_cause =
            own.busiest.utilization() < FULL && own.longest_wait - leader.longest_wait > SHARE_OF_GAP * self.time;
        let [wait, best] = [own, leader].map(|evidence| time(evidence.longest_wait));
        is_cause.then(|| format!("its deepest queue was a wait of {wait}, against {best} for {rival}"))
    }
}

/// A few sentences for each candidate.
pub(super) fn explain(candidates: &[Candidate], ranking: &Ranking) -> Vec<String> {
    let leader = ranking.leader().map(|leader| Evidence::of(leader, ranking.metric));
    let of_one = |candidate: &Candidate| {
        if matches!(candidate.summary.outcome, Outcome::Deadlock | Outcome::Interrupted) {
            return format!("{}: {}", candidate.name, candidate.summary.verdict[0]);
        }
        let evidence = Evidence::of(candidate, ranking.metric);
        let Some(leader) = leader.as_ref().filter(|_| !ranking.is_among_best(candidate)) else {
            return evidence.conduct();
        };
        let causes = evidence.handicaps(leader, ranking.metric);
        match &causes[..] {
            [] => format!("{} The counters show no clear cause for its place.", evidence.conduct()),
            _ => format!("{} It trails because {}.", evidence.conduct(), causes.join(", and ")),
        }
    };
    candidates.iter().map(of_one).collect()
}
