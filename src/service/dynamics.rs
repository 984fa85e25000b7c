//! The calls that find the modes of a client's own operators, and take steps in time with them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::arrays::Resolver;
use super::long_call::Tell;
use super::new_objects::NewObjects;
use super::{proto, setups, solvers};
use crate::backend::{Buffer, ElementType};
use crate::error::{Result, require};
use crate::form::mentions;
use crate::operator::{Excitation, HeldRows, Load, Operator, Setup};
use crate::session::{Objects, Session};
use crate::solver::{
    Eigenproblem, LinearEvolution, MOST_MODE_ITERATIONS, March, MarchOptions, SecondOrder, Varying,
    rayleigh_factors,
};
use crate::study::as_failure;

pub fn march_options(span: Option<proto::TimeSpan>) -> Result<MarchOptions> {
    let proto::TimeSpan { end, step, tolerance, report } = span.unwrap_or_default();
    MarchOptions::new(end, &report, step, tolerance)
}

fn require_fit(field: &str, operator: &Operator, setup: &Setup) -> Result<()> {
    require!(
        !operator.is_nonlinear()
            && operator.precision() == ElementType::F64
            && Arc::ptr_eq(&operator.setup().space, &setup.space),
        "{field} must be a linear float64 operator, and both operators on one set-up"
    );
    Ok(())
}

pub fn find_modes(
    session: &Session,
    objects: &mut Objects,
    request: proto::FindModesRequest,
    tell: Tell<proto::FindModesResponse>,
) -> Result<proto::FindModesResponse> {
    let reply = |update| proto::FindModesResponse { result: Some(update) };
    let (solver, mass) =
        (objects.solver(&request.solver)?.clone(), objects.operator(&request.mass)?.0.clone());
    let mut solver = solver.lock();
    let stiffness = solver.operator.clone();
    require!(!Arc::ptr_eq(&stiffness, &mass), "mass must be another operator than the solver's");
    let (mut stiffness, mut mass) = (stiffness.lock(), mass.lock());
    let setup = stiffness.setup().clone();
    require_fit("mass", &mass, &setup)?;
    let mass = mass.bind()?;
    require!(mass.operator.is_symmetric(), "mass must be symmetric");
    let progress = |iteration: usize, residual| {
        let progress = Some(proto::Progress { iteration: iteration as u32, residual });
        tell(&|| reply(proto::ModesUpdate { progress, ..Default::default() }));
    };
    let problem = Eigenproblem {
        mass: &mass,
        is_vibration: true,
        count: request.count as usize,
        stopping: solvers::stopping(
            request.tolerance,
            request.max_iterations,
            MOST_MODE_ITERATIONS,
        )?,
        progress: &progress,
    };
    let found = solver.eigenpairs(&stiffness.bind()?, &session.algebra, problem)?;

    let mut objects = NewObjects::new(objects);
    let vectors =
        found.vectors.into_iter().map(|vector| objects.array(&vector.into(), Some(&setup)));
    let vectors = vectors.collect::<Result<_>>()?;
    let (eigenvalues, summary) = (found.values, Some(solvers::summary(found.outcome)));
    objects.keep_for(reply(proto::ModesUpdate {
        progress: None,
        last: true,
        eigenvalues,
        vectors,
        summary,
    }))
}

/// One that is told the time is a copy, so that the client's own stays as it is.
fn varying(field: &str, shared: &Arc<Mutex<Operator>>, setup: &Arc<Setup>) -> Result<Varying> {
    const TIME: &str = "t";
    let operator = shared.lock();
    require_fit(field, &operator, setup)?;
    let definition = operator.definition();
    require!(
        definition.added.iter().all(|part| part.coefficients.number(TIME).is_none()),
        "{field} is a sum, in which only the first operator may have the coefficient t"
    );
    if definition.coefficients.number(TIME).is_none() && Arc::ptr_eq(operator.setup(), setup) {
        return Ok(Varying { operator: shared.clone(), time: None });
    }
    let time = definition.coefficients.number(TIME).map(|_| TIME);
    Ok(Varying { operator: Arc::new(Mutex::new(Operator::new(setup, definition.clone())?)), time })
}

fn excitation(
    arrays: Resolver,
    setup: &Arc<Setup>,
    request: &proto::AdvanceRequest,
) -> Result<Excitation> {
    let given = (!request.load_vector.is_empty())
        .then(|| vector(arrays, setup, "load_vector", &request.load_vector));
    let load = solvers::load(arrays, setup, request.load.clone())
        .map_err(|error| error.in_field("load"))?;
    let terms = load.terms.iter().flat_map(|terms| [&terms.value, &terms.flux]);
    let varies =
        terms.chain(load.boundary.iter().map(|term| &term.value)).any(|text| mentions(text, "t"));
    require!(!load.coefficients.0.contains_key("t"), "load: t is the time, and no coefficient");
    let held = (!request.dirichlet.is_empty()).then(|| {
        HeldRows::new(
            setup,
            setups::dirichlet(setup.mesh()?, &request.dirichlet, setup.layout.components, true)?,
        )
    });
    Excitation::new(
        Load { given: given.transpose()?.map(Arc::new), ..load },
        varies,
        held.transpose()?,
    )
}

/// A copy in double precision; or zeros, if there is no id.
fn vector(arrays: Resolver, setup: &Setup, field: &str, id: &str) -> Result<Buffer> {
    if id.is_empty() {
        return arrays.queue.zeros(setup.layout.n_entries(), ElementType::F64);
    }
    let array = arrays.objects.array(id)?;
    setup.require_own(field, array)?;
    setup.check_vector(field, &array.read(), Some(ElementType::F64))?;
    arrays.queue.duplicate(&array.read())
}

pub fn advance(
    session: &Session,
    objects: &mut Objects,
    request: proto::AdvanceRequest,
    tell: Tell<proto::AdvanceResponse>,
) -> Result<proto::AdvanceResponse> {
    let reply = |update| proto::AdvanceResponse { result: Some(update) };
    let (arrays, algebra) = (Resolver { queue: &session.queue, objects }, &session.algebra);
    let (stiffness, mass) =
        (objects.operator(&request.stiffness)?.0, objects.operator(&request.mass)?.0);
    let setup = stiffness.lock().setup().clone();
    let options = march_options(request.span.clone())?;
    let rayleigh = rayleigh_factors(&request.rayleigh)?;
    require!(
        request.second_order || rayleigh.is_none() && request.initial_velocity.is_empty(),
        "initial_velocity and rayleigh are for an equation of second order"
    );
    let velocity = request
        .second_order
        .then(|| vector(arrays, &setup, "initial_velocity", &request.initial_velocity));
    let second_order = velocity
        .transpose()?
        .map(|velocity| SecondOrder { velocity, rayleigh: rayleigh.unwrap_or_default() });
    let initial = vector(arrays, &setup, "initial", &request.initial)?;
    let operators = [varying("stiffness", stiffness, &setup)?, varying("mass", mass, &setup)?];
    let (excitation, stopping) =
        (excitation(arrays, &setup, &request)?, solvers::stopping(0.0, 0, 10_000)?);
    let mut evolution = LinearEvolution::new(
        operators,
        excitation,
        request.second_order,
        Default::default(),
        stopping,
    )?;
    let mut march = March::new(&mut evolution, algebra, &options, initial, second_order)?;

    let (mut objects, mut states, mut failure) =
        (NewObjects::new(objects), Vec::new(), String::new());
    let mut keep = |march: &March| -> Result<()> {
        let velocity =
            march.velocity().map(|velocity| objects.array(velocity, Some(&setup))).transpose()?;
        states.push(proto::State {
            time: march.time(),
            u: Some(objects.array(march.u(), Some(&setup))?),
            velocity,
        });
        Ok(())
    };
    let update = |march: &March| proto::AdvanceUpdate {
        time: march.time(),
        steps: march.steps as u32,
        rejected_steps: march.rejected_steps as u32,
        iterations: march.iterations as u64,
        ..Default::default()
    };
    loop {
        if march.is_at_stop() {
            keep(&march)?;
        }
        if march.is_done() {
            break;
        }
        match march.advance(&mut evolution, algebra) {
            Ok(()) => {}
            Err(error) if march.steps == 0 => return Err(error),
            Err(error) => {
                failure = as_failure(error)?;
                if !march.is_at_stop() {
                    keep(&march)?;
                }
                break;
            }
        }
        let progress = Some(proto::Progress {
            iteration: march.steps as u32,
            residual: march.outcome.residual(),
        });
        tell(&|| reply(proto::AdvanceUpdate { progress, ..update(&march) }));
    }
    objects.keep_for(reply(proto::AdvanceUpdate { last: true, states, failure, ..update(&march) }))
}
