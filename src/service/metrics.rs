//! Prometheus metrics. Labels are only ever the server's own words.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tonic::Code;

use super::proto::{GetServerInfoResponse, Timing};

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    calls: Family<Labels, Counter>,
    call_seconds: Family<Labels, Histogram>,
    pub queue_seconds: Histogram,
    transfer_seconds: Histogram,
    kernel_seconds: Histogram,
    pub expired_sessions: Counter,
}

/// From 10 microseconds to 3 minutes.
fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(1e-5, 4.0, 13))
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            calls: Family::default(),
            call_seconds: Family::new_with_constructor(seconds),
            queue_seconds: seconds(),
            transfer_seconds: seconds(),
            kernel_seconds: seconds(),
            expired_sessions: Counter::default(),
        }
    }
}

impl Metrics {
    pub fn record_call(&self, method: &'static str, code: Code, time: Duration) {
        let method = ("method", method.to_owned());
        self.calls.get_or_create(&vec![method.clone(), ("code", format!("{code:?}"))]).inc();
        self.call_seconds.get_or_create(&vec![method]).observe(time.as_secs_f64());
    }

    pub fn record_step(&self, timing: &Timing) {
        self.queue_seconds.observe(timing.queue_seconds);
        self.transfer_seconds.observe(timing.transfer_seconds);
        self.kernel_seconds.observe(timing.kernel_seconds);
    }

    /// The OpenMetrics text. Levels are read from `info`, so that there is one count of each.
    pub fn render(&self, info: &GetServerInfoResponse) -> String {
        let mut registry = Registry::with_prefix("sumfac");
        registry.register("calls", "Finished calls", self.calls.clone());
        registry.register("call_seconds", "The time of whole calls", self.call_seconds.clone());
        registry.register(
            "queue_seconds",
            "Waits for a session's earlier work",
            self.queue_seconds.clone(),
        );
        registry.register(
            "transfer_seconds",
            "Copies to and from the device, by step",
            self.transfer_seconds.clone(),
        );
        registry.register(
            "kernel_seconds",
            "Work on the device, by step",
            self.kernel_seconds.clone(),
        );
        registry.register(
            "expired_sessions",
            "Sessions whose lease ran out",
            self.expired_sessions.clone(),
        );
        let levels = [
            ("sessions", "Open sessions"),
            ("connections", "Open connections"),
            ("streams", "Open streaming calls"),
            ("queued_work", "Calls and steps that run or wait"),
            ("host_bytes", "Host memory that sessions hold"),
            ("transit_bytes", "Requests that arrive or wait, and replies that are not yet sent"),
        ];
        for (name, help) in levels {
            let gauge = Gauge::<i64>::default();
            gauge.set(info.usage[name] as i64);
            registry.register(name, help, gauge);
        }
        let totals = [
            ("allocations", "Buffers taken from the pools"),
            ("compilations", "Kernels compiled"),
            ("memory_cache_hits", "Kernels found in memory"),
            ("disk_cache_hits", "Kernels found on disk"),
        ];
        for (name, help) in totals {
            let counter = Counter::<u64>::default();
            counter.inc_by(info.usage[name]);
            registry.register(name, help, counter);
        }
        let [used, capacity] = [(); 2].map(|()| Family::<Labels, Gauge>::default());
        for (index, device) in info.devices.iter().enumerate() {
            let labels = vec![("device", index.to_string())];
            used.get_or_create(&labels).set(device.used_bytes as i64);
            capacity.get_or_create(&labels).set(device.capacity_bytes as i64);
        }
        registry.register("pool_bytes", "Device memory that sessions hold", used);
        registry.register("pool_capacity_bytes", "Device memory that sessions may hold", capacity);

        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)
            .expect("a String takes any text");
        text
    }
}
