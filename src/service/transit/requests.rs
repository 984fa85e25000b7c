//! The requests of a stream. A decoder never shrinks its buffer, so to free that, [`Inbound`] parks
//! its source and breaks off, and a new decoder carries on.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, ready};

use futures_util::{Stream, stream};
use tonic::codec::Codec;
use tonic::{Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::{Cargo, Inbound};
use crate::service::MAX_MESSAGE_BYTES;

pub fn requests<T: prost::Message + Default + 'static>(
    request: Request<Streaming<T>>,
    cargo: Arc<Cargo>,
) -> impl Stream<Item = Result<T, Status>> + Send + Unpin {
    let mut decoded = request.into_inner();
    stream::poll_fn(move |cx| {
        loop {
            let next = ready!(Pin::new(&mut decoded).poll_next(cx));
            let is_broken_off = matches!(next, Some(Err(_)));
            let Some(source) = is_broken_off.then(|| cargo.parked.lock().take()).flatten() else {
                return Poll::Ready(next);
            };
            let decoder = ProstCodec::<(), T>::default().decoder();
            let body = Inbound::resume(source, cargo.clone());
            decoded = Streaming::new_request(decoder, body, None, Some(MAX_MESSAGE_BYTES));
        }
    })
}
