//! Models and studies from and to their messages, and the call that runs a study.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::arrays::{self, Resolver, known};
use super::call::Call;
use super::pipeline::Replies;
use super::proto::read_problem_request::Text;
use super::repeated::each;
use super::{proto, setups, solvers};
use crate::element::MAX_POINTS;
use crate::error::{Error, Result, invalid, require, require_in};
use crate::form::Formula;
use crate::physics::{Physics, Plane, Values};
use crate::session::{Object, Objects, Retry, Session};
use crate::solver::Progress;
use crate::space::Array;
use crate::study::{
    HeldValues, Integral, Material, MeshedModel, Model, ModelBoundary, Questions, Reaction,
    StaticSolution, StaticStudy,
};

/// What a byte of a problem may take on the host once it is parsed, at a generous guess.
const HOST_BYTES_PER_BYTE: u128 = 64;
/// A report with more would not fit in a message.
const MOST_PROBES: usize = 60_000;

pub fn read_problem(
    session: &Session,
    request: proto::ReadProblemRequest,
) -> Result<proto::ReadProblemResponse> {
    let bytes = HOST_BYTES_PER_BYTE * request.encoded_len() as u128;
    let _host = session.queue.host_bytes.reserve(bytes)?;
    let problem = match request.text.ok_or_else(|| invalid!("give toml or json"))? {
        Text::Toml(text) => proto::Problem::from_toml(&text)?,
        Text::Json(text) => proto::Problem::from_json(&text)?,
    };
    Ok(proto::ReadProblemResponse { problem: Some(problem) })
}

fn formula(key: &str, proto::Value { text, list, rows }: proto::Value) -> Result<Formula> {
    let vector = |list: Vec<String>| Formula::List(list.into_iter().map(Formula::Text).collect());
    match (text.is_empty(), list.is_empty(), rows.is_empty()) {
        (_, true, true) => Ok(Formula::Text(text)),
        (true, false, true) => Ok(vector(list)),
        (true, true, false) => {
            Ok(Formula::List(rows.into_iter().map(|row| vector(row.list)).collect()))
        }
        _ => Err(invalid!("give only one of text, list and rows").in_field(key)),
    }
}

fn values(given: BTreeMap<String, proto::Value>) -> Result<Values> {
    given.into_iter().map(|(key, value)| formula(&key, value).map(|value| (key, value))).collect()
}

fn model(given: proto::Model) -> Result<Model> {
    let in_physics = |error: Error| error.in_field("physics");
    let physics = given.physics.unwrap_or_default();
    let material =
        |given: proto::Material| Ok(Material { on: given.on, values: values(given.values)? });
    let boundary = |given: proto::Boundary| {
        Ok(ModelBoundary {
            on: given.on,
            dirichlet: given.dirichlet.map(|value| formula("dirichlet", value)).transpose()?,
            dirichlet_components: values(given.dirichlet_components)?,
            values: values(given.values)?,
        })
    };
    Ok(Model {
        physics: Physics::of_kind(&physics.kind).map_err(in_physics)?,
        plane: match known("plane", physics.plane).map_err(in_physics)? {
            proto::Plane::Unspecified => None,
            proto::Plane::Strain => Some(Plane::Strain),
            proto::Plane::Stress => Some(Plane::Stress),
        },
        values: values(physics.values).map_err(in_physics)?,
        materials: each("material", given.material, material)?,
        boundaries: each("boundary", given.boundary, boundary)?,
    })
}

fn static_study(given: proto::Study) -> Result<StaticStudy> {
    let in_solver = |error: Error| error.in_field("solver");
    let proto::SolverSettings { method, preconditioner, tolerance, max_iterations, .. } =
        given.solver.unwrap_or_default();
    let solver = proto::CreateSolverRequest { method, preconditioner, ..Default::default() };
    let step = proto::SolveStep { tolerance, max_iterations, ..Default::default() };
    let integral = |proto::Integral { name, of, region, boundary }| {
        Ok(Integral { name, of: formula("of", of.unwrap_or_default())?, region, boundary })
    };
    let count = given.probes.len();
    require!(count <= MOST_PROBES, "probes has {count} points; allowed are {MOST_PROBES}");
    Ok(StaticStudy {
        solver: solvers::options(&solver).map_err(in_solver)?,
        stopping: solvers::stopping(&step, 10_000).map_err(in_solver)?,
        questions: Questions {
            probes: given.probes.into_iter().map(|point| point.at).collect(),
            integrals: each("integral", given.integral, integral)?,
        },
    })
}

/// All but the components and the supports, which need the model to be checked first.
fn setup_request(model: &proto::Model, study: &proto::Study) -> proto::CreateSetupRequest {
    let is_deterministic = study.solver.is_some_and(|solver| solver.deterministic);
    let assembly =
        if is_deterministic { proto::Assembly::Colouring } else { proto::Assembly::Atomics };
    let gauss = |gauss| proto::Quadrature { gauss, ..Default::default() };
    proto::CreateSetupRequest {
        mesh: Some(proto::create_setup_request::Mesh::MeshId(model.mesh.clone())),
        degree: model.degree,
        quadrature: model.quadrature_points.map(gauss),
        assembly: assembly.into(),
        ..Default::default()
    }
}

fn dirichlet(support: &HeldValues) -> proto::Dirichlet {
    proto::Dirichlet {
        on: support.on.clone(),
        value: support.value.clone(),
        components: support.components.iter().map(|&component| component as u32).collect(),
    }
}

/// Without the ids of the set-up and the solution.
fn report(model: &MeshedModel, study: StaticStudy, found: StaticSolution) -> proto::StudyReport {
    let StaticSolution { outcome, reactions, results, warnings, .. } = found;
    let reaction = |Reaction { on, value }| proto::Reaction { on, value };
    let probes = study.questions.probes.into_iter().zip(results.probes);
    let integrals = results.integrals.into_iter();
    proto::StudyReport {
        summary: Some(solvers::summary(outcome)),
        volume: results.volume,
        integral: results.integral,
        l2_norm: results.l2_norm,
        reactions: reactions.into_iter().map(reaction).collect(),
        peak_von_mises: results.peak_von_mises,
        probes: probes.map(|(at, value)| proto::Probe { at, value }).collect(),
        integrals: integrals.map(|(name, values)| (name, proto::Numbers { values })).collect(),
        outputs: model.physics().outputs.iter().map(|&name| name.into()).collect(),
        warnings,
        ..Default::default()
    }
}

fn run(
    session: &Session,
    objects: &mut Objects,
    request: proto::RunStudyRequest,
    progress: Progress,
) -> Result<proto::StudyReport> {
    let Session { queue, algebra, limits, .. } = session;
    let _host = queue.host_bytes.reserve(HOST_BYTES_PER_BYTE * request.encoded_len() as u128)?;
    let given_model = request.model.ok_or_else(|| invalid!("the model is missing"))?;
    let given_study = request.study.unwrap_or_default();
    let mesh = objects.mesh(&given_model.mesh)?.clone();
    if let Some(count) = given_model.quadrature_points {
        require_in("quadrature_points", count as usize, 1..=MAX_POINTS)?;
    }
    let setup_request = setup_request(&given_model, &given_study);
    let model = model(given_model)?;
    let study = static_study(given_study)?;

    let model = model.on(&mesh, queue)?;
    let setup = model.set_up(algebra, |model| {
        let request = proto::CreateSetupRequest {
            components: model.components() as u32,
            dirichlet: model.supports().iter().map(dirichlet).collect(),
            ..setup_request
        };
        setups::create(Resolver { queue, objects }, &request, limits)
    })?;
    let found = study.run(&model, &setup, algebra, progress)?;

    let u = Array::new(found.u.clone());
    u.set_space(Some(setup.space.clone()));
    let setup_id = objects.create(Retry::default(), |_| Ok(Object::Setup(setup.clone())))?;
    let u_id = objects.create(Retry::default(), |_| Ok(Object::Array(u.clone())));
    let u_id = u_id.or_else(|error| objects.delete(&setup_id).and(Err(error)))?;
    let info = setups::describe(&setup_id, &setup);
    Ok(proto::StudyReport {
        n_dofs: (info.n_dofs - info.n_hanging) * u64::from(info.components),
        setup: Some(info),
        solution: Some(arrays::describe(&u_id, &u)),
        ..report(&model, study, found)
    })
}

/// Runs a study as a task of its own, which ends when the caller leaves or the session does.
pub fn stream(
    call: Arc<Call>,
    request: proto::RunStudyRequest,
) -> Replies<proto::RunStudyResponse> {
    let reply = |update| proto::RunStudyResponse { result: Some(update) };
    let (sender, replies) = mpsc::channel(3);
    // Progress cannot take the place of the last reply.
    let last = sender.clone().try_reserve_owned().expect("a new channel has room");
    let listener = sender.downgrade();
    let progress = move |iteration: usize, residual| {
        let progress = Some(proto::Progress { iteration: iteration as u32, residual });
        if let Some(sender) = listener.upgrade() {
            // A reader that falls behind misses some.
            drop(sender.try_send(Ok(reply(proto::StudyUpdate { progress, ..Default::default() }))));
        }
    };
    tokio::spawn(async move {
        let serve = async {
            let visit = call.visit(&request.session)?;
            let _stream = visit.admit_stream()?;
            let work =
                call.run(&visit, move |session, objects| run(session, objects, request, &progress));
            let report = tokio::select! {
                () = sender.closed() => return Err(Error::Cancelled("the caller left".into())),
                report = work => report?,
            };
            call.room_for_reply(report.encoded_len()).await?;
            Ok(reply(proto::StudyUpdate { progress: None, report: Some(report), last: true }))
        };
        last.send(call.complete(serve).await);
    });
    Box::pin(ReceiverStream::new(replies))
}
