//! A force and a moment that are given as totals, and spread over faces, edges or points.
//!
//! The force is spread evenly. The moment adds what a rigid turn about the centroid would: a share
//! that grows with the distance from it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use faer::{Mat, Side};

use super::Setup;
use crate::backend::{Buffer, RowAction, RowMatrix, SparseRows};
use crate::element::{
    Point, Quadrature, ReferenceCell, ShapeValues, SubEntity, cross, difference, dot, length,
};
use crate::error::{Error, Result, require};
use crate::form::Program;
use crate::mesh::{CellPart, CellPlace};

/// About an axis with less than this share of the largest inertia, the group has no lever.
const LEAST_INERTIA: f64 = 1e-10;

/// From the three entries of a force, and those of a moment, to a load vector.
pub struct Spread {
    matrix: RowMatrix,
    axes_without_lever: Vec<Point>,
}

#[derive(Clone)]
pub struct Total {
    pub spread: Arc<Spread>,
    /// Gives those six numbers from its one parameter, the time.
    pub value: Program,
}

/// The integrals over the group of a shape function, and of that times the position.
#[derive(Default)]
struct NodeShare {
    size: f64,
    first_moment: Point,
}

/// A point of a part's rule.
struct PartPoint {
    place: Point,
    weight: f64,
    of_map: ShapeValues,
    of_space: ShapeValues,
}

impl Setup {
    fn part_rule(
        &self,
        shape: ReferenceCell,
        part: SubEntity,
        map_degree: usize,
    ) -> Vec<PartPoint> {
        let element = self.elements.on(shape);
        let geometry = element.of_degree(map_degree);
        let point = |place: Point, weight| PartPoint {
            place,
            weight,
            of_map: geometry.at(place),
            of_space: element.at(place),
        };
        if part.dim() == 0 {
            return vec![point(shape.centre_of(part), 1.0)];
        }
        let rule = part.patch().reference().rule(&Quadrature::gauss(self.degree() + 2));
        let places = rule.point_set();
        (0..rule.count())
            .map(|k| point(shape.place_on(part.patch(), places.get(k)), rule.weight(k)))
            .collect()
    }

    /// Those of the highest dimension, each once. The others must lie on them.
    fn loaded_parts(&self, parts: &[CellPart]) -> Result<Vec<CellPart>> {
        let corners = |part: CellPart| {
            let (cell, element) = (part.cell as usize, &self.elements[part.cell as usize]);
            let node =
                |corner: u32| self.numbering().cell(cell)[element.corner_nodes()[corner as usize]];
            crate::mesh::ascending(part.local.corners().map(node).collect())
        };
        let parts = || parts.iter().copied().filter(|part| part.dim() < self.dim());
        let dim = parts().map(CellPart::dim).max();
        let distinct: BTreeMap<_, _> = parts()
            .filter(|part| Some(part.dim()) == dim)
            .map(|part| (corners(part), part))
            .collect();
        let covered: foldhash::HashSet<_> = distinct.keys().flatten().collect();
        require!(
            dim.is_some()
                && parts().all(|part| corners(part).iter().all(|node| covered.contains(node))),
            "a total needs only faces, or only edges, or only points"
        );
        Ok(distinct.into_values().collect())
    }

    /// `widths` gives what turns an edge's length into its area at some places, such as a thickness.
    pub fn spread(
        &self,
        parts: &[CellPart],
        widths: impl FnOnce(&[CellPlace]) -> Result<Vec<f64>>,
    ) -> Result<Spread> {
        let parts = self.loaded_parts(parts)?;
        let _host =
            self.reserve_with_cells(parts.len() * self.elements.largest().n_nodes() * 256)?;
        let maps = self.maps()?;
        let origin = maps.corner(parts[0].cell as usize, 0);
        let (mut rules, mut shares) = (HashMap::new(), BTreeMap::<u32, NodeShare>::new());
        let (mut places, mut samples) = (Vec::new(), Vec::new());
        for &CellPart { cell, local } in &parts {
            let shape = maps.shapes().of(cell as usize);
            let (_, rule) = rules.entry((shape.figure(), local)).or_insert_with(|| {
                (
                    self.elements[cell as usize].nodes_on(local),
                    self.part_rule(shape, local, maps.degree()),
                )
            });
            places.extend(rule.iter().map(|point| (cell, point.place)));
        }
        let widths = widths(&places)?;
        for CellPart { cell, local } in parts {
            self.queue.check_wanted()?;
            let (cell, shape) = (cell as usize, maps.shapes().of(cell as usize));
            let (locals, rule) = &rules[&(shape.figure(), local)];
            let (_, directions) = shape.frame(local.patch());
            for PartPoint { weight, of_map, of_space, .. } in rule {
                let (offset, tangents) = maps.evaluate(cell, of_map);
                let arm = difference(offset, difference(origin, maps.corner(cell, 0)));
                let [a, b] = directions
                    .map(|along| [0, 1, 2].map(|d| dot(tangents.map(|tangent| tangent[d]), along)));
                let width = widths[samples.len()];
                let size = weight * [1.0, width * length(a), length(cross(a, b))][local.dim()];
                let values: Vec<_> = of_space.values().collect();
                for &local in locals {
                    let share = shares.entry(self.numbering().cell(cell)[local]).or_default();
                    share.size += size * values[local];
                    (0..3).for_each(|d| share.first_moment[d] += size * values[local] * arm[d]);
                }
                samples.push((size, arm));
            }
        }
        self.spread_of(&shares, &samples)
    }

    /// `samples` are weights, with their places in the frame of the first moments.
    fn spread_of(
        &self,
        shares: &BTreeMap<u32, NodeShare>,
        samples: &[(f64, Point)],
    ) -> Result<Spread> {
        let size: f64 = samples.iter().map(|sample| sample.0).sum();
        require!(size > 0.0, "a total needs a group with some length or area");
        let centroid = [0, 1, 2]
            .map(|d| samples.iter().map(|(weight, arm)| weight * arm[d]).sum::<f64>() / size);
        let inertia = Mat::from_fn(3, 3, |i, j| {
            let own = |&(weight, arm): &(f64, Point)| {
                let arm = difference(arm, centroid);
                weight * (if i == j { dot(arm, arm) } else { 0.0 } - arm[i] * arm[j])
            };
            if samples.len() == 1 { 0.0 } else { samples.iter().map(own).sum() }
        });
        let found = inertia
            .self_adjoint_eigen(Side::Lower)
            .map_err(|_| Error::Internal("no principal axes".into()))?;
        let principal = (0..3).map(|k| (found.S()[k], [0, 1, 2].map(|d| found.U()[(d, k)])));
        let (levers, others): (Vec<_>, Vec<_>) =
            principal.partition(|axis| axis.0 > LEAST_INERTIA * found.S()[2]);
        let turn_by = |moment: usize| {
            [0, 1, 2].map(|d| {
                levers.iter().map(|(inertia, axis)| axis[d] * axis[moment] / inertia).sum()
            })
        };
        let turns: [Point; 3] = [0, 1, 2].map(turn_by);

        let mut rows = SparseRows::default();
        for component in 0..self.layout.components {
            for (&node, share) in shares {
                let arm = difference(share.first_moment, centroid.map(|x| x * share.size));
                let of_moments =
                    (3..).zip(turns).map(|(column, turn)| (column, cross(turn, arm)[component]));
                let of_force = [(component as u32, share.size / size)];
                rows.push(
                    self.layout.entry(node, component),
                    of_force.into_iter().chain(of_moments),
                );
            }
        }
        Ok(Spread {
            matrix: RowMatrix::new(&self.queue, &rows)?,
            axes_without_lever: others.into_iter().map(|(_, axis)| axis).collect(),
        })
    }
}

impl Total {
    pub(super) fn add_to(&self, setup: &Setup, time: f64, vector: &Buffer) -> Result<()> {
        let all = self.value.uniform_values(&[time]);
        let values: Vec<_> = self.value.outputs.iter().map(|&output| all[output]).collect();
        require!(values.iter().all(|value| value.is_finite()), "it is not finite");
        let moment = [values[3], values[4], values[5]];
        let lacks_lever = |axis: &Point| dot(*axis, moment).abs() > 1e-4 * length(moment);
        require!(
            !self.spread.axes_without_lever.iter().any(lacks_lever),
            "one point bears no moment, nor does a straight edge about itself; give it on faces"
        );
        setup.constraints.run(
            &self.spread.matrix,
            RowAction::Add,
            &setup.queue.upload(&values)?,
            vector,
            1.0,
        )
    }
}
