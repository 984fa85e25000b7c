//! Counting what is in use against a limit, before it is taken.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::{Error, Result};

#[derive(Debug)]
pub struct Budget {
    /// What is counted and for whom, such as "bytes of device memory for a session".
    subject: &'static str,
    limit: u64,
    used: AtomicU64,
}

impl Budget {
    pub fn new(subject: &'static str, limit: u64) -> Arc<Self> {
        Arc::new(Self { subject, limit, used: AtomicU64::new(0) })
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

/// Budgets that are charged together.
#[derive(Clone, Debug, Default)]
pub struct Budgets(pub Vec<Arc<Budget>>);

impl Budgets {
    /// What could be reserved now.
    pub fn free(&self) -> u64 {
        self.0.iter().map(|budget| budget.free()).min().unwrap_or(u64::MAX)
    }

    /// The amount is wide so that no request's size can wrap before it is refused.
    pub fn reserve(&self, amount: u128) -> Result<Reservation> {
        if let Some(budget) = self.0.iter().find(|budget| amount > u128::from(budget.limit)) {
            let Budget { subject, limit, .. } = **budget;
            return Err(Error::TooLarge(format!(
                "this needs {amount} {subject}; allowed are {limit}"
            )));
        }
        let amount = amount as u64;
        let mut reservation = Reservation { charged: Vec::new(), amount };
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
        Ok(reservation)
    }
}

/// Gives its amount back when dropped.
#[derive(Debug)]
pub struct Reservation {
    charged: Vec<Arc<Budget>>,
    amount: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        for budget in &self.charged {
            budget.used.fetch_sub(self.amount, Relaxed);
        }
    }
}
