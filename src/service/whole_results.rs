//! A step that is stopped midway leaves its resident output as it was, or complete.
//!
//! Only the CPU stops within a kernel. There a costly step writes to a copy of its output, and a
//! light one, for which the copy would be much of the work, writes in place and runs to its end.

use super::proto::compute_request::Step;
use super::proto::{ApplyStep, DiagonalStep, Piece};
use super::steps::{Done, Order, Progress, Work};
use crate::error::Result;
use crate::session::{Objects, Session};

/// An operator with more points than this for each node is costly.
const LIGHT_POINTS_PER_NODE: usize = 32;
/// So is an expression that is longer than this.
const LIGHT_EXPRESSION_BYTES: usize = 128;

/// As [`Work::run`].
pub fn run_whole(
    session: &Session,
    objects: &mut Objects,
    order: Order,
    progress: Progress,
) -> Result<(Done, Piece)> {
    let run = |objects: &mut Objects, order| Work::run(session, objects, order, progress);
    let queue = &session.queue;
    if order.output.array.is_empty() || !queue.profile().stops_midway {
        return run(objects, order);
    }
    let Ok(output) = objects.array(&order.output.array).cloned() else {
        return run(objects, order);
    };
    // Half of what is free is left for the step's own needs.
    let has_room = || output.read().bytes() as u64 <= queue.device_bytes.free() / 2;
    if is_light(&order.step, objects)? || !has_room() {
        return queue.uninterrupted(|| run(objects, order));
    }
    // While this is held, a write to the array goes to a copy.
    let (before, version) = (output.read(), output.version());
    run(objects, order).inspect_err(|_| {
        if output.version() != version {
            output.replace(before);
        }
    })
}

/// Whether the step is at most some dozens of passes over its vectors. To make that so, it brings
/// an operator's stored data up to date, which may take any time and can be stopped.
fn is_light(step: &Step, objects: &Objects) -> Result<bool> {
    let is_light_operator = |id: &str| {
        let mut operator = objects.operator(id)?.0.lock();
        if operator.applies_at_once() {
            return Ok(true);
        }
        operator.bind()?;
        Ok(operator.n_points() <= LIGHT_POINTS_PER_NODE * operator.setup().layout.n_nodes)
    };
    let text_bytes = match step {
        Step::Apply(ApplyStep { operator, .. }) | Step::Diagonal(DiagonalStep { operator }) => {
            return is_light_operator(operator);
        }
        Step::CellDiagonals(step) => return is_light_operator(&step.operator),
        Step::Combine(_) | Step::Constrain(_) | Step::Dot(_) | Step::Norms(_) => 0,
        Step::Contract(_) | Step::Cellwise(_) => 0,
        Step::Pointwise(step) => step.expression.len(),
        Step::Interpolate(step) => step.expression.len(),
        Step::Evaluate(step) => step.expressions.iter().map(String::len).sum(),
        _ => return Ok(false),
    };
    Ok(text_bytes <= LIGHT_EXPRESSION_BYTES)
}
