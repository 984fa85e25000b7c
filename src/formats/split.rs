//! The vertices that cutting elements at their middles adds.

use foldhash::{HashMap, HashSet};

use super::budget::ReadBudget;
use super::draft::{Group, index};
use crate::error::Result;
use crate::mesh::{PeriodicLinks, ascending};

pub(super) struct NewVertices {
    n_vertices: usize,
    /// The vertex in the middle of each edge and face, whose own are ascending here.
    middles: HashMap<Vec<u32>, u32>,
}

impl NewVertices {
    pub fn new(n_vertices: usize, midpoints: &[[u32; 3]]) -> Self {
        let middles = midpoints.iter().map(|&[middle, a, b]| (vec![a.min(b), a.max(b)], middle));
        Self { n_vertices, middles: middles.collect() }
    }

    /// The corners of one child. Each of `sets` has a bit for each of `vertices`.
    pub fn child(&mut self, vertices: &[u32], sets: &[u8]) -> Result<Vec<u32>> {
        let corner = |set: &u8| {
            let chosen = vertices.iter().enumerate().filter(|(i, _)| set >> i & 1 == 1);
            let mut around: Vec<_> = chosen.map(|(_, &vertex)| vertex).collect();
            if let [vertex] = around[..] {
                return Ok(vertex);
            }
            around.sort_unstable();
            let next = index(self.n_vertices)?;
            let middle = *self.middles.entry(around).or_insert(next);
            self.n_vertices += usize::from(middle == next);
            Ok(middle)
        };
        sets.iter().map(corner).collect()
    }

    /// `[vertex, a, b]` for the middle of each edge, the file's own included, ascending.
    pub fn midpoints(&self) -> Vec<[u32; 3]> {
        let of_edges = self.middles.iter().filter(|(around, _)| around.len() == 2);
        ascending(of_edges.map(|(ends, &middle)| [middle, ends[0], ends[1]]).collect())
    }

    /// Gives each set of vertices the new ones that lie between its own.
    pub fn extend_sets(&self, groups: &mut [Group], budget: &mut ReadBudget) -> Result<()> {
        let mut by_first = Vec::new();
        for set in groups.iter_mut().map(|group| &mut group.vertices).filter(|set| !set.is_empty())
        {
            if by_first.is_empty() {
                by_first.extend(&self.middles);
                by_first.sort_unstable();
            }
            let old: HashSet<_> = set.iter().copied().collect();
            for &vertex in &old {
                let from = by_first.partition_point(|(around, _)| around[0] < vertex);
                for &(around, &middle) in
                    by_first[from..].iter().take_while(|new| new.0[0] == vertex)
                {
                    budget.grow::<u32>(1, "groups")?;
                    set.extend(around.iter().all(|vertex| old.contains(vertex)).then_some(middle));
                }
            }
        }
        Ok(())
    }

    /// `[vertex, link, image]` for the new vertices.
    pub fn periodic_images(&self, links: &PeriodicLinks) -> impl Iterator<Item = [u32; 3]> {
        self.middles.iter().flat_map(move |(around, &middle)| {
            links.images(around).filter_map(move |(link, mut images)| {
                images.sort_unstable();
                Some([middle, link, *self.middles.get(&images)?])
            })
        })
    }
}
