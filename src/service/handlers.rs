//! The service's methods.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use futures_util::{TryStreamExt, stream};
use parking_lot::Mutex;
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::arrays::{self, Resolver};
use super::call::Call;
use super::pipeline::{self, Replies};
use super::proto::compute_request::Step;
use super::proto::sumfac_service_server::SumfacService;
use super::proto::{
    AdvanceRequest, AdvanceResponse, ApplyRequest, ApplyResponse, ApplyStep, CloseSessionRequest,
    CloseSessionResponse, ComputeRequest, ComputeResponse, CreateArrayRequest, CreateArrayResponse,
    CreateMeshRequest, CreateMeshResponse, CreateOperatorRequest, CreateOperatorResponse,
    CreateSetupRequest, CreateSetupResponse, CreateSolverRequest, CreateSolverResponse,
    DeleteObjectRequest, DeleteObjectResponse, DiagonalStep, DownloadArrayRequest,
    DownloadArrayResponse, FindModesRequest, FindModesResponse, GetDiagonalRequest,
    GetDiagonalResponse, GetServerInfoRequest, GetServerInfoResponse, GetSessionRequest,
    GetSessionResponse, Input, OpenSessionRequest, OpenSessionResponse, OperatorInfo,
    OptimizeRequest, OptimizeResponse, Output, Piece, ReadProblemRequest, ReadProblemResponse,
    RenewSessionRequest, RenewSessionResponse, RunStudyRequest, RunStudyResponse, SolveRequest,
    SolveResponse, SolverInfo, UpdateOperatorRequest, UpdateOperatorResponse, UpdateSetupRequest,
    UpdateSetupResponse, UploadArrayRequest, UploadArrayResponse,
};
use super::server::Shared;
use super::transit::requests;
use super::upload::upload_array;
use super::{forms, meshes, setups, solvers, studies};
use crate::error::Result;
use crate::session::{Object, Objects, OpenOptions, Retry, Session, SharedOperator, unblock};
use crate::solver::Solver;

type Reply<T> = Result<Response<T>, Status>;

pub struct Handlers(pub Arc<Shared>);

/// A unary call whose work runs in the session that `session` finds in its request.
async fn in_session<Q: Send + 'static, R: Send + 'static>(
    request: Request<Q>,
    session: fn(&Q) -> &String,
    work: fn(&Session, &mut Objects, Q) -> Result<R>,
) -> Reply<R> {
    let call = Call::of(&request);
    let request = request.into_inner();
    let run = async {
        let visit = call.visit(session(&request))?;
        call.run(&visit, move |session, objects| work(session, objects, request)).await
    };
    call.reply(run).await
}

fn resolver<'a>(session: &'a Session, objects: &'a Objects) -> Resolver<'a> {
    Resolver { queue: &session.queue, objects }
}

fn retry<Q: Message>(request_id: &str, request: &Q) -> Retry {
    let mut digest = DefaultHasher::new();
    if !request_id.is_empty() {
        (std::any::type_name::<Q>(), request.encode_to_vec()).hash(&mut digest);
    }
    Retry { request_id: request_id.into(), digest: digest.finish() }
}

/// Runs one long step.
fn with_progress<T: Send + 'static>(
    call: Arc<Call>,
    (session, input, output): (String, Option<Input>, Option<Output>),
    step: Option<Step>,
    wrap: fn(Piece) -> T,
) -> Response<Replies<T>> {
    let request = ComputeRequest {
        session,
        input,
        output,
        step,
        progress_seconds: Some(0.0),
        ..Default::default()
    };
    Response::new(pipeline::run_steps(call, stream::iter([Ok(request)]), wrap))
}

fn operator_info(
    session: &Session,
    id: &str,
    (operator, setup): (&SharedOperator, &str),
) -> Option<OperatorInfo> {
    session.catalogue.describe(id, operator, |operator| forms::describe(id, setup, operator))
}

fn solver_info(session: &Session, id: &str, solver: &Mutex<Solver>) -> Option<SolverInfo> {
    session.catalogue.describe(id, solver, |solver| solvers::describe(id, solver))
}

fn contents(session: &Session) -> GetSessionResponse {
    let mut reply =
        GetSessionResponse { device_bytes: session.device_bytes.used(), ..Default::default() };
    session.catalogue.for_each(|id, object| match object {
        Object::Array(array) => reply.arrays.push(arrays::describe(id, array)),
        Object::Mesh(mesh) => reply.meshes.push(meshes::describe(id, mesh)),
        Object::Solver(solver) => reply.solvers.extend(solver_info(session, id, solver)),
        Object::Setup(setup) => reply.setups.push(setups::describe(id, setup)),
        Object::Operator(operator, setup) => {
            reply.operators.extend(operator_info(session, id, (operator, setup)))
        }
    });
    reply
}

#[tonic::async_trait]
impl SumfacService for Handlers {
    type DownloadArrayStream = Replies<DownloadArrayResponse>;
    type ApplyStream = Replies<ApplyResponse>;
    type GetDiagonalStream = Replies<GetDiagonalResponse>;
    type SolveStream = Replies<SolveResponse>;
    type OptimizeStream = Replies<OptimizeResponse>;
    type ComputeStream = Replies<ComputeResponse>;
    type RunStudyStream = Replies<RunStudyResponse>;
    type FindModesStream = Replies<FindModesResponse>;
    type AdvanceStream = Replies<AdvanceResponse>;

    async fn get_server_info(
        &self,
        request: Request<GetServerInfoRequest>,
    ) -> Reply<GetServerInfoResponse> {
        Call::of(&request).reply(async { Ok(self.0.info()) }).await
    }

    async fn open_session(
        &self,
        request: Request<OpenSessionRequest>,
    ) -> Reply<OpenSessionResponse> {
        let call = Call::of(&request);
        let OpenSessionRequest { lease_seconds, max_device_bytes, request_id } =
            request.into_inner();
        let options = OpenOptions {
            lease_seconds: Some(lease_seconds).filter(|&seconds| seconds != 0.0),
            max_device_bytes: Some(max_device_bytes).filter(|&bytes| bytes != 0),
            request_id,
        };
        let (shared, identity) = (self.0.clone(), call.identity.clone());
        let open = move || {
            let session = shared.sessions.open(&identity, options)?;
            tracing::info!(session = session.number, device = session.device, "session opened");
            Ok(OpenSessionResponse {
                session: session.id.clone(),
                lease_seconds: session.lease().as_secs_f64(),
                replica: shared.options.replica.clone(),
                replica_address: shared.options.replica_address.clone().unwrap_or_default(),
                device: session.device as u32,
            })
        };
        call.reply(unblock(open)).await
    }

    async fn renew_session(
        &self,
        request: Request<RenewSessionRequest>,
    ) -> Reply<RenewSessionResponse> {
        let call = Call::of(&request);
        let renew = async {
            let lease_seconds = call.visit(&request.get_ref().session)?.lease().as_secs_f64();
            Ok(RenewSessionResponse { lease_seconds })
        };
        call.reply(renew).await
    }

    async fn get_session(&self, request: Request<GetSessionRequest>) -> Reply<GetSessionResponse> {
        let call = Call::of(&request);
        let list = async {
            let visit = call.visit(&request.get_ref().session)?;
            let reply = unblock(move || Ok(contents(&visit))).await?;
            call.room_for_reply(reply.encoded_len()).await?;
            Ok(reply)
        };
        call.reply(list).await
    }

    async fn close_session(
        &self,
        request: Request<CloseSessionRequest>,
    ) -> Reply<CloseSessionResponse> {
        let call = Call::of(&request);
        let close = async {
            let visit = call.visit(&request.get_ref().session)?;
            self.0.sessions.close(&visit).await;
            Ok(CloseSessionResponse {})
        };
        call.reply(close).await
    }

    async fn delete_object(
        &self,
        request: Request<DeleteObjectRequest>,
    ) -> Reply<DeleteObjectResponse> {
        let delete = |_: &Session, objects: &mut Objects, request: DeleteObjectRequest| {
            objects.delete(&request.id).map(|()| DeleteObjectResponse {})
        };
        in_session(request, |request| &request.session, delete).await
    }

    async fn create_array(
        &self,
        request: Request<CreateArrayRequest>,
    ) -> Reply<CreateArrayResponse> {
        let create = |session: &Session, objects: &mut Objects, request: CreateArrayRequest| {
            let id = objects.create(retry(&request.request_id, &request), |objects| {
                arrays::create(&session.queue, objects, &request)
            })?;
            Ok(CreateArrayResponse { array: Some(arrays::describe(&id, objects.array(&id)?)) })
        };
        in_session(request, |request| &request.session, create).await
    }

    async fn upload_array(
        &self,
        request: Request<Streaming<UploadArrayRequest>>,
    ) -> Reply<UploadArrayResponse> {
        let call = Call::of(&request);
        call.reply(upload_array(&call, requests(request, call.cargo.clone()))).await
    }

    async fn download_array(
        &self,
        request: Request<DownloadArrayRequest>,
    ) -> Reply<Self::DownloadArrayStream> {
        let call = Call::of(&request);
        let wrap = |piece| DownloadArrayResponse { result: Some(piece) };
        Ok(Response::new(pipeline::download(call, request.into_inner(), wrap)))
    }

    async fn create_setup(
        &self,
        request: Request<CreateSetupRequest>,
    ) -> Reply<CreateSetupResponse> {
        let create = |session: &Session, objects: &mut Objects, request: CreateSetupRequest| {
            if request.dry_run {
                let estimate =
                    setups::estimate(resolver(session, objects), &request, &session.limits)?;
                return Ok(CreateSetupResponse { setup: None, estimate: Some(estimate) });
            }
            let make = |objects: &Objects| {
                setups::create(resolver(session, objects), &request, &session.limits)
            };
            let id = objects.create(retry(&request.request_id, &request), |objects| {
                make(objects).map(Object::Setup)
            })?;
            Ok(CreateSetupResponse {
                setup: Some(setups::describe(&id, objects.setup(&id)?)),
                estimate: None,
            })
        };
        in_session(request, |request| &request.session, create).await
    }

    async fn create_mesh(&self, request: Request<CreateMeshRequest>) -> Reply<CreateMeshResponse> {
        let create = |session: &Session, objects: &mut Objects, request: CreateMeshRequest| {
            let make = |objects: &Objects| {
                meshes::create(resolver(session, objects), &request).map(Object::Mesh)
            };
            let id = objects.create(retry(&request.request_id, &request), make)?;
            Ok(CreateMeshResponse { mesh: Some(meshes::describe(&id, objects.mesh(&id)?)) })
        };
        in_session(request, |request| &request.session, create).await
    }

    async fn create_solver(
        &self,
        request: Request<CreateSolverRequest>,
    ) -> Reply<CreateSolverResponse> {
        let create = |session: &Session, objects: &mut Objects, request: CreateSolverRequest| {
            let make = |objects: &Objects| solvers::create(session, objects, &request);
            let id = objects.create(retry(&request.request_id, &request), make)?;
            Ok(CreateSolverResponse { solver: solver_info(session, &id, objects.solver(&id)?) })
        };
        in_session(request, |request| &request.session, create).await
    }

    async fn solve(&self, request: Request<SolveRequest>) -> Reply<Self::SolveStream> {
        let call = Call::of(&request);
        let SolveRequest { session, solve, input, output } = request.into_inner();
        let wrap = |piece| SolveResponse { result: Some(piece) };
        Ok(with_progress(call, (session, input, output), solve.map(Step::Solve), wrap))
    }

    async fn optimize(&self, request: Request<OptimizeRequest>) -> Reply<Self::OptimizeStream> {
        let call = Call::of(&request);
        let OptimizeRequest { session, optimize, input, output } = request.into_inner();
        let wrap = |piece| OptimizeResponse { result: Some(piece) };
        Ok(with_progress(call, (session, input, output), optimize.map(Step::Optimize), wrap))
    }

    async fn read_problem(
        &self,
        request: Request<ReadProblemRequest>,
    ) -> Reply<ReadProblemResponse> {
        let read =
            |session: &Session, _: &mut Objects, request| studies::read_problem(session, request);
        in_session(request, |request| &request.session, read).await
    }

    async fn run_study(&self, request: Request<RunStudyRequest>) -> Reply<Self::RunStudyStream> {
        super::long_call::serve(request, |request| &request.session, studies::run)
    }

    async fn find_modes(&self, request: Request<FindModesRequest>) -> Reply<Self::FindModesStream> {
        super::long_call::serve(request, |request| &request.session, super::dynamics::find_modes)
    }

    async fn advance(&self, request: Request<AdvanceRequest>) -> Reply<Self::AdvanceStream> {
        super::long_call::serve(request, |request| &request.session, super::dynamics::advance)
    }

    async fn update_setup(
        &self,
        request: Request<UpdateSetupRequest>,
    ) -> Reply<UpdateSetupResponse> {
        let update = |session: &Session, objects: &mut Objects, request: UpdateSetupRequest| {
            let setup = objects.setup(&request.setup)?;
            setups::update(resolver(session, objects), setup, &request)?;
            Ok(UpdateSetupResponse { setup: Some(setups::describe(&request.setup, setup)) })
        };
        in_session(request, |request| &request.session, update).await
    }

    async fn create_operator(
        &self,
        request: Request<CreateOperatorRequest>,
    ) -> Reply<CreateOperatorResponse> {
        let create = |session: &Session, objects: &mut Objects, request: CreateOperatorRequest| {
            let id = objects.create(retry(&request.request_id, &request), |objects| {
                forms::create(resolver(session, objects), &session.algebra, request)
            })?;
            Ok(CreateOperatorResponse {
                operator: operator_info(session, &id, objects.operator(&id)?),
            })
        };
        in_session(request, |request| &request.session, create).await
    }

    async fn update_operator(
        &self,
        request: Request<UpdateOperatorRequest>,
    ) -> Reply<UpdateOperatorResponse> {
        let update = |session: &Session, objects: &mut Objects, request: UpdateOperatorRequest| {
            let mut operator = objects.operator(&request.operator)?.0.lock();
            let mut changes = forms::coefficients(
                resolver(session, objects),
                operator.setup(),
                &request.coefficients,
            )?;
            forms::check_state(operator.setup(), &mut changes)?;
            let previous = operator.definition().coefficients.clone();
            operator.set_coefficients(changes)?;
            if let Err(error) = operator.check_target(&session.algebra) {
                return session
                    .queue
                    .uninterrupted(|| operator.set_coefficients(previous))
                    .and(Err(error));
            }
            drop(operator);
            Ok(UpdateOperatorResponse {
                operator: operator_info(
                    session,
                    &request.operator,
                    objects.operator(&request.operator)?,
                ),
            })
        };
        in_session(request, |request| &request.session, update).await
    }

    async fn apply(&self, request: Request<Streaming<ApplyRequest>>) -> Reply<Self::ApplyStream> {
        let call = Call::of(&request);
        let as_step = |ApplyRequest { session, operator, x, y, scale, keep, transpose, chunk }| {
            let step = (!operator.is_empty()).then_some(Step::Apply(ApplyStep {
                operator,
                scale,
                keep,
                transpose,
            }));
            ComputeRequest { session, input: x, output: y, chunk, step, ..Default::default() }
        };
        let wrap = |piece| ApplyResponse { result: Some(piece) };
        let steps = requests(request, call.cargo.clone()).map_ok(as_step);
        Ok(Response::new(pipeline::run_steps(call, steps, wrap)))
    }

    async fn get_diagonal(
        &self,
        request: Request<GetDiagonalRequest>,
    ) -> Reply<Self::GetDiagonalStream> {
        let call = Call::of(&request);
        let GetDiagonalRequest { session, operator, output } = request.into_inner();
        let step = ComputeRequest {
            session,
            output,
            step: Some(Step::Diagonal(DiagonalStep { operator })),
            ..Default::default()
        };
        let wrap = |piece| GetDiagonalResponse { result: Some(piece) };
        Ok(Response::new(pipeline::run_steps(call, stream::iter([Ok(step)]), wrap)))
    }

    async fn compute(
        &self,
        request: Request<Streaming<ComputeRequest>>,
    ) -> Reply<Self::ComputeStream> {
        let call = Call::of(&request);
        let wrap = |piece| ComputeResponse { result: Some(piece) };
        let steps = requests(request, call.cargo.clone());
        Ok(Response::new(pipeline::run_steps(call, steps, wrap)))
    }
}
