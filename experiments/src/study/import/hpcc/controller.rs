//! The HPCC ns-3 simulator's congestion control and marking, as `[congestion]` and `[ecn]`.

use rdmasim_topologies::quantity::{RATE, SIZE, TIME};
use toml::{Table, toml};

use super::config::Config;
use crate::Result;
use crate::scenario::values::MICROSECOND;

/// `rates` are those of the switches' ports. Returns the overrides that all but the first need.
pub(super) fn convert(config: &Config, rates: &[u64], keys: &mut Table, notes: &mut Vec<String>) -> Result<Vec<Table>> {
    let (mode, window) = (config.get("CC_MODE")?, config.get("HAS_WIN")?);
    if window.flag()? {
        return Err(window.unsupported("a window", "set HAS_WIN 0"));
    }
    let paced = config.find("RATE_BOUND").map_or(Ok(true), |entry| entry.flag())?;
    let congestion = match mode.number::<u32>()? {
        3 | 7 | 8 | 10 => return Err(mode.unsupported("this congestion control", "use CC_MODE 1, which is DCQCN")),
        1 if paced && config.get("ENABLE_QCN")?.flag()? => dcqcn(config)?,
        mode => {
            notes.extend(
                (mode == 1).then(|| "With no marking or no pacing DCQCN does nothing, so it is left off.".into()),
            );
            keys.insert("congestion".into(), toml! { algorithm = "none" }.into());
            return Ok(Vec::new());
        }
    };
    keys.extend([("congestion".into(), congestion.into()), ("ecn".into(), marking(config, rates[0])?.into())]);
    let for_rate = |&rate: &u64| {
        let (port_rate, ecn) = (RATE.write(rate), marking(config, rate)?);
        Ok(toml! { nodes = "switches" port_rate = port_rate ecn = ecn })
    };
    rates[1..].iter().map(for_rate).collect()
}

fn marking(config: &Config, rate: u64) -> Result<Table> {
    let [kmin, kmax] = ["KMIN_MAP", "KMAX_MAP"].map(|key| config.get(key)?.for_rate(rate)?.scaled(1000));
    let (kmin, kmax) = (SIZE.write(kmin?), SIZE.write(kmax?));
    let pmax: f64 = config.get("PMAX_MAP")?.for_rate(rate)?.number()?;
    Ok(toml! { kmin = kmin kmax = kmax pmax = pmax mark_on = "dequeue" })
}

fn dcqcn(config: &Config) -> Result<Table> {
    let [increase, alpha, decrease] = ["RP_TIMER", "ALPHA_RESUME_INTERVAL", "RATE_DECREASE_INTERVAL"]
        .map(|key| config.get(key)?.scaled(MICROSECOND).map(|time| TIME.write(time)));
    let [additive, hyper, floor] =
        ["RATE_AI", "RATE_HAI", "MIN_RATE"].map(|key| config.get(key)?.rate().map(|rate| RATE.write(rate)));
    let (increase, alpha, decrease, additive, hyper, floor) = (increase?, alpha?, decrease?, additive?, hyper?, floor?);
    let kept = 1024.0 * (1.0 - config.get("EWMA_GAIN")?.number::<f64>()?);
    let (steps, clamp) = (config.get("FAST_RECOVERY_TIMES")?.number::<u32>()?, config.is_on("CLAMP_TARGET_RATE")?);
    Ok(toml! {
        algorithm = "dcqcn"
        notify = "ack"
        [dcqcn]
        rpg_time_reset = increase
        rpg_byte_reset = "0B"
        rpg_threshold = steps
        rpg_ai_rate = additive
        rpg_hai_rate = hyper
        rpg_min_rate = floor
        dce_tcp_g = kept
        dce_tcp_rtt = alpha
        initial_alpha_value = 1024
        rate_reduce_monitor_period = decrease
        clamp_tgt_rate = clamp
    })
}
