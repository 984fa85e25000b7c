//! The calls that read a problem and run a study.

mod lines;
mod problem_file;
mod reports;
mod requests;
mod tables;

use std::sync::Arc;

use prost::Message;

use self::reports::Reporter;
use super::long_call::Tell;
use super::new_objects::NewObjects;
use super::proto::read_problem_request::Text;
use super::{proto, setups, solvers};
use crate::element::MAX_POINTS;
use crate::error::{Error, Result, invalid, require_in};
use crate::session::{Objects, Session};
use crate::study::Workshop;

/// What a byte of a problem may take on the host once it is parsed, at a generous guess.
const HOST_BYTES_PER_BYTE: u128 = 64;

pub fn read_problem(
    session: &Session,
    request: proto::ReadProblemRequest,
) -> Result<proto::ReadProblemResponse> {
    let bytes = HOST_BYTES_PER_BYTE * request.encoded_len() as u128;
    let _host = session.queue.host_bytes.reserve(bytes)?;
    let problem = match request.text.ok_or_else(|| invalid!("give toml or json"))? {
        Text::Toml(text) if !request.line_of.is_empty() => {
            let line = proto::Problem::line_of(&text, &request.line_of).unwrap_or(0) as u32;
            return Ok(proto::ReadProblemResponse { problem: None, line });
        }
        Text::Toml(text) => proto::Problem::from_toml(&text)?,
        Text::Json(text) => proto::Problem::from_json(&text)?,
    };
    Ok(proto::ReadProblemResponse { problem: Some(problem), line: 0 })
}

pub fn run(
    session: &Session,
    objects: &mut Objects,
    request: proto::RunStudyRequest,
    tell: Tell<proto::RunStudyResponse>,
) -> Result<proto::RunStudyResponse> {
    let Session { queue, algebra, limits, .. } = session;
    let _host = queue.host_bytes.reserve(HOST_BYTES_PER_BYTE * request.encoded_len() as u128)?;
    let model = request.model.ok_or_else(|| invalid!("the model is missing"))?;
    let study = request.study.unwrap_or_default();
    let mesh = objects.mesh(&model.mesh)?.clone();
    if let Some(count) = model.quadrature_points {
        require_in("quadrature_points", count as usize, 1..=MAX_POINTS)?;
    }
    let settings = study.solver.unwrap_or_default();
    let assembly =
        if settings.deterministic { proto::Assembly::Colouring } else { proto::Assembly::Atomics };
    let quadrature =
        model.quadrature_points.map(|gauss| proto::Quadrature { gauss, ..Default::default() });
    let options = |degree: usize| {
        let (degree, quadrature, assembly) = (degree as u32, quadrature.clone(), assembly.into());
        let request =
            proto::CreateSetupRequest { degree, quadrature, assembly, ..Default::default() };
        setups::options(mesh.shapes(), &request, limits)
    };
    let reply = |update| proto::RunStudyResponse { result: Some(update) };
    let news = |stage: std::fmt::Arguments, iteration: usize, residual| {
        let progress = Some(proto::Progress { iteration: iteration as u32, residual });
        tell(&|| {
            reply(proto::StudyUpdate {
                progress,
                stage: stage.to_string().trim_end().into(),
                ..Default::default()
            })
        });
    };
    let proto::SolverSettings { method, preconditioner, tolerance, max_iterations, .. } = settings;
    let solver = proto::CreateSolverRequest { method, preconditioner, ..Default::default() };
    let in_solver = |error: Error| error.in_field("solver");
    let workshop = Workshop {
        mesh: mesh.clone(),
        degree: model.degree as usize,
        solver: solvers::options(&solver).map_err(in_solver)?,
        stopping: solvers::stopping(tolerance, max_iterations, 10_000).map_err(in_solver)?,
        options: &options,
        news: &news,
        algebra,
    };
    let model = requests::model(model)?;
    let answer = requests::study(study)?.run(&model, workshop)?;

    let mut objects = NewObjects::new(objects);
    let last_mesh = answer.main.setup.origin.as_ref().map(|origin| &origin.mesh);
    let refined = last_mesh
        .filter(|last| !Arc::ptr_eq(last, &mesh))
        .map(|last| objects.mesh(last))
        .transpose()?;
    let report =
        Reporter { physics: model.physics, queue, objects: &mut objects }.answer(answer)?;
    let report = Some(proto::StudyReport { mesh: refined, ..report });
    objects.keep_for(reply(proto::StudyUpdate { report, last: true, ..Default::default() }))
}
