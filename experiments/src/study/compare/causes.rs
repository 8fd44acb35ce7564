//! How each candidate met the traffic, and why it trails. Every clause states a counter, and none is given without it.

use rdmasim_sim::units::Span;

use super::verdict::Ranking;
use super::{Candidate, Metric, listed};
use crate::report::Unit;
use crate::results::{FlowResult, Outcome, PortResult, Run, Status, counted};

/// A cause is named only if it is of at least this share of the gap that it is to explain.
const SHARE_OF_GAP: f64 = 0.25;
/// Shares of time or of packets that differ by less are alike.
const ALIKE: f64 = 0.03;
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

fn slowest(run: &Run, from: Option<f64>) -> Vec<&FlowResult> {
    let flows = run.design.workload.flows.iter().zip(&run.flows);
    let timed = flows.filter(|(flow, _)| flow.demand.bytes.is_some() && flow.demand.start >= run.design.warmup());
    let is_slow = |flow: &&FlowResult| from.map_or(flow.status != Status::Completed, |from| flow.age.micros() >= from);
    timed.map(|(_, result)| result).filter(is_slow).collect()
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
            deciding: if metric == Metric::TAIL {
                slowest(run, summary.fct_us.p99)
            } else {
                run.flows.iter().collect()
            },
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
        let signals = [(summary.pause_frames, "pause"), (summary.cnps, "congestion notice")];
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
            "It {brakes}{loss}, and kept its busiest link ({}) {} busy.",
            self.candidate.run.design.fabric.port_name(self.busiest.node, self.busiest.port),
            percent(self.busiest.utilization())
        )
    }

    /// What sets it apart from the leader in the way that would make it worse, strongest first.
    fn handicaps(&self, leader: &Evidence, metric: Metric) -> Vec<String> {
        let (summary, rival) = (&self.candidate.summary, &leader.candidate.name);
        let [own, best] = [self, leader].map(|evidence| metric.of(&evidence.candidate.summary));
        // As a share of the larger figure, and in the metric's unit.
        let (gap, lag) = own.zip(best).map_or((1.0, f64::INFINITY), |(a, b)| ((a - b).abs() / a.max(b), (a - b).abs()));
        let matters = |share: f64| share > ALIKE.max(SHARE_OF_GAP * gap);
        let delays = |more: f64| metric == Metric::TAIL && more > SHARE_OF_GAP * lag;
        let flows = match (metric == Metric::TAIL, self.deciding.len()) {
            (true, 1) => "its slowest flow",
            (true, _) => "its slowest flows",
            (false, _) => "its flows",
        };
        let mut found = Vec::new();
        let timed_out = |evidence: &Evidence| evidence.share(|flow| flow.timeouts > 0);
        if timed_out(self) >= SHARE_OF_GAP && timed_out(self) > timed_out(leader) {
            let timeouts = self.deciding.iter().map(|flow| flow.timeouts).sum();
            found.push(format!("{flows} sat out {}", counted(timeouts, "timeout")));
        }
        if matters(self.resent_share - leader.resent_share) {
            found.push(format!("{} of the packets that it sent were repeats", percent(self.resent_share)));
        }
        let [rate, rival_rate] = [self, leader].map(|evidence| evidence.busiest.spec.rate.0 as f64);
        let same_place = (self.busiest.node, self.busiest.port) == (leader.busiest.node, leader.busiest.port);
        if same_place && matters(1.0 - rate / rival_rate) {
            let [rate, rival_rate] = [rate, rival_rate].map(|rate| Unit::BitsPerSecond.write(rate));
            found.push(format!("that link runs at {rate}, against {rival_rate} for {rival}"));
        } else if let Some((alone, rivals)) =
            self.alone().zip(leader.alone()).filter(|(own, best)| delays(own - best) && self.same_sizes(leader))
        {
            found.push(format!(
                "even on an idle fabric {flows} would take {}, against {} for {rival}",
                time(alone),
                time(rivals)
            ));
        }
        let notices = |evidence: &Evidence| evidence.deciding.iter().map(|flow| flow.cnps).sum::<u64>();
        let idles = matters(leader.busiest.utilization() - self.busiest.utilization());
        let is_slowed = self.share(|flow| flow.cnps > 0) >= 0.5 && timed_out(self) < SHARE_OF_GAP;
        if is_slowed && idles {
            found.push(format!(
                "congestion control slowed {flows} while that link had room ({rival} kept its own {} busy)",
                percent(leader.busiest.utilization())
            ));
        } else if is_slowed
            && metric == Metric::TAIL
            && notices(self) > 2 * notices(leader)
            && self.busiest.utilization() < 0.9
        {
            found.push(format!("{} slowed {flows}", counted(notices(self), "congestion notice")));
        }
        // Pauses cost nothing while a lone bottleneck stays full, so they count only where other traffic is in their way.
        let has_bystanders =
            self.candidate.run.flows_through(self.busiest.node, self.busiest.port) < summary.flows.total as usize;
        if has_bystanders && matters(self.held_in_fabric - leader.held_in_fabric) {
            found.push(format!(
                "backpressure spread, and stopped a link between switches for {} of the run, against {} for {rival}",
                percent(self.held_in_fabric),
                percent(leader.held_in_fabric)
            ));
        }
        if found.is_empty() && self.busiest.utilization() < 0.9 && delays(self.longest_wait - leader.longest_wait) {
            found.push(format!(
                "its deepest queue was a wait of {}, against {} for {rival}",
                time(self.longest_wait),
                time(leader.longest_wait)
            ));
        }
        found
    }

    /// Times alone tell of the fabric only if the flows are of one size.
    fn same_sizes(&self, other: &Evidence) -> bool {
        let mut sizes = self.deciding.iter().chain(&other.deciding).map(|flow| flow.delivered);
        sizes.next().is_some_and(|first| sizes.all(|size| size == first))
    }
}

/// A few sentences for each candidate.
pub(super) fn explain(candidates: &[Candidate], ranking: &Ranking) -> Vec<String> {
    let leader = ranking.leader().map(|leader| Evidence::of(leader, ranking.metric));
    let of_one = |candidate: &Candidate| {
        if matches!(candidate.summary.outcome, Outcome::Deadlock | Outcome::Interrupted) {
            return candidate.summary.verdict[0].clone();
        }
        let evidence = Evidence::of(candidate, ranking.metric);
        let Some(leader) = leader.as_ref().filter(|_| !ranking.is_among_best(candidate)) else {
            return evidence.conduct();
        };
        let causes: Vec<_> = evidence.handicaps(leader, ranking.metric).into_iter().take(MOST_CAUSES).collect();
        match &causes[..] {
            [] => format!("{} The counters show no clear cause for its place.", evidence.conduct()),
            _ => format!("{} It trails because {}.", evidence.conduct(), causes.join(", and ")),
        }
    };
    candidates.iter().map(of_one).collect()
}
