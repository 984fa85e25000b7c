//! All the sessions of one server, and the budgets that they share.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Catalogue, Lease, Limits, Objects, Session, Visit};
use crate::backend::{self, Budget, Budgets, Device, Queue};
use crate::error::{Error, Result, require};
use crate::space::Algebra;

/// How many ended sessions are remembered, to tell their owners what happened.
const REMEMBERED: usize = 4096;
const DEFAULT_LEASE_SECONDS: u32 = 600;

/// Who a caller has proved to be. With no authentication everybody is the same one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity(pub Arc<str>);

#[derive(Default)]
pub struct OpenOptions {
    pub lease_seconds: Option<f64>,
    pub max_device_bytes: Option<u64>,
    pub request_id: String,
}

pub struct DeviceShare {
    pub device: Arc<dyn Device>,
    pub bytes: Arc<Budget>,
    pub sessions: Arc<Budget>,
}

/// The budgets of one identity.
#[derive(Clone)]
struct Account {
    sessions: Arc<Budget>,
    streams: Arc<Budget>,
    device_bytes: Arc<Budget>,
    host_bytes: Arc<Budget>,
}

pub struct Sessions {
    pub devices: Vec<DeviceShare>,
    pub limits: Arc<Limits>,
    pub replica: String,
    pub count: Arc<Budget>,
    pub streams: Arc<Budget>,
    pub queued_work: Arc<Budget>,
    pub host_bytes: Arc<Budget>,
    /// Differs after a restart. A session's id is `replica.instance.secret`.
    instance: String,
    open: DashMap<String, Arc<Session>>,
    accounts: DashMap<Identity, Account>,
    ended: Mutex<VecDeque<(String, Identity, Error)>>,
    /// How many sessions were opened. Held while one is, so that a retry finds the first try's.
    opened: Mutex<u64>,
    draining: AtomicBool,
}

impl Sessions {
    pub fn new(devices: Vec<Arc<dyn Device>>, limits: Limits, replica: String) -> Self {
        let share = |device: Arc<dyn Device>| DeviceShare {
            bytes: Budget::new(
                "bytes of device memory",
                device.capacity().min(limits.max_device_bytes.unwrap_or(u64::MAX)),
            ),
            sessions: Budget::new("sessions on a device", u64::MAX),
            device,
        };
        Self {
            devices: devices.into_iter().map(share).collect(),
            count: Budget::new("sessions", limits.max_sessions),
            streams: Budget::new("streams", limits.max_streams),
            queued_work: Budget::new("queued calls", u64::MAX),
            host_bytes: Budget::new(
                "bytes of host memory",
                limits.max_host_bytes.unwrap_or_else(|| backend::host_memory() / 5 * 2),
            ),
            instance: Uuid::new_v4().simple().to_string()[..8].to_owned(),
            open: DashMap::new(),
            accounts: DashMap::new(),
            ended: Mutex::default(),
            opened: Mutex::default(),
            draining: AtomicBool::new(false),
            limits: Arc::new(limits),
            replica,
        }
    }

    pub fn device_bytes_per_identity(&self) -> u64 {
        let all = self.devices.iter().map(|share| share.bytes.limit()).sum();
        self.limits.max_device_bytes_per_identity.unwrap_or(all)
    }

    pub fn host_bytes_per_identity(&self) -> u64 {
        self.limits.max_host_bytes_per_identity.unwrap_or(self.host_bytes.limit())
    }

    pub fn open(&self, owner: &Identity, options: OpenOptions) -> Result<Visit> {
        let OpenOptions { lease_seconds, max_device_bytes, request_id } = options;
        let longest = self.limits.max_lease_seconds;
        let lease = lease_seconds.unwrap_or(DEFAULT_LEASE_SECONDS.min(longest).into());
        require!(
            lease > 0.0 && lease <= longest.into(),
            "lease_seconds is {lease}; allowed is (0, {longest}]"
        );
        // Without authentication, whoever guesses the request id gets the session.
        require!(
            request_id.is_empty() || (16..=128).contains(&request_id.len()),
            "request_id has {} bytes; give 16 to 128 random ones, such as a UUID",
            request_id.len()
        );
        let mut opened = self.opened.lock();
        let is_retry = |session: &Session| {
            !request_id.is_empty() && session.request_id == request_id && session.owner == *owner
        };
        if let Some(earlier) = self.open.iter().find(|session| is_retry(session)) {
            return Ok(Visit::new(earlier.clone()));
        }
        if self.draining.load(Relaxed) {
            return Err(Error::Unavailable(
                "the server is shutting down and takes no new sessions".into(),
            ));
        }

        let (account, device) = (self.account(owner), self.roomiest_device());
        let share = &self.devices[device];
        let place = Budgets(vec![account.sessions, self.count.clone(), share.sessions.clone()])
            .reserve(1)?;
        let own_bytes = Budget::new(
            "bytes of device memory for the session",
            max_device_bytes.unwrap_or(u64::MAX),
        );
        let device_bytes =
            Budgets(vec![own_bytes.clone(), account.device_bytes, share.bytes.clone()]);
        let host_bytes = Budgets(vec![account.host_bytes, self.host_bytes.clone()]);
        let queue = Queue::new(share.device.clone(), device_bytes, host_bytes)?;
        let own_work = Budget::new("queued calls in the session", self.limits.max_queued_work);
        let catalogue = Arc::new(Catalogue::default());
        *opened += 1;
        let session = Arc::new(Session {
            id: format!("{}.{}.{}", self.replica, self.instance, Uuid::new_v4().simple()),
            number: *opened,
            algebra: Algebra::new(&queue),
            limits: self.limits.clone(),
            device_bytes: own_bytes,
            owner: owner.clone(),
            lease: Lease::new(Duration::from_secs_f64(lease)),
            objects: Arc::new(
                Objects::new(self.limits.max_objects, queue.clone(), catalogue.clone()).into(),
            ),
            catalogue,
            streams: Budgets(vec![account.streams, self.streams.clone()]),
            queued_work: Budgets(vec![own_work, self.queued_work.clone()]),
            ended: CancellationToken::new(),
            standing: Mutex::new(Ok(place)),
            request_id,
            device,
            queue,
        });
        let visit = Visit::new(session.clone());
        self.open.insert(session.id.clone(), session);
        Ok(visit)
    }

    /// Among devices with about as much free memory, the one with the fewest sessions.
    fn roomiest_device(&self) -> usize {
        let rank = |share: &DeviceShare| {
            (std::cmp::Reverse(share.bytes.free() >> 26), share.sessions.used())
        };
        (0..self.devices.len()).min_by_key(|&device| rank(&self.devices[device])).expect("a device")
    }

    fn account(&self, owner: &Identity) -> Account {
        let new = || Account {
            sessions: Budget::new(
                "sessions for one identity",
                self.limits.max_sessions_per_identity,
            ),
            streams: Budget::new("streams for one identity", self.limits.max_streams_per_identity),
            device_bytes: Budget::new(
                "bytes of device memory for one identity",
                self.limits.max_device_bytes_per_identity.unwrap_or(u64::MAX),
            ),
            host_bytes: Budget::new(
                "bytes of host memory for one identity",
                self.limits.max_host_bytes_per_identity.unwrap_or(u64::MAX),
            ),
        };
        self.accounts.entry(owner.clone()).or_insert_with(new).clone()
    }

    /// Another identity's session is as unknown as one that never was.
    pub fn visit(&self, caller: &Identity, id: &str) -> Result<Visit> {
        require!(!id.is_empty(), "session is missing; OpenSession gives one");
        // The visit starts under the map's lock, so that expiry cannot come between.
        let found = self
            .open
            .get(id)
            .filter(|session| session.owner == *caller)
            .map(|session| Visit::new(session.clone()));
        found.ok_or_else(|| self.explain_absence(caller, id))
    }

    fn explain_absence(&self, caller: &Identity, id: &str) -> Error {
        if let Some((.., reason)) =
            self.ended.lock().iter().find(|(ended, owner, _)| ended == id && owner == caller)
        {
            return reason.clone();
        }
        match id.splitn(4, '.').collect::<Vec<_>>()[..] {
            [replica, _, _] if replica != self.replica && is_replica_name(replica) => {
                Error::OtherReplica { replica: replica.to_owned() }
            }
            [replica, instance, _] if replica == self.replica && instance != self.instance => {
                Error::NotFound(
                    format!(
                        "the session is lost: replica {replica} has restarted since it was opened"
                    )
                    .into(),
                )
            }
            _ => Error::NotFound("there is no such session".into()),
        }
    }

    pub async fn close(&self, session: &Session) {
        self.end_if(&session.id, |_| Some(Error::NotFound("the session was closed".into()))).await;
    }

    /// Ends the sessions whose leases have run out, and returns how many.
    pub async fn expire_idle(&self) -> usize {
        let reason = |session: &Session| {
            let seconds = session.lease().as_secs_f64();
            let text = || format!("the session expired after {seconds} s without a call");
            session.lease.has_expired().then(|| Error::NotFound(text().into()))
        };
        self.end_all_if(reason).await
    }

    pub fn has_owner(&self, is_sought: impl Fn(&Identity) -> bool) -> bool {
        self.open.iter().any(|session| is_sought(&session.owner))
    }

    pub async fn end_by_owner(&self, reason: impl Fn(&Identity) -> Option<Error>) {
        self.end_all_if(|session| reason(&session.owner)).await;
    }

    /// Refuses new sessions from now on.
    pub fn drain(&self) {
        self.draining.store(true, Relaxed);
    }

    pub async fn end_all(&self, reason: &Error) {
        self.end_all_if(|_| Some(reason.clone())).await;
    }

    async fn end_all_if(&self, reason: impl Fn(&Session) -> Option<Error>) -> usize {
        let ids: Vec<_> = self
            .open
            .iter()
            .filter(|session| reason(session).is_some())
            .map(|session| session.id.clone())
            .collect();
        let ended =
            futures_util::future::join_all(ids.iter().map(|id| self.end_if(id, &reason))).await;
        ended.into_iter().filter(|&ended| ended).count()
    }

    async fn end_if(&self, id: &str, reason: impl Fn(&Session) -> Option<Error>) -> bool {
        let mut why = None;
        let removed = self.open.remove_if(id, |_, session| {
            why = reason(session);
            why.is_some()
        });
        let Some(((id, session), reason)) = removed.zip(why) else { return false };
        tracing::info!(session = session.number, %reason, "session ended");
        {
            let mut ended = self.ended.lock();
            ended.truncate(REMEMBERED - 1);
            ended.push_front((id, session.owner.clone(), reason.clone()));
        }
        session.end(reason).await;
        true
    }
}

/// A replica's name is a DNS label, as a pod's is.
pub fn is_replica_name(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
