//! Shortest paths. One search serves all the hosts that hang on one switch, and equal sets of ports are stored once.

use std::cmp::Reverse;
use std::collections::HashMap;

use rdmasim_sim::routes::{Attachment, Routes};

use crate::{InputError, Result, Wiring};

/// Bounds the table at 512 MiB.
const MAX_TABLE_ENTRIES: u64 = 1 << 28;
/// Bounds the searches at about a minute.
const MAX_SEARCH_STEPS: u64 = 1 << 34;
const UNSEEN: u32 = u32::MAX;

/// The switch on which a host hangs by its only link.
fn sole_switch(wiring: &Wiring, host: u32) -> Option<(u32, u32)> {
    match wiring.ports(host) {
        [end] if !wiring.is_host(end.peer) => Some((end.peer, end.peer_port)),
        _ => None,
    }
}

/// A breadth-first search over the nodes that have a row, by row number.
struct Search {
    /// Where each row's neighbours, and its scratch space for ports, begin.
    starts: Vec<usize>,
    /// The neighbour's row, and its port that leads back.
    neighbours: Vec<(u32, u32)>,
    /// Each row's distance from the destination, and how many ports lead that way.
    marks: Vec<(u32, u32)>,
    ports: Vec<u32>,
    reached: Vec<u32>,
}

impl Search {
    fn run(&mut self, destination: u32, first_switch_row: u32) {
        self.reached.drain(..).for_each(|row| self.marks[row as usize] = (UNSEEN, 0));
        self.marks[destination as usize].0 = 0;
        self.reached.push(destination);
        let mut next = 0;
        while let Some(&row) = self.reached.get(next) {
            next += 1;
            // Hosts do not forward.
            if row < first_switch_row && row != destination {
                continue;
            }
            let further = self.marks[row as usize].0 + 1;
            for &(neighbour, port) in &self.neighbours[self.starts[row as usize]..self.starts[row as usize + 1]] {
                let (distance, count) = &mut self.marks[neighbour as usize];
                if *distance < further {
                    continue;
                }
                if *count == 0 {
                    *distance = further;
                    self.reached.push(neighbour);
                }
                self.ports[self.starts[neighbour as usize] + *count as usize] = port;
                *count += 1;
            }
        }
    }

    fn ports_of(&self, row: u32) -> &[u32] {
        &self.ports[self.starts[row as usize]..][..self.marks[row as usize].1 as usize]
    }
}

/// Equal next hops are listed as a search from the destination reaches them, taking neighbours by falling `rank`.
pub fn shortest_paths(wiring: &Wiring, rank: impl Fn(u32) -> u32) -> Result<Routes> {
    let has_row = |node: &u32| !wiring.is_host(*node) || sole_switch(wiring, *node).is_none();
    let routed: Vec<u32> = (0..wiring.node_count()).filter(has_row).collect();
    let mut row_of = vec![Routes::NO_ROW; wiring.node_count() as usize];
    (0..).zip(&routed).for_each(|(row, &node)| row_of[node as usize] = row);

    let mut destinations: Vec<u32> = Vec::new();
    let mut group_of = vec![None; routed.len()];
    let attach = |host: u32| {
        let (node, last_port) = sole_switch(wiring, host).unwrap_or((host, 0));
        let row = row_of[node as usize];
        let group = *group_of[row as usize].get_or_insert_with(|| {
            destinations.push(row);
            destinations.len() as u32 - 1
        });
        Attachment { group, last_port }
    };
    let attachments = (0..wiring.host_count()).map(attach).collect();

    let (mut starts, mut neighbours) = (vec![0], Vec::new());
    for &node in &routed {
        let mut ends: Vec<_> = wiring.ports(node).iter().filter(|end| has_row(&end.peer)).collect();
        ends.sort_by_key(|end| Reverse(rank(end.peer)));
        neighbours.extend(ends.iter().map(|end| (row_of[end.peer as usize], end.peer_port)));
        starts.push(neighbours.len());
    }
    let groups = destinations.len();
    if (groups * routed.len()) as u64 > MAX_TABLE_ENTRIES || groups as u64 * neighbours.len() as u64 > MAX_SEARCH_STEPS
    {
        return Err(too_large(format!("{groups} destinations from {} nodes", routed.len())));
    }
    let (marks, ports) = (vec![(UNSEEN, 0); routed.len()], vec![0; neighbours.len()]);
    let mut search = Search { starts, neighbours, marks, ports, reached: Vec::new() };
    let mut routes = Routes {
        attachments,
        rows: row_of.iter().map(|&row| if row == Routes::NO_ROW { row } else { row * groups as u32 }).collect(),
        table: vec![Routes::UNREACHABLE; groups * routed.len()],
        sets: vec![(0, 0); 2],
        ports: Vec::new(),
    };
    let mut sets = PortSets { ids: HashMap::new(), last_used: vec![Routes::UNREACHABLE; routed.len()] };
    for (group, &destination) in destinations.iter().enumerate() {
        search.run(destination, routed.len() as u32 - wiring.switch_count());
        routes.table[destination as usize * groups + group] = Routes::ATTACHED;
        for &row in &search.reached[1..] {
            routes.table[row as usize * groups + group] = sets.intern(&mut routes, row, search.ports_of(row))?;
        }
    }
    Ok(routes)
}

fn too_large(what: String) -> InputError {
    InputError::new(format!("routing {what} is past the limit of the forwarding tables"))
        .fix("use fewer switches, or fewer hosts with more than one link")
}

struct PortSets {
    ids: HashMap<Vec<u32>, u16>,
    /// For each row. The next destination mostly needs the same set, which saves hashing it.
    last_used: Vec<u16>,
}

impl PortSets {
    fn intern(&mut self, routes: &mut Routes, row: u32, ports: &[u32]) -> Result<u16> {
        let last = &mut self.last_used[row as usize];
        let (start, length) = routes.sets[usize::from(*last)];
        if routes.ports[start as usize..][..length as usize] == *ports {
            return Ok(*last);
        }
        *last = match self.ids.get(ports) {
            Some(id) => *id,
            None => {
                let id = u16::try_from(routes.sets.len()).map_err(|_| too_large("over 65,534 sets of ports".into()))?;
                routes.sets.push((routes.ports.len() as u32, ports.len() as u32));
                routes.ports.extend(ports);
                self.ids.insert(ports.to_vec(), id);
                id
            }
        };
        Ok(*last)
    }
}

pub fn reaches(wiring: &Wiring, routes: &Routes, from: u32, to: u32) -> bool {
    let first = sole_switch(wiring, from).map_or(from, |(switch, _)| switch);
    !routes.next_ports(first, to).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generators::{fat_tree, mesh};

    #[test]
    fn a_fat_tree_spreads_on_the_way_up_and_not_down() {
        let wiring = fat_tree(4).unwrap();
        let routes = shortest_paths(&wiring, |node| node).unwrap();
        let choices = |node: &str, host| routes.next_ports(wiring.find(node).unwrap(), host).len();
        assert_eq!(
            [choices("leaf0", 1), choices("leaf0", 2), choices("spine0", 15), choices("core0", 15)],
            [1, 2, 2, 1]
        );
        assert_eq!(wiring.ports(16)[routes.next_ports(16, 1)[0] as usize].peer, 1);
    }

    #[test]
    fn hosts_do_not_forward() {
        let mut line = Wiring::new(["a", "b", "c"].map(String::from), []).unwrap();
        line.connect(0, 1);
        line.connect(1, 2);
        let routes = shortest_paths(&line, |node| node).unwrap();
        assert!(reaches(&line, &routes, 1, 2) && !reaches(&line, &routes, 0, 2));
        assert_eq!(shortest_paths(&mesh(4).unwrap(), |node| node).unwrap().next_ports(3, 1), [1]);
    }
}
