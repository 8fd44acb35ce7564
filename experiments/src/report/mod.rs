//! Pages and plots. A command fills a [`Page`] with [`Block`]s, and [`Chart`], [`Bars`] and [`HeatMap`] each make one.

mod axis;
mod bars;
mod canvas;
mod chart;
mod heat;
mod look;
mod page;

pub use axis::{Axis, Unit};
pub use bars::{Bar, Bars};
pub use chart::{Chart, Series};
pub use heat::HeatMap;
pub use page::{Block, Page};

use crate::results::{Line, Run, Summary};

pub fn of_run(run: &Run, summary: &Summary, _timeline: &[Line]) -> String {
    Page::new(run.design.name(), summary.verdict.clone(), summary.basis()).html()
}
