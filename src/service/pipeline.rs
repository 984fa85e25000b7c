//! Runs a stream of steps in three stages, so that one step's upload, the work of the one before
//! and the download of the one before that overlap. An error travels down the stages in order, so
//! the replies before it still arrive.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt, stream};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::CHUNK_BYTES;
use super::arrays::decode;
use super::call::Call;
use super::enqueued::{Enqueued, read};
use super::proto::{self, ComputeRequest, Piece};
use super::receive::{Received, Receiver};
use super::status::broken_stream;
use super::steps::Done;
use super::task::Task;
use super::transfer::Spares;
use crate::backend::Mark;
use crate::error::{Error, Result};
use crate::session::{Lease, Objects, Session, Visit, unblock};

pub type Replies<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

/// Steps that have arrived together are enqueued together, up to this many.
const LONGEST_RUN: usize = 8;
/// No more of them starts after this long, so that the session's other calls get their turns.
const LONGEST_TURN: Duration = Duration::from_millis(1);
const REST_CHECK_PERIOD: Duration = Duration::from_millis(500);

/// A task, with room for its reply.
type Ready = (Received, mpsc::OwnedPermit<Result<Enqueued>>);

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
    call: Arc<Call>,
    requests: impl Stream<Item = Result<ComputeRequest, Status>> + Send + 'static,
    wrap: fn(Piece) -> T,
) -> Replies<T> {
    spawn(wrap, move |pieces| {
        Box::pin(async move {
            let mut requests =
                Box::pin(requests.map(|request| request.map_err(|status| broken_stream(&status))));
            let serve = async {
                let first = call.unless_stalled("no request came", requests.next()).await?;
                let Some(first) = first.transpose()? else { return Ok(()) };
                let pipeline = Pipeline { call: &call, visit: call.visit(&first.session)?, pieces };
                pipeline.guard(pipeline.run(stream::iter([Ok(first)]).chain(requests))).await
            };
            call.complete(serve).await
        })
    })
}

pub fn download<T: Send + 'static>(
    call: Arc<Call>,
    request: proto::DownloadArrayRequest,
    wrap: fn(Piece) -> T,
) -> Replies<T> {
    spawn(wrap, |pieces| {
        Box::pin(async move {
            let serve = async {
                let pipeline =
                    Pipeline { call: &call, visit: call.visit(&request.session)?, pieces };
                let send = async {
                    let claim = pipeline.visit.run_light(move |session, objects| {
                        let array = objects.array(&request.array)?;
                        let done = Done::Sent { buffer: array.read(), _slot: None };
                        let mark: Arc<dyn Mark> = session.queue.mark()?.into();
                        let mut step = Enqueued::new(done, request.binary, [mark.clone(), mark]);
                        step.findings.drops_held_values = array.lineage().drops_held_values;
                        Ok(step)
                    });
                    let (step, waited) = claim.await?;
                    pipeline.send_result(Enqueued { waited, ..step }).await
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
        let resting = &Lease::new(self.visit.limits.stall());
        let inputs = &Receiver::new(self.call, &self.visit, resting);
        let outputs = &Spares::default();
        let (to_work, received) = mpsc::channel(LONGEST_RUN);
        let (to_reply, mut enqueued) = mpsc::channel(2 * LONGEST_RUN);
        let receive = stream::unfold(requests, |mut requests| async {
            let step = inputs.next(&mut requests).await.transpose()?;
            Some((step, requests))
        });
        let work = async move {
            if let Err(error) = self.enqueue_all(received, &to_reply, outputs).await {
                drop(to_reply.send(Err(error)).await);
            }
        };
        let early_stages = async {
            tokio::join!(feed(to_work, receive), work);
            std::future::pending().await
        };
        let reply = async {
            while let Some(step) = enqueued.recv().await {
                self.send_result(step?).await?;
                resting.leave();
            }
            Ok(())
        };
        tokio::select! {
            outcome = reply => outcome,
            never = early_stages => never,
            reason = self.give_way(resting) => Err(reason),
        }
    }

    /// Ends a stream that has long had no step under way, once others need what it holds.
    async fn give_way(&self, resting: &Lease) -> Error {
        loop {
            tokio::time::sleep(REST_CHECK_PERIOD).await;
            if resting.has_expired() && (self.visit.has_all_streams() || self.call.is_in_the_way())
            {
                let seconds = resting.duration.as_secs();
                return Error::TimedOut(format!(
                    "the stream rested for over {seconds} s while the server was at a limit; open another"
                ));
            }
        }
    }

    async fn enqueue_all(
        &self,
        mut received: mpsc::Receiver<Result<Received>>,
        to_reply: &mpsc::Sender<Result<Enqueued>>,
        spares: &Spares,
    ) -> Result<()> {
        let mut held = None;
        // Room comes first, so that no step starts whose result cannot be passed on.
        while let Ok(room) = to_reply.clone().reserve_owned().await
            && let Some(first) = if held.is_some() { held.take() } else { received.recv().await }
        {
            let mut first = first?;
            if let Task::Step(step) = &mut first.task
                && !step.stays_resident()
            {
                step.order.slot = Some(spares.take().await);
            }
            let mut tasks = VecDeque::from([(first, room)]);
            while tasks.len() < LONGEST_RUN
                && held.is_none()
                && let Ok(next) = received.try_recv()
            {
                match (next, to_reply.clone().try_reserve_owned()) {
                    (Ok(next), Ok(room)) if next.task.stays_resident() => {
                        tasks.push_back((next, room))
                    }
                    (next, _) => held = Some(next),
                }
            }
            let are_batches = |(received, _): &Ready| matches!(received.task, Task::Batch(_));
            let is_alone = tasks.iter().rev().skip(1).all(are_batches)
                && held.is_none()
                && to_reply.capacity() + tasks.len() == to_reply.max_capacity();
            while !tasks.is_empty() {
                tasks = self.enqueue(tasks, is_alone).await?;
            }
        }
        Ok(())
    }

    /// Takes one turn, and returns the tasks that it had no time for. Each result is passed on as
    /// soon as its work is on the queue.
    async fn enqueue(&self, mut tasks: VecDeque<Ready>, is_alone: bool) -> Result<VecDeque<Ready>> {
        let arrival = Instant::now();
        let listener = self.pieces.downgrade();
        let are_quick =
            |objects: &Objects| tasks.iter().all(|(received, _)| received.task.is_quick(objects));
        let turn = self.visit.turn_now();
        let are_light = tasks.iter().all(|(received, _)| received.task.is_light(turn.as_deref()));
        let turn = turn.filter(|objects| are_quick(objects));
        let is_here = turn.is_some();
        let run = move |session: &Session, objects: &mut Objects| {
            let (queue, waited) = (&session.queue, arrival.elapsed());
            let end_of_turn = arrival + waited + LONGEST_TURN;
            let mut last_mark = None;
            while let Some((Received { task, charge }, room)) = tasks.pop_front() {
                match task {
                    Task::Step(step) => {
                        let start = last_mark.map_or_else(|| queue.mark().map(Arc::from), Ok)?;
                        let mut step = step.run(session, objects, start, &listener)?;
                        last_mark = Some(step.marks[1].clone());
                        if is_alone || is_here && matches!(step.done, Done::Sent { .. }) {
                            step.finish_now(queue)?;
                        }
                        room.send(Ok(Enqueued { waited, ..step }));
                    }
                    Task::Batch(mut batch) => {
                        let outcome = batch.advance(session, objects, end_of_turn);
                        if outcome.is_ok() && !batch.is_finished() {
                            tasks.push_front((Received { task: Task::Batch(batch), charge }, room));
                            break;
                        }
                        let reply = batch.reply(queue)?;
                        last_mark = Some(reply.marks[1].clone());
                        room.send(Ok(Enqueued { waited, ..reply }));
                        outcome?;
                    }
                }
                if Instant::now() > end_of_turn {
                    break;
                }
            }
            Ok(tasks)
        };
        match turn {
            Some(mut objects) => run(&self.visit, &mut objects),
            None if are_light => Ok(self.visit.run_light(run).await?.0),
            None => Ok(self.visit.run(run).await?.0),
        }
    }

    async fn send_result(&self, step: Enqueued) -> Result<()> {
        let Enqueued {
            done,
            findings,
            binary,
            marks: [start, end],
            waited,
            mut copying,
            mut bytes,
        } = step;
        if bytes.is_none() && !end.is_reached()? {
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
                let entries = step.min(buffer.bytes() - offset) / buffer.element().size();
                self.call
                    .room_for_reply(entries * if binary { buffer.element().size() } else { 8 })
                    .await?;
                let (queue, source) = (self.visit.queue.clone(), buffer.clone());
                let (bytes, time) = match bytes.take() {
                    Some(bytes) => (bytes, Duration::ZERO),
                    None => unblock(move || read(&queue, &source, offset, step)).await?,
                };
                copying += time;
                if binary {
                    piece.chunk = bytes.into();
                } else {
                    piece.values = decode(&bytes, buffer.element());
                }
            }
        }
        let last = !matches!(done, Done::Queued { is_whole: false });
        drop(done);
        let timing = proto::Timing {
            queue_seconds: waited.as_secs_f64(),
            transfer_seconds: copying.as_secs_f64(),
            kernel_seconds: end.since(start.as_ref())?.as_secs_f64(),
        };
        self.call.shared.metrics.record_step(&timing);
        let Piece { array, length, r#type, values, chunk, .. } = piece;
        let timing = Some(timing);
        self.send(Piece { array, length, r#type, values, chunk, last, timing, ..findings }).await
    }

    async fn send(&self, piece: Piece) -> Result<()> {
        let sent =
            self.call.unless_stalled("the replies went unread", self.pieces.send(piece)).await?;
        sent.map_err(|_| Error::Cancelled("the caller left".into()))
    }
}
