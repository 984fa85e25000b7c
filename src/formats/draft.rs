//! What every reader produces: the file's points, elements and groups, not yet judged.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use super::budget::ReadBudget;
use super::element::{ElementKind, Spacing};
use super::notes::Notes;
use crate::element::Figure;
use crate::error::{Error, Result, invalid, require};
use crate::mesh::parallel;

/// Ends each refusal of a type of cell.
const SUPPORTED: &str = "cells must be segments, triangles, quadrilaterals, tetrahedra, pyramids, \
    prisms or hexahedra";

pub(super) fn unsupported(what: &str) -> Error {
    invalid!("the mesh has {what}; {SUPPORTED}")
}

/// For formats whose elements are at most quadratic.
pub(super) fn unknown_type(name: &str) -> Error {
    invalid!(
        "the mesh has elements of type {name}; save it with linear ones, or with quadratic ones of \
         6, 8, 9, 10, 13, 15, 18, 20 or 27 nodes"
    )
}

#[derive(Clone, Copy)]
pub(super) struct FileElement {
    /// The file's number for it.
    pub label: u64,
    pub kind: u32,
    /// Where its vertices start in `indices`. Its nodes follow them.
    first: u32,
}

#[derive(Default)]
pub(super) struct Group {
    pub id: Option<u32>,
    pub name: Option<String>,
    /// Those of the mesh's dimension make a region, and those of the next a boundary.
    pub elements: Vec<u32>,
    /// Stands for the exterior faces that have only these vertices.
    pub vertices: Vec<u32>,
    /// Stands for the exterior faces of these elements.
    pub skin_of: Vec<u32>,
}

pub(super) struct Draft<'r> {
    pub budget: ReadBudget<'r>,
    pub points: Vec<[f64; 3]>,
    /// Vertices are points, except in a file that numbers them apart.
    pub n_vertices: usize,
    pub kinds: Vec<ElementKind>,
    corner_nodes: Vec<Vec<usize>>,
    /// How many elements each kind has.
    counts: Vec<usize>,
    kind_numbers: HashMap<ElementKind, u32>,
    pub elements: Vec<FileElement>,
    indices: Vec<u32>,
    /// Groups that are known by a dimension and a number.
    pub numbered_groups: BTreeMap<(usize, u32), Group>,
    pub named_groups: Vec<Group>,
    /// One element of each of Gmsh's entities, by its dimension and tag.
    pub entities: HashMap<(usize, i32), u32>,
    /// `[vertex, a, b]`
    pub midpoints: Vec<[u32; 3]>,
    /// `[vertex, link, image]`
    pub periodic: Vec<[u32; 3]>,
    pub warnings: Notes,
    /// What the file holds beside the mesh.
    pub unread: Notes,
}

impl<'r> Draft<'r> {
    pub fn new(budget: ReadBudget<'r>) -> Self {
        Self {
            budget,
            points: Vec::new(),
            n_vertices: 0,
            kinds: Vec::new(),
            corner_nodes: Vec::new(),
            counts: Vec::new(),
            kind_numbers: HashMap::default(),
            elements: Vec::new(),
            indices: Vec::new(),
            numbered_groups: BTreeMap::new(),
            named_groups: Vec::new(),
            entities: HashMap::default(),
            midpoints: Vec::new(),
            periodic: Vec::new(),
            warnings: Notes::default(),
            unread: Notes::default(),
        }
    }

    /// Pays for the points that [`Self::add_point`] will be given.
    pub fn expect_points(&mut self, count: usize) -> Result<()> {
        self.budget.grow::<[f64; 3]>(count, "nodes")
    }

    pub fn add_point(&mut self, point: [f64; 3]) -> Result<u32> {
        self.points.push(finite(point)?);
        index(self.points.len() - 1)
    }

    /// Adds finite points that have been paid for, and returns their numbers.
    pub fn add_finite_points(&mut self, points: &[[f64; 3]]) -> Result<Range<u32>> {
        let first = self.points.len() as u32;
        self.points.par_extend(points.par_iter().with_min_len(parallel::GRAIN));
        Ok(first..index(self.points.len())?)
    }

    /// From all of the `count` points' x, and then any y and z. They must have been paid for.
    pub fn add_points_by_axis(&mut self, coordinates: &[f64], count: usize) -> Result<()> {
        for node in 0..count {
            let along = |axis: usize| coordinates.get(axis * count + node).copied().unwrap_or(0.0);
            self.add_point(std::array::from_fn(along))?;
        }
        Ok(())
    }

    /// The point of a node in a file that counts them from one.
    pub fn point_from_one(&self, node: i64) -> Option<u32> {
        counted_from_one(node, self.points.len())
    }

    /// As [`Self::add_element`], for such a file. No element has more than 27 nodes there.
    pub fn add_numbered_from_one(
        &mut self,
        label: u64,
        kind: u32,
        nodes: impl Iterator<Item = i64>,
    ) -> Result<u32> {
        let mut points = [0; 27];
        for (point, node) in points.iter_mut().zip(nodes) {
            *point = self.point_from_one(node).ok_or_else(|| {
                invalid!("element {label} has node {node}, which is not among the nodes")
            })?;
        }
        self.add_element(label, kind, &points[..self.n_nodes(kind)])
    }

    pub fn add_kind(&mut self, kind: ElementKind) -> Result<u32> {
        if let Some(&number) = self.kind_numbers.get(&kind) {
            return Ok(number);
        }
        self.budget.take(kind.sites.len() + 64, 16, "element types")?;
        self.kind_numbers.insert(kind.clone(), self.kinds.len() as u32);
        self.corner_nodes.push(kind.corner_nodes());
        self.counts.push(0);
        self.kinds.push(kind);
        index(self.kinds.len() - 1)
    }

    pub fn n_nodes(&self, kind: u32) -> usize {
        self.kinds[kind as usize].sites.len()
    }

    /// How many elements have a kind.
    pub fn count(&self, kind: u32) -> usize {
        self.counts[kind as usize]
    }

    /// The nodes at the corners, x fastest.
    pub fn corners_among(&self, kind: u32, nodes: &[u32]) -> [u32; 8] {
        let corners = &self.corner_nodes[kind as usize];
        std::array::from_fn(|corner| corners.get(corner).map_or(u32::MAX, |&node| nodes[node]))
    }

    /// An element whose vertices are the points at its corners.
    pub fn add_element(&mut self, label: u64, kind: u32, nodes: &[u32]) -> Result<u32> {
        let n_corners = self.kinds[kind as usize].figure.n_corners();
        self.add_with_vertices(label, kind, &self.corners_among(kind, nodes)[..n_corners], nodes)
    }

    /// An element that will not be a cell needs no nodes.
    pub fn add_with_vertices(
        &mut self,
        label: u64,
        kind: u32,
        vertices: &[u32],
        nodes: &[u32],
    ) -> Result<u32> {
        self.budget.grow::<FileElement>(1, "elements")?;
        self.budget.grow::<u32>(vertices.len() + nodes.len(), "elements")?;
        self.elements.push(FileElement { label, kind, first: index(self.indices.len())? });
        self.indices.extend_from_slice(vertices);
        self.indices.extend_from_slice(nodes);
        self.counts[kind as usize] += 1;
        index(self.elements.len() - 1)
    }

    /// As [`Self::add_element`], on all cores. Each row has a label, and then the nodes.
    pub fn add_rows(&mut self, kind: u32, rows: &[u64]) -> Result<()> {
        let (corners, n_nodes) = (&self.corner_nodes[kind as usize], self.n_nodes(kind));
        let (count, width) = (rows.len() / (1 + n_nodes), corners.len() + n_nodes);
        self.budget.grow::<FileElement>(count, "elements")?;
        self.budget.grow::<u32>(count * width, "elements")?;
        let start = self.indices.len();
        index(start + count * width)?;
        let row = |k: usize| &rows[k * (1 + n_nodes)..][..1 + n_nodes];
        let element = |k| FileElement { label: row(k)[0], kind, first: (start + k * width) as u32 };
        self.elements.par_extend(parallel::indices(count).map(element));
        self.indices.par_extend(parallel::indices(count * width).map(|_| 0));
        parallel::fill_rows(&mut self.indices[start..], width, &|(), k, indices| {
            let (vertices, nodes) = indices.split_at_mut(corners.len());
            nodes.iter_mut().zip(&row(k)[1..]).for_each(|(node, &point)| *node = point as u32);
            vertices.iter_mut().zip(corners).for_each(|(vertex, &node)| *vertex = nodes[node]);
        });
        self.counts[kind as usize] += count;
        Ok(())
    }

    /// Gives the element at a place another kind and other nodes.
    pub fn replace_element(&mut self, place: usize, kind: u32, nodes: &[u32]) -> Result<()> {
        self.add_element(self.elements[place].label, kind, nodes)?;
        let old = self.elements.swap_remove(place);
        self.counts[old.kind as usize] -= 1;
        Ok(())
    }

    /// Adds the face of an element that has these of its corners, under the same label.
    pub fn add_face(&mut self, element: u32, corners: &[usize]) -> Result<u32> {
        let whole = self.elements[element as usize];
        let vertices: Vec<_> = corners.iter().map(|&corner| self.vertices(whole)[corner]).collect();
        let figure = Figure::of_part(corners.len());
        let kind = self.add_kind(ElementKind::in_rows(figure, 1, Spacing::Equal))?;
        self.add_element(whole.label, kind, &vertices)
    }

    /// Its members must have been paid for.
    pub fn add_named_group(&mut self, group: Group) -> Result<()> {
        self.budget.take(1, GROUP_BYTES, "groups")?;
        self.named_groups.push(group);
        Ok(())
    }

    pub fn numbered_group(&mut self, dim: usize, id: u32) -> Result<&mut Group> {
        if !self.numbered_groups.contains_key(&(dim, id)) {
            self.budget.take(1, GROUP_BYTES, "groups")?;
        }
        let empty = || Group { id: Some(id), ..Group::default() };
        Ok(self.numbered_groups.entry((dim, id)).or_insert_with(empty))
    }

    pub fn add_to_group(&mut self, element: u32, id: u32) -> Result<()> {
        self.add_all_to_group(element..element + 1, id)
    }

    /// For elements of one dimension.
    pub fn add_all_to_group(&mut self, elements: Range<u32>, id: u32) -> Result<()> {
        self.budget.grow::<u32>(elements.len(), "groups")?;
        self.numbered_group(self.dim_of(elements.start), id)?.elements.extend(elements);
        Ok(())
    }

    pub fn note_entity(&mut self, element: u32, tag: i32) -> Result<()> {
        if let Entry::Vacant(entry) = self.entities.entry((self.dim_of(element), tag)) {
            entry.insert(element);
            self.budget.grow::<[u64; 16]>(1, "entities")?;
        }
        Ok(())
    }

    /// Names the elements of some numbered groups. A single group takes the name as its own.
    pub fn add_set(&mut self, dim: usize, name: String, ids: &[u32]) -> Result<()> {
        if let [id] = *ids
            && let Some(group @ Group { name: None, .. }) = self.numbered_groups.get_mut(&(dim, id))
        {
            group.name = Some(name);
            return Ok(());
        }
        self.budget.take(1, GROUP_BYTES, "groups")?;
        let mut set = Group { name: Some(name), ..Group::default() };
        for group in ids.iter().filter_map(|&id| self.numbered_groups.get(&(dim, id))) {
            self.budget.grow::<u32>(group.elements.len(), "groups")?;
            set.elements.extend(&group.elements);
        }
        self.named_groups.push(set);
        Ok(())
    }

    /// The highest dimension of any element, which is that of the cells.
    pub fn dim(&self) -> usize {
        self.used_kinds().map(|(kind, _)| kind.figure.dim()).max().unwrap_or(0)
    }

    /// Those that any element has, each with the number of its elements.
    pub fn used_kinds(&self) -> impl Iterator<Item = (&ElementKind, usize)> {
        self.kinds.iter().zip(self.counts.iter().copied()).filter(|&(_, count)| count > 0)
    }

    pub fn kind(&self, element: FileElement) -> &ElementKind {
        &self.kinds[element.kind as usize]
    }

    /// X fastest.
    pub fn vertices(&self, element: FileElement) -> &[u32] {
        &self.indices[element.first as usize..][..self.kind(element).figure.n_corners()]
    }

    pub fn nodes(&self, element: FileElement) -> &[u32] {
        let kind = self.kind(element);
        &self.indices[element.first as usize + kind.figure.n_corners()..][..kind.sites.len()]
    }

    pub fn nodes_mut(&mut self, element: FileElement) -> &mut [u32] {
        let kind = &self.kinds[element.kind as usize];
        &mut self.indices[element.first as usize + kind.figure.n_corners()..][..kind.sites.len()]
    }

    pub fn elements_of_dim(&self, dim: usize) -> impl Iterator<Item = FileElement> {
        self.elements.iter().copied().filter(move |&element| self.kind(element).figure.dim() == dim)
    }

    /// The dimension of the element with this place in `elements`.
    pub fn dim_of(&self, element: u32) -> usize {
        self.kind(self.elements[element as usize]).figure.dim()
    }

    pub fn warn(&mut self, text: &str) {
        self.warnings.add(text);
    }
}

/// Adds each element once, from a file that lists it again for each further group.
pub(super) struct Distinct(HashMap<(u32, [u32; 8]), u32>);

impl Distinct {
    pub fn new(n_listed: usize, draft: &mut Draft) -> Result<Self> {
        draft.budget.grow::<[u32; 11]>(n_listed, "elements")?;
        Ok(Self(HashMap::default()))
    }

    pub fn add(&mut self, draft: &mut Draft, label: u64, kind: u32, nodes: &[u32]) -> Result<u32> {
        let mut corners = draft.corners_among(kind, nodes);
        corners.sort_unstable();
        Ok(match self.0.entry((kind, corners)) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(draft.add_element(label, kind, nodes)?),
        })
    }
}

/// The place of a number among `count` that are counted from one.
pub(super) fn counted_from_one(number: i64, count: usize) -> Option<u32> {
    (1..=count as i64).contains(&number).then(|| (number - 1) as u32)
}

pub(super) fn finite(point: [f64; 3]) -> Result<[f64; 3]> {
    require!(
        point.iter().all(|x| x.is_finite()),
        "a node is at {point:?}; coordinates must be finite"
    );
    Ok(point)
}

/// An empty group with its name, in each of the forms that it passes through.
pub(super) const GROUP_BYTES: usize = 2048;

/// Points, vertices and elements are counted in 32 bits.
pub(super) fn index(count: usize) -> Result<u32> {
    let index = u32::try_from(count).ok().filter(|&index| index < u32::MAX);
    index
        .ok_or_else(|| Error::TooLarge("the mesh has 2^32 or more nodes or node references".into()))
}
