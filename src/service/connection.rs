//! The other end of a connection, and for how long it may keep its place.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::access::{Access, ClientCertificate};
use crate::backend::{Budget, Budgets, Reservation};
use crate::error::Result;
use crate::session::Lease;

/// For a TLS handshake, and then for a first call that proves who is there.
pub const INTRODUCTION_TIME: Duration = Duration::from_secs(10);
const MAX_PUBLIC_CALLS: u64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Reception {
    Welcome,
    /// It should leave, but may finish its calls.
    Tolerated,
    Unwelcome,
}

pub struct Peer {
    pub certificate: Option<ClientCertificate>,
    distrusted: CancellationToken,
    opened: Instant,
    is_known: AtomicBool,
    /// Held by the calls of known callers.
    in_use: Lease,
    public_calls: Arc<Budget>,
}

impl Peer {
    pub fn new(certificate: Option<ClientCertificate>, stall: Duration) -> Arc<Self> {
        Arc::new(Self {
            certificate,
            distrusted: CancellationToken::new(),
            opened: Instant::now(),
            is_known: AtomicBool::new(false),
            in_use: Lease::new(stall),
            public_calls: Budget::new(
                "health and reflection calls on a connection",
                MAX_PUBLIC_CALLS,
            ),
        })
    }

    /// For a call whose caller is known.
    pub fn enter(self: &Arc<Self>) -> Presence {
        self.is_known.store(true, Relaxed);
        self.in_use.enter();
        Presence(self.clone())
    }

    /// For a call that anyone may make.
    pub fn admit_public_call(&self) -> Result<Reservation> {
        Budgets(vec![self.public_calls.clone()]).reserve(1)
    }

    /// `is_crowded` says that the port would turn another connection away. Finding that the
    /// certificate is no longer trusted also ends the calls that rest on it.
    pub fn reception(&self, access: &Access, is_crowded: bool) -> Reception {
        let certificate = access.tls.as_ref().zip(self.certificate.as_ref());
        if certificate.is_some_and(|(tls, certificate)| !tls.still_trusts(certificate)) {
            self.distrusted.cancel();
        }
        let has_overstayed = if self.is_known.load(Relaxed) {
            is_crowded && self.in_use.has_expired()
        } else {
            self.opened.elapsed() >= self.in_use.duration.min(INTRODUCTION_TIME)
        };
        if self.distrusted.is_cancelled() {
            Reception::Unwelcome
        } else if !has_overstayed {
            Reception::Welcome
        } else if self.public_calls.used() > 0 && !is_crowded {
            Reception::Tolerated
        } else {
            Reception::Unwelcome
        }
    }
}

/// Keeps a connection in use.
pub struct Presence(Arc<Peer>);

impl Presence {
    pub async fn distrusted(&self) {
        if self.0.certificate.is_none() {
            return std::future::pending().await;
        }
        self.0.distrusted.cancelled().await;
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.in_use.leave();
    }
}
