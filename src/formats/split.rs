//! The vertices that cutting elements at their middles adds.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::budget::ReadBudget;
use super::draft::{Draft, Group, index};
use crate::element::{Figure, MAX_CORNERS};
use crate::error::Result;
use crate::mesh::{Matches, PeriodicLinks, ascending, parallel};

/// The vertices of an edge, a face or a body, ascending.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Around([u32; MAX_CORNERS]);

impl Around {
    fn new(vertices: impl IntoIterator<Item = u32>) -> Self {
        let mut all = [u32::MAX; MAX_CORNERS];
        let count = all.iter_mut().zip(vertices).map(|(place, vertex)| *place = vertex).count();
        all[..count].sort_unstable();
        Self(all)
    }

    fn vertices(&self) -> &[u32] {
        &self.0[..self.0.partition_point(|&vertex| vertex < u32::MAX)]
    }
}

/// How one type of element is cut. A set of its corners has a bit for each.
struct Cut {
    /// For each corner of each child, the set whose mean it is.
    children: Vec<Vec<u8>>,
    /// The distinct sets of more than one corner.
    middles: Vec<u8>,
}

impl Cut {
    fn new(children: Vec<Vec<u8>>) -> Self {
        let mut middles = Vec::new();
        for &set in children.iter().flatten() {
            if !set.is_power_of_two() && !middles.contains(&set) {
                middles.push(set);
            }
        }
        Self { children, middles }
    }
}

/// The middles of all elements. A slot is `element * stride + middle`.
struct MiddleSlots<'a, 'r> {
    draft: &'a Draft<'r>,
    cuts: Vec<Cut>,
    stride: usize,
}

impl MiddleSlots<'_, '_> {
    fn around(&self, slot: u32) -> Option<Around> {
        let element = self.draft.elements[(slot / self.stride as u32) as usize];
        let set =
            self.cuts[element.kind as usize].middles.get((slot % self.stride as u32) as usize)?;
        let vertices = self.draft.vertices(element).iter().enumerate();
        Some(Around::new(vertices.filter(|(k, _)| set >> k & 1 == 1).map(|(_, &vertex)| vertex)))
    }
}

/// They are numbered as the elements first need them.
pub(super) struct NewVertices<'a, 'r> {
    slots: MiddleSlots<'a, 'r>,
    matches: Matches,
    /// The vertex of each slot that owns one.
    vertices: Vec<u32>,
    /// The midpoints that the file has already.
    given: HashMap<Around, u32>,
}

impl<'a, 'r> NewVertices<'a, 'r> {
    pub fn new(draft: &'a Draft<'r>) -> Result<Self> {
        let cuts: Vec<_> = draft.kinds.iter().map(|kind| Cut::new(children(kind.figure))).collect();
        let stride = cuts.iter().map(|cut| cut.middles.len()).fold(1, usize::max);
        let n_slots = index(draft.elements.len() * stride)? as usize;
        let slots = MiddleSlots { draft, cuts, stride };
        let least = |slot| slots.around(slot as u32).map_or(Matches::ABSENT, |around| around.0[0]);
        let least = parallel::indices(n_slots).map(least).collect();
        let matches = Matches::new(least, draft.n_vertices, |slot| slots.around(slot));

        let given: HashMap<_, _> =
            draft.midpoints.iter().map(|&[middle, a, b]| (Around::new([a, b]), middle)).collect();
        let given_at = |slot: usize| {
            if given.is_empty() { None } else { given.get(&slots.around(slot as u32)?).copied() }
        };
        let is_new =
            |slot: usize| matches.owners[slot] as usize == slot && given_at(slot).is_none();
        let mut vertices: Vec<_> =
            parallel::indices(n_slots).map(|slot| is_new(slot).into()).collect();
        index(draft.n_vertices + parallel::sum_up(&mut vertices))?;
        vertices.par_iter_mut().enumerate().for_each(|(slot, vertex)| {
            *vertex = given_at(slot).unwrap_or(draft.n_vertices as u32 + *vertex);
        });
        Ok(Self { slots, matches, vertices, given })
    }

    /// The corners of one child of the element with this place in the draft.
    pub fn child(&self, place: u32, child: usize) -> impl Iterator<Item = u32> {
        let MiddleSlots { draft, cuts, stride } = &self.slots;
        let element = draft.elements[place as usize];
        let cut = &cuts[element.kind as usize];
        cut.children[child].iter().map(move |set| {
            match cut.middles.iter().position(|own| own == set) {
                Some(middle) => {
                    self.vertices[self.matches.owners[place as usize * stride + middle] as usize]
                }
                None => draft.vertices(element)[set.trailing_zeros() as usize],
            }
        })
    }

    pub fn middles(&self) -> Middles {
        let entry =
            |slots: &[u32]| Some((self.slots.around(slots[0])?, self.vertices[slots[0] as usize]));
        let mut all: Vec<_> = self.matches.par_groups().filter_map(entry).collect();
        all.extend(self.given.iter().map(|(&around, &middle)| (around, middle)));
        Middles(ascending(all))
    }
}

/// The vertex in the middle of each edge, face and body, the file's own included.
pub(super) struct Middles(Vec<(Around, u32)>);

impl Middles {
    /// `[vertex, a, b]` for the middle of each edge, ascending.
    pub fn midpoints(&self) -> Vec<[u32; 3]> {
        let of_edges = self.0.iter().filter(|(around, _)| around.vertices().len() == 2);
        ascending(of_edges.map(|&(Around([a, b, ..]), middle)| [middle, a, b]).collect())
    }

    /// Gives each set of vertices the new ones that lie between its own.
    pub fn extend_sets(&self, groups: &mut [Group], budget: &mut ReadBudget) -> Result<()> {
        for set in groups.iter_mut().map(|group| &mut group.vertices) {
            let old: HashSet<_> = set.iter().copied().collect();
            for &vertex in &old {
                let from = self.0.partition_point(|(around, _)| around.0[0] < vertex);
                for (around, middle) in
                    self.0[from..].iter().take_while(|(around, _)| around.0[0] == vertex)
                {
                    budget.grow::<u32>(1, "groups")?;
                    set.extend(
                        around
                            .vertices()
                            .iter()
                            .all(|vertex| old.contains(vertex))
                            .then_some(middle),
                    );
                }
            }
        }
        Ok(())
    }

    /// `[vertex, link, image]` for the new vertices.
    pub fn periodic_images(&self, links: &PeriodicLinks) -> impl Iterator<Item = [u32; 3]> {
        self.0.iter().flat_map(move |(around, middle)| {
            links.images(around.vertices()).filter_map(move |(link, images)| {
                let place =
                    self.0.binary_search_by_key(&Around::new(images), |entry| entry.0).ok()?;
                Some([*middle, link, self.0[place].1])
            })
        })
    }
}

/// The children of a simplex or a hypercube that is cut at the middles of its edges and faces: for each corner of
/// each child, the set of the parent's corners whose mean it is.
pub(super) fn children(figure: Figure) -> Vec<Vec<u8>> {
    let (dim, n) = (figure.dim(), figure.n_corners());
    let parents = |child: usize, corner: usize| -> u8 {
        if !figure.is_simplex() {
            let directions_between = child ^ corner;
            return (0..n).filter(|c| (c ^ child) & !directions_between == 0).map(|c| 1 << c).sum();
        }
        // Both orders of the other corners are even permutations, and so keep the handedness.
        let other = |d: usize| if dim == 2 { (child + d + 1) % 3 } else { child ^ (d + 1) };
        (0..dim).map(|d| ((corner >> d & 1) as u8) << other(d)).sum::<u8>() | 1 << child
    };
    (0..n).map(|child| (0..1 << dim).map(|corner| parents(child, corner)).collect()).collect()
}
