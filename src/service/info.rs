//! What the server says about itself.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::proto::{DeviceInfo, GetServerInfoResponse};
use super::server::Shared;
use crate::backend::{Counters, MAX_ACROSS_VALUES};
use crate::session::DeviceShare;
use crate::{element, form, operator, space};

impl Shared {
    pub fn info(&self) -> GetServerInfoResponse {
        let sessions = &self.sessions;
        let (limits, backend) = (&sessions.limits, &self.options.backend);
        let set = [
            ("sessions", limits.max_sessions),
            ("sessions_per_identity", limits.max_sessions_per_identity),
            (
                "device_bytes",
                sessions.devices.iter().map(|share| share.bytes.limit()).max().unwrap_or(0),
            ),
            ("device_bytes_per_identity", sessions.device_bytes_per_identity()),
            ("host_bytes", sessions.host_bytes.limit()),
            ("host_bytes_per_identity", sessions.host_bytes_per_identity()),
            ("transit_bytes", self.transit.windows.limit()),
            ("calls", limits.max_calls),
            ("connections", limits.max_connections),
            ("streams", limits.max_streams),
            ("streams_per_identity", limits.max_streams_per_identity),
            ("queued_work", limits.max_queued_work),
            ("objects", limits.max_objects),
            ("constraint_weights", limits.max_constraint_weights.into()),
            ("lease_seconds", limits.max_lease_seconds.into()),
            ("stall_seconds", limits.max_stall_seconds.into()),
            ("cache_bytes", backend.max_cache_bytes),
            ("compilations", backend.max_compilations.get() as u64),
            ("local_bytes", backend.max_local_bytes),
        ];
        let fixed = [
            ("message_bytes", super::MAX_MESSAGE_BYTES),
            ("decoded_message_bytes", super::transit::MAX_DECODED_BYTES),
            ("degree", element::MAX_DEGREE),
            ("geometry_degree", element::MAX_DEGREE),
            ("quadrature_points", element::MAX_POINTS),
            ("contraction_nodes", element::MAX_NODES),
            ("components", element::MAX_COMPONENTS),
            ("vector_length", u32::MAX as usize),
            ("colours", crate::space::MAX_COLOURS),
            ("across_cells_values", MAX_ACROSS_VALUES),
            ("coefficients", operator::MAX_COEFFICIENTS),
            ("boundary_terms", super::meshes::MAX_BOUNDARY_TERMS),
            ("iterations", crate::solver::MAX_ITERATIONS),
            ("worst_cells", super::steps::MAX_WORST_CELLS),
            ("judged_degree_times_dim", crate::mesh::MAX_DETERMINANT_SAMPLES),
            ("expression_extent", form::MAX_EXTENT),
            ("evaluated_entries", operator::MAX_EVALUATED),
            ("integrals", operator::MAX_INTEGRALS),
            ("queued_steps", super::batch::MAX_QUEUED_STEPS),
            ("terms", space::MAX_TERMS),
            ("expression_bytes", form::MAX_EXPRESSION_BYTES),
            ("expression_depth", form::MAX_DEPTH),
            ("expression_operations", form::MAX_FORM_OPERATIONS),
            ("kernel_operations", form::MAX_KERNEL_OPERATIONS),
        ];
        let total = |counter: fn(&Counters) -> &AtomicU64| {
            sessions
                .devices
                .iter()
                .map(|share| counter(share.device.counters()).load(Relaxed))
                .sum()
        };
        let usage = [
            ("sessions", sessions.count.used()),
            ("connections", self.connections.used()),
            ("streams", sessions.streams.used()),
            ("queued_work", sessions.queued_work.used()),
            ("device_bytes", sessions.devices.iter().map(|share| share.bytes.used()).sum()),
            ("host_bytes", sessions.host_bytes.used()),
            ("transit_bytes", self.transit.message_bytes()),
            ("allocations", total(|counters| &counters.allocations)),
            ("compilations", total(|counters| &counters.compilations)),
            ("memory_cache_hits", total(|counters| &counters.memory_cache_hits)),
            ("disk_cache_hits", total(|counters| &counters.disk_cache_hits)),
        ];
        let device = |share: &DeviceShare| DeviceInfo {
            name: share.device.name(),
            capacity_bytes: share.bytes.limit(),
            used_bytes: share.bytes.used(),
            sessions: share.sessions.used() as u32,
        };
        let named = |(name, value): (&str, u64)| (name.to_owned(), value);
        GetServerInfoResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            backend: sessions.devices[0].device.backend().into(),
            devices: sessions.devices.iter().map(device).collect(),
            limits: set
                .into_iter()
                .chain(fixed.map(|(name, value)| (name, value as u64)))
                .map(named)
                .collect(),
            usage: usage.map(named).into(),
            replica: sessions.replica.clone(),
        }
    }
}
