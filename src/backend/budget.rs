//! Counting what is in use against a limit, before it is taken.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};

use crate::error::{Error, Result};

#[derive(Debug)]
pub struct Budget {
    /// What is counted and for whom, such as "bytes of device memory for a session".
    subject: &'static str,
    limit: u64,
    used: AtomicU64,
    /// Only in the budget that [`Budgets::with_tally`] adds.
    tally: Option<Mutex<Tally>>,
}

/// What the present request holds. No wait would free that for it.
#[derive(Debug)]
struct Tally {
    /// Counts from 1.
    request: u64,
    held: u64,
}

impl Budget {
    pub fn new(subject: &'static str, limit: u64) -> Arc<Self> {
        Arc::new(Self { subject, limit, used: AtomicU64::new(0), tally: None })
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub fn free(&self) -> u64 {
        self.limit - self.used()
    }
}

fn tally(budgets: &[Arc<Budget>]) -> Option<MutexGuard<'_, Tally>> {
    Some(budgets.first()?.tally.as_ref()?.lock())
}

/// Budgets that are charged together.
#[derive(Clone, Debug, Default)]
pub struct Budgets(pub Vec<Arc<Budget>>);

impl Budgets {
    /// The same budgets for requests that come one after another. A request that only its own
    /// reservations keep from fitting is refused as too large, and not as one to try again.
    pub fn with_tally(&self) -> Self {
        let tally = Budget {
            subject: "in one request",
            limit: u64::MAX,
            used: AtomicU64::new(0),
            tally: Some(Mutex::new(Tally { request: 1, held: 0 })),
        };
        let limited = self.0.iter().filter(|budget| budget.tally.is_none()).cloned();
        Self(std::iter::once(Arc::new(tally)).chain(limited).collect())
    }

    /// Starts the tally of a request, which brings `held` with it.
    pub fn begin_request(&self, held: u64) {
        if let Some(mut tally) = tally(&self.0) {
            *tally = Tally { request: tally.request + 1, held };
        }
    }

    /// What could be reserved now.
    pub fn free(&self) -> u64 {
        self.0.iter().map(|budget| budget.free()).min().unwrap_or(u64::MAX)
    }

    /// The amount is wide so that no request's size can wrap before it is refused.
    pub fn reserve(&self, amount: u128) -> Result<Reservation> {
        let held = tally(&self.0).map_or(0, |tally| tally.held);
        let total = amount.saturating_add(held.into());
        let tightest = self.0.iter().min_by_key(|budget| budget.limit);
        if let Some(budget) = tightest.filter(|budget| total > u128::from(budget.limit)) {
            let Budget { subject, limit, .. } = **budget;
            return Err(Error::TooLarge(format!(
                "this needs {total} {subject}; allowed are {limit}"
            )));
        }
        let amount = amount as u64;
        let mut reservation = Reservation { charged: Vec::new(), amount, request: 0 };
        for budget in &self.0 {
            let Budget { subject, limit, .. } = **budget;
            let grown = |used: u64| used.checked_add(amount).filter(|&total| total <= limit);
            budget.used.fetch_update(Relaxed, Relaxed, grown).map_err(|used| {
                Error::Busy(format!(
                    "this needs {amount} more {subject}, and {used} of {limit} are in use"
                ))
            })?;
            reservation.charged.push(budget.clone());
        }
        if let Some(mut tally) = tally(&self.0) {
            tally.held += amount;
            reservation.request = tally.request;
        }
        Ok(reservation)
    }
}

/// Gives its amount back when dropped.
#[derive(Debug)]
pub struct Reservation {
    charged: Vec<Arc<Budget>>,
    amount: u64,
    /// The request in whose tally it is, or 0.
    request: u64,
}

impl Reservation {
    pub fn amount(&self) -> u64 {
        self.amount
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(mut tally) = tally(&self.charged)
            && self.request == tally.request
        {
            tally.held -= self.amount;
        }
        for budget in &self.charged {
            budget.used.fetch_sub(self.amount, Relaxed);
        }
    }
}

/// A value whose memory counts against budgets for as long as it lives.
pub struct Charged<T> {
    value: T,
    _bytes: Reservation,
}

impl Budgets {
    pub fn charge<T>(&self, bytes: usize, value: T) -> Result<Charged<T>> {
        Ok(Charged { value, _bytes: self.reserve(bytes as u128)? })
    }
}

impl<T> std::ops::Deref for Charged<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_others_hold_is_worth_waiting_for() {
        let budgets = Budgets(vec![Budget::new("bytes", 100)]).with_tally();
        let earlier = budgets.reserve(30).unwrap();
        budgets.begin_request(0);
        let mut own: Vec<_> = (0..70).map(|_| budgets.reserve(1).unwrap()).collect();
        assert!(matches!(budgets.reserve(30), Err(Error::Busy(_))));
        assert!(matches!(budgets.reserve(31), Err(Error::TooLarge(_))));

        drop(earlier);
        let refusal = budgets.reserve(31).unwrap_err();
        assert_eq!(refusal.to_string(), "this needs 101 bytes; allowed are 100");
        own.truncate(10);
        own.push(budgets.reserve(90).unwrap());

        budgets.begin_request(0);
        assert!(matches!(budgets.reserve(100), Err(Error::Busy(_))));
    }
}
