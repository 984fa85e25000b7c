//! A session as its client holds it.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::oneshot;
use tonic::Status;

use super::proto::create_mesh_request::Source;
use super::proto::create_operator_request::Form;
use super::proto::create_setup_request::Mesh;
use super::proto::{
    ApplyStep, CellMesh, CloseSessionRequest, Coefficient, Constraints, CreateArrayRequest,
    CreateMeshRequest, CreateOperatorRequest, CreateSetupRequest, CreateSolverRequest,
    DeleteObjectRequest, DownloadArrayRequest, ElementType, GetDiagonalRequest, GetSessionRequest,
    GetSessionResponse, Indices, MeshInfo, OpenSessionResponse, OperatorInfo, Optimization,
    OptimizeRequest, OptimizeStep, Output, Piece, Progress, Reals, RenewSessionRequest, SetupInfo,
    SolveRequest, SolveStep, SolveSummary, SolverInfo, StoredHessian, UpdateOperatorRequest,
    UpdateSetupRequest, UploadArrayRequest, VertexMesh,
};
use super::task::{chunks, to_bytes};
use super::{Outcome, Result, Stub, Task};
use crate::backend::Scalar;
use crate::service::CHUNK_BYTES;

/// Longer inline arrays are uploaded apart, so that a request stays well below the message limit.
const MOST_INLINE: usize = 8 << 10;

/// Renews its lease while it lives, and is closed in the background when dropped.
pub struct Session {
    pub id: String,
    pub replica: String,
    stub: Stub,
    /// Dropping this tells the renewing task to close the session.
    _held: oneshot::Sender<()>,
}

fn missing() -> Status {
    Status::internal("the server's reply is incomplete")
}

impl Session {
    pub(super) fn new(stub: Stub, opened: OpenSessionResponse) -> Self {
        let (held, mut released) = oneshot::channel();
        let (mut renewer, session) = (stub.clone(), opened.session.clone());
        let period =
            Duration::try_from_secs_f64(opened.lease_seconds / 3.0).unwrap_or(Duration::MAX);
        tokio::spawn(async move {
            // A renewal that fails is tried again; a lost session shows in the next real call.
            while tokio::time::timeout(period, &mut released).await.is_err() {
                let _ =
                    renewer.renew_session(RenewSessionRequest { session: session.clone() }).await;
            }
            let _ = renewer.close_session(CloseSessionRequest { session }).await;
        });
        Self { id: opened.session, replica: opened.replica, stub, _held: held }
    }

    /// For calls made by hand; they reach this session's replica.
    pub fn stub(&self) -> Stub {
        self.stub.clone()
    }

    pub async fn close(self) -> Result<()> {
        self.stub().close_session(CloseSessionRequest { session: self.id.clone() }).await.map(drop)
    }

    pub async fn contents(&self) -> Result<GetSessionResponse> {
        Ok(self
            .stub()
            .get_session(GetSessionRequest { session: self.id.clone() })
            .await?
            .into_inner())
    }

    pub async fn delete(&self, id: &str) -> Result<()> {
        self.stub()
            .delete_object(DeleteObjectRequest { session: self.id.clone(), id: id.into() })
            .await
            .map(drop)
    }

    /// Makes a resident array of zeros, and returns its id.
    pub async fn zeros(&self, length: u64, element: ElementType) -> Result<String> {
        let request = CreateArrayRequest {
            session: self.id.clone(),
            length,
            r#type: element.into(),
            ..Default::default()
        };
        Ok(self.stub().create_array(request).await?.into_inner().array.ok_or_else(missing)?.id)
    }

    /// Makes a resident array, and returns its id.
    pub async fn upload<T: Scalar>(&self, values: &[T]) -> Result<String> {
        self.overwrite("", values).await
    }

    pub async fn overwrite<T: Scalar>(&self, array: &str, values: &[T]) -> Result<String> {
        self.upload_bytes(array, to_bytes(values), T::TYPE).await
    }

    /// Overwrites an array, or makes one if `array` is empty, without copying the bytes first.
    pub async fn upload_bytes(
        &self,
        array: &str,
        bytes: bytes::Bytes,
        element: crate::backend::ElementType,
    ) -> Result<String> {
        let first = UploadArrayRequest {
            session: self.id.clone(),
            array: array.into(),
            length: (bytes.len() / element.size()) as u64,
            r#type: ElementType::from(element).into(),
            ..Default::default()
        };
        let rest = chunks(bytes).map(|chunk| UploadArrayRequest { chunk, ..Default::default() });
        let reply =
            self.stub().upload_array(stream::iter(std::iter::once(first).chain(rest))).await?;
        Ok(reply.into_inner().array.ok_or_else(missing)?.id)
    }

    pub async fn download<T: Scalar>(&self, array: &str) -> Result<Vec<T>> {
        let request =
            DownloadArrayRequest { session: self.id.clone(), array: array.into(), binary: true };
        let replies = self.stub().download_array(request).await?.into_inner();
        let mut pieces = replies.map_ok(|reply| reply.result.unwrap_or_default());
        Outcome::read(&mut pieces).await?.ok_or_else(missing)?.to_vec()
    }

    pub async fn create_mesh(&self, mut request: CreateMeshRequest) -> Result<MeshInfo> {
        let mut long = vec![Inline::Indices(&mut request.refine_cells)];
        match &mut request.source {
            Some(Source::Vertices(VertexMesh { vertices, cells, regions, shapes, .. })) => {
                long.extend([
                    Inline::Reals(vertices),
                    Inline::Indices(cells),
                    Inline::Indices(regions),
                    Inline::Indices(shapes),
                ]);
            }
            Some(Source::Moved(moved)) => long.push(Inline::Reals(&mut moved.positions)),
            _ => (),
        }
        let mut uploaded = self.upload_long(long).await?;
        if let Some(Source::File(file)) = request
            .source
            .take_if(|source| matches!(source, Source::File(file) if file.len() > CHUNK_BYTES))
        {
            uploaded.push(self.upload_bytes("", file, u8::TYPE).await?);
            request.source = uploaded.last().cloned().map(Source::FileArray);
        }
        let reply = self
            .stub()
            .create_mesh(CreateMeshRequest { session: self.id.clone(), ..request })
            .await;
        self.discard(uploaded).await;
        reply?.into_inner().mesh.ok_or_else(missing)
    }

    pub async fn create_solver(&self, request: CreateSolverRequest) -> Result<SolverInfo> {
        let reply = self
            .stub()
            .create_solver(CreateSolverRequest { session: self.id.clone(), ..request })
            .await?;
        reply.into_inner().solver.ok_or_else(missing)
    }

    /// Solves into a new resident array, and returns its id. Check the summary's `converged`.
    pub async fn solve(
        &self,
        step: SolveStep,
        mut report: impl FnMut(Progress),
    ) -> Result<(String, SolveSummary)> {
        let output = Some(Output { keep: true, ..Default::default() });
        let request =
            SolveRequest { session: self.id.clone(), solve: Some(step), input: None, output };
        let (mut replies, mut solution) = (self.stub().solve(request).await?.into_inner(), None);
        while let Some(Piece { progress, summary, array, .. }) =
            replies.message().await?.and_then(|reply| reply.result)
        {
            progress.into_iter().for_each(&mut report);
            solution = summary.map(|summary| (array, summary));
        }
        solution.ok_or_else(missing)
    }

    /// Keeps the new positions as a resident array. Check the outcome's `optimization`.
    pub async fn optimize(
        &self,
        mut step: OptimizeStep,
        mut report: impl FnMut(Optimization),
    ) -> Result<Outcome> {
        let mut long = inline_arrays(&mut step.coefficients);
        long.push(Inline::Indices(&mut step.pinned));
        long.extend(step.quality.as_mut().map(|quality| Inline::Reals(&mut quality.jacobians)));
        let uploaded = self.upload_long(long).await?;
        let output = Some(Output { keep: true, ..Default::default() });
        let request =
            OptimizeRequest { session: self.id.clone(), optimize: Some(step), input: None, output };
        let run = async {
            let (mut replies, mut last) = (self.stub().optimize(request).await?.into_inner(), None);
            while let Some(piece) = replies.message().await?.and_then(|reply| reply.result) {
                piece.optimization.into_iter().for_each(&mut report);
                last = Some(Ok(piece));
            }
            Outcome::read(&mut stream::iter(last)).await?.ok_or_else(missing)
        };
        let outcome = run.await;
        self.discard(uploaded).await;
        outcome
    }

    pub async fn create_setup(&self, mut request: CreateSetupRequest) -> Result<SetupInfo> {
        let mut long = Vec::new();
        if let Some(Mesh::Cells(CellMesh { cell_nodes, cell_dofs, materials, shapes, .. })) =
            &mut request.mesh
        {
            long.extend([
                Inline::Reals(cell_nodes),
                Inline::Indices(cell_dofs),
                Inline::Indices(materials),
                Inline::Indices(shapes),
            ]);
        }
        if let Some(Constraints { dofs, offsets, columns, weights, inhomogeneities }) =
            &mut request.constraints
        {
            long.extend([dofs, offsets, columns].map(Inline::Indices));
            long.extend([weights, inhomogeneities].map(Inline::Reals));
        }
        let uploaded = self.upload_long(long).await?;
        let reply = self
            .stub()
            .create_setup(CreateSetupRequest { session: self.id.clone(), ..request })
            .await;
        self.discard(uploaded).await;
        reply?.into_inner().setup.ok_or_else(missing)
    }

    pub async fn update_setup(&self, mut request: UpdateSetupRequest) -> Result<SetupInfo> {
        let long = [&mut request.cell_nodes, &mut request.positions, &mut request.inhomogeneities]
            .map(Inline::Reals);
        let uploaded = self.upload_long(long.into()).await?;
        let reply = self
            .stub()
            .update_setup(UpdateSetupRequest { session: self.id.clone(), ..request })
            .await;
        self.discard(uploaded).await;
        reply?.into_inner().setup.ok_or_else(missing)
    }

    pub async fn create_operator(
        &self,
        mut request: CreateOperatorRequest,
    ) -> Result<OperatorInfo> {
        let mut long = inline_arrays(&mut request.coefficients);
        match &mut request.form {
            Some(Form::MeshQuality(quality)) => long.push(Inline::Reals(&mut quality.jacobians)),
            Some(Form::StoredHessian(StoredHessian { hessian, jacobians })) => {
                long.extend([hessian, jacobians].map(Inline::Reals))
            }
            _ => (),
        }
        let uploaded = self.upload_long(long).await?;
        let reply = self
            .stub()
            .create_operator(CreateOperatorRequest { session: self.id.clone(), ..request })
            .await;
        self.discard(uploaded).await;
        reply?.into_inner().operator.ok_or_else(missing)
    }

    pub async fn update_operator(
        &self,
        operator: &str,
        mut coefficients: BTreeMap<String, Coefficient>,
    ) -> Result<OperatorInfo> {
        let uploaded = self.upload_long(inline_arrays(&mut coefficients)).await?;
        let request = UpdateOperatorRequest {
            session: self.id.clone(),
            operator: operator.into(),
            coefficients,
        };
        let reply = self.stub().update_operator(request).await;
        self.discard(uploaded).await;
        reply?.into_inner().operator.ok_or_else(missing)
    }

    pub async fn apply<T: Scalar>(&self, operator: &str, x: &[T]) -> Result<Vec<T>> {
        self.run(Task::new(ApplyStep::new(operator)).input(x)).await?.to_vec()
    }

    pub async fn diagonal(&self, operator: &str) -> Result<Vec<f64>> {
        let output = Some(Output { binary: true, ..Default::default() });
        let request =
            GetDiagonalRequest { session: self.id.clone(), operator: operator.into(), output };
        let replies = self.stub().get_diagonal(request).await?.into_inner();
        let mut pieces = replies.map_ok(|reply| reply.result.unwrap_or_default());
        Ok(Outcome::read(&mut pieces).await?.ok_or_else(missing)?.values())
    }

    pub async fn run(&self, task: Task) -> Result<Outcome> {
        // Read to the end, so that the server sees a finished call and not a cancelled one.
        self.run_all([task]).await?.try_collect::<Vec<_>>().await?.pop().ok_or_else(missing)
    }

    /// Sends the tasks on one stream, without waiting for any of their results.
    pub async fn run_all(
        &self,
        tasks: impl IntoIterator<Item = Task, IntoIter: Send + 'static>,
    ) -> Result<BoxStream<'static, Result<Outcome>>> {
        self.run_stream(stream::iter(tasks)).await
    }

    /// Likewise for tasks that come one by one, so that each may depend on the results so far.
    pub async fn run_stream(
        &self,
        tasks: impl futures_util::Stream<Item = Task> + Send + 'static,
    ) -> Result<BoxStream<'static, Result<Outcome>>> {
        let mut session = self.id.clone();
        let requests = tasks
            .flat_map(move |task| stream::iter(task.into_requests(std::mem::take(&mut session))));
        let replies = self.stub().compute(requests.boxed()).await?.into_inner();
        let pieces = replies.map_ok(|reply| reply.result.unwrap_or_default()).boxed();
        let outcomes = stream::try_unfold(pieces, |mut pieces| async {
            Ok(Outcome::read(&mut pieces).await?.map(|outcome| (outcome, pieces)))
        });
        Ok(outcomes.boxed())
    }

    /// Turns long inline arrays into resident ones, and returns their ids.
    async fn upload_long(&self, fields: Vec<Inline<'_>>) -> Result<Vec<String>> {
        let mut uploaded = Vec::new();
        for field in fields {
            let (array, outcome) = match field {
                Inline::Reals(Some(Reals { values, array })) if values.len() > MOST_INLINE => {
                    (array, self.upload(&std::mem::take(values)).await)
                }
                Inline::Indices(Some(Indices { values, array })) if values.len() > MOST_INLINE => {
                    (array, self.upload(&std::mem::take(values)).await)
                }
                _ => continue,
            };
            if outcome.is_err() {
                self.discard(std::mem::take(&mut uploaded)).await;
            }
            *array = outcome?;
            uploaded.push(array.clone());
        }
        Ok(uploaded)
    }

    /// What cannot be deleted now goes when the session does.
    async fn discard(&self, arrays: Vec<String>) {
        for array in arrays {
            let _ = self.delete(&array).await;
        }
    }
}

enum Inline<'a> {
    Reals(&'a mut Option<Reals>),
    Indices(&'a mut Option<Indices>),
}

fn inline_arrays(coefficients: &mut BTreeMap<String, Coefficient>) -> Vec<Inline<'_>> {
    let fields =
        coefficients.values_mut().flat_map(|c| [&mut c.per_cell, &mut c.per_point, &mut c.field]);
    fields.map(Inline::Reals).collect()
}
