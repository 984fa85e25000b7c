//! Side sets, element sets and node sets.

use foldhash::HashMap;

use super::ExodusReader;
use super::types::{self, NumberedSide};
use crate::element::Figure;
use crate::error::{Result, invalid, require, require_length};
use crate::formats::draft::{Draft, GROUP_BYTES, Group, counted_from_one};
use crate::formats::figures::FileFigure;
use crate::formats::node_sets::add_node_sets;

/// The blocks, or the sets of one kind. Each class has numbers of its own.
#[derive(Clone, Copy)]
pub(super) struct SetClass {
    count: &'static str,
    /// Of the arrays of their numbers and their names.
    prefix: &'static str,
    word: &'static str,
}

impl SetClass {
    pub const BLOCKS: Self = Self { count: "num_el_blk", prefix: "eb", word: "block" };
    const SIDES: Self = Self { count: "num_side_sets", prefix: "ss", word: "sideset" };
    const ELEMENTS: Self = Self { count: "num_elem_sets", prefix: "els", word: "elemset" };
    const NODES: Self = Self { count: "num_node_sets", prefix: "ns", word: "nodeset" };
}

pub(super) struct SetTitle {
    /// From one, as in the names of its arrays.
    pub place: usize,
    pub id: i64,
    name: Option<String>,
    word: &'static str,
}

impl SetTitle {
    fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("{}_{}", self.word, self.id))
    }

    /// An empty group that is known by a name alone.
    pub fn named(&self) -> Group {
        Group { name: Some(self.name()), ..Group::default() }
    }

    /// One that is known by its number, and by any name.
    pub fn numbered(&self) -> Group {
        match u32::try_from(self.id) {
            Ok(id) => Group { id: Some(id), name: self.name.clone(), ..Group::default() },
            Err(_) => self.named(),
        }
    }

    fn lacks(&self, what: &str, number: i64) -> crate::Error {
        invalid!("{} {} has {what} {number}, which the file lacks", self.word, self.id)
    }
}

/// Elements, each with the number of one of its sides.
type SideList = Vec<(u32, i64)>;

impl ExodusReader<'_, '_> {
    pub(super) fn titles(&mut self, class: SetClass) -> Result<Vec<SetTitle>> {
        let (arrays, budget) = (&self.arrays, &mut self.draft.budget);
        let count = arrays.dimension(class.count);
        budget.take(count, GROUP_BYTES, "groups")?;
        let ids = arrays.optional_integers(&format!("{}_prop1", class.prefix), budget)?;
        let names = arrays.names(&format!("{}_names", class.prefix), budget)?;
        let title = |k: usize| SetTitle {
            place: k + 1,
            id: ids.get(k).copied().unwrap_or(k as i64 + 1),
            name: names.get(k).filter(|name| !name.is_empty()).cloned(),
            word: class.word,
        };
        Ok((0..count).map(title).collect())
    }

    /// An empty set has no arrays.
    fn members(&mut self, array: &str, title: &SetTitle) -> Result<Vec<i64>> {
        self.arrays.optional_integers(&format!("{array}{}", title.place), &mut self.draft.budget)
    }

    /// For before any face is added to the elements.
    fn elements_of(&mut self, array: &str, title: &SetTitle) -> Result<Vec<u32>> {
        let count = self.draft.elements.len();
        let element =
            |number| counted_from_one(number, count).ok_or_else(|| title.lacks("element", number));
        self.members(array, title)?.into_iter().map(element).collect()
    }

    pub(super) fn read_sets(&mut self) -> Result<()> {
        for title in self.titles(SetClass::ELEMENTS)? {
            let elements = self.elements_of("elem_els", &title)?;
            self.draft.add_named_group(Group { elements, ..title.named() })?;
        }
        self.read_side_sets()?;
        let mut node_sets = Vec::new();
        for title in self.titles(SetClass::NODES)? {
            let nodes = self.members("node_ns", &title)?.into_iter();
            let point =
                |node| self.draft.point_from_one(node).ok_or_else(|| title.lacks("node", node));
            node_sets.push((title.name(), nodes.map(point).collect::<Result<_>>()?));
        }
        add_node_sets(self.draft, node_sets)
    }

    fn read_side_sets(&mut self) -> Result<()> {
        let mut sets = Vec::new();
        for title in self.titles(SetClass::SIDES)? {
            let elements = self.elements_of("elem_ss", &title)?;
            let sides = self.members("side_ss", &title)?;
            require_length("the sides of a set", sides.len(), elements.len(), "one per element")?;
            sets.push((title, SideList::from_iter(elements.into_iter().zip(sides))));
        }
        let dim = self.draft.dim();
        let triangles_are_shells = self.triangles_are_shells(&sets, dim)?;
        for (title, sides) in sets {
            let (mut faces, mut cells) = (Vec::new(), Vec::new());
            for (element, number) in sides {
                let (figure, is_shell) = self.describe(element);
                let is_shell = is_shell || figure == Figure::Triangle && triangles_are_shells;
                match types::side(figure, is_shell, number) {
                    Some(NumberedSide::Face(corners)) => {
                        faces.push(self.draft.add_face(element, corners)?)
                    }
                    Some(NumberedSide::Whole) if figure.dim() < dim => faces.push(element),
                    Some(NumberedSide::Whole) => cells.push(element),
                    None => {
                        let label = self.draft.elements[element as usize].label;
                        return Err(title.lacks(&format!("element {label}'s side"), number));
                    }
                }
            }
            self.draft.add_named_group(Group { elements: faces, ..title.numbered() })?;
            // The numbers of regions are those of the blocks.
            self.draft.add_named_group(Group { elements: cells, ..title.named() })?;
        }
        Ok(())
    }

    /// An element's figure, and whether its type is called a shell.
    fn describe(&self, element: u32) -> (Figure, bool) {
        let block = &self.blocks[self.blocks.partition_point(|block| block.first <= element) - 1];
        (self.draft.kind(self.draft.elements[element as usize]).figure, block.is_shell)
    }

    /// The format makes shells of triangles with three coordinates. libMesh, and so MOOSE, writes
    /// a plane mesh with three too, but numbers the edges from one. Where the numbers allow both,
    /// the reading counts that puts more of the edges on the outside.
    fn triangles_are_shells(&mut self, sets: &[(SetTitle, SideList)], dim: usize) -> Result<bool> {
        let mut sides: SideList = sets.iter().flat_map(|(_, sides)| sides).copied().collect();
        sides.retain(|&(element, _)| self.describe(element) == (Figure::Triangle, false));
        let is_in_doubt = !sides.is_empty() && dim == 2 && sides.iter().all(|side| side.1 <= 3);
        if self.n_coordinates < 3 || !is_in_doubt {
            return Ok(self.n_coordinates == 3);
        }
        // With no edges, the shells win unless most of the others' are outside.
        let as_shells = share_outside(self.draft, &sides, true)?.unwrap_or(0.5);
        let as_plane = share_outside(self.draft, &sides, false)?.unwrap_or(0.0);
        require!(
            as_shells != as_plane,
            "the side sets may count the edges of triangles from 1 or from 3; save the mesh with \
             two coordinates"
        );
        let are_shells = as_shells > as_plane;
        self.draft.warn(if are_shells {
            "the edges of triangles are taken to be their sides 3 to 5, as in Cubit"
        } else {
            "the edges of triangles are taken to be their sides 1 to 3, as in MOOSE"
        });
        Ok(are_shells)
    }
}

/// Among those sides of triangles that are edges, the share that only one cell has.
fn share_outside(draft: &mut Draft, sides: &SideList, are_shells: bool) -> Result<Option<f64>> {
    draft.budget.grow::<[u32; 8]>(sides.len(), "groups")?;
    let ends = |cell, corners: &[usize]| {
        let [a, b] = [corners[0], corners[1]].map(|corner| draft.vertices(cell)[corner]);
        [a.min(b), a.max(b)]
    };
    let edge = |&(element, number): &(u32, i64)| {
        let side = types::side(Figure::Triangle, are_shells, number)?;
        let NumberedSide::Face(corners) = side else { return None };
        Some((ends(draft.elements[element as usize], corners), 0))
    };
    let mut n_cells: HashMap<_, usize> = sides.iter().filter_map(edge).collect();
    for cell in draft.elements_of_dim(2) {
        for corners in draft.kind(cell).figure.faces() {
            n_cells.entry(ends(cell, corners)).and_modify(|count| *count += 1);
        }
    }
    let n_outside = n_cells.values().filter(|&&count| count == 1).count();
    Ok((!n_cells.is_empty()).then(|| n_outside as f64 / n_cells.len() as f64))
}
