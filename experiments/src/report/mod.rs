//! Pages and plots. A command fills a [`Page`] with [`Block`]s, and [`Chart`], [`Bars`] and [`HeatMap`] each make one.

mod axis;
mod bars;
mod canvas;
mod chart;
mod comparison;
mod heat;
mod look;
mod markdown;
mod page;
mod plan;
mod run;
mod series;
mod sweep;
mod topology;
mod trust;
mod uncertainty;

pub use axis::{Axis, Unit};
pub use bars::{Bar, Bars};
pub use chart::Chart;
pub use comparison::of_comparison;
pub use heat::HeatMap;
pub use markdown::export_markdown;
pub use page::{Block, Page};
pub use plan::of_plan;
pub use run::of_run;
pub use series::Series;
pub use sweep::of_sweep;
pub use uncertainty::of_appraisal;

const MOST_FINDINGS: usize = 40;
const LONGEST_SCENARIO: usize = 16_000;
