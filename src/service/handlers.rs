//! The service's methods.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::{Request, Response, Status, Streaming};

use super::arrays::{self, Resolver, element_type, encode};
use super::call::Call;
use super::pipeline::{self, Replies};
use super::proto::compute_request::Step;
use super::proto::sumfac_service_server::SumfacService;
use super::proto::*;
use super::server::Shared;
use super::status::broken_stream;
use super::transfer::Upload;
use super::{forms, setups};
use crate::backend::ElementType;
use crate::error::{Result, invalid, require, require_length};
use crate::operator::Array;
use crate::session::{Object, Objects, OpenOptions, Session, unblock};

type Reply<T> = Result<Response<T>, Status>;

pub struct Handlers(pub Arc<Shared>);

impl Handlers {
    /// A unary call whose work runs in the session that `session` finds in its request.
    async fn in_session<Q: Send + 'static, R: Send + 'static>(
        &self,
        method: &'static str,
        request: Request<Q>,
        session: fn(&Q) -> &String,
        work: fn(&Session, &mut Objects, Q) -> Result<R>,
    ) -> Reply<R> {
        let (call, request) = (Call::begin(&self.0, method, &request)?, request.into_inner());
        let run = async {
            let visit = call.visit(session(&request))?;
            call.run(&visit, move |session, objects| work(session, objects, request)).await
        };
        call.reply(run).await
    }
}

fn resolver<'a>(session: &'a Session, objects: &'a Objects) -> Resolver<'a> {
    Resolver { queue: &session.queue, objects }
}

fn operator_info(objects: &Objects, id: &str) -> Result<Option<OperatorInfo>> {
    let (operator, setup) = objects.operator(id)?;
    Ok(Some(forms::describe(id, setup, &operator.lock())))
}

#[tonic::async_trait]
impl SumfacService for Handlers {
    type DownloadArrayStream = Replies<DownloadArrayResponse>;
    type ApplyStream = Replies<ApplyResponse>;
    type GetDiagonalStream = Replies<GetDiagonalResponse>;
    type ComputeStream = Replies<ComputeResponse>;

    async fn get_server_info(
        &self,
        request: Request<GetServerInfoRequest>,
    ) -> Reply<GetServerInfoResponse> {
        Call::begin(&self.0, "GetServerInfo", &request)?.reply(async { Ok(self.0.info()) }).await
    }

    async fn open_session(
        &self,
        request: Request<OpenSessionRequest>,
    ) -> Reply<OpenSessionResponse> {
        let call = Call::begin(&self.0, "OpenSession", &request)?;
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
        let call = Call::begin(&self.0, "RenewSession", &request)?;
        let renew = async {
            let lease_seconds = call.visit(&request.get_ref().session)?.lease().as_secs_f64();
            Ok(RenewSessionResponse { lease_seconds })
        };
        call.reply(renew).await
    }

    async fn get_session(&self, request: Request<GetSessionRequest>) -> Reply<GetSessionResponse> {
        let list = |session: &Session, objects: &mut Objects, _| {
            let mut reply = GetSessionResponse {
                device_bytes: session.device_bytes.used(),
                ..Default::default()
            };
            for (id, object) in objects.iter() {
                match object {
                    Object::Array(array) => reply.arrays.push(arrays::describe(id, array)),
                    Object::Setup(setup) => reply.setups.push(setups::describe(id, setup)),
                    Object::Operator(..) => reply.operators.extend(operator_info(objects, id)?),
                }
            }
            Ok(reply)
        };
        self.in_session("GetSession", request, |request| &request.session, list).await
    }

    async fn close_session(
        &self,
        request: Request<CloseSessionRequest>,
    ) -> Reply<CloseSessionResponse> {
        let call = Call::begin(&self.0, "CloseSession", &request)?;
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
        self.in_session("DeleteObject", request, |request| &request.session, delete).await
    }

    async fn create_array(
        &self,
        request: Request<CreateArrayRequest>,
    ) -> Reply<CreateArrayResponse> {
        let create = |session: &Session, objects: &mut Objects, request: CreateArrayRequest| {
            let id = objects.create(&request.request_id, |objects| {
                arrays::create(&session.queue, objects, &request)
            })?;
            Ok(CreateArrayResponse { array: Some(arrays::describe(&id, objects.array(&id)?)) })
        };
        self.in_session("CreateArray", request, |request| &request.session, create).await
    }

    async fn upload_array(
        &self,
        request: Request<Streaming<UploadArrayRequest>>,
    ) -> Reply<UploadArrayResponse> {
        let call = Call::begin(&self.0, "UploadArray", &request)?;
        call.reply(upload_array(&call, request.into_inner())).await
    }

    async fn download_array(
        &self,
        request: Request<DownloadArrayRequest>,
    ) -> Reply<Self::DownloadArrayStream> {
        let call = Call::begin(&self.0, "DownloadArray", &request)?;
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
            let id =
                objects.create(&request.request_id, |objects| make(objects).map(Object::Setup))?;
            Ok(CreateSetupResponse {
                setup: Some(setups::describe(&id, objects.setup(&id)?)),
                estimate: None,
            })
        };
        self.in_session("CreateSetup", request, |request| &request.session, create).await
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
        self.in_session("UpdateSetup", request, |request| &request.session, update).await
    }

    async fn create_operator(
        &self,
        request: Request<CreateOperatorRequest>,
    ) -> Reply<CreateOperatorResponse> {
        let create = |session: &Session, objects: &mut Objects, request: CreateOperatorRequest| {
            let id = objects.create(&request.request_id.clone(), |objects| {
                forms::create(resolver(session, objects), request)
            })?;
            Ok(CreateOperatorResponse { operator: operator_info(objects, &id)? })
        };
        self.in_session("CreateOperator", request, |request| &request.session, create).await
    }

    async fn update_operator(
        &self,
        request: Request<UpdateOperatorRequest>,
    ) -> Reply<UpdateOperatorResponse> {
        let update = |session: &Session, objects: &mut Objects, request: UpdateOperatorRequest| {
            let mut operator = objects.operator(&request.operator)?.0.lock();
            let changes = forms::coefficients(
                resolver(session, objects),
                operator.setup(),
                &request.coefficients,
            )?;
            operator.set_coefficients(changes)?;
            drop(operator);
            Ok(UpdateOperatorResponse { operator: operator_info(objects, &request.operator)? })
        };
        self.in_session("UpdateOperator", request, |request| &request.session, update).await
    }

    async fn apply(&self, request: Request<Streaming<ApplyRequest>>) -> Reply<Self::ApplyStream> {
        let call = Call::begin(&self.0, "Apply", &request)?;
        let as_step = |ApplyRequest { session, operator, x, y, scale, keep, transpose, chunk }| {
            let step = (!operator.is_empty()).then_some(Step::Apply(ApplyStep {
                operator,
                scale,
                keep,
                transpose,
            }));
            ComputeRequest { session, input: x, output: y, chunk, step }
        };
        let wrap = |piece| ApplyResponse { result: Some(piece) };
        Ok(Response::new(pipeline::run_steps(call, request.into_inner().map_ok(as_step), wrap)))
    }

    async fn get_diagonal(
        &self,
        request: Request<GetDiagonalRequest>,
    ) -> Reply<Self::GetDiagonalStream> {
        let call = Call::begin(&self.0, "GetDiagonal", &request)?;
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
        let call = Call::begin(&self.0, "Compute", &request)?;
        let wrap = |piece| ComputeResponse { result: Some(piece) };
        Ok(Response::new(pipeline::run_steps(call, request.into_inner(), wrap)))
    }
}

/// Fills a new buffer, which takes the array's place only when all of it has come.
async fn upload_array(
    call: &Call,
    mut requests: Streaming<UploadArrayRequest>,
) -> Result<UploadArrayResponse> {
    let mut next = async || {
        let message = call.unless_stalled("the upload paused", requests.next()).await?;
        message.transpose().map_err(|status| broken_stream(&status))
    };
    let first = next().await?.ok_or_else(|| invalid!("the upload has no message"))?;
    let visit = call.visit(&first.session)?;
    let _stream = visit.admit_stream()?;
    let (length, asked) = (first.length as usize, element_type("type", first.r#type)?);
    require!(length > 0, "length is 0; declare the number of entries in the first message");
    let (id, request_id) = (first.array.clone(), first.request_id.clone());

    let target = id.clone();
    let allocate = move |session: &Session, objects: &mut Objects| {
        let mut element = asked.unwrap_or(ElementType::F64);
        if !target.is_empty() {
            let array = objects.array(&target)?;
            element = array.element();
            require_length(
                "the upload",
                length,
                array.length(),
                &format!("the length of {target}"),
            )?;
            require!(
                asked.is_none_or(|asked| asked == element),
                "type differs from that of {target}, {element}"
            );
        }
        session.queue.zeros(length, element)
    };
    let mut upload = Upload::new(&visit.queue, Arc::new(call.run(&visit, allocate).await?));
    let mut message = Some(first);
    while let Some(UploadArrayRequest { chunk, values, .. }) = message {
        require!(
            chunk.is_empty() || values.is_empty(),
            "a message has both chunk and values; give one"
        );
        upload
            .push(if values.is_empty() {
                chunk
            } else {
                encode(&values, upload.buffer.element())?.into()
            })
            .await?;
        message = tokio::select! {
            reason = visit.ended() => return Err(reason),
            message = next() => message?,
        };
    }
    upload.require_complete()?;

    let commit = move |_: &Session, objects: &mut Objects| {
        let id = match id.is_empty() {
            true => {
                objects.create(&request_id, |_| Ok(Object::Array(Array::new(upload.buffer))))?
            }
            false => objects.array(&id).map(|array| array.replace(upload.buffer)).map(|()| id)?,
        };
        Ok(UploadArrayResponse { array: Some(arrays::describe(&id, objects.array(&id)?)) })
    };
    call.run(&visit, commit).await
}
