//! How long a window must be when controllers divide full links among connections.
//!
//! What a link carries in all is soon steady, but each share of it drifts and swings for hundreds of milliseconds. A short
//! window shows nothing of that, so it is told from who meets whom. The figures are those of DCQCN, which is the slowest
//! of the controllers that settle.

use std::collections::BTreeMap;

use super::{Doubt, Judge, OF_STATED_ERROR, require};
use crate::engine::Engine;
use crate::probes::every_port;
use crate::run::host_mut;
use crate::skip::watched::WatchedFlow;
use crate::units::Span;

/// A port counts among a connection's bottlenecks if it marks this share of what the worst on its path does.
const OF_MOST_MARKS: f64 = 0.1;
/// A controller that goes by delay or loss keeps its bottleneck busier than this.
const BUSY: f64 = 0.85;
/// A controller that allows so many times a flow's `max_rate` is not what holds it back.
const WELL_ABOVE: f64 = 1.5;
/// A share may yet drift by this much of itself. One with two bottlenecks has been seen to lose 45%.
const MOST_DRIFT: f64 = 0.5;
/// The swings of one share average out to the stated error over this many of the windows that show a drift.
const WINDOWS_OF_SWINGS: f64 = 7.0;

/// A node and its port. Where paths are not fixed there is only [`ANYWHERE`], since any two connections may meet.
type Place = (u32, u32);
const ANYWHERE: Place = (u32::MAX, 0);

/// A sender that its controller holds below what it could send. Rates are in payload a picosecond.
struct Contestant {
    traffic: usize,
    rate: f64,
    to_gain: f64,
    bottlenecks: Vec<Place>,
    /// If not, it carries the requests of a closed loop, and has no goodput of its own in the results.
    is_flow: bool,
    is_erratic: bool,
}

/// The contestants at one bottleneck.
#[derive(Default)]
struct Contest {
    count: usize,
    rates: BTreeMap<usize, f64>,
    /// What its loose shares may give up.
    freed: f64,
}

/// What shares could do to the goodput of one traffic.
#[derive(Clone, Copy, Default)]
struct Stake {
    loss: f64,
    gain: f64,
    /// The sum of the squares of the rates that swing against other traffics.
    swings: f64,
    is_erratic: bool,
}

impl Judge<'_> {
    pub(super) fn shortest_for_shares<'w>(&self, engine: &mut impl Engine<'w>) -> Result<Span, Doubt> {
        let rules = self.rules;
        let mut shortest = Span::ZERO;
        for (traffic, stake) in self.stakes(&self.contestants(engine)).into_iter().enumerate() {
            let goodput = self.window.mean(|batch| batch.goodput[traffic]);
            let shift = stake.loss.max(stake.gain);
            let matters = shift > OF_STATED_ERROR * rules.goodput_error * goodput;
            require(!matters || !stake.is_erratic, Doubt::Erratic)?;
            if matters || (rules.waits_for_every_share && shift > 0.0) {
                let windows = (WINDOWS_OF_SWINGS * stake.swings / goodput.powi(2)).max(1.0);
                shortest = shortest.max(Span((rules.shortest_for_shares.0 as f64 * windows) as u64));
            }
        }
        Ok(shortest)
    }

    /// A share is *loose* if it meets another traffic, or has several bottlenecks. What any other loses goes to its own
    /// traffic, so that counts only where the run waits for every share.
    fn stakes(&self, contestants: &[Contestant]) -> Vec<Stake> {
        let mut contests = BTreeMap::<Place, Contest>::new();
        for one in contestants {
            for place in &one.bottlenecks {
                let contest = contests.entry(*place).or_default();
                contest.count += 1;
                *contest.rates.entry(one.traffic).or_default() += one.rate;
            }
        }
        let mut stakes = vec![Stake::default(); self.world.traffic_count];
        for one in contestants {
            let met = || one.bottlenecks.iter().map(|place| &contests[place]);
            let meets_strangers = met().any(|Contest { rates, .. }| {
                rates.values().sum::<f64>() > (1.0 + self.rules.goodput_error) * rates[&one.traffic]
            });
            let has_rival = one.is_flow && met().any(|contest| contest.count > 1);
            let is_loose = meets_strangers || (has_rival && one.bottlenecks.len() > 1);
            let counts = is_loose || (has_rival && self.rules.waits_for_every_share);
            if !counts {
                continue;
            }
            let stake = &mut stakes[one.traffic];
            stake.loss += MOST_DRIFT * one.rate;
            stake.swings += if meets_strangers { one.rate.powi(2) } else { 0.0 };
            stake.is_erratic |= is_loose && one.is_erratic;
            for place in &one.bottlenecks {
                contests.entry(*place).or_default().freed += MOST_DRIFT * one.rate;
            }
        }
        for one in contestants {
            let shares = one.bottlenecks.iter().map(|place| contests[place].freed / contests[place].count as f64);
            stakes[one.traffic].gain += shares.fold(one.to_gain, f64::min);
        }
        stakes
    }

    fn contestants<'w>(&self, engine: &mut impl Engine<'w>) -> Vec<Contestant> {
        let Judge { window, world, .. } = *self;
        let of_switches = every_port(world).enumerate().filter(|(_, (node, _))| *node as usize >= world.host_count());
        let marks_if_full = |(nth, place): (usize, Place)| {
            let marks = window.mean(|batch| batch.marks[nth]);
            (marks > 0.0 || window.mean(|batch| batch.busy[nth]) > BUSY).then_some((place, marks))
        };
        let full = BTreeMap::from_iter(of_switches.filter_map(marks_if_full));
        let mut contestants = Vec::new();
        for (nth, flow) in window.flows.iter().enumerate() {
            let rate = window.mean(|batch| batch.flows[nth]);
            contestants.extend(self.contestant(engine, flow, rate, &full));
        }
        let closed = Vec::from_iter(self.rules.loads.iter().filter(|load| !load.is_open_loop).map(|load| load.traffic));
        for sender in window.requests.iter().filter(|sender| closed.contains(&world.connection(sender.sender).traffic))
        {
            let rate = sender.sent_since(engine, world) as f64 / self.window_length().0 as f64;
            let contestant = self.contestant(engine, sender, rate, &full);
            contestants.extend(contestant.map(|one| Contestant { is_flow: false, ..one }));
        }
        contestants
    }

    /// `full` has each switch port that may be a bottleneck, with its marks.
    fn contestant<'w>(
        &self,
        engine: &mut impl Engine<'w>,
        flow: &WatchedFlow,
        rate: f64,
        full: &BTreeMap<Place, f64>,
    ) -> Option<Contestant> {
        let world = self.world;
        let profile = world.connection(flow.sender);
        let has_heard_of_marks = flow.cnps_since(engine, world) > 0;
        let heeds_more_than_marks = profile.feedback.is_some() || profile.tcp().is_some() || profile.uet().is_some();
        if rate == 0.0 || full.is_empty() || !(has_heard_of_marks || heeds_more_than_marks) {
            return None;
        }
        let host = host_mut(engine, world.endpoints[flow.sender as usize].host);
        let allowed = host.recovering_rate(flow.sender, self.window.watch().now);
        if allowed.zip(profile.max_rate).is_some_and(|(allowed, cap)| allowed > WELL_ABOVE * cap.0 as f64) {
            return None;
        }
        let mut bottlenecks = Vec::from_iter(world.path(flow.sender).filter(|place| full.contains_key(place)));
        if has_heard_of_marks {
            let most = bottlenecks.iter().map(|place| full[place]).fold(0.0, f64::max);
            bottlenecks.retain(|place| full[place] >= OF_MOST_MARKS * most);
        }
        if profile.sprays() || !world.has_fixed_paths() {
            bottlenecks = vec![ANYWHERE; bottlenecks.len().max(1)];
        }
        bottlenecks.first()?;
        let to_gain = flow.ceiling(world) - rate;
        let is_erratic = profile.is_erratic();
        let traffic = profile.traffic.into();
        let is_held_back = to_gain > self.rules.goodput_error * rate;
        is_held_back.then_some(Contestant { traffic, rate, to_gain, bottlenecks, is_flow: true, is_erratic })
    }
}
