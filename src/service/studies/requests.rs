//! Models and studies from their messages.

use std::collections::BTreeMap;

use crate::error::{Error, Result, invalid, require_in};
use crate::form::Formula;
use crate::physics::{Physics, Plane, Values};
use crate::service::arrays::known;
use crate::service::repeated::each;
use crate::service::{dynamics, proto};
use crate::solver::rayleigh_factors;
use crate::study::{
    Adaptivity, Extreme, Integral, LoadCase, Material, ModalStudy, Model, ModelBoundary,
    NamedProbe, Questions, Study, StudyKind, TimeStudy,
};

const USUAL_ROUNDS: usize = 30;
const MOST_ROUNDS: usize = 100;
const USUAL_DOFS: usize = 5_000_000;
/// Of named probes, and of extremes. Each has work of its own.
const MOST_NAMED: usize = 1000;

fn formula(key: &str, proto::Value { text, list, rows }: proto::Value) -> Result<Formula> {
    let vector = |list: Vec<String>| Formula::List(list.into_iter().map(Formula::Text).collect());
    match (text.is_empty(), list.is_empty(), rows.is_empty()) {
        (_, true, true) => Ok(Formula::Text(text)),
        (true, false, true) => Ok(vector(list)),
        (true, true, false) => {
            Ok(Formula::List(rows.into_iter().map(|row| vector(row.list)).collect()))
        }
        _ => Err(invalid!("give only one of text, list and rows").in_field(key)),
    }
}

fn values(given: BTreeMap<String, proto::Value>) -> Result<Values> {
    given.into_iter().map(|(key, value)| formula(&key, value).map(|value| (key, value))).collect()
}

fn optional(key: &str, value: Option<proto::Value>) -> Result<Option<Formula>> {
    value.map(|value| formula(key, value)).transpose()
}

fn boundary(given: proto::Boundary) -> Result<ModelBoundary> {
    Ok(ModelBoundary {
        on: given.on,
        dirichlet: optional("dirichlet", given.dirichlet)?,
        dirichlet_components: values(given.dirichlet_components)?,
        values: values(given.values)?,
    })
}

fn material(given: proto::Material) -> Result<Material> {
    Ok(Material { on: given.on, values: values(given.values)? })
}

fn heat(given: proto::Heat) -> Result<Model> {
    Ok(Model {
        physics: Physics::of_kind("helmholtz")?,
        plane: None,
        values: values(given.values)?,
        materials: each("material", given.material, material)?,
        boundaries: each("boundary", given.boundary, boundary)?,
        heat: None,
    })
}

pub fn model(given: proto::Model) -> Result<Model> {
    let in_physics = |error: Error| error.in_field("physics");
    let physics = given.physics.unwrap_or_default();
    Ok(Model {
        physics: Physics::of_kind(&physics.kind).map_err(in_physics)?,
        plane: match known("plane", physics.plane).map_err(in_physics)? {
            proto::Plane::Unspecified => None,
            proto::Plane::Strain => Some(Plane::Strain),
            proto::Plane::Stress => Some(Plane::Stress),
            proto::Plane::Axisymmetric => Some(Plane::Axisymmetric),
        },
        values: values(physics.values).map_err(in_physics)?,
        materials: each("material", given.material, material)?,
        boundaries: each("boundary", given.boundary, boundary)?,
        heat: given
            .heat
            .map(heat)
            .transpose()
            .map_err(|error| error.in_field("heat"))?
            .map(Box::new),
    })
}

fn or_else(name: String, usual: impl FnOnce() -> String) -> String {
    if name.is_empty() { usual() } else { name }
}

fn cases(given: Vec<proto::LoadCase>) -> Result<Vec<LoadCase>> {
    each("case", given.into_iter().zip(1..).collect(), |(case, number): (proto::LoadCase, u32)| {
        Ok(LoadCase {
            name: or_else(case.name, || number.to_string()),
            values: values(case.values)?,
            boundaries: each("boundary", case.boundary, boundary)?,
        })
    })
}

fn time(given: proto::TimeStudy) -> Result<TimeStudy> {
    Ok(TimeStudy {
        march: dynamics::march_options(given.span)?,
        initial: optional("initial", given.initial)?,
        initial_velocity: optional("initial_velocity", given.initial_velocity)?,
        rayleigh: rayleigh_factors(&given.rayleigh)?,
    })
}

fn adaptivity(given: proto::Adaptivity) -> Result<Adaptivity> {
    let or = |given: u64, usual| if given == 0 { usual } else { given as usize };
    let max_rounds = or(given.max_rounds.into(), USUAL_ROUNDS);
    require_in("max_rounds", max_rounds, 1..=MOST_ROUNDS)?;
    Ok(Adaptivity {
        tolerance: given.tolerance,
        max_rounds,
        max_dofs: or(given.max_dofs, USUAL_DOFS),
    })
}

fn within(regions: &[String]) -> String {
    if regions.is_empty() { String::new() } else { format!(" in {}", regions.join(", ")) }
}

fn named_probe(
    proto::NamedProbe { name, at, of, region }: proto::NamedProbe,
) -> Result<NamedProbe> {
    let of = optional("of", of)?.unwrap_or(Formula::Text("u".into()));
    let name = or_else(name, || format!("{} at {at:?}{}", of.text(), within(&region)));
    Ok(NamedProbe { name, at, of, region })
}

fn extreme(proto::Extreme { name, of, region }: proto::Extreme) -> Result<Extreme> {
    let of = optional("of", of)?.ok_or_else(|| Error::about("of", "is missing".into()))?;
    Ok(Extreme { name: or_else(name, || of.text() + &within(&region)), of, region })
}

fn integral(proto::Integral { name, of, region, boundary }: proto::Integral) -> Result<Integral> {
    Ok(Integral { name, of: formula("of", of.unwrap_or_default())?, region, boundary })
}

pub fn study(given: proto::Study) -> Result<Study> {
    use proto::study::Kind;
    require_in("the number of probe tables", given.probe.len(), 0..=MOST_NAMED)?;
    require_in("the number of extremes", given.extreme.len(), 0..=MOST_NAMED)?;
    Ok(Study {
        kind: match given.kind {
            None => StudyKind::Static(Vec::new()),
            Some(Kind::StaticStudy(own)) => StudyKind::Static(cases(own.case)?),
            Some(Kind::Modes(own)) => StudyKind::Modes(ModalStudy {
                count: own.count as usize,
                is_buckling: own.buckling,
            }),
            Some(Kind::Time(own)) => {
                StudyKind::Time(time(own).map_err(|error| error.in_field("time"))?)
            }
        },
        questions: Questions {
            probes: given.probes.into_iter().map(|point| point.at).collect(),
            named_probes: each("probe", given.probe, named_probe)?,
            extremes: each("extreme", given.extreme, extreme)?,
            integrals: each("integral", given.integral, integral)?,
        },
        degrees: given.degrees.into_iter().map(|degree| degree as usize).collect(),
        adaptivity: given
            .adapt
            .map(adaptivity)
            .transpose()
            .map_err(|error| error.in_field("adapt"))?,
    })
}
