//! Problems and studies in a session.

use tonic::Status;

use super::proto::create_mesh_request::Source;
use super::proto::{
    CreateMeshRequest, MeshInfo, Model, Problem, Progress, RunStudyRequest, Study, StudyReport,
    Value,
};
use super::{MeshFile, Result, Session};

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
        let request =
            RunStudyRequest { session: self.id.clone(), model: Some(model), study: Some(study) };
        let mut replies = self.stub().run_study(request).await?.into_inner();
        let mut found = None;
        while let Some(update) = replies.message().await?.and_then(|reply| reply.result) {
            update.progress.into_iter().for_each(&mut report);
            found = update.report;
        }
        found.ok_or_else(|| Status::internal("the study ended without a report"))
    }
}
