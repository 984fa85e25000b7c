//! The entities, nodes and elements of MSH 4.1 and 4.2.

use rayon::prelude::*;

use super::GmshReader;
use crate::error::Result;
use crate::mesh::parallel::GRAIN;

/// Elements are read in batches, whose few megabytes need no budget.
const NUMBERS_PER_BATCH: usize = 1 << 19;

impl GmshReader<'_, '_> {
    /// Finds the physical groups of each geometrical entity.
    pub(super) fn entities(&mut self, are_partitioned: bool) -> Result<()> {
        if are_partitioned {
            self.partitions.count = self.count("the number of partitions")?;
            let n_ghosts = self.count("the number of ghost entities")?;
            self.skip_integers(n_ghosts.saturating_mul(2), "a ghost entity")?;
        }
        let counts =
            (0..4).map(|_| self.count("the number of entities")).collect::<Result<Vec<_>>>()?;
        for (dim, count) in (0..).zip(counts) {
            (0..count).try_for_each(|_| self.read_entity(dim, are_partitioned))?;
        }
        Ok(())
    }

    fn read_entity(&mut self, dim: i32, is_partitioned: bool) -> Result<()> {
        let tag = self.integer("an entity's tag")?;
        let mut parent_dim = dim;
        let mut partitions = Vec::new();
        if is_partitioned {
            parent_dim = self.integer("the dimension of an entity's parent")?;
            self.integer("the tag of an entity's parent")?;
            partitions = self.tags("an entity's partitions")?;
        }
        self.skip_reals(if dim == 0 { 3 } else { 6 }, "an entity's bounding box")?;
        let groups = self.tags("the physical tags")?;
        let parts = if dim == 0 { Vec::new() } else { self.parts(dim)? };
        let entity = self.entity([dim, tag])?;
        entity.parts = parts;
        entity.partitions = partitions;
        // A cut between partitions carries the groups of the body that it cuts.
        if parent_dim == dim {
            entity.groups = groups;
        }
        Ok(())
    }

    /// The entities that bound one of `dim`, and from 4.2 on those that are embedded in it.
    fn parts(&mut self, dim: i32) -> Result<Vec<[i32; 2]>> {
        let bounding = self.tags("the bounding entities")?;
        let n_embedded =
            if self.version < 42 { 0 } else { self.count("the number of embedded entities")? };
        self.draft
            .budget
            .grow::<[i32; 2]>(n_embedded.saturating_add(bounding.len()), "entities")?;
        let bounding = bounding.into_iter().map(|tag| Ok([dim - 1, tag as i32]));
        bounding.chain((0..n_embedded).map(|_| self.block_entity())).collect()
    }

    /// A count and then as many tags, whose signs give only an orientation.
    fn tags(&mut self, what: &str) -> Result<Vec<u32>> {
        let count = self.count(what)?;
        self.draft.budget.grow::<u32>(count, "entities")?;
        (0..count).map(|_| self.integer(what).map(i32::unsigned_abs)).collect()
    }

    /// Reads the start of the nodes or of the elements, and returns the number of blocks.
    fn n_blocks(&mut self) -> Result<usize> {
        let n_blocks = self.count("the number of blocks")?;
        (0..3).try_for_each(|_| self.tag("a count or a range of tags").map(drop))?;
        Ok(n_blocks)
    }

    pub(super) fn block_entity(&mut self) -> Result<[i32; 2]> {
        Ok([self.integer("an entity's dimension")?, self.integer("an entity's tag")?])
    }

    pub(super) fn nodes_4(&mut self) -> Result<()> {
        for _ in 0..self.n_blocks()? {
            let entity @ [dim, _] = self.block_entity()?;
            let is_parametric = self.integer("0, or 1 for parametric nodes")? != 0;
            let count = self.count("the number of nodes")?;
            self.expect_nodes(count)?;
            let tags = match self.plain_numbers(count, self.size_bytes, |tag| tag) {
                Some(tags) => tags,
                None => (0..count).map(|_| self.tag("a node tag")).collect::<Result<_>>()?,
            };
            let start = self.scanner.clone();
            if let Some(positions) = (!is_parametric).then(|| self.new_positions(&tags)).flatten() {
                let added = self.draft.add_finite_points(positions.as_chunks().0)?;
                let insert = |(&tag, point)| self.points.insert(tag, point);
                let points: Vec<_> = tags.iter().zip(added).map(insert).collect();
                self.add_to_entity(entity, &points)?;
                continue;
            }
            self.scanner = start;
            for tag in tags {
                let point = self.node(tag)?;
                self.add_to_entity(entity, &[point])?;
                self.skip_reals(
                    if is_parametric { dim as usize } else { 0 },
                    "a parametric coordinate",
                )?;
            }
        }
        Ok(())
    }

    /// The coordinates of a block's nodes, if each is new and has nothing wrong.
    fn new_positions(&mut self, tags: &[u64]) -> Option<Vec<f64>> {
        let are_new = tags.is_sorted_by(|a, b| a < b)
            && tags.par_iter().with_min_len(GRAIN).all(|&tag| self.points.get(tag).is_none());
        let positions =
            are_new.then(|| self.plain_numbers(3 * tags.len(), 8, f64::from_bits)).flatten()?;
        positions.par_iter().with_min_len(GRAIN).all(|x| x.is_finite()).then_some(positions)
    }

    /// For each of some elements, its number and then the points of its nodes.
    fn element_rows(&mut self, count: usize, kind: u32) -> Result<Vec<u64>> {
        let (width, start) = (1 + self.draft.n_nodes(kind), self.scanner.clone());
        if let Some(mut rows) = self.plain_numbers(count * width, self.size_bytes, |tag| tag) {
            let to_point = |tag: &mut u64| self.points.get(*tag).map(|point| *tag = point.into());
            let to_points = |row: &mut [u64]| row[1..].iter_mut().try_for_each(to_point);
            if rows
                .par_chunks_mut(width)
                .with_min_len(GRAIN / width + 1)
                .try_for_each(to_points)
                .is_some()
            {
                return Ok(rows);
            }
        }
        self.scanner = start;
        let (mut rows, mut nodes) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let label = self.tag("an element number")?;
            self.element_nodes(label, kind, &mut nodes)?;
            rows.push(label);
            rows.extend(nodes.iter().copied().map(u64::from));
        }
        Ok(rows)
    }

    pub(super) fn elements_4(&mut self) -> Result<()> {
        for _ in 0..self.n_blocks()? {
            let entity = self.block_entity()?;
            let number = self.integer("an element type")?;
            let kind = self.kind(number)?;
            self.draft.budget.grow::<[i32; 4]>(1, "entities")?;
            self.partitions.filled.insert(entity);
            let (count, width) =
                (self.count("the number of elements")?, 1 + self.draft.n_nodes(kind));
            let batch = NUMBERS_PER_BATCH.div_ceil(width);
            for first in (0..count).step_by(batch) {
                let before = self.draft.elements.len() as u32;
                let rows = self.element_rows(batch.min(count - first), kind)?;
                self.draft.add_rows(kind, &rows)?;
                self.draft.note_entity(before, entity[1])?;
                let added = before..self.draft.elements.len() as u32;
                for &group in self.entities.get(&entity).iter().flat_map(|entity| &entity.groups) {
                    self.draft.add_all_to_group(added.clone(), group)?;
                }
            }
        }
        Ok(())
    }
}
