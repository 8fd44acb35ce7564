//! An input-buffered switch with credits, as in InfiniBand. A packet holds its input's buffer until its tail has left.

mod policies;
mod queues;

pub use policies::{FecnMarking, HeadOfQueue};

use policies::Channel;
use queues::Queues;

use crate::balance::Balancer;
use crate::engine::{Agenda, Cause, Event};
use crate::link::{LaneProfile, Link, ROOT_REACH, blocks};
use crate::packet::{Packet, flag};
use crate::probes::{DropCause, QueueMeter, QueueReading};
use crate::routes::Router;
use crate::setup::{Classifier, PRIORITIES, World};
use crate::units::Time;

/// Where a packet's credit goes back to.
#[derive(Clone, Copy)]
struct Debt {
    input: u32,
    lane: u8,
    length: u16,
}

struct Port<'w> {
    link: Link,
    classifier: &'w Classifier,
    rules: &'w LaneProfile,
    leaving: Option<Debt>,
    /// The mask of lanes with a packet waiting.
    backlog: u8,
    wake_pending: bool,
    meter: QueueMeter,
}

pub(crate) struct CreditSwitch<'w> {
    world: &'w World,
    id: u32,
    router: Router<'w>,
    balancer: Option<Box<Balancer>>,
    cut_through: bool,
    ports: Vec<Port<'w>>,
    /// Up to the highest that any packet can have.
    lanes: usize,
    channels: Vec<Channel>,
    queues: Queues,
}

impl<'w> CreditSwitch<'w> {
    pub fn new(world: &'w World, id: u32, cut_through: bool, lanes_in_use: u8) -> CreditSwitch<'w> {
        let (specs, lanes) = (&world.nodes[id as usize].ports, PRIORITIES - lanes_in_use.leading_zeros() as usize);
        let port = |(index, spec)| {
            let profile = world.profile_of(spec);
            Port {
                link: Link::new(world, id, index),
                classifier: &profile.classifier,
                rules: profile.lanes.as_ref().expect("its ports have lanes"),
                leaving: None,
                backlog: 0,
                wake_pending: false,
                meter: QueueMeter::default(),
            }
        };
        let (ports, channels) = ((0..).zip(specs).map(port).collect(), vec![Channel::default(); specs.len() * lanes]);
        CreditSwitch {
            world,
            id,
            router: Router::new(world, &world.routes, id),
            balancer: Balancer::of(world, id),
            cut_through,
            ports,
            lanes,
            queues: Queues::new(specs.len(), channels.len()),
            channels,
        }
    }

    #[inline(never)]
    pub fn handle(&mut self, event: &Event, agenda: &mut impl Agenda) {
        let (now, index) = (event.time, event.index);
        match event.cause {
            Cause::Frame | Cause::FrameTail => self.on_packet(event, agenda),
            Cause::Transmit => self.on_transmit(now, index, agenda),
            Cause::Credit => {
                self.ports[index as usize].link.on_credit(event);
                self.wake_if_ready(now, index, agenda);
            }
            Cause::Root => {
                let reach = self.ports[index as usize].link.on_root(event);
                for input in 0..self.ports.len() {
                    let link = &mut self.ports[input].link;
                    if *link.waits_for() == Some(index) && (0..self.lanes as u8).any(|lane| link.is_filling(lane)) {
                        self.tell_root(now, input as u32, index, reach, agenda);
                    }
                }
            }
            Cause::Fault => {
                let condition = self.world.condition(self.id, now);
                self.router = Router::new(self.world, condition.routes, self.id);
                condition.schedule_next(self.id, agenda);
            }
            _ => self.on_head_timer(now, index as usize, agenda),
        }
    }

    #[inline]
    fn channel(&self, port: u32, lane: u8) -> usize {
        port as usize * self.lanes + usize::from(lane)
    }

    #[inline]
    fn on_packet(&mut self, event: &Event, agenda: &mut impl Agenda) {
        let (now, input, packet) = (event.time, event.index, event.packet);
        let state = |port: &Port| (port.meter.bytes(), port.link.busy_until);
        let output = match self.balancer.as_deref_mut() {
            None => self.router.egress_port(&packet),
            balancer => self.router.choose(event, balancer, |port| state(&self.ports[port as usize])),
        };
        let (from, to) = (&self.ports[input as usize].link, &self.ports[output as usize].link);
        if self.cut_through && from.stores_before(to, event, agenda) {
            return;
        }
        let lane = self.ports[input as usize].classifier.priority(packet.marking);
        self.ports[input as usize].link.hold(lane, packet.length);
        let (index, debt) = (self.channel(output, lane), Debt { input, lane, length: packet.length });
        let (port, channel) = (&mut self.ports[output as usize], &mut self.channels[index]);
        if now < channel.discarding_until {
            return self.discard(now, output, debt, agenda);
        }
        if !port.wake_pending && port.link.busy_until <= now && port.link.paused >> lane & 1 == 0 {
            return self.start(now, output, packet, debt, agenda);
        }
        if channel.bytes == 0 {
            channel.head_since = now;
        }
        channel.bytes += u32::from(packet.length);
        port.backlog |= 1 << lane;
        port.meter.add(now, packet.length.into());
        self.queues.push(input, index, packet);
        self.arm_head_timer(index, agenda);
        self.wake_if_ready(now, output, agenda);
        if self.ports[input as usize].link.is_filling(lane) {
            let awaited = self.queues.longest_of(input).map_or(output, |channel| channel / self.lanes as u32);
            self.tell_root(now, input, awaited, ROOT_REACH, agenda);
        }
    }

    #[inline]
    fn tell_root(&mut self, now: Time, input: u32, awaited: u32, reach: u32, agenda: &mut impl Agenda) {
        let port = &self.ports[awaited as usize];
        let root = port.link.root_of_backlog(now, port.meter.bytes());
        let link = &mut self.ports[input as usize].link;
        *link.waits_for() = Some(awaited);
        link.tell_root(now, root, reach, agenda);
    }

    #[inline]
    fn start(&mut self, now: Time, output: u32, packet: Packet, debt: Debt, agenda: &mut impl Agenda) {
        let (index, port) = (self.channel(output, debt.lane), &mut self.ports[output as usize]);
        port.link.send(now, packet, debt.lane, agenda);
        port.leaving = Some(debt);
        self.channels[index].on_sent(now, port.link.paused >> debt.lane & 1 != 0);
        self.wake_if_ready(now, output, agenda);
    }

    #[inline]
    fn on_transmit(&mut self, now: Time, output: u32, agenda: &mut impl Agenda) {
        if let Some(debt) = self.ports[output as usize].leaving.take() {
            self.repay(now, debt, agenda);
        }
        let port = &mut self.ports[output as usize];
        port.wake_pending = false;
        if port.link.signal_due && port.link.busy_until <= now {
            port.link.send_signal(now, agenda);
        }
        let ready = port.backlog & !port.link.paused;
        if ready == 0 || port.link.busy_until > now {
            return self.wake_if_ready(now, output, agenda);
        }
        let lane = port.link.choose(ready);
        let (index, Some((mut packet, debt))) = (self.channel(output, lane), self.dequeue(now, output, lane)) else {
            return;
        };
        let port = &mut self.ports[output as usize];
        port.link.charge(ready, lane, &packet);
        if packet.flags & (flag::ECN_CAPABLE | flag::ECN_MARKED) == flag::ECN_CAPABLE
            && port.rules.marking.as_ref().is_some_and(|rules| self.channels[index].marks(rules, packet.length))
        {
            packet.flags |= flag::ECN_MARKED;
            port.meter.marks += 1;
        }
        self.start(now, output, packet, debt, agenda);
    }

    #[inline]
    fn dequeue(&mut self, now: Time, output: u32, lane: u8) -> Option<(Packet, Debt)> {
        let (index, port) = (self.channel(output, lane), &mut self.ports[output as usize]);
        let (packet, input) = self.queues.pop(index)?;
        self.channels[index].bytes -= u32::from(packet.length);
        port.backlog &= !(u8::from(self.channels[index].bytes == 0) << lane);
        port.meter.remove(now, packet.length.into());
        Some((packet, Debt { input, lane, length: packet.length }))
    }

    #[inline]
    fn repay(&mut self, now: Time, debt: Debt, agenda: &mut impl Agenda) {
        self.ports[debt.input as usize].link.return_credit(now, debt.lane, debt.length, agenda);
        self.wake_if_ready(now, debt.input, agenda);
    }

    fn discard(&mut self, now: Time, output: u32, debt: Debt, agenda: &mut impl Agenda) {
        self.ports[output as usize].link.count_drop(DropCause::HeadOfQueue, debt.lane);
        self.repay(now, debt, agenda);
    }

    #[inline]
    fn arm_head_timer(&mut self, index: usize, agenda: &mut impl Agenda) {
        let channel = &mut self.channels[index];
        if !channel.timer_pending
            && channel.bytes > 0
            && let Some(rules) = self.ports[index / self.lanes].rules.head_of_queue
        {
            channel.timer_pending = true;
            agenda.schedule(Event::timer(
                channel.head_since + rules.lifetime,
                self.id,
                Cause::HeadOfQueue,
                index as u32,
            ));
        }
    }

    fn on_head_timer(&mut self, now: Time, index: usize, agenda: &mut impl Agenda) {
        let (output, lane, channel) =
            ((index / self.lanes) as u32, (index % self.lanes) as u8, &mut self.channels[index]);
        channel.timer_pending = false;
        let expired = |rules: &HeadOfQueue| channel.bytes > 0 && channel.head_since + rules.lifetime <= now;
        if let Some(rules) = self.ports[output as usize].rules.head_of_queue.filter(expired) {
            for _ in 0..if channel.on_expiry(now, &rules) { u32::MAX } else { 1 } {
                let Some((_, debt)) = self.dequeue(now, output, lane) else { break };
                self.discard(now, output, debt, agenda);
            }
        }
        self.arm_head_timer(index, agenda);
    }

    #[inline]
    fn wake_if_ready(&mut self, now: Time, index: u32, agenda: &mut impl Agenda) {
        let port = &mut self.ports[index as usize];
        if !port.wake_pending
            && (port.leaving.is_some() || port.link.signal_due || port.backlog & !port.link.paused != 0)
        {
            port.wake_pending = true;
            agenda.schedule(Event::timer(now.max(port.link.busy_until), self.id, Cause::Transmit, index));
        }
    }

    pub fn link(&self, port: u32) -> &Link {
        &self.ports[port as usize].link
    }

    pub fn read_queue(&mut self, port: u32, now: Time) -> QueueReading {
        self.ports[port as usize].meter.read(now)
    }

    /// For each port, the mask of lanes that have packets waiting for credit.
    pub fn blocked(&self) -> impl Iterator<Item = u8> + '_ {
        self.ports.iter().map(|port| port.backlog & port.link.paused)
    }

    /// The input buffer, as port and lane, and the blocks of each packet that waits for an output.
    pub fn queued_charges(&self, port: u32, lane: u8) -> impl Iterator<Item = ((u32, u8), u32)> + '_ {
        self.queues.waiting(self.channel(port, lane)).map(move |(packet, input)| ((input, lane), blocks(packet.length)))
    }
}
