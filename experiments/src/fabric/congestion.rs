//! From `[congestion]` to a controller's settings.

use rdmasim_sim::congestion::{Algorithm, Dcqcn2015Settings, DcqcnSettings, Notification};
use rdmasim_sim::packet::Marking;

use super::transports::Transports;
use crate::finding::Finding;
use crate::scenario::keys::{AlgorithmKind, Dcqcn, Dcqcn2015, Notify, Scenario, Transport};
use crate::scenario::keys_of;
use crate::{AtKey, Result};

/// NVIDIA's firmware holds alpha and its gain as fractions of this.
const FIXED_POINT_ONE: f64 = 1024.0;

/// RoCEv2's or InfiniBand's. TCP keeps its window control within its own state machine.
pub(super) fn resolve(scenario: &mut Scenario, findings: &mut Vec<Finding>) -> Result<(Algorithm, Notification)> {
    let tagged = scenario.wire.as_ref().is_some_and(|wire| wire.vlan().0);
    let transports = Transports::of(scenario);
    let keys = scenario.congestion.get_or_insert_default();
    let asked = *keys.algorithm.insert(transports.algorithm);
    let running = transports.used.iter().map(|transport| transports.algorithm_of(*transport));
    let running: Vec<AlgorithmKind> = running.collect();
    if !running.contains(&asked) {
        let why = format!("{} cannot run it, and runs {}", transports.used[0].word(), running[0].word());
        findings.push(Finding::not_applicable(&format!("congestion.algorithm = \"{}\"", asked.word()), &why));
    }
    let has_roce = transports.has(Transport::RoceV2);
    let kind = if has_roce { transports.algorithm_of(Transport::RoceV2) } else { running[0] };
    let own_table = kind.word().replace('-', "_");
    for key in keys_of(keys) {
        let is_table = AlgorithmKind::ALL.iter().any(|other| other.word().replace('-', "_") == key);
        if key != "algorithm" && key != own_table && (is_table || kind == AlgorithmKind::None || !has_roce) {
            findings.push(Finding::not_applicable(
                &format!("congestion.{key}"),
                &format!("the algorithm is {}", kind.word()),
            ));
        }
    }
    let (algorithm, interval, deferred) = match kind {
        AlgorithmKind::None | AlgorithmKind::NewReno | AlgorithmKind::Dctcp => {
            return Ok((Algorithm::None, Notification::None));
        }
        AlgorithmKind::IbCc => {
            return super::infiniband::controller(keys.ib_cc.get_or_insert_default()).at("congestion.ib_cc");
        }
        AlgorithmKind::Dcqcn => {
            let keys = keys.dcqcn.get_or_insert_default();
            (dcqcn(keys), keys.min_time_between_cnps().span(), false)
        }
        AlgorithmKind::Dcqcn2015 => {
            let keys = keys.dcqcn_2015.get_or_insert_default();
            (dcqcn_2015(keys), keys.cnp_interval().span(), true)
        }
    };
    keys.fill_defaults();
    let marking = Marking { dscp: keys.cnp_dscp().0 as u8, pcp: if tagged { keys.cnp_802p_prio().0 as u8 } else { 0 } };
    Ok((
        algorithm,
        if keys.notify() == Notify::Ack {
            Notification::Echo
        } else {
            Notification::Cnp { marking, interval, deferred }
        },
    ))
}

fn dcqcn(keys: &mut Dcqcn) -> Algorithm {
    keys.fill_defaults();
    Algorithm::Dcqcn(DcqcnSettings {
        increase_period: keys.rpg_time_reset().span(),
        increase_bytes: Some(keys.rpg_byte_reset().0).filter(|bytes| *bytes > 0),
        fast_recovery_steps: keys.rpg_threshold().0 as u32,
        additive_step: keys.rpg_ai_rate().0 as f64,
        hyper_step: keys.rpg_hai_rate().0 as f64,
        cut_per_alpha: FIXED_POINT_ONE / f64::from(1 << keys.rpg_gd().0),
        least_kept: keys.rpg_min_dec_fac().0,
        min_rate: keys.rpg_min_rate().0 as f64,
        max_rate: keys.rpg_max_rate.map(|rate| rate.rate()),
        rate_on_first_cnp: keys.rate_to_set_on_first_cnp.map(|rate| rate.0 as f64),
        gain: 1.0 - keys.dce_tcp_g().0 / FIXED_POINT_ONE,
        alpha_period: keys.dce_tcp_rtt().span(),
        initial_alpha: keys.initial_alpha_value().0 as f64 / FIXED_POINT_ONE,
        decrease_period: keys.rate_reduce_monitor_period().span(),
        always_clamp: keys.clamp_tgt_rate().0,
        clamp_after_timer: keys.clamp_tgt_rate_after_time_inc().0,
    })
}

fn dcqcn_2015(keys: &mut Dcqcn2015) -> Algorithm {
    keys.fill_defaults();
    Algorithm::Dcqcn2015(Dcqcn2015Settings {
        gain: keys.g().0,
        alpha_period: keys.alpha_timer().span(),
        increase_period: keys.rate_timer().span(),
        increase_bytes: keys.byte_counter().0,
        fast_recovery_steps: keys.fast_recovery_steps().0 as u32,
        additive_step: keys.rate_ai().0 as f64,
        hyper_step: keys.rate_hai().0 as f64,
        min_rate: keys.min_rate().0 as f64,
    })
}
