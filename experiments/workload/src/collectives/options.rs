//! A job's keys and its `env`, held against each other and against the hardware.

use rdmasim_input::finding::Finding;
use rdmasim_input::{AtKey, InputError, Result};
use rdmasim_scenario::keys::{Pattern, Traffic};
use rdmasim_scenario::values::Whole;

use super::nccl::{Algorithm, Communicator, Kind, Settings};
use crate::Site;

fn said_twice(key: &str, variable: &str) -> InputError {
    InputError::new(format!("`{key}` and {variable} say the same thing")).fix("keep one of the two").key(key)
}

/// Also gives the site the job's class and its timeout.
pub(crate) fn settings(keys: &mut Traffic, kind: Kind, site: &mut Site) -> Result<Settings> {
    let mut settings = keys.env.as_ref().map_or(Ok(Settings::default()), |env| Settings::read(env, kind)).at("env")?;
    settings.slice = keys.chunk.map(|chunk| chunk.0);
    settings.depth = keys.depth.map(|depth| depth.0 as u32);
    let connections = keys.connections.get_or_insert(Whole(1));
    if connections.0 > 1 {
        if settings.queue_pairs > 1 {
            return Err(said_twice("connections", "NCCL_IB_QPS_PER_CONNECTION"));
        }
        settings.queue_pairs = connections.0 as u32;
        settings.splits = true;
    }
    let common = &mut site.common;
    common.retry = Some(settings.retry);
    // InfiniBand has no DSCP. On Ethernet a DSCP decides the priority, whatever the service level.
    let dscp = settings.dscp.filter(|_| !common.transport.has_infiniband_links());
    let priority = settings.service_level.filter(|_| dscp.is_none());
    if dscp.or(priority).is_some() {
        if common.dscp.or(common.priority).is_some() {
            let key = if common.dscp.is_some() { "dscp" } else { "priority" };
            return Err(said_twice(key, if dscp.is_some() { "NCCL_IB_TC" } else { "NCCL_IB_SL" }));
        }
        common.dscp = dscp;
        common.priority = priority;
    }
    if !settings.passed_over.is_empty() {
        let each = if settings.passed_over.len() > 1 { "each of " } else { "" };
        let what = format!("In `{}`, {each}{}", common.name, settings.passed_over.join(", "));
        let why = "the scenario names the NICs and the routing, and GPUs are taken to reach their NICs directly";
        site.findings.push(Finding::not_applicable(&what, why));
    }
    Ok(settings)
}

/// Why it cannot run, and what to do.
fn obstacle(algorithm: Algorithm, communicator: &Communicator) -> (String, &'static str) {
    let nodes = communicator.node_count();
    match algorithm {
        Algorithm::HalvingDoubling => (
            format!("halving-doubling needs a power of two of servers, and this job has {nodes}"),
            "change `ranks`, or use algorithm = \"auto\"",
        ),
        Algorithm::Nvls => (
            "nvls needs three or more of the job's GPUs in each server, and a switch between them that can reduce"
                .into(),
            "see gpu.nvls, gpu.switch_from and NCCL_NVLS_ENABLE, or use algorithm = \"auto\"",
        ),
        _ if nodes == 1 => ("in-network needs two servers or more".into(), "use algorithm = \"auto\""),
        _ => (
            "in-network needs InfiniBand, with switches that can all reduce".into(),
            "use transport = \"infiniband\" with a switch.model such as quantum-2",
        ),
    }
}

pub(super) fn algorithm(
    keys: &mut Traffic,
    pattern: Pattern,
    kind: Kind,
    communicator: &Communicator,
    site: &mut Site,
) -> Result<Algorithm> {
    let algorithm = *keys.algorithm.get_or_insert(Algorithm::Auto);
    let settings = &communicator.settings;
    if !kind.algorithms().contains(&algorithm) {
        let known: Vec<_> = kind.algorithms().iter().map(|known| known.word()).collect();
        let error = InputError::new(format!("{} has no {} algorithm", pattern.word(), algorithm.word()));
        return Err(error.fix(format!("use {}", known.join(" or "))).key("algorithm"));
    }
    if !communicator.can_run(algorithm) {
        let (cause, fix) = obstacle(algorithm, communicator);
        return Err(InputError::new(cause).fix(fix).key("algorithm"));
    }
    let name = &site.common.name;
    match &settings.algorithms {
        Some(_) if algorithm != Algorithm::Auto => return Err(said_twice("algorithm", "NCCL_ALGO")),
        Some(named) if !communicator.candidates(kind).iter().any(|candidate| named.contains(candidate)) => {
            let why = format!("it names no algorithm that this {} can run", pattern.word());
            site.findings.push(Finding::not_applicable(&format!("In `{name}`, NCCL_ALGO"), &why));
        }
        _ => {}
    }
    if settings.collnet && kind == Kind::AllReduce && !communicator.can_run(Algorithm::InNetwork) {
        let (why, _) = obstacle(Algorithm::InNetwork, communicator);
        site.findings.push(Finding::not_applicable(&format!("In `{name}`, NCCL_COLLNET_ENABLE"), &why));
    }
    Ok(algorithm)
}
