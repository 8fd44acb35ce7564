//! Traffic patterns. Adding one takes its file, its keyword and one line here.

mod file;
mod fixed;
mod poisson;

use rdmasim_sim::units::Time;

use super::{Context, Demand};
use crate::Result;
use crate::scenario::keys::{Pattern, Traffic, allow_only, required};

const COMMON_KEYS: &[&str] = &[
    "name",
    "pattern",
    "enabled",
    "transport",
    "start",
    "priority",
    "dscp",
    "operation",
    "max_rate",
    "message",
    "depth",
];

type Generator = fn(&mut Traffic, &mut Context) -> Result<Vec<Demand>>;

pub(super) fn generate(keys: &mut Traffic, context: &mut Context) -> Result<Vec<Demand>> {
    let pattern = *required(&keys.pattern, "pattern", "\"incast\"", "traffic")?;
    let (generator, own_keys): (Generator, &[&str]) = match pattern {
        Pattern::Incast => (fixed::incast, &["from", "to", "size"]),
        Pattern::Pairs => (fixed::pairs, &["from", "to", "size"]),
        Pattern::Permutation => (fixed::permutation, &["hosts", "size"]),
        Pattern::Poisson => (poisson::generate, &["from", "to", "size", "sizes", "load", "burst", "until"]),
        Pattern::File => (file::generate, &["path", "origin"]),
    };
    allow_only(keys, &[own_keys, COMMON_KEYS], &format!("the {} pattern", pattern.word()))?;
    let demands = generator(keys, context)?;
    if demands.len() > context.room {
        return Err(super::too_many_flows(demands.len() as f64));
    }
    Ok(demands)
}

/// A flow with the traffic's own size and start.
fn demand(keys: &Traffic, source: u32, destination: u32) -> Demand {
    Demand {
        source,
        destination,
        bytes: keys.size.map(|size| size.0),
        start: Time(keys.start().0),
        priority: None,
        udp_port: None,
    }
}
