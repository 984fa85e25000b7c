//! Counts calls, and the memory that their messages take on the way in and out.

mod inbound;
mod outbound;
mod requests;
mod scale;
mod schema;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;

pub use self::inbound::Inbound;
use self::inbound::Inlet;
pub use self::outbound::Outbound;
pub use self::requests::requests;
pub use self::schema::Rpc;
use super::MAX_MESSAGE_BYTES;
use super::access::Access;
use crate::backend::{Budget, Budgets, Reservation};
use crate::error::{Error, Result, require};
use crate::session::{Identity, Limits};

pub const MAX_DECODED_BYTES: usize = 64 << 20;
/// A message up to this size counts only as part of its call. So a small step pays nothing here,
/// and a session can always be closed.
const UNCOUNTED_BYTES: usize = 4 << 10;
/// An identity's share of this holds any one message of numbers, with its decoded form.
const LEAST_USUAL_BYTES: u64 = 32 << 20;
const LEAST_BYTES: u64 = 16 << 20;
/// An eighth of the room for replies is kept for those up to this size.
const SMALL_REPLY_BYTES: usize = 256 << 10;
const RETRY_PERIOD: Duration = Duration::from_millis(5);

pub struct Transit {
    /// For connections' HTTP/2 windows.
    pub windows: Arc<Budget>,
    calls: Arc<Budget>,
    requests: Arc<Budget>,
    replies: Arc<Budget>,
    large_replies: Arc<Budget>,
    has_many_identities: bool,
    shares: DashMap<Identity, Arc<Share>>,
}

/// The budgets of one identity, each with the server's.
#[derive(Default)]
struct Share {
    calls: Budgets,
    requests: Budgets,
    replies: Budgets,
    /// Includes `replies`.
    large_replies: Budgets,
}

impl Transit {
    pub fn new(limits: &Limits, host_bytes: u64, access: &Access) -> Result<Self> {
        let bytes = limits.max_transit_bytes.unwrap_or((host_bytes / 8).max(LEAST_USUAL_BYTES));
        require!(
            bytes >= LEAST_BYTES,
            "--max-transit-bytes is {bytes}; it must be at least {LEAST_BYTES}"
        );
        Ok(Self {
            windows: Budget::new("bytes of windows", bytes),
            calls: Budget::new("open calls", limits.max_calls),
            requests: Budget::new("bytes of requests in transit", bytes),
            replies: Budget::new("bytes of replies in transit", bytes),
            large_replies: Budget::new("bytes of large replies in transit", bytes - bytes / 8),
            has_many_identities: access.tells_callers_apart(),
            shares: DashMap::new(),
        })
    }

    pub fn message_bytes(&self) -> u64 {
        self.requests.used() + self.replies.used()
    }

    pub fn admit(&self, caller: &Identity) -> Result<Arc<Cargo>> {
        let share = self.shares.entry(caller.clone()).or_insert_with(|| self.new_share()).clone();
        Ok(Cargo::new(share.calls.reserve(1)?, share))
    }

    fn new_share(&self) -> Arc<Share> {
        // A quarter is left for the others, if there can be any.
        let share_of = |all: &Arc<Budget>, subject| {
            let own = || Budget::new(subject, all.limit() - all.limit() / 4);
            Budgets(self.has_many_identities.then(own).into_iter().chain([all.clone()]).collect())
        };
        let replies = share_of(&self.replies, "bytes of replies in transit for one identity");
        let mut large_replies =
            share_of(&self.large_replies, "bytes of large replies in transit for one identity");
        large_replies.0.extend_from_slice(&replies.0);
        Arc::new(Share {
            calls: share_of(&self.calls, "open calls for one identity"),
            requests: share_of(&self.requests, "bytes of requests in transit for one identity"),
            replies,
            large_replies,
        })
    }
}

/// What one call has in transit. It lives until the last of its replies is sent.
pub struct Cargo {
    share: Arc<Share>,
    /// For the request that was decoded last.
    request: Mutex<Option<Reservation>>,
    /// For the replies that are not yet encoded, in order.
    replies: Mutex<VecDeque<Reservation>>,
    /// Between one decoder and the next.
    parked: Mutex<Option<Inlet>>,
    _place: Reservation,
}

impl Cargo {
    fn new(place: Reservation, share: Arc<Share>) -> Arc<Self> {
        Arc::new(Self {
            share,
            request: Mutex::default(),
            replies: Mutex::default(),
            parked: Mutex::default(),
            _place: place,
        })
    }

    /// For a call that may send only uncounted messages.
    pub fn public(place: Reservation) -> Arc<Self> {
        Self::new(place, Arc::default())
    }

    /// For a stream that keeps a request after it has asked for the next.
    pub fn take_request(&self) -> Option<Reservation> {
        self.request.lock().take()
    }

    pub fn is_short_of_room(&self) -> bool {
        self.share.calls.free() == 0 || self.share.requests.free() < 2 * MAX_MESSAGE_BYTES as u64
    }

    fn is_half_full(&self) -> bool {
        self.share.requests.0.iter().any(|budget| budget.used() > budget.limit() / 2)
    }

    /// A reply is never refused for want of room: its work is done, and its wait blocks no window.
    pub async fn room_for_reply(&self, bytes: usize) -> Result<()> {
        if bytes <= UNCOUNTED_BYTES {
            return Ok(());
        }
        let Share { replies, large_replies, .. } = &*self.share;
        let budgets = if bytes <= SMALL_REPLY_BYTES { replies } else { large_replies };
        loop {
            match budgets.reserve(bytes as u128) {
                Err(Error::Busy(_)) => tokio::time::sleep(RETRY_PERIOD).await,
                room => return room.map(|room| self.replies.lock().push_back(room)),
            }
        }
    }
}
