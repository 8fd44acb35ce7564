//! The figures of a summary that candidates are compared by.

use crate::report::Unit;
use crate::results::Summary;

/// A number in `summary.json`. In JSON it is its key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    /// A dotted path.
    pub key: &'static str,
    pub label: &'static str,
    pub unit: Unit,
    /// From the summary's unit to `unit`.
    scale: f64,
    pub(super) more_is_better: bool,
}

impl Metric {
    pub const GOODPUT: Metric =
        Metric { key: "goodput_gbps", label: "goodput", unit: Unit::BitsPerSecond, scale: 1e9, more_is_better: true };
    pub const MEDIAN: Metric = Metric::time("fct_us.p50", "median completion time");
    pub const TAIL: Metric = Metric::time("fct_us.p99", "p99 completion time");
    pub const FAIRNESS: Metric =
        Metric { more_is_better: true, unit: Unit::Number, ..Metric::count("fairness", "fairness") };

    pub const CREDIT_STALLS: Metric = Metric::count("credit_stalls", "credit stalls");
    pub const CORES: Metric = Metric { unit: Unit::Number, ..Metric::count("cpu_cores", "CPU cores, all hosts") };

    /// In the order of the table.
    pub(super) const ALL: &[Metric] = &[
        Metric::GOODPUT,
        Metric::MEDIAN,
        Metric::TAIL,
        Metric::FAIRNESS,
        Metric::count("pause_frames", "pauses"),
        Metric::CREDIT_STALLS,
        Metric::count("ecn_marks", "congestion marks"),
        Metric::count("drops", "drops"),
        Metric::count("retransmitted_packets", "resent packets"),
        Metric::count("timeouts", "timeouts"),
        Metric::CORES,
    ];

    const fn count(key: &'static str, label: &'static str) -> Metric {
        Metric { key, label, unit: Unit::Count, scale: 1.0, more_is_better: false }
    }

    const fn time(key: &'static str, label: &'static str) -> Metric {
        Metric { unit: Unit::Picoseconds, scale: 1e6, ..Metric::count(key, label) }
    }

    /// In its `unit`.
    pub fn of(self, summary: &impl Figures) -> Option<f64> {
        Some(at_path(&summary.json(), self.key)?.as_f64()? * self.scale)
    }

    pub(super) fn write(self, summary: &impl Figures) -> String {
        match self.of(summary) {
            Some(index) if self == Metric::FAIRNESS => format!("{index:.2}"),
            Some(cores) if self == Metric::CORES && 0.0 < cores && cores < 0.01 => "<0.01".into(),
            Some(value) => self.unit.write(value),
            None => "-".into(),
        }
    }
}

/// What a metric can be read from.
pub trait Figures: serde::Serialize {
    fn json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("results have only text for keys")
    }
}

impl Figures for Summary {}
impl Figures for crate::results::TrafficSummary {}

impl serde::Serialize for Metric {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.key)
    }
}

pub(super) fn at_path<'j>(figures: &'j serde_json::Value, key: &str) -> Option<&'j serde_json::Value> {
    key.split('.').try_fold(figures, |within, name| within.get(name))
}
