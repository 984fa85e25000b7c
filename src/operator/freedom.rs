//! What may move when a set-up's mesh is optimised.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::HashMap;

use super::Setup;
use crate::error::{Result, quoted, require};
use crate::mesh::{Boundary, Face, Mesh, Support, ascending};
use crate::space::{Constraints, Mobility};

const MOST_GROUPS_NAMED: usize = 10;

/// What happens to the faces between regions, and to the groups of faces inside the mesh.
#[derive(Clone, Copy, PartialEq)]
pub enum Interfaces {
    /// Their nodes slide along their planar parts.
    KeepShape,
    Fixed,
    Free,
}

/// What may move, besides the nodes inside the mesh. Faces are ascending.
pub struct AllowedMoves {
    pub sliding: Vec<Face>,
    pub fixed: Vec<Face>,
    pub interfaces: Interfaces,
    pub pinned: Vec<u32>,
}

pub struct Moving {
    /// On the same nodes. Its vectors are positions, and its constraints are on displacements.
    pub setup: Arc<Setup>,
    /// Names the faces that cannot slide as asked.
    pub warning: Option<String>,
    pub keeps_interfaces: bool,
}

/// For each member of some groups, a number that tells which of them it is in.
fn memberships<'a, T: Copy + Eq + Hash + 'a>(
    groups: impl Iterator<Item = &'a Vec<T>>,
) -> HashMap<T, u64> {
    let mut labels = HashMap::default();
    let hasher = foldhash::quality::FixedState::default();
    for (group, members) in groups.enumerate() {
        for &member in members {
            let label = labels.entry(member).or_insert(0);
            *label = hasher.hash_one((*label, group));
        }
    }
    labels
}

fn has(faces: &[Face], face: &Face) -> bool {
    faces.binary_search(face).is_ok()
}

fn those(faces: &[Face], wanted: impl Fn(&Face) -> bool) -> Vec<Face> {
    faces.iter().copied().filter(wanted).collect()
}

impl Setup {
    /// What `freedom` allows from `positions`.
    pub fn for_moving(&self, positions: &[f64], freedom: &AllowedMoves) -> Result<Moving> {
        let numbering = self.numbering();
        let layout = self.position_layout();

        let mut mobility =
            Mobility::new(numbering, &self.elements, (layout, positions), &self.hanging_rows()?);
        let exterior = self.exterior_faces()?;
        let patches = memberships(self.face_groups().iter().map(|group| &group.faces));
        let sliding = those(&freedom.sliding, |face| has(&exterior, face));
        mobility.slide_outer(&sliding, |face| patches.get(&face).copied().unwrap_or(0));
        mobility.fix_faces(&those(&exterior, |face| !has(&sliding, face)));
        let keeps_interfaces = self.keep_interfaces(&mut mobility, &exterior, freedom);
        for support in self.supports() {
            let mut edges = Vec::new();
            for part in support.parts.iter().filter(|part| part.dim() + 1 < self.dim()) {
                let cell = numbering.cell(part.cell as usize);
                let nodes = self.elements[part.cell as usize]
                    .nodes_on(part.local)
                    .into_iter()
                    .map(|local| cell[local]);
                if part.dim() == 0 || freedom.interfaces == Interfaces::Fixed {
                    nodes.for_each(|node| mobility.fix_node(node));
                } else {
                    edges.push(nodes.collect());
                }
            }
            mobility.slide_along(&edges);
        }
        let stuck = those(&freedom.sliding, |f| !has(&freedom.fixed, f) && mobility.is_stuck(*f));

        mobility.fix_faces(&freedom.fixed);
        for (i, &node) in freedom.pinned.iter().enumerate() {
            let n_nodes = layout.n_nodes;
            require!((node as usize) < n_nodes, "pinned[{i}] is {node}; there are {n_nodes} nodes");
            mobility.fix_node(node);
        }
        let constraints = Constraints::new(
            &mobility.constraints(),
            layout.n_entries(),
            self.max_constraint_weights,
        )?;
        let moving = self.with_field(self.dim(), self.homogeneous(constraints)?)?;
        let warning = (!stuck.is_empty()).then(|| self.describe_stuck(&stuck));
        Ok(Moving { setup: Arc::new(moving), warning, keeps_interfaces })
    }

    fn face_groups(&self) -> &[Boundary] {
        self.mesh().map_or(&[], Mesh::boundaries)
    }

    fn supports(&self) -> &[Support] {
        self.mesh().map_or(&[], Mesh::supports)
    }

    /// For each cell, a number that tells its regions and node sets, or else its material.
    fn cell_labels(&self) -> Vec<u64> {
        let cells_of = |support: &Support| -> Vec<_> {
            let whole = support.parts.iter().filter(|part| part.dim() == self.dim());
            whole.map(|part| part.cell).collect()
        };
        let node_sets: Vec<_> = self.supports().iter().map(cells_of).collect();
        let regions = self.mesh().map_or(&[][..], Mesh::regions).iter().map(|region| &region.cells);
        let labels =
            memberships(regions.chain(&node_sets).filter(|cells| cells.len() < self.n_cells()));
        let label = |(cell, &material): (u32, &u32)| *labels.get(&cell).unwrap_or(&material.into());
        (0..).zip(self.materials()).map(label).collect()
    }

    /// Tells whether there were any to keep.
    fn keep_interfaces(
        &self,
        mobility: &mut Mobility,
        exterior: &[Face],
        freedom: &AllowedMoves,
    ) -> bool {
        let is_inner = |face: &Face| !has(exterior, face);
        let mut sliding = those(&freedom.sliding, is_inner);
        mobility.fix_rim(&sliding);
        let faces_of = |support: &Support| support.inner_faces(self.shapes()).collect();
        let boundaries = self.face_groups().iter().map(|group| those(&group.faces, is_inner));
        let groups: Vec<_> = boundaries.chain(self.supports().iter().map(faces_of)).collect();
        let mut keeps_any = false;
        if freedom.interfaces != Interfaces::Free {
            let between_regions = those(&mobility.faces_between(&self.cell_labels()), is_inner);
            let marked = those(&groups.concat(), |face| !has(&sliding, face));
            let kept = [between_regions, marked].concat();
            keeps_any = !kept.is_empty();
            if freedom.interfaces == Interfaces::Fixed {
                mobility.fix_faces(&kept);
            } else {
                sliding = ascending([sliding, kept].concat());
            }
        }
        for group in &groups {
            mobility.fix_rim(&those(group, |face| has(&sliding, face)));
        }
        mobility.slide_inner(&sliding);
        keeps_any
    }

    fn describe_stuck(&self, stuck: &[Face]) -> String {
        let describe = |group: &Boundary| {
            let count = group.faces.iter().filter(|face| has(stuck, face)).count();
            let name = group.name.as_deref().map(quoted).or(group.id.map(|id| id.to_string()))?;
            (count > 0).then(|| format!("{count} of the {} in {name}", group.faces.len()))
        };
        let named = self.face_groups().iter().filter_map(describe).take(MOST_GROUPS_NAMED);
        let mut places = named.collect::<Vec<_>>().join(", ");
        if places.is_empty() {
            places = format!("such as side {} of cell {}", stuck[0].side, stuck[0].cell);
        }
        let count = stuck.len();
        format!("faces that cannot slide, being curved or held at every corner: {count} ({places})")
    }
}
