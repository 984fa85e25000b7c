//! One caller against the others: memory in transit, revoked tokens, long work and drains.
