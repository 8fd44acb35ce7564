//! A host or a switch: the unit that one event may change.

use crate::engine::{Agenda, Event};
use crate::link::Link;
use crate::nic::{Host, Program};
use crate::probes::QueueReading;
use crate::setup::{Device, World};
use crate::switch::Switch;
use crate::units::Time;

pub(crate) enum Node<'w> {
    Host(Host<'w>),
    Switch(Switch<'w>),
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
            })
            .collect()
    }

    #[inline]
    pub fn handle(&mut self, event: &Event, agenda: &mut impl Agenda) {
        match self {
            Node::Host(host) => host.handle(event, agenda),
            Node::Switch(switch) => switch.handle(event, agenda),
        }
    }

    pub fn link(&self, port: u32) -> &Link {
        match self {
            Node::Host(host) => host.link(port),
            Node::Switch(switch) => switch.link(port),
        }
    }

    /// Reads a port's buffers, and starts a new interval for its peak.
    pub fn read_queue(&mut self, port: u32, now: Time) -> QueueReading {
        match self {
            Node::Host(_) => QueueReading::default(),
            Node::Switch(switch) => switch.read_queue(port, now),
        }
    }
}
