//! Problems and studies in a session.

use tonic::Status;

use super::proto::create_mesh_request::Source;
use super::proto::{
    AdvanceRequest, AdvanceUpdate, CreateMeshRequest, FindModesRequest, MeshInfo, Model,
    ModesUpdate, Problem, Progress, RunStudyRequest, Study, StudyReport, StudyUpdate, Value,
    VtuStep,
};
use super::{MeshFile, Result, Session, Task};

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Session {
    /// Makes a problem's mesh from its file, refines it as the problem says, and puts its id into
    /// the problem's model.
    pub async fn create_problem_mesh(
        &self,
        problem: &mut Problem,
        file: &MeshFile,
    ) -> Result<MeshInfo> {
        let Problem { split_simplices, repair, refinements, .. } = *problem;
        let request =
            CreateMeshRequest { split_simplices, repair, refinements, ..Default::default() };
        let mut mesh = file.create_mesh(self, request).await?;
        for (k, regions) in problem.refine.iter().enumerate() {
            let request = CreateMeshRequest {
                refine_regions: regions.on.clone(),
                ..CreateMeshRequest::new(Source::Mesh(mesh.id.clone()))
            };
            let finer = self.create_mesh(request).await.map_err(|status| {
                let message = format!("refine[{k}]: {}", status.message());
                Status::with_details(status.code(), message, status.details().to_vec().into())
            })?;
            self.delete(&mesh.id).await?;
            mesh = MeshInfo { warnings: mesh.warnings, repair: mesh.repair, ..finer };
        }
        problem.model.get_or_insert_default().mesh = mesh.id.clone();
        Ok(mesh)
    }

    /// The report names a new set-up and the solution on it. Check its summary's `converged`.
    pub async fn run_study(
        &self,
        model: Model,
        study: Study,
        mut report: impl FnMut(Progress),
    ) -> Result<StudyReport> {
        self.watch_study(model, study, |_, progress| report(progress)).await
    }

    /// Likewise, and `report` is also told the stage, such as "t = 0.25".
    pub async fn watch_study(
        &self,
        model: Model,
        study: Study,
        mut report: impl FnMut(&str, Progress),
    ) -> Result<StudyReport> {
        let request =
            RunStudyRequest { session: self.id.clone(), model: Some(model), study: Some(study) };
        let replies = self.stub().run_study(request).await?.into_inner();
        let show = |update: &StudyUpdate| {
            update.progress.into_iter().for_each(|progress| report(&update.stage, progress))
        };
        last_update(replies, |reply| reply.result, show).await?.report.ok_or_else(no_result)
    }

    /// The VTU file of a report, or of one of its states: its usual fields, and every case or mode.
    pub async fn study_vtu(&self, found: &StudyReport) -> Result<Vec<u8>> {
        let step = VtuStep {
            setup: found.setup.clone().unwrap_or_default().id,
            fields: found.outputs.iter().map(|name| (name.clone(), name.clone())).collect(),
            more_fields: found.fields.clone(),
            ..Default::default()
        };
        self.run(Task::new(step).input_array(&found.solution.clone().unwrap_or_default().id))
            .await?
            .to_vec()
    }

    /// The eigenvalues and the new resident vectors. Check the summary's `converged`.
    pub async fn find_modes(
        &self,
        request: FindModesRequest,
        mut report: impl FnMut(Progress),
    ) -> Result<ModesUpdate> {
        let replies = self
            .stub()
            .find_modes(FindModesRequest { session: self.id.clone(), ..request })
            .await?;
        last_update(
            replies.into_inner(),
            |reply| reply.result,
            |update| update.progress.into_iter().for_each(&mut report),
        )
        .await
    }

    /// The states, as new resident vectors. Check `failure`. `report` is told the time now and then.
    pub async fn advance(
        &self,
        request: AdvanceRequest,
        mut report: impl FnMut(f64),
    ) -> Result<AdvanceUpdate> {
        let replies =
            self.stub().advance(AdvanceRequest { session: self.id.clone(), ..request }).await?;
        last_update(replies.into_inner(), |reply| reply.result, |update| report(update.time)).await
    }
}

fn no_result() -> Status {
    Status::internal("the call ended without a result")
}

async fn last_update<Reply, Update>(
    mut replies: tonic::Streaming<Reply>,
    update_of: fn(Reply) -> Option<Update>,
    mut show: impl FnMut(&Update),
) -> Result<Update> {
    let mut last = None;
    while let Some(update) = replies.message().await?.and_then(update_of) {
        show(last.insert(update));
    }
    last.ok_or_else(no_result)
}
