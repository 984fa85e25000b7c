//! The space of each step's result, and the check that its inputs are of the right one.

use std::sync::Arc;

use super::{Given, Work};
use crate::error::Result;
use crate::operator::Cellwise;
use crate::service::contractions;
use crate::service::proto::{self, compute_request::Step};
use crate::space::Space;

/// Which of a step's input and result are vectors of its set-up.
#[derive(Clone, Copy, PartialEq)]
enum Vectors {
    Input,
    Result,
    Both,
}

impl Work<'_> {
    /// Refuses vectors of other spaces than the step's. `None` if the result is a plain array.
    pub(super) fn result_space(&self, step: &Step) -> Result<Option<Arc<Space>>> {
        let objects = self.objects;
        let of_setup = |id| objects.setup(id).map(|setup| setup.space.clone());
        let of_operator = |id| Ok(objects.operator(id)?.0.lock().setup().space.clone());
        let of_solver = |id| Ok(objects.solver(id)?.lock().operator.lock().setup().space.clone());
        let (space, vectors) = match step {
            Step::Apply(step) => (of_operator(&step.operator), Vectors::Both),
            Step::RightHandSide(step) => (of_operator(&step.operator), Vectors::Both),
            Step::Residual(step) => (of_operator(&step.operator), Vectors::Both),
            Step::Diagonal(step) => (of_operator(&step.operator), Vectors::Result),
            Step::Energy(step) => (of_operator(&step.operator), Vectors::Input),
            Step::Reactions(step) => (of_operator(&step.operator), Vectors::Input),
            Step::Solve(step) => (of_solver(&step.solver), Vectors::Both),
            Step::Precondition(step) => (of_solver(&step.solver), Vectors::Both),
            Step::Integrate(proto::IntegrateStep { setup, .. })
            | Step::Interpolate(proto::InterpolateStep { setup, .. })
            | Step::Constrain(proto::ConstrainStep { setup, .. })
            | Step::Optimize(proto::OptimizeStep { setup, .. }) => (of_setup(setup), Vectors::Both),
            Step::Evaluate(proto::EvaluateStep { setup, .. })
            | Step::Integral(proto::IntegralStep { setup, .. })
            | Step::Probe(proto::ProbeStep { setup, .. })
            | Step::Vtu(proto::VtuStep { setup, .. })
            | Step::Quality(proto::QualityStep { setup, .. }) => (of_setup(setup), Vectors::Input),
            Step::Cellwise(step) => match contractions::cellwise(step)? {
                Cellwise::Gather => (of_setup(&step.setup), Vectors::Input),
                Cellwise::Scatter | Cellwise::Average => (of_setup(&step.setup), Vectors::Result),
                Cellwise::Gradient | Cellwise::Divergence => return Ok(None),
            },
            Step::Combine(step) => {
                return self.common_space(step.terms.iter().map(|term| &term.array));
            }
            Step::Pointwise(step) => return self.common_space(step.arrays.values()),
            Step::Dot(step) => return self.common_space([&step.x, &step.y]).map(|_| None),
            _ => return Ok(None),
        };
        let space = space?;
        let check = |field, id| space.require_own(field, objects.array(id)?);
        if let Given::Resident(id) = &self.given
            && vectors != Vectors::Result
        {
            check("the input", id)?;
        }
        match step {
            Step::Solve(step) if !step.start.is_empty() => check("start", &step.start)?,
            Step::Apply(step) if step.keep != 0.0 && !self.output.array.is_empty() => {
                check("the output", &self.output.array)?;
            }
            _ => {}
        }
        Ok((vectors != Vectors::Input).then_some(space))
    }

    fn common_space<'i>(
        &self,
        ids: impl IntoIterator<Item = &'i String>,
    ) -> Result<Option<Arc<Space>>> {
        // The step itself refuses ids that name nothing.
        let arrays: Vec<_> = ids.into_iter().filter_map(|id| self.objects.array(id).ok()).collect();
        Space::common_to(&arrays)
    }
}
