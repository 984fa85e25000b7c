//! Keeps the nodes of a group of edges on those edges.

use foldhash::HashMap;

use super::{FLAT, Mobility, less, sine};
use crate::element::{Point, cross, dot};

fn unit(vector: Point) -> Point {
    vector.map(|x| x / dot(vector, vector).sqrt())
}

/// The normals of two planes that meet in a line of this direction.
pub(super) fn normals(direction: Point) -> [Point; 2] {
    let least = (0..3).min_by(|&a, &b| direction[a].abs().total_cmp(&direction[b].abs()));
    let first = unit(cross(direction, [0, 1, 2].map(|d| f64::from(Some(d) == least))));
    [first, cross(direction, first)]
}

impl Mobility<'_> {
    /// Lets the nodes of one group's edges slide where it is straight. Its ends, forks, bends and
    /// curves are fixed.
    pub fn slide_along(&mut self, edges: &[Vec<u32>]) {
        let mut n_edges_at: HashMap<u32, usize> = HashMap::default();
        for nodes in edges {
            for end in [nodes[0], nodes[nodes.len() - 1]] {
                *n_edges_at.entry(end).or_default() += 1;
            }
            let direction = self.direction(nodes);
            let leaders: Vec<_> = nodes.iter().flat_map(|&node| self.leaders(node)).collect();
            for node in leaders {
                let goes_on = direction.is_some_and(|direction| {
                    sine(*self.lines.entry(node).or_insert(direction), direction) < FLAT
                });
                self.fixed[node as usize] |= !goes_on;
            }
        }
        for (end, _) in n_edges_at.into_iter().filter(|&(_, count)| count != 2) {
            self.fix_node(end);
        }
    }

    /// Of an edge with these nodes, if it is straight.
    fn direction(&self, nodes: &[u32]) -> Option<Point> {
        let towards = |node| unit(less(self.position(node), 1.0, self.position(nodes[0])));
        let direction = towards(nodes[nodes.len() - 1]);
        nodes[1..].iter().all(|&node| sine(towards(node), direction) < FLAT).then_some(direction)
    }
}
