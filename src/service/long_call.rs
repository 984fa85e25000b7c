//! A call that streams its progress, and then one last reply.

use std::cell::Cell;

use std::time::{Duration, Instant};

use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::call::Call;
use super::pipeline::Replies;
use crate::error::{Error, Result};
use crate::session::{Objects, Session};

const PAUSE: Duration = Duration::from_millis(50);

/// Is given a way to make a reply, and sends that unless the last one was only just now.
pub type Tell<'a, Reply> = &'a dyn Fn(&dyn Fn() -> Reply);

/// Runs `work` as a task of its own, which ends when the caller leaves or the session does.
pub fn serve<Asked: Send + 'static, Reply: Message + 'static>(
    request: Request<Asked>,
    session_of: fn(&Asked) -> &String,
    work: fn(&Session, &mut Objects, Asked, Tell<Reply>) -> Result<Reply>,
) -> Result<Response<Replies<Reply>>, Status> {
    let (call, asked) = (Call::of(&request), request.into_inner());
    let (sender, replies) = mpsc::channel(3);
    // Progress cannot take the place of the last reply.
    let last = sender.clone().try_reserve_owned().expect("a new channel has room");
    let (listener, told) = (sender.downgrade(), Cell::new(None::<Instant>));
    let tell = move |reply: &dyn Fn() -> Reply| {
        if let Some(sender) =
            listener.upgrade().filter(|_| told.get().is_none_or(|told| told.elapsed() >= PAUSE))
        {
            told.set(Some(Instant::now()));
            // A reader that falls behind misses some.
            drop(sender.try_send(Ok(reply())));
        }
    };
    tokio::spawn(async move {
        let serve = async {
            let visit = call.visit(session_of(&asked))?;
            let _stream = visit.admit_stream()?;
            let work =
                call.run(&visit, move |session, objects| work(session, objects, asked, &tell));
            let reply = tokio::select! {
                () = sender.closed() => return Err(Error::Cancelled("the caller left".into())),
                reply = work => reply?,
            };
            call.room_for_reply(reply.encoded_len()).await?;
            Ok(reply)
        };
        last.send(call.complete(serve).await);
    });
    Ok(Response::new(Box::pin(ReceiverStream::new(replies))))
}
