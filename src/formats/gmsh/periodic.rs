//! The `$Periodic` section: which entities are copies of others, node by node.

use super::GmshReader;
use crate::error::Result;
use crate::mesh::PointCloud;

/// A copy lies where its transformation says, to this share of its entity's size.
const TOLERANCE: f64 = 1e-7;

impl GmshReader<'_, '_> {
    pub(super) fn periodic(&mut self) -> Result<()> {
        self.reads_binary &= self.is_version_4();
        (0..self.count("the number of periodic links")?).try_for_each(|_| self.link())
    }

    fn link(&mut self) -> Result<()> {
        let copy = self.block_entity()?;
        let original = [copy[0], self.integer("an entity's tag")?];
        let n_values = if self.is_version_4() {
            self.count("the size of a transformation")?
        } else {
            16 * usize::from(self.scanner.accept("Affine"))
        };
        self.draft.budget.grow::<[f64; 2]>(n_values.saturating_add(8), "periodic links")?;
        let matrix = (0..n_values).map(|_| self.real("a transformation"));
        let matrix = matrix.collect::<Result<Vec<_>>>()?;
        // A surface's link may leave the nodes of its rim to the links of curves and points, so
        // those with one transformation are taken together.
        let next = self.links.len() as u32;
        let bits = matrix.iter().map(|entry| (entry + 0.0).to_bits());
        let key = bits.chain(matrix.is_empty().then_some(next.into())).collect();
        let link = *self.links.entry(key).or_insert(next);

        let n_pairs = self.count("the number of periodic nodes")?;
        self.draft.budget.grow::<[u32; 3]>(n_pairs, "periodic nodes")?;
        for _ in 0..n_pairs {
            // Nodes outside every physical group are not saved, but their pairs are.
            let mut point = || self.tag("a node tag").map(|tag| self.points.get(tag));
            if let (Some(copy), Some(original)) = (point()?, point()?) {
                self.draft.periodic.push([copy, link, original]);
            }
        }
        match matrix.as_chunks().0.first_chunk() {
            Some(rows) if n_pairs == 0 => self.pair_by_position([copy, original], rows, link),
            _ => Ok(()),
        }
    }

    /// Gmsh lists no pairs for a transfinite surface, which it meshes without copying.
    fn pair_by_position(
        &mut self,
        entities: [[i32; 2]; 2],
        rows: &[[f64; 4]; 3],
        link: u32,
    ) -> Result<()> {
        let (copies, originals) = (self.points_of(entities[0])?, self.points_of(entities[1])?);
        let position = |&point: &u32| self.draft.points[point as usize];
        let positions: Vec<_> = copies.iter().map(position).collect();
        let offset = |point: &[f64; 3]| (0..3).map(|d| (point[d] - positions[0][d]).abs()).sum();
        let reach = TOLERANCE * positions.iter().map(offset).fold(0.0, f64::max);
        let cloud = PointCloud::new(&positions);
        let pairs = originals.iter().filter_map(|original| {
            let [x, y, z] = position(original);
            let moved = rows.map(|[a, b, c, shift]| a * x + b * y + c * z + shift);
            let (nearest, _) = cloud.near(moved, reach).min_by(|a, b| a.1.total_cmp(&b.1))?;
            Some([copies[nearest], link, *original])
        });
        let before = self.draft.periodic.len();
        self.draft.periodic.extend(pairs);
        if self.draft.periodic.len() - before < copies.len() {
            self.draft.warn("the nodes of some periodic entities do not match, and are not joined");
        }
        Ok(())
    }

    /// Those of an entity, of its rim and of what is embedded in it.
    fn points_of(&mut self, entity: [i32; 2]) -> Result<Vec<u32>> {
        let (mut points, mut open) = (Vec::new(), vec![entity]);
        while let Some(key @ [dim @ 0..3, _]) = open.pop() {
            if let Some(entity) = self.entities.get(&key) {
                let count = entity.points.len() + entity.parts.len();
                self.draft.budget.take(count, 128, "periodic nodes")?;
                points.extend(&entity.points);
                open.extend(entity.parts.iter().filter(|part| part[0] < dim));
            }
        }
        points.sort_unstable();
        points.dedup();
        Ok(points)
    }
}
