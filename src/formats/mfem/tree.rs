//! The refinement trees of a non-conforming file, and the order that MFEM gives their leaves.

use foldhash::HashMap;

use super::hilbert::Curve;
use super::{ListedElement, MfemReader, PARALLEL};
use crate::element::Figure;
use crate::error::{Result, invalid, require};
use crate::formats::draft::index;

#[derive(Default)]
pub(super) struct Tree {
    entries: Vec<TreeEntry>,
    root_states: Vec<usize>,
}

#[derive(Clone, Copy)]
enum TreeEntry {
    Unused,
    Leaf(ListedElement),
    Parent { children: [u32; 8], count: usize, follows_curve: bool },
}

impl Tree {
    fn leaves(mut self, dim: usize) -> Result<Vec<ListedElement>> {
        let mut is_root: Vec<_> =
            self.entries.iter().map(|e| !matches!(e, TreeEntry::Unused)).collect();
        for (parent, entry) in self.entries.iter().enumerate() {
            if let TreeEntry::Parent { children, count, .. } = entry {
                for &child in &children[..*count] {
                    let is_free = is_root.get_mut(child as usize).is_some_and(std::mem::take);
                    require!(
                        is_free,
                        "element {parent} has the child {child}, which is missing or another's"
                    );
                }
            }
        }
        let (mut leaves, mut open) = (Vec::new(), Vec::new());
        for root in (0..is_root.len()).filter(|&root| is_root[root]) {
            let state = self.root_states.get(root).copied().unwrap_or(0);
            let curve = Curve::from_state(dim, state);
            open.push((
                root,
                curve
                    .ok_or_else(|| invalid!("element {root} has the unknown root_state {state}"))?,
            ));
            while let Some((element, curve)) = open.pop() {
                match std::mem::replace(&mut self.entries[element], TreeEntry::Unused) {
                    TreeEntry::Unused => {}
                    TreeEntry::Leaf(leaf) => leaves.push(leaf),
                    TreeEntry::Parent { children, count, follows_curve } => {
                        let child =
                            |step| if follows_curve { curve.child(step) } else { (step, curve) };
                        open.extend(
                            (0..count)
                                .rev()
                                .map(child)
                                .map(|(i, curve)| (children[i] as usize, curve)),
                        );
                    }
                }
            }
        }
        match self.entries.iter().position(|entry| !matches!(entry, TreeEntry::Unused)) {
            Some(element) => Err(invalid!("the parents of element {element} form a cycle")),
            None => Ok(leaves),
        }
    }
}

impl MfemReader<'_, '_> {
    pub(super) fn read_tree(&mut self) -> Result<()> {
        let count = self.scanner.number("the number of elements")?;
        self.draft.budget.grow::<[TreeEntry; 3]>(count, "elements")?;
        let entries = (0..index(count)?).map(|label| self.entry(label)).collect::<Result<_>>()?;
        self.tree.get_or_insert_default().entries = entries;
        Ok(())
    }

    fn entry(&mut self, label: u32) -> Result<TreeEntry> {
        let rank: i64 = self.scanner.number("a rank")?;
        let attribute: i32 = self.scanner.number("an attribute")?;
        if self.scanner.accept("-1") {
            return Ok(TreeEntry::Unused);
        }
        let figure = self.figure(self.dim)?;
        let directions: u32 = self.scanner.number("a refinement type")?;
        let (count, all) = (1usize << directions.count_ones().min(3), 1 << self.dim);
        match directions {
            0 if rank != 0 => Err(self.scanner.error(PARALLEL)),
            0 => {
                let vertices = self.indices(figure.n_corners(), "a vertex")?;
                Ok(TreeEntry::Leaf(ListedElement {
                    label,
                    attribute: attribute.unsigned_abs(),
                    figure,
                    vertices,
                }))
            }
            _ if figure == Figure::Pyramid => {
                Err(self.scanner.error("refined pyramids are not supported in an NC file"))
            }
            _ if directions >= all => {
                Err(self.scanner.error(format!("the refinement type {directions} is unknown")))
            }
            _ => {
                let is_box = matches!(figure, Figure::Quadrilateral | Figure::Hexahedron);
                let children = self.indices(count, "a child")?;
                self.draft.unread.add(super::COARSE_CELLS);
                Ok(TreeEntry::Parent {
                    children,
                    count,
                    follows_curve: is_box && directions + 1 == all,
                })
            }
        }
    }

    pub(super) fn read_root_states(&mut self) -> Result<()> {
        let count = self.scanner.number("the number of root states")?;
        self.draft.budget.grow::<usize>(count, "elements")?;
        let states =
            (0..count).map(|_| self.scanner.number("a root state")).collect::<Result<_>>()?;
        self.tree.get_or_insert_default().root_states = states;
        Ok(())
    }

    pub(super) fn tree_geometry(&mut self, is_curved: bool) -> Result<()> {
        self.cells = self.tree.take().unwrap_or_default().leaves(self.dim)?;
        let old_numbers = self.renumber_vertices()?;
        if !is_curved {
            let count = self.scanner.number("the number of coarse vertices")?;
            self.coordinates(count)?;
            self.place_vertices(&old_numbers)?;
        }
        self.add_elements(old_numbers.len(), is_curved)
    }

    /// Numbers the coarse vertices in their order, and the rest as the leaves first use them.
    /// Returns the file's number of each.
    fn renumber_vertices(&mut self) -> Result<Vec<u32>> {
        let midpoints = &mut self.draft.midpoints;
        self.draft.budget.grow::<[u32; 8]>(self.cells.len() << self.dim, "vertices")?;
        midpoints.sort_unstable();
        let used = || self.cells.iter().flat_map(ListedElement::vertices).copied();
        let is_coarse =
            |vertex: &u32| midpoints.binary_search_by_key(vertex, |entry| entry[0]).is_err();
        let mut coarse: Vec<_> = used().filter(is_coarse).collect();
        coarse.sort_unstable();
        let (mut numbers, mut old_numbers) = (HashMap::default(), Vec::new());
        for vertex in coarse.into_iter().chain(used()) {
            numbers.entry(vertex).or_insert_with(|| {
                old_numbers.push(vertex);
                old_numbers.len() as u32 - 1
            });
        }
        let elements = self.cells.iter_mut().chain(&mut self.facets);
        let listed =
            elements.flat_map(|element| &mut element.vertices[..element.figure.n_corners()]);
        for vertex in listed.chain(midpoints.as_flattened_mut()) {
            *vertex = *numbers
                .get(vertex)
                .ok_or_else(|| invalid!("vertex {vertex} belongs to no element"))?;
        }
        Ok(old_numbers)
    }

    /// Replaces the coarse vertices' positions with those of all vertices.
    fn place_vertices(&mut self, old_numbers: &[u32]) -> Result<()> {
        let draft = &mut *self.draft;
        let mut parents = vec![None; old_numbers.len()];
        draft.midpoints.iter().for_each(|&[vertex, a, b]| {
            parents[vertex as usize] = Some([a, b].map(|v| v as usize))
        });
        let mut positions: Vec<Option<[f64; 3]>> = vec![None; parents.len()];
        let mut open = Vec::new();
        for first in 0..parents.len() {
            open.push(first);
            while let Some(&vertex) = open.last() {
                let old = old_numbers[vertex];
                require!(open.len() <= parents.len(), "the parents of vertex {old} form a cycle");
                positions[vertex] = Some(
                    match parents[vertex].map(|ends| ends.map(|end| positions[end].ok_or(end))) {
                        None => *draft.points.get(old as usize).ok_or_else(|| {
                            invalid!("vertex {old} has neither coordinates nor parents")
                        })?,
                        Some([Ok(a), Ok(b)]) => std::array::from_fn(|d| a[d].midpoint(b[d])),
                        Some([Err(unplaced), _] | [_, Err(unplaced)]) => {
                            open.push(unplaced);
                            continue;
                        }
                    },
                );
                open.pop();
            }
        }
        draft.expect_points(positions.len())?;
        draft.points = positions.into_iter().flatten().collect();
        Ok(())
    }
}
