//! A plan in three lines: when, why, and what to do. And what the reader must know beside them.

use super::Planner;
use super::bottleneck::Kind;
use super::outlook::{Bound, Plan, Status};
use super::remedies::{Remedy, about};
use super::search::{Search, Step};
use super::trials::Studied;
use crate::finding::Finding;
use crate::report::Unit;
use crate::results::{Summary, counted};
use crate::scenario::keys::Survive;
use crate::study::require::Check;

/// Rounded down, so that no one orders late.
fn whole_months(months: f64) -> String {
    if months < 1.0 { "under a month".into() } else { counted(months as u64, "month") }
}

/// Such as `traffic.a.load = 30%`.
fn load_at(planner: &Planner, step: Step) -> String {
    let key = planner.base.load.first();
    format!("{} = {}", key.name, key.unit.write(key.at(step)))
}

fn times_today(planner: &Planner, step: Step) -> String {
    format!("{} ({} times today's)", load_at(planner, step), Unit::Number.write(planner.base.load.factor(step)))
}

pub(super) fn lines(plan: &Plan, planner: &Planner, base: &Studied) -> Vec<String> {
    let mut when = match plan.outlook.status {
        Status::MissedToday => missed_today(plan, planner, base),
        _ if plan.outlook.median.reach.never_missed => never_missed(plan, planner),
        _ => runs_out(plan, planner, base),
    };
    if !plan.steady {
        when += " The metric does not worsen steadily with load, so treat this with care.";
    }
    let why = match &plan.bottleneck {
        Some(found) if found.kind == Kind::Other => format!("No usual bottleneck shows: {}.", found.evidence),
        Some(found) => format!("The first bottleneck is {}: {}.", found.kind.words(), found.evidence),
        None => "No bottleneck showed. Raise plan.search_to to look further.".into(),
    };
    vec![when, why, what_to_do(plan, planner)]
}

/// What comes after a clause, if a failure decides.
fn with_down(base: &Studied, seed: usize) -> String {
    base.worst(seed).failure.as_ref().map_or(String::new(), |failure| format!(" with {} down", failure.name))
}

fn missed_today(plan: &Plan, planner: &Planner, base: &Studied) -> String {
    let reaches = base.reaches();
    let seed = (0..reaches.len()).min_by_key(|seed| reaches[*seed]).expect("there is a seed");
    let missed = base.worst(seed).searches[seed].trials[&0].checks().iter().find(|check| !check.met);
    let how = missed.map_or("", |check| check.message.trim_start_matches("Missed: "));
    let count = reaches.iter().filter(|reach| reach.is_missed_today()).count();
    let seeds =
        if reaches.len() > 1 { format!(", on {count} of {} seeds. At worst", reaches.len()) } else { ":".into() };
    let last = match plan.outlook.early.reach.met {
        Some(step) => format!("It holds up to {}.", times_today(planner, step)),
        None => "No lighter load that was tried meets it either.".into(),
    };
    format!("The target is missed today{}{seeds} {how} {last}", with_down(base, seed))
}

fn never_missed(plan: &Plan, planner: &Planner) -> String {
    let step = plan.outlook.median.reach.met.expect("today's load is met");
    let even = match plan.survive {
        Survive::None => String::new(),
        part => format!(", even with a {} down", part.word()),
    };
    let holds =
        format!("it holds at {}, which is {} away", times_today(planner, step), whole_months(planner.months(step)));
    match plan.outlook.early.months_left {
        Some(months) => format!("On most seeds {holds}{even}. On the worst it is missed in {}.", whole_months(months)),
        None => format!("The target is never missed in the range searched{even}: {holds}."),
    }
}

fn runs_out(plan: &Plan, planner: &Planner, base: &Studied) -> String {
    let (outlook, requirement) = (&plan.outlook, plan.requirement);
    let (step, left, order) = match outlook.median {
        Bound { reach, months_left: Some(left), order_in_months: Some(order), .. } => {
            (reach.met.unwrap_or(0), left, order)
        }
        _ => unreachable!("a limit was found"),
    };
    let month = |bound: &Bound| match (bound.order_in_months, &bound.order_by) {
        (Some(..1.0), _) => "now".into(),
        (Some(_), Some(date)) => date.clone(),
        (Some(months), None) => format!("month {}", months.floor()),
        (None, _) => "beyond the search".into(),
    };
    let [median, early, late] = [&outlook.median, &outlook.early, &outlook.late].map(month);
    let seeds = plan.seeds.len();
    let range = match seeds {
        1 => String::new(),
        _ if early == late => " (on every seed)".into(),
        _ => format!(" ({early} to {late} over {seeds} seeds)"),
    };
    let action = match order {
        ..0.0 => format!("Order now{range}, and it will still be late"),
        ..1.0 => format!("Order now{range}"),
        _ => format!("Order by {median}{range}"),
    };
    let limits = [("at least", requirement.min), ("at most", requirement.max)];
    let limits = limits.iter().filter(|limit| limit.1.is_some());
    let limits: Vec<_> =
        limits.map(|(side, limit)| format!("{side} {}", requirement.metric.write_raw(*limit))).collect();
    format!(
        "{action}: {} stays {} for {}{}, up to {}.",
        plan.metric_in_words(),
        limits.join(" and "),
        whole_months(left),
        with_down(base, plan.median_seed),
        times_today(planner, step)
    )
}

fn what_to_do(plan: &Plan, planner: &Planner) -> String {
    let helpful = || plan.remedies.iter().filter(|remedy| remedy.helps);
    let Some(longest) = helpful().next() else {
        return match plan.outlook.status {
            Status::NeverMissed => "No remedy is needed, so none was tried.",
            _ if planner.remedies.is_empty() => "No remedy was tried. Add a [[candidate]] for each, with its cost.",
            Status::MissedToday => "None of the remedies meets the target today.",
            Status::RunsOut => "None of the remedies makes a gain that can be told from chance.",
        }
        .into();
    };
    let gains = |remedy: &Remedy| {
        let over = if remedy.outlook.median.reach.never_missed { "over " } else { "" };
        format!("gains {over}{}", whole_months(remedy.months_gained.unwrap_or(0.0)))
    };
    let free = helpful().find(|remedy| remedy.cost == Some(0.0));
    let priced = helpful().filter_map(|remedy| Some((remedy, remedy.price_of_a_month()?)));
    let best = priced.min_by(|one, other| one.1.total_cmp(&other.1)).map(|(remedy, _)| remedy);
    let mut sentences = Vec::from_iter(free.map(|free| format!("\"{}\" is free, and {}.", free.name, gains(free))));
    sentences.extend(best.map(|best| {
        let cost = Unit::Count.write(best.cost.unwrap_or(0.0));
        let flip =
            best.flips_at_cost.map_or(String::new(), |price| format!(", and stays best up to about {}", about(price)));
        format!("The best buy is \"{}\": it {} for {cost}{flip}.", best.name, gains(best))
    }));
    if ![free, best].into_iter().flatten().any(|named| named.name == longest.name) {
        sentences.push(format!("\"{}\" lasts longest, and {}.", longest.name, gains(longest)));
    }
    sentences.join(" ")
}

fn searches<'a>(studied: &'a Studied) -> impl Iterator<Item = &'a Search> {
    studied.conditions.iter().flat_map(|condition| &condition.searches)
}

pub(super) fn unsteady(planner: &Planner, studied: &Studied) -> Option<Finding> {
    let [lower, higher] = searches(studied).find_map(Search::reversal)?;
    let (metric, seed) = (lower.1.requirement.metric, lower.1.seed);
    let at = |(step, check): (Step, &Check)| format!("{} at {}", metric.write_raw(check.value), load_at(planner, step));
    let message = format!(
        "For \"{}\", {} does not worsen steadily with load: on seed {seed} it is {}, and {}. The limit given is \
         the first miss found, and there may be others below it. Lengthen the run, or see every load with `sweep`.",
        studied.subject.name,
        metric.key,
        at(lower),
        at(higher)
    );
    Some(Finding::warning("not-steady", message))
}

/// Also the findings of today's run and of each first miss, once for each code.
pub(super) fn caveats(planner: &Planner, base: &Studied, tried: &[Studied], today: &Summary) -> Vec<Finding> {
    let mut findings: Vec<Finding> = tried.iter().filter_map(|studied| unsteady(planner, studied)).collect();
    let search = base.typical().1;
    let values = || search.trials.values().filter_map(|trial| trial.checks().get(search.deciding()));
    if values().all(|check| check.value.is_some() && check.value == values().next().and_then(|first| first.value)) {
        let metric = planner.requirements[search.deciding()].metric.key;
        let message = format!("{metric} was the same at every load tried. Check that plan.vary names what drives it.");
        findings.push(Finding::warning("load-has-no-effect", message));
    }
    let refusal = searches(base).find_map(Search::refusal);
    findings.extend(
        refusal.map(|error| {
            Finding::warning("search-cut-short", format!("The scenario cannot take a higher load. {error}"))
        }),
    );
    if planner.seeds.clone().count() == 1 {
        let message = "This is one seed's answer. Give --seeds 5 for early and late bounds.";
        findings.push(Finding::info("one-seed", message.into()));
    }
    let of_remedies = tried.iter().flat_map(|studied| {
        let named =
            |each: &Finding| Finding { message: format!("{}: {}", studied.subject.name, each.message), ..each.clone() };
        studied.findings.iter().map(named)
    });
    for finding in today.findings.iter().chain(&base.findings).cloned().chain(of_remedies) {
        if findings.iter().all(|known| known.code != finding.code) {
            findings.push(finding);
        }
    }
    findings
}
