//! The limits that an operator may set. Each is a flag of `sumfac serve`.

use std::time::Duration;

use clap::Parser;

use crate::backend::parse_bytes;

#[derive(Clone, Debug, Parser)]
#[command(next_help_heading = "Limits", about = None, long_about = None)]
pub struct Limits {
    /// Open sessions.
    #[arg(long, env = "SUMFAC_MAX_SESSIONS", default_value_t = 512)]
    pub max_sessions: u64,
    /// Open sessions of one identity.
    #[arg(long, env = "SUMFAC_MAX_SESSIONS_PER_IDENTITY", default_value_t = 256)]
    pub max_sessions_per_identity: u64,
    /// Memory on each device, such as 40GiB [default: 90% of a GPU's free memory, or half the host's].
    #[arg(long, env = "SUMFAC_MAX_DEVICE_BYTES", value_parser = parse_bytes)]
    pub max_device_bytes: Option<u64>,
    /// Device memory of one identity, over all devices [default: all of it].
    #[arg(long, env = "SUMFAC_MAX_DEVICE_BYTES_PER_IDENTITY", value_parser = parse_bytes)]
    pub max_device_bytes_per_identity: Option<u64>,
    /// Host memory for building and keeping set-ups [default: 40% of the host's or container's].
    #[arg(long, env = "SUMFAC_MAX_HOST_BYTES", value_parser = parse_bytes)]
    pub max_host_bytes: Option<u64>,
    /// That memory for one identity [default: all of it].
    #[arg(long, env = "SUMFAC_MAX_HOST_BYTES_PER_IDENTITY", value_parser = parse_bytes)]
    pub max_host_bytes_per_identity: Option<u64>,
    /// Memory for requests that arrive or wait, as much again for replies, and again for the
    /// connections' windows [default: an eighth of the host memory above, and at least 32MiB].
    #[arg(long, env = "SUMFAC_MAX_TRANSIT_BYTES", value_parser = parse_bytes)]
    pub max_transit_bytes: Option<u64>,
    /// Open calls of all kinds.
    #[arg(long, env = "SUMFAC_MAX_CALLS", default_value_t = 8192)]
    pub max_calls: u64,
    /// Open connections.
    #[arg(long, env = "SUMFAC_MAX_CONNECTIONS", default_value_t = 1024)]
    pub max_connections: u64,
    /// Open streaming calls.
    #[arg(long, env = "SUMFAC_MAX_STREAMS", default_value_t = 1024)]
    pub max_streams: u64,
    /// Open streaming calls of one identity.
    #[arg(long, env = "SUMFAC_MAX_STREAMS_PER_IDENTITY", default_value_t = 512)]
    pub max_streams_per_identity: u64,
    /// Calls and steps that are running or waiting for their turn in one session.
    #[arg(long, env = "SUMFAC_MAX_QUEUED_WORK", default_value_t = 64)]
    pub max_queued_work: u64,
    /// Objects of all kinds in one session.
    #[arg(long, env = "SUMFAC_MAX_OBJECTS", default_value_t = 10_000)]
    pub max_objects: u64,
    /// The weights that one set-up's constraints may expand to.
    #[arg(long, env = "SUMFAC_MAX_CONSTRAINT_WEIGHTS", default_value_t = 200_000_000)]
    pub max_constraint_weights: u32,
    /// The longest lease that a session may ask for.
    #[arg(long, env = "SUMFAC_MAX_LEASE_SECONDS", default_value_t = 86_400)]
    pub max_lease_seconds: u32,
    /// How long a message may take to come, or a reply go unread, before its call fails.
    #[arg(long, env = "SUMFAC_MAX_STALL_SECONDS", default_value_t = 60)]
    pub max_stall_seconds: u32,
}

impl Limits {
    pub fn stall(&self) -> Duration {
        Duration::from_secs(self.max_stall_seconds.into())
    }
}

impl Default for Limits {
    /// The defaults above, or what the environment sets.
    fn default() -> Self {
        Self::parse_from(["sumfac"])
    }
}
