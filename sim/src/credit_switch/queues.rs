//! Packets that wait in input buffers, as a queue for each input, output and lane. An output serves inputs in turn.

use std::collections::VecDeque;

use crate::packet::Packet;

struct Queue {
    input: u32,
    packets: VecDeque<Packet>,
}

/// A port and lane are together a `channel`, counted from zero. Only queues that hold something exist.
pub(super) struct Queues {
    queues: Vec<Queue>,
    unused: Vec<u32>,
    /// For each input port, the channel and number of each of its queues.
    of_input: Vec<Vec<(u32, u32)>>,
    /// For each channel, its queues in the order of their turns.
    turns: Vec<VecDeque<u32>>,
}

impl Queues {
    pub fn new(ports: usize, channels: usize) -> Queues {
        Queues {
            queues: Vec::new(),
            unused: Vec::new(),
            of_input: vec![Vec::new(); ports],
            turns: vec![VecDeque::new(); channels],
        }
    }

    #[inline]
    pub fn push(&mut self, input: u32, channel: usize, packet: Packet) {
        let own = &mut self.of_input[input as usize];
        let number = own.iter().find(|queue| queue.0 as usize == channel).map(|queue| queue.1).unwrap_or_else(|| {
            let number = self.unused.pop().unwrap_or_else(|| {
                self.queues.push(Queue { input, packets: VecDeque::new() });
                self.queues.len() as u32 - 1
            });
            self.queues[number as usize].input = input;
            own.push((channel as u32, number));
            self.turns[channel].push_back(number);
            number
        });
        self.queues[number as usize].packets.push_back(packet);
    }

    /// The packet whose turn it is, and its input.
    #[inline]
    pub fn pop(&mut self, channel: usize) -> Option<(Packet, u32)> {
        let number = self.turns[channel].pop_front()?;
        let queue = &mut self.queues[number as usize];
        let packet = queue.packets.pop_front()?;
        if queue.packets.is_empty() {
            self.of_input[queue.input as usize].retain(|own| own.1 != number);
            self.unused.push(number);
        } else {
            self.turns[channel].push_back(number);
        }
        Some((packet, queue.input))
    }

    /// The channel for which most of this input's packets wait.
    #[inline]
    pub fn longest_of(&self, input: u32) -> Option<u32> {
        self.of_input[input as usize]
            .iter()
            .max_by_key(|own| self.queues[own.1 as usize].packets.len())
            .map(|own| own.0)
    }

    pub fn waiting(&self, channel: usize) -> impl Iterator<Item = (&Packet, u32)> {
        let queues = self.turns[channel].iter().map(|number| &self.queues[*number as usize]);
        queues.flat_map(|queue| queue.packets.iter().map(|packet| (packet, queue.input)))
    }
}

#[test]
fn inputs_take_turns_however_much_each_has_waiting() {
    let mut queues = Queues::new(3, 2);
    for (sequence, input) in (0..).zip([0, 0, 0, 2, 2]) {
        queues.push(input, 1, Packet { sequence, ..Packet::default() });
    }
    assert!(queues.pop(0).is_none());
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| queues.pop(1)).map(|next| next.0.sequence)), [0, 3, 1, 4, 2]);
}
