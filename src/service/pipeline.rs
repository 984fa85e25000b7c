//! Runs a stream of steps in three stages, so that one step's upload, the work of the one before
//! and the download of the one before that overlap. An error travels down the stages in order, so
//! the replies before it still arrive.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::CHUNK_BYTES;
use super::arrays::{decode, element_type};
use super::call::Call;
use super::proto::{self, ComputeRequest, Piece};
use super::status::broken_stream;
use super::steps::{Done, Given, Order, Work};
use super::transfer::{Spares, Upload, timed};
use crate::backend::{ElementType, Mark};
use crate::error::{Error, Result, invalid, require};
use crate::session::{Visit, unblock};

pub type Replies<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

/// A step that is on the device's queue, between two marks.
struct Enqueued {
    done: Done,
    findings: Piece,
    binary: bool,
    marks: [Box<dyn Mark>; 2],
    waited: Duration,
    uploading: Duration,
}

/// Runs `serve` as a call's own task, with its pieces and then its status as the replies.
fn spawn<T: Send + 'static>(
    wrap: fn(Piece) -> T,
    serve: impl FnOnce(
        mpsc::Sender<Piece>,
    ) -> futures_util::future::BoxFuture<'static, Result<(), Status>>,
) -> Replies<T> {
    let (pieces, received) = mpsc::channel(2);
    // The status has a channel of its own, as the reader may have let the other fill up.
    let (status, final_status) = oneshot::channel();
    let task = serve(pieces);
    tokio::spawn(async move { status.send(task.await) });
    let failure = stream::once(final_status).filter_map(async |status| {
        status.unwrap_or_else(|_| Err(Status::unavailable("the server has stopped"))).err().map(Err)
    });
    Box::pin(ReceiverStream::new(received).map(move |piece| Ok(wrap(piece))).chain(failure))
}

pub fn run_steps<T: Send + 'static>(
    call: Call,
    requests: impl Stream<Item = Result<ComputeRequest, Status>> + Send + 'static,
    reports_progress: bool,
    wrap: fn(Piece) -> T,
) -> Replies<T> {
    spawn(wrap, move |pieces| {
        Box::pin(async move {
            let mut requests =
                Box::pin(requests.map(|request| request.map_err(|status| broken_stream(&status))));
            let serve = async {
                let first = call.unless_stalled("no request came", requests.next()).await?;
                let Some(first) = first.transpose()? else { return Ok(()) };
                let pipeline = Pipeline {
                    call: &call,
                    visit: call.visit(&first.session)?,
                    pieces,
                    reports_progress,
                };
                pipeline.guard(pipeline.run(stream::iter([Ok(first)]).chain(requests))).await
            };
            call.complete(serve).await
        })
    })
}

pub fn download<T: Send + 'static>(
    call: Call,
    request: proto::DownloadArrayRequest,
    wrap: fn(Piece) -> T,
) -> Replies<T> {
    spawn(wrap, |pieces| {
        Box::pin(async move {
            let serve = async {
                let pipeline = Pipeline {
                    call: &call,
                    visit: call.visit(&request.session)?,
                    pieces,
                    reports_progress: false,
                };
                let send = async {
                    let step =
                        pipeline.enqueue(request.binary, Duration::ZERO, move |_, objects| {
                            Ok((
                                Done::Sent {
                                    buffer: objects.array(&request.array)?.read(),
                                    _slot: None,
                                },
                                Piece::default(),
                            ))
                        });
                    pipeline.send_result(step.await?).await
                };
                pipeline.guard(send).await
            };
            call.complete(serve).await
        })
    })
}

struct Pipeline<'a> {
    call: &'a Call,
    visit: Visit,
    pieces: mpsc::Sender<Piece>,
    /// Only for a stream of one step, since progress would overtake an earlier step's result.
    reports_progress: bool,
}

/// Passes on a stage's results until one is an error or nobody wants more.
async fn feed<T>(to: mpsc::Sender<Result<T>>, items: impl Stream<Item = Result<T>>) {
    let mut items = std::pin::pin!(items);
    // Room comes first, so that a stage never starts on what it cannot pass on.
    while let Ok(room) = to.reserve().await
        && let Some(item) = items.next().await
    {
        let failed = item.is_err();
        room.send(item);
        if failed {
            break;
        }
    }
}

impl Pipeline<'_> {
    /// Counts the stream, and stops its work when the caller leaves or the session ends.
    async fn guard(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let _stream = self.visit.admit_stream()?;
        tokio::select! {
            biased;
            () = self.pieces.closed() => Err(Error::Cancelled("the caller left".into())),
            reason = self.visit.ended() => Err(reason),
            outcome = work => outcome,
        }
    }

    async fn run(
        &self,
        requests: impl Stream<Item = Result<ComputeRequest>> + Unpin,
    ) -> Result<()> {
        let (inputs, outputs) = (&Spares::default(), &Spares::default());
        let (to_work, received) = mpsc::channel(1);
        let (to_reply, mut enqueued) = mpsc::channel(4);
        let receive = stream::unfold(requests, |mut requests| async {
            let step = self.receive(&mut requests, inputs).await.transpose()?;
            Some((step, requests))
        });
        let work =
            ReceiverStream::new(received).then(|step| async { self.start(step?, outputs).await });
        let early_stages = async {
            tokio::join!(feed(to_work, receive), feed(to_reply, work));
            std::future::pending().await
        };
        let reply = async {
            while let Some(step) = enqueued.recv().await {
                self.send_result(step?).await?;
            }
            Ok(())
        };
        tokio::select! {
            outcome = reply => outcome,
            never = early_stages => never,
        }
    }

    /// The next step with all of its input, and the time spent copying that.
    async fn receive(
        &self,
        requests: &mut (impl Stream<Item = Result<ComputeRequest>> + Unpin),
        spares: &Spares,
    ) -> Result<Option<(ComputeRequest, Given, Duration)>> {
        let Some(mut request) = requests.next().await.transpose()? else { return Ok(None) };
        require!(
            request.session.is_empty() || request.session == self.visit.id,
            "session differs from the stream's first"
        );
        require!(
            request.step.is_some() || request.chunk.is_empty(),
            "a chunk came after the declared length was complete, or with no step before it"
        );
        require!(request.step.is_some(), "the request names no step or operator");
        let proto::Input { values, array, streamed } = request.input.take().unwrap_or_default();
        require!(
            streamed.is_some() || request.chunk.is_empty(),
            "a chunk came, but the input is not declared as streamed"
        );
        let streamed = match (values.is_empty(), array.is_empty(), streamed) {
            (true, true, None) => return Ok(Some((request, Given::Nothing, Duration::ZERO))),
            (true, false, None) => {
                return Ok(Some((request, Given::Resident(array), Duration::ZERO)));
            }
            (false, true, None) => {
                return Ok(Some((
                    request,
                    Given::Values(values, spares.take().await),
                    Duration::ZERO,
                )));
            }
            (true, true, Some(streamed)) => streamed,
            _ => return Err(invalid!("give only one of the input's values, array and streamed")),
        };

        let element = element_type("streamed.type", streamed.r#type)?.unwrap_or(ElementType::F64);
        let (queue, mut slot) = (self.visit.queue.clone(), spares.take().await);
        let (buffer, slot) =
            unblock(move || Ok((slot.fit(&queue, streamed.length as usize, element)?, slot)))
                .await?;
        let mut upload = Upload::new(&self.visit.queue, buffer);
        upload.push(std::mem::take(&mut request.chunk)).await?;
        while !upload.is_complete() {
            match self
                .call
                .unless_stalled("the upload paused", requests.next())
                .await?
                .transpose()?
            {
                Some(more) if more.step.is_none() && more.input.is_none() => {
                    upload.push(more.chunk).await?
                }
                _ => upload.require_complete()?,
            }
        }
        Ok(Some((request, Given::Streamed { buffer: upload.buffer, _slot: slot }, upload.time)))
    }

    async fn start(
        &self,
        (request, given, uploading): (ComputeRequest, Given, Duration),
        spares: &Spares,
    ) -> Result<Enqueued> {
        let (output, step) =
            (request.output.unwrap_or_default(), request.step.expect("`receive` has checked"));
        let slot =
            if output.array.is_empty() && !output.keep { Some(spares.take().await) } else { None };
        let listener = self.reports_progress.then(|| self.pieces.downgrade());
        // A reader that falls behind misses some.
        let progress = move |piece| {
            if let Some(pieces) = listener.as_ref().and_then(mpsc::WeakSender::upgrade) {
                drop(pieces.try_send(piece));
            }
        };
        let (binary, order) = (output.binary, Order { step, given, output, slot });
        self.enqueue(binary, uploading, move |session, objects| {
            Work::run(session, objects, order, &progress)
        })
        .await
    }

    async fn enqueue(
        &self,
        binary: bool,
        uploading: Duration,
        work: impl FnOnce(
            &crate::session::Session,
            &mut crate::session::Objects,
        ) -> Result<(Done, Piece)>
        + Send
        + 'static,
    ) -> Result<Enqueued> {
        let run = self.visit.run(|session, objects| {
            Ok((session.queue.mark()?, work(session, objects)?, session.queue.mark()?))
        });
        let ((start, (done, findings), end), waited) = run.await?;
        Ok(Enqueued { done, findings, binary, marks: [start, end], waited, uploading })
    }

    async fn send_result(&self, step: Enqueued) -> Result<()> {
        let Enqueued {
            done,
            findings,
            binary,
            marks: [start, end],
            waited,
            uploading: mut copying,
        } = step;
        let end: Arc<dyn Mark> = end.into();
        if !end.is_reached()? {
            let end = end.clone();
            unblock(move || end.wait()).await?;
        }
        let mut piece = done.describe();
        if let Done::Sent { buffer, .. } = &done {
            // A number takes eight bytes, whatever its type.
            let step = if binary { CHUNK_BYTES } else { CHUNK_BYTES / 8 * buffer.element().size() };
            for offset in (0..buffer.bytes()).step_by(step) {
                if offset > 0 {
                    self.send(std::mem::replace(&mut piece, done.describe())).await?;
                }
                let (queue, source) = (self.visit.queue.clone(), buffer.clone());
                let read = move || {
                    let mut bytes = vec![0; step.min(source.bytes() - offset)];
                    queue.read(&source, offset, &mut bytes).map(|()| bytes)
                };
                let (bytes, time) = unblock(|| timed(read)).await?;
                copying += time;
                match binary {
                    true => piece.chunk = bytes.into(),
                    false => piece.values = decode(&bytes, buffer.element()),
                }
            }
        }
        drop(done);
        let timing = proto::Timing {
            queue_seconds: waited.as_secs_f64(),
            transfer_seconds: copying.as_secs_f64(),
            kernel_seconds: end.since(start.as_ref())?.as_secs_f64(),
        };
        self.call.shared.metrics.record_step(&timing);
        let Piece { array, length, r#type, values, chunk, .. } = piece;
        let (last, timing) = (true, Some(timing));
        self.send(Piece { array, length, r#type, values, chunk, last, timing, ..findings }).await
    }

    async fn send(&self, piece: Piece) -> Result<()> {
        let sent =
            self.call.unless_stalled("the replies went unread", self.pieces.send(piece)).await?;
        sent.map_err(|_| Error::Cancelled("the caller left".into()))
    }
}
