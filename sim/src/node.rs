//! A host or a switch: the unit that one event may change.

use crate::credit_switch::CreditSwitch;
use crate::engine::{Agenda, Cause, Event};
use crate::link::Link;
use crate::nic::{Host, Program};
use crate::probes::QueueReading;
use crate::setup::{Device, World};
use crate::switch::Switch;
use crate::units::Time;

pub(crate) enum Node<'w> {
    Host(Host<'w>),
    Switch(Switch<'w>),
    CreditSwitch(CreditSwitch<'w>),
}

impl<'w> Node<'w> {
    pub fn build_all(world: &'w World, programs: Vec<Vec<Box<dyn Program>>>) -> Vec<Node<'w>> {
        let priorities = world.priorities_in_use();
        let mut programs = programs.into_iter();
        (0..)
            .zip(&world.nodes)
            .map(|(id, spec)| match &spec.device {
                Device::Host(nic) => Node::Host(Host::new(world, id, nic, programs.next().unwrap_or_default())),
                Device::Switch(profile) => Node::Switch(Switch::new(world, id, profile, priorities)),
                Device::CreditSwitch { cut_through, .. } => {
                    Node::CreditSwitch(CreditSwitch::new(world, id, *cut_through, priorities))
                }
            })
            .collect()
    }

    #[inline(always)]
    pub fn handle(&mut self, event: &Event, agenda: &mut impl Agenda) {
        match self {
            Node::Host(host) => host.handle(event, agenda),
            Node::Switch(switch) => switch.handle(event, agenda),
            Node::CreditSwitch(switch) => switch.handle(event, agenda),
        }
    }

    /// The events that start its programs, its watchdogs and its faults.
    pub fn first_events(&self, world: &World, id: u32) -> Vec<Event> {
        let ports = 0..world.nodes[id as usize].ports.len() as u32;
        let mut events: Vec<Event> = match self {
            Node::Host(host) => host.first_events().collect(),
            _ => ports.clone().filter_map(|port| self.link(port).first_poll()).collect(),
        };
        let has_faults = !world.incidents_at(id).is_empty() || !world.faults.reroutes.is_empty();
        events.extend((has_faults && !ports.is_empty()).then(|| Event::timer(Time::ZERO, id, Cause::Fault, 0)));
        events
    }

    pub fn link(&self, port: u32) -> &Link {
        match self {
            Node::Host(host) => host.link(port),
            Node::Switch(switch) => switch.link(port),
            Node::CreditSwitch(switch) => switch.link(port),
        }
    }

    /// Reads a port's buffers, and starts a new interval for its peak.
    pub fn read_queue(&mut self, port: u32, now: Time) -> QueueReading {
        match self {
            Node::Host(_) => QueueReading::default(),
            Node::Switch(switch) => switch.read_queue(port, now),
            Node::CreditSwitch(switch) => switch.read_queue(port, now),
        }
    }

    /// What a port's fullest ingress account or lane holds, and the level at which it stops its peer.
    pub fn read_ingress(&mut self, port: u32, now: Time) -> Option<(u32, u64)> {
        match self {
            Node::Host(_) => None,
            Node::Switch(switch) => switch.read_ingress(port, now),
            Node::CreditSwitch(switch) => switch.link(port).fullest_lane().map(|(held, size)| (held, size.into())),
        }
    }

    /// Each port and priority of a switch that has frames waiting on its peer.
    pub fn blocked_queues(&self) -> Vec<(u32, u8)> {
        match self {
            Node::Host(_) => Vec::new(),
            Node::Switch(switch) => switch.blocked_queues().collect(),
            Node::CreditSwitch(switch) => {
                let lanes = |(port, mask): (u32, u8)| {
                    (0..8).filter(move |lane| mask >> lane & 1 != 0).map(move |lane| (port, lane))
                };
                (0..).zip(switch.blocked()).flat_map(lanes).collect()
            }
        }
    }

    /// The ingress account, as port and priority, of each lossless frame in a queue, and what it is charged.
    pub fn queued_charges(&self, port: u32, priority: u8) -> Vec<((u32, u8), u32)> {
        match self {
            Node::Host(_) => Vec::new(),
            Node::Switch(switch) => switch.queued_charges(port, priority).collect(),
            Node::CreditSwitch(switch) => switch.queued_charges(port, priority).collect(),
        }
    }

    /// If a switch holds its peer back until something leaves: the account, and the charges that keep it so by staying.
    pub fn firm_hold(&self, port: u32, priority: u8, now: Time) -> Option<((u32, u8), u32)> {
        match self {
            Node::Host(_) => None,
            Node::Switch(switch) => {
                (switch.link(port).firmly_pausing(now) >> priority & 1 != 0).then(|| switch.account_of(port, priority))
            }
            Node::CreditSwitch(switch) => switch.link(port).starving(priority).map(|blocks| ((port, priority), blocks)),
        }
    }
}
