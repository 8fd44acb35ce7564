//! The tables that the terminal and the report share. Each has a column for each candidate.

use super::{Candidate, Comparison, Metric};
use crate::report::Unit;
use crate::results::{BlastRadius, FlowCounts};
use crate::study::uncertainty::Spread;

/// Rows of a label and a cell for each candidate.
pub type Grid = Vec<Vec<String>>;

fn completed(flows: &FlowCounts) -> String {
    let [completed, total] = [flows.completed, flows.total].map(|count| Unit::Count.write(count as f64));
    format!("{completed} of {total}")
}

impl Comparison {
    fn row(&self, label: impl Into<String>, cell: impl Fn(&Candidate) -> String) -> Vec<String> {
        [label.into()].into_iter().chain(self.candidates.iter().map(cell)).collect()
    }

    pub fn heading(&self) -> Vec<String> {
        self.row("", |candidate| candidate.name.clone())
    }

    /// A figure that no candidate has is left out.
    pub fn figures(&self) -> Grid {
        let any = |test: &dyn Fn(&Candidate) -> bool| self.candidates.iter().any(test);
        let mut rows = Vec::new();
        if any(&|candidate| candidate.cost.is_some()) {
            rows.push(self.row("cost", |candidate| candidate.cost.map_or("-".into(), |cost| Unit::Count.write(cost))));
        }
        if any(&|candidate| candidate.run.design.workload.flows.iter().any(|flow| flow.demand.bytes.is_some())) {
            rows.push(self.row("flows completed", |candidate| completed(&candidate.summary.flows)));
        }
        if any(&|candidate| candidate.summary.flows.failed > 0) {
            rows.push(self.row("flows failed", |candidate| Unit::Count.write(candidate.summary.flows.failed as f64)));
        }
        if any(&|candidate| candidate.run.faults().next().is_some()) {
            rows.extend(self.blast_radius());
        }
        let chosen = Some(&self.metric).filter(|own| Metric::ALL.iter().all(|usual| usual.key != own.key));
        let known =
            chosen.into_iter().chain(Metric::ALL).filter(|metric| any(&|each| metric.of(&each.scores.mean).is_some()));
        let has_credits = any(&|candidate| candidate.run.has_credits());
        let known = known.filter(|metric| has_credits || **metric != Metric::CREDIT_STALLS);
        for metric in known {
            rows.push(self.row(metric.label, |candidate| metric.write(&candidate.scores.mean)));
            if metric.key == self.metric.key && self.seeds.len() > 1 {
                let spread = |candidate: &Candidate| Spread::of_metric(*metric, &candidate.scores.runs);
                rows.push(self.row("  95% interval", |candidate| spread(candidate).write_interval(*metric)));
                rows.push(self.row("  range", |candidate| spread(candidate).write_range(*metric)));
            }
        }
        let deepest =
            |candidate: &Candidate| candidate.run.ports().map(|port| port.totals.peak_queue).max().unwrap_or(0);
        rows.push(self.row("deepest queue", |candidate| Unit::Bytes.write(deepest(candidate).into())));
        for (index, check) in self.candidates[0].scores.requirements.iter().enumerate() {
            let metric = check.requirement.metric;
            rows.push(self.row(format!("required {}", metric.key), |candidate| {
                let own = &candidate.scores.requirements[index];
                match own.margin {
                    _ if own.met => "met".into(),
                    Some(margin) => format!("missed by {}", metric.unit.write(-margin * metric.scale)),
                    None => "missed".into(),
                }
            }));
        }
        rows
    }

    fn blast_radius(&self) -> [Vec<String>; 5] {
        let row = |label, unit: Unit, figure: fn(&BlastRadius) -> f64| {
            self.row(label, |candidate| unit.write(figure(&candidate.summary.blast_radius)))
        };
        [
            row("hosts hit", Unit::Count, |radius| radius.hosts as f64),
            row("longest hit", Unit::Picoseconds, |radius| radius.duration_us * 1e6),
            row("bystanders hit", Unit::Count, |radius| radius.bystander_hosts as f64),
            row("longest for a bystander", Unit::Picoseconds, |radius| radius.bystander_duration_us * 1e6),
            row("connections failed", Unit::Count, |radius| radius.failed_connections as f64),
        ]
    }

    /// Empty if there is only one traffic. Streams go by goodput, and sized flows by their median and tail.
    pub fn figures_by_traffic(&self) -> Grid {
        let all = self.candidates.iter().flat_map(|candidate| &candidate.summary.traffic);
        let mut is_timed = std::collections::BTreeMap::new();
        all.for_each(|(name, traffic)| *is_timed.entry(name).or_insert(false) |= traffic.fct_us.count > 0);
        let rows = is_timed.iter().filter(|_| is_timed.len() > 1).flat_map(|(name, is_timed)| {
            let metrics: &[Metric] = if *is_timed { &[Metric::MEDIAN, Metric::TAIL] } else { &[Metric::GOODPUT] };
            metrics.iter().map(move |metric| {
                let label = format!("{name}: {}", metric.label.trim_end_matches(" completion time"));
                self.row(label, |candidate| metric.write(&candidate.scores.mean["traffic"][name.as_str()]))
            })
        });
        rows.collect()
    }

    pub fn settings(&self) -> Grid {
        let cell = |value: &Option<String>| value.clone().unwrap_or_else(|| "-".into());
        self.differences
            .iter()
            .map(|row| [row.setting.clone()].into_iter().chain(row.values.iter().map(cell)).collect())
            .collect()
    }

    /// `grid` cut into tables of at most `width` candidates, each with the labels.
    pub fn split(grid: &[Vec<String>], width: usize) -> Vec<Grid> {
        let firsts = (1..grid.first().map_or(0, Vec::len)).step_by(width);
        let cut = |row: &Vec<String>, first: usize| {
            row.iter().take(1).chain(row.iter().skip(first).take(width)).cloned().collect()
        };
        firsts.map(|first| grid.iter().map(|row| cut(row, first)).collect()).collect()
    }
}
