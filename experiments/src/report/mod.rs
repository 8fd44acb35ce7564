//! Pages and plots.

use crate::results::{Line, Run, Summary};

pub fn of_run(_run: &Run, _summary: &Summary, _timeline: &[Line]) -> String {
    String::new()
}
