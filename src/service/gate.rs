//! Where every request comes in. Nothing is read of its body until its headers have said who
//! calls, except for the tiny messages of health checks and reflection, which anyone may send.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::{Request, Response};
use hyper::body::Incoming;
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::Service;

use super::MAX_MESSAGE_BYTES;
use super::call::Call;
use super::connection::Peer;
use super::handlers::Handlers;
use super::proto::sumfac_service_server::SumfacServiceServer;
use super::server::Shared;
use super::transit::{Cargo, Inbound, Outbound, Rpc};

type Answer = BoxFuture<'static, Response<Body>>;

/// What a port is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Calls,
    /// Health and metrics, in plain text and in HTTP/1 too.
    Admin,
}

pub struct Gate {
    shared: Arc<Shared>,
    service: Option<SumfacServiceServer<Handlers>>,
    public: Routes,
}

impl Gate {
    pub fn new(shared: Arc<Shared>, public: Routes, purpose: Purpose) -> Self {
        let service = || {
            SumfacServiceServer::new(Handlers(shared.clone()))
                .max_decoding_message_size(MAX_MESSAGE_BYTES)
        };
        Self { service: (purpose == Purpose::Calls).then(service), shared, public }
    }

    pub fn answer(&self, peer: &Arc<Peer>, request: Request<Incoming>) -> Answer {
        let answer = match self.service.as_ref().zip(Rpc::at(request.uri().path())) {
            Some((service, method)) => self.answer_call(service.clone(), method, peer, request),
            None => self.answer_anyone(peer, request),
        };
        answer.unwrap_or_else(|status| Box::pin(std::future::ready(status.into_http())))
    }

    fn answer_call(
        &self,
        mut service: SumfacServiceServer<Handlers>,
        method: &'static Rpc,
        peer: &Arc<Peer>,
        mut request: Request<Incoming>,
    ) -> Result<Answer, Status> {
        let call = Arc::new(Call::begin(&self.shared, peer, &method.name, request.headers())?);
        request.extensions_mut().insert(call.clone());
        let stall = self.shared.sessions.limits.stall();
        let request =
            request.map(|body| Inbound::new(body, Some(method), call.cargo.clone(), stall));
        let response = service.call(request);
        Ok(Box::pin(async move {
            let Ok(response) = response.await;
            if let Some(status) = response.extensions().get::<Status>() {
                call.record_failure(status);
            }
            Outbound::wrap(response, call.cargo.clone())
        }))
    }

    fn answer_anyone(&self, peer: &Peer, request: Request<Incoming>) -> Result<Answer, Status> {
        let cargo = Cargo::public(peer.admit_public_call()?);
        let stall = self.shared.sessions.limits.stall();
        let request = request.map(|body| Inbound::new(body, None, cargo.clone(), stall));
        let response = self.public.clone().call(request);
        Ok(Box::pin(async move {
            let Ok(response) = response.await;
            Outbound::wrap(response, cargo)
        }))
    }
}
