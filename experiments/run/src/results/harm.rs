//! Finds the hosts that faults cost half their throughput or more, by setting a run beside its baseline.

use std::collections::HashMap;
use std::ops::Range;

use rdmasim_sim::probes::{Activity, ActivityStep, HostActivity};
use rdmasim_sim::setup::World;
use rdmasim_sim::units::{Span, Time};

const SHORTEST_STRETCH: Span = Span::from_micros(100);
/// A stretch must be long enough for this many packets, or the gap between two would pass for a loss.
const FEWEST_PACKETS: f64 = 8.0;
/// A host that has lost one of two equal flows moves exactly half, so the line is drawn just above that.
const HALF: f64 = 0.515;
/// A host that moves nothing for this long is stopped, however little it would have moved.
const SILENCE: Span = Span::from_micros(1000);

/// A loss must be this many times the deviation by which two runs differ anyway, since a run has thousands of stretches.
const DEVIATIONS: f64 = 4.5;

/// How the run without faults ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// It lasted as long as the run with them, or its flows ended sooner.
    Whole,
    /// It was stopped to save time, with its load going on.
    Stopped,
    Deadlocked,
}

/// What the hosts do without the faults, read at the same instants.
pub(super) struct Baseline {
    pub steps: Vec<ActivityStep>,
    /// The hosts of each connection that gave up.
    pub failed: Vec<[u32; 2]>,
    pub ending: Ending,
    pub end: Time,
    /// Whether it has a closed loop, whose requests any fault puts out of step with those of the run.
    pub drifts_apart: bool,
}

pub(super) struct Harm {
    /// For each host, the time for which it was hit.
    pub hit: Vec<Span>,
    /// For each host, when that was.
    pub stretches: Vec<Vec<Range<Time>>>,
    /// The sum of the times, without the connections that end at a jammed host.
    pub among_sound: Span,
    /// One endpoint of each connection that gave up, and does not without the faults.
    pub failed: Vec<u32>,
    pub baseline_end: Time,
}

impl Harm {
    /// `packet` is the largest payload of one packet.
    pub fn of(world: &World, activity: &Activity, end: Time, baseline: &Baseline, packet: u32) -> Harm {
        let start = activity.steps.first().map_or(Time::ZERO, |step| step.from);
        let when_hit = |host: usize, view: View| {
            let steps = steps_of(&baseline.steps, view, host, Time::NEVER);
            let scatter = if baseline.drifts_apart { scatter(&steps) } else { 0.0 };
            let without = Reference { scatter, ..Reference::new(steps, baseline.ending) };
            stretches_hit(start, &steps_of(&activity.steps, view, host, end), &without, packet.into())
        };
        let each_host = |view: View| Vec::from_iter((0..world.host_count()).map(|host| when_hit(host, view)));
        let times = |hosts: &[Vec<Range<Time>>]| Vec::from_iter(hosts.iter().map(|stretches| time_in(stretches)));
        let stretches = each_host(|step| &step.hosts);
        let hit = times(&stretches);
        let is_any_jammed = !world.faults.jammed_hosts.is_empty();
        let apart = if is_any_jammed { times(&each_host(|step| &step.among_sound)) } else { hit.clone() };
        let among_sound = Span(apart.iter().fold(0, |sum, time| time.0.saturating_add(sum)));
        let mut fail_anyway: HashMap<[u32; 2], u32> = HashMap::new();
        baseline.failed.iter().for_each(|hosts| *fail_anyway.entry(*hosts).or_default() += 1);
        let mut failed = activity.failed.clone();
        failed.retain(|endpoint| {
            let end = &world.endpoints[*endpoint as usize];
            let excuses = fail_anyway.get_mut(&[end.host, end.peer_host]).filter(|count| **count > 0);
            excuses.map(|count| *count -= 1).is_none()
        });
        Harm { hit, stretches, among_sound, failed, baseline_end: baseline.end }
    }
}

/// Which of a step's readings to go by.
type View = fn(&ActivityStep) -> &[HostActivity];

/// What one host did in one step.
#[derive(Clone, Copy, Default)]
struct Step {
    length: Span,
    moved: f64,
    has_work: bool,
}

/// The engine may go on a little past the `end` of a run, and that time is left out.
fn steps_of(steps: &[ActivityStep], view: View, host: usize, end: Time) -> Vec<Step> {
    let of_host = |step: &ActivityStep| {
        let HostActivity { moved, has_work } = view(step)[host];
        Step { length: step.until.min(end).since(step.from), moved: moved.into(), has_work }
    };
    steps.iter().map(of_host).collect()
}

fn total_length(steps: &[Step]) -> Span {
    Span(steps.iter().map(|step| step.length.0).sum())
}

/// The variance of the difference between two short steps, for each byte that one moves.
fn scatter(steps: &[Step]) -> f64 {
    let short = steps.windows(2).filter(|two| two.iter().all(|step| step.length == SHORTEST_STRETCH));
    let squares: f64 = short.clone().map(|two| (two[1].moved - two[0].moved).powi(2)).sum();
    squares / short.map(|two| two[0].moved).sum::<f64>().max(1.0)
}

/// One host in the baseline.
struct Reference {
    steps: Vec<Step>,
    ending: Ending,
    /// The first step after the last in which it moved anything.
    idle_from: usize,
    /// Bytes a picosecond, over the later half of the time in which it moved anything.
    last_rate: f64,
    /// The longest that it moved nothing, within that time.
    longest_gap: Span,
    /// See [`scatter`]. It is zero if the two runs stay in step.
    scatter: f64,
}

impl Reference {
    fn new(steps: Vec<Step>, ending: Ending) -> Reference {
        let first = steps.iter().position(|step| step.moved > 0.0).unwrap_or(0);
        let idle_from = steps.iter().rposition(|step| step.moved > 0.0).map_or(0, |last| last + 1);
        let active = &steps[first..idle_from];
        let gaps = active.split(|step| step.moved > 0.0);
        let longest_gap = gaps.map(total_length).max().unwrap_or_default();
        let later = &active[active.len() / 2..];
        let last_rate = later.iter().map(|step| step.moved).sum::<f64>() / total_length(later).0.max(1) as f64;
        // A host whose traffic had ended before the baseline was stopped has no load to go on with.
        let has_ended = total_length(&steps[idle_from..]) > SILENCE.max(longest_gap * 2);
        let is_at_work = steps.last().is_some_and(|step| step.has_work);
        let ending = if ending == Ending::Stopped && has_ended && !is_at_work { Ending::Whole } else { ending };
        Reference { steps, ending, idle_from, last_rate, longest_gap, scatter: 0.0 }
    }

    /// What it moves in the nth step, which has this length.
    fn moved(&self, nth: usize, length: Span) -> f64 {
        match self.steps.get(nth) {
            Some(step) => step.moved,
            None if self.ending == Ending::Stopped => self.last_rate * length.0 as f64,
            None => 0.0,
        }
    }

    /// Whether its traffic is over by the nth step.
    fn is_done(&self, nth: usize) -> bool {
        let is_stuck = match self.steps.get(nth) {
            Some(step) => step.has_work,
            None => self.ending == Ending::Deadlocked && self.steps.last().is_some_and(|step| step.has_work),
        };
        nth >= self.idle_from && !is_stuck
    }
}

/// Marks the steps in which a host is silent for far longer than it ever is in the baseline, as is a rank of a
/// collective that waits for a stalled one.
fn long_silences(steps: &[Step], without: &Reference) -> Vec<bool> {
    let usual = SILENCE.max(without.longest_gap * 2);
    let runs = steps.chunk_by(|one, other| (one.moved == 0.0) == (other.moved == 0.0));
    let mark = |run: &[Step]| std::iter::repeat_n(run[0].moved == 0.0 && total_length(run) >= usual, run.len());
    runs.flat_map(mark).collect()
}

fn time_in(stretches: &[Range<Time>]) -> Span {
    Span(stretches.iter().map(|stretch| (stretch.end - stretch.start).0).sum())
}

/// The steps begin at `start`.
fn stretches_hit(start: Time, steps: &[Step], without: &Reference, packet: f64) -> Vec<Range<Time>> {
    let mut judge = Judge { now: start, scatter: without.scatter, ..Judge::default() };
    // The bytes that the host has yet to move, of those that the baseline has moved.
    let mut backlog = 0.0;
    for (nth, (step, is_silent)) in steps.iter().zip(long_silences(steps, without)).enumerate() {
        let moved_without = without.moved(nth, step.length);
        backlog += moved_without - step.moved;
        let is_behind = backlog > 0.0;
        // A host that is ahead may only have finished a flow sooner.
        let is_held_up = if is_silent { step.has_work || is_behind } else { step.has_work && is_behind };
        if !is_held_up {
            judge.close(false);
            judge.now += step.length;
            continue;
        }
        let expected = if without.is_done(nth) { without.last_rate * step.length.0 as f64 } else { moved_without };
        judge.add(step, expected, is_silent, packet);
    }
    judge.close(false);
    judge.hit
}

/// Joins a host's steps into stretches that are long enough to judge.
#[derive(Default)]
struct Judge {
    scatter: f64,
    length: Span,
    moved: f64,
    expected: f64,
    /// Whether the stretch before this one was hit.
    was_hit: bool,
    /// The end of the last step.
    now: Time,
    hit: Vec<Range<Time>>,
}

impl Judge {
    fn add(&mut self, step: &Step, expected: f64, is_silent: bool, packet: f64) {
        self.now += step.length;
        self.length += step.length;
        self.moved += step.moved;
        self.expected += expected;
        let is_beyond_chance = self.expected - self.moved >= DEVIATIONS * (self.scatter * self.expected).sqrt();
        let is_clear =
            self.expected >= FEWEST_PACKETS * packet && (is_beyond_chance || self.was_hit || !self.has_lost_half());
        let can_tell = is_clear || (is_silent && self.moved == 0.0);
        if self.length >= SHORTEST_STRETCH && self.expected > 0.0 && can_tell {
            self.close(self.has_lost_half());
        }
    }

    fn has_lost_half(&self) -> bool {
        self.moved <= HALF * self.expected
    }

    fn close(&mut self, is_hit: bool) {
        // What is left of a stretch, too short to judge alone, goes with the one before it.
        let counts = is_hit || (self.was_hit && self.has_lost_half());
        let mut hit = std::mem::take(&mut self.hit);
        if counts && self.length > Span::ZERO {
            let start = Time(self.now.0 - self.length.0);
            let joined = hit.pop_if(|last| last.end == start).map_or(start, |last| last.start);
            hit.push(joined..self.now);
        }
        *self = Judge { was_hit: is_hit, now: self.now, scatter: self.scatter, hit, ..Judge::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Steps of 100 us, each with the kilobytes moved. A host has work in all but those of `None`.
    fn steps(kilobytes: &[Option<u32>]) -> Vec<Step> {
        let step = |moved: &Option<u32>| Step {
            length: SHORTEST_STRETCH,
            moved: f64::from(moved.unwrap_or(0)) * 1e3,
            has_work: moved.is_some(),
        };
        kilobytes.iter().map(step).collect()
    }

    fn hit_us(with: &[Option<u32>], without: &[Option<u32>], ending: Ending) -> f64 {
        time_in(&stretches_hit(Time::ZERO, &steps(with), &Reference::new(steps(without), ending), 1000.0)).micros()
    }

    #[test]
    fn a_host_is_hit_while_it_moves_half_or_less() {
        let with = [Some(100), Some(50), Some(0), Some(52), Some(100)];
        assert_eq!(hit_us(&with, &[Some(100); 5], Ending::Whole), 200.0);
    }

    #[test]
    fn a_dip_within_the_scatter_of_a_closed_loop_is_no_hit() {
        let hit = |with: &[Option<u32>]| {
            let without = steps(&[Some(130), Some(90)].repeat(10));
            let without = Reference { scatter: scatter(&without), ..Reference::new(without, Ending::Whole) };
            time_in(&stretches_hit(Time::ZERO, &steps(with), &without, 1000.0)).micros()
        };
        assert_eq!(hit(&[Some(60), Some(130)].repeat(10)), 0.0);
        assert_eq!(hit(&[Some(20); 20]), 2000.0);
    }

    #[test]
    fn what_happens_without_the_fault_too_is_no_hit() {
        let both = [[Some(100); 5], [Some(3); 5], [Some(0); 5], [Some(0); 5], [Some(0); 5]].concat();
        assert_eq!(hit_us(&both, &both, Ending::Whole), 0.0);
        assert_eq!(hit_us(&both, &both[..12], Ending::Deadlocked), 0.0);
    }

    #[test]
    fn a_flow_that_would_have_ended_is_hit_until_it_moves_again() {
        let with = [vec![Some(100)], vec![Some(0); 20], vec![Some(100), None]].concat();
        assert_eq!(hit_us(&with, &[Some(100); 2], Ending::Whole), 2000.0);
    }

    #[test]
    fn the_last_rate_stands_in_once_the_baseline_has_stopped() {
        let with = [[Some(60); 10], [Some(40); 10]].concat();
        assert_eq!(hit_us(&with, &[Some(100); 4], Ending::Stopped), 1000.0);
    }

    #[test]
    fn waiting_counts_only_if_it_is_far_longer_than_usual() {
        let steps_of_a_job = [Some(100), None, None, None].repeat(10);
        let shifted = [vec![None; 2], steps_of_a_job.clone()].concat();
        assert_eq!(hit_us(&shifted, &steps_of_a_job, Ending::Whole), 0.0);
        let stalled = [vec![Some(100)], vec![None; 39]].concat();
        // For the first three of those steps the job would have waited anyway.
        assert_eq!(hit_us(&stalled, &steps_of_a_job, Ending::Whole), 3600.0);
    }
}
