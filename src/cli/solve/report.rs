//! The summary of a study, as `--json` prints it. A key is there only if the study has it.

use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::client::proto::{self, StudyReport};

pub struct Report {
    pub found: StudyReport,
    /// The mesh's too.
    pub warnings: Vec<String>,
    pub seconds: f64,
}

impl Report {
    pub fn new(found: StudyReport, warnings: Vec<String>, time: Duration) -> Self {
        Self { found, warnings, seconds: time.as_secs_f64() }
    }
}

impl crate::cli::Report for Report {
    fn succeeded(&self) -> bool {
        self.found.summary.as_ref().is_some_and(|summary| summary.converged)
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut keys = summary(&self.found);
        keys.extend([
            ("seconds".into(), json!(self.seconds)),
            ("warnings".into(), json!(self.warnings)),
        ]);
        keys.serialize(serializer)
    }
}

/// A number where there is one, a list where there are more, and else nothing.
fn numbers(values: &[f64]) -> Value {
    match values {
        [] => Value::Null,
        [one] => json!(one),
        _ => json!(values),
    }
}

fn list<T, V: Into<Value>>(items: &[T], value: impl Fn(&T) -> V) -> Value {
    if items.is_empty() { Value::Null } else { items.iter().map(value).collect() }
}

fn text(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// The keys of an object that have a value.
fn present(object: Value) -> Map<String, Value> {
    let Value::Object(mut keys) = object else { return Map::new() };
    keys.retain(|_, value| !value.is_null());
    keys
}

fn probe(probe: &proto::Probe) -> Map<String, Value> {
    let mut keys = present(json!({
        "name": text(&probe.name),
        "at": probe.at,
        "stress": list(&probe.stress.chunks(3).collect::<Vec<_>>(), |row| json!(row)),
        "von_mises": probe.von_mises,
        "flux": list(&probe.flux, |entry| *entry),
    }));
    keys.insert("value".into(), numbers(&probe.value));
    keys
}

fn extremum(found: &Option<proto::Extremum>) -> Value {
    json!(found.as_ref().map(|own| present(
        json!({ "value": own.value, "at": own.at, "region": text(&own.region) })
    )))
}

fn balance(balance: &proto::Balance) -> Value {
    let flow = |flow: &proto::BoundaryFlow| json!({ "on": flow.on, "key": flow.key, "value": numbers(&flow.value) });
    json!({
        "body": numbers(&balance.body),
        "boundaries": balance.boundaries.iter().map(flow).collect::<Value>(),
        "supports": numbers(&balance.supports),
        "absorbed": numbers(&balance.absorbed),
        "imbalance": balance.imbalance,
    })
}

fn outcome(summary: &proto::SolveSummary) -> Map<String, Value> {
    present(json!({
        "converged": summary.converged,
        "ending": crate::cli::ending_name(summary.ending()),
        "iterations": summary.iterations,
        "solver": summary.choices.as_ref().map(|choices| &choices.description),
        "null_dimension": summary.null_dimension,
    }))
}

fn summary(found: &StudyReport) -> Map<String, Value> {
    let reaction = |own: &proto::Reaction| {
        present(
            json!({ "on": own.on, "value": numbers(&own.value), "moment": numbers(&own.moment) }),
        )
    };
    let extremes = |own: &proto::Extremes| json!({ "name": own.name, "min": extremum(&own.min), "max": extremum(&own.max) });
    let integrals = found.integrals.iter().map(|(name, own)| (name.clone(), numbers(&own.values)));
    let (setup, history) = (found.setup.as_ref(), found.history.as_ref());
    let mut keys = present(json!({
        "name": text(&found.name),
        "time": found.time,
        "degree": setup.map(|setup| setup.degree),
        "n_cells": setup.map(|setup| setup.n_cells),
        "n_dofs": setup.map(|_| found.n_dofs),
        "load_steps": found.load_share.map(|_| found.load_steps),
        "load_share": found.load_share,
        "reactions": found.reactions.iter().map(reaction).collect::<Value>(),
        "balance": found.balance.as_ref().map(balance),
        "peak_von_mises": found.peak_von_mises,
        "peak": extremum(&found.peak),
        "probes": found.probes.iter().map(probe).collect::<Value>(),
        "probe": list(&found.probe, probe),
        "extremes": list(&found.extremes, extremes),
        "integrals": integrals.collect::<Value>(),
        "error_estimate": found.error_estimate,
        "kinetic_energy": found.kinetic_energy,
    }));
    keys.extend(present(json!({
        "cases": list(&found.cases, summary),
        "modes": list(&found.modes, summary),
        "eigenvalues": list(&found.eigenvalues, |value| *value),
        "frequencies": list(&found.frequencies, |value| *value),
        "load_factors": list(&found.load_factors, |value| *value),
        "states": list(&found.states, summary),
        "steps": history.map(|history| history.steps),
        "rejected_steps": history.map(|history| history.rejected_steps),
        "rounds": list(&found.rounds, summary),
        "singularity": (!found.rounds.is_empty()).then_some(found.singularity),
        "failure": text(&found.failure),
    })));
    keys.extend(found.summary.iter().flat_map(outcome));
    // These stay, as null, where they are not finite.
    let always = [
        ("volume", json!(found.volume)),
        ("integral", numbers(&found.integral)),
        ("l2_norm", json!(found.l2_norm)),
    ];
    let residual = found.summary.as_ref().map(|summary| ("residual", json!(summary.residual)));
    keys.extend(always.into_iter().chain(residual).map(|(key, value)| (key.into(), value)));
    keys
}
