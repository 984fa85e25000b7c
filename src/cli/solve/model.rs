//! From a problem file's physics and boundaries to the service's messages.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};

use super::file::{Expression, Groups, Prescribed, ProblemFile, Table};
use crate::client::proto::create_operator_request::Form;
use crate::client::proto::*;
use crate::fem::grid::EVERYTHING;

const HELMHOLTZ_KEYS: [&str; 4] = ["diffusion", "advection", "mass", "forcing"];
const ELASTICITY_KEYS: [&str; 5] = ["youngs_modulus", "poisson_ratio", "lambda", "mu", "forcing"];
pub const AXES: [&str; 3] = ["x", "y", "z"];

pub struct Model {
    pub components: u32,
    pub form: Form,
    pub coefficients: BTreeMap<String, Coefficient>,
    pub robin: Vec<BoundaryTerm>,
    pub load: Load,
    /// The key in the file of each of the load's boundary terms.
    pub load_keys: Vec<&'static str>,
    /// Each with the number of the `[[boundary]]` that it comes from.
    pub dirichlet: Vec<(usize, Dirichlet)>,
    /// For elasticity: definitions that end with the 3 by 3 `stress` of `u`.
    pub stress: Option<String>,
}

fn check_keys(table: &Table, place: &str, own: &[&str], keys: &[&str]) -> anyhow::Result<()> {
    for key in table.keys() {
        let choices = [own, keys].concat();
        ensure!(
            choices.contains(&key.as_str()),
            "{place} has the unknown key {key:?}; the choices are {}",
            choices.join(", ")
        );
    }
    Ok(())
}

/// The values of `[physics]`, with those of each `[[material]]` in its own cells.
struct Properties<'a> {
    file: &'a ProblemFile,
    dim: usize,
}

impl Properties<'_> {
    fn has(&self, key: &str) -> bool {
        std::iter::once(&self.file.physics)
            .chain(&self.file.material)
            .any(|table| table.contains_key(key))
    }

    /// The coefficient `material` is 0 outside all materials, and otherwise counts them from 1.
    fn coefficients(&self) -> anyhow::Result<BTreeMap<String, Coefficient>> {
        let mut per_region = vec![RegionValue { on: vec![EVERYTHING.into()], values: vec![0.0] }];
        for (material, number) in self.file.material.iter().zip(1..) {
            let on = material.get("on").context("a [[material]] has no `on`")?;
            let on = Groups::try_from(on.clone()).context("a [[material]]")?.names();
            per_region.push(RegionValue { on, values: vec![number.into()] });
        }
        let coefficient = (per_region.len() > 1)
            .then(|| ("material".into(), Coefficient { per_region, ..Default::default() }));
        Ok(coefficient.into_iter().collect())
    }

    /// Where nothing gives the key a value it is `otherwise`.
    fn text(&self, key: &str, otherwise: &str) -> String {
        let tables = || std::iter::once(&self.file.physics).chain(&self.file.material);
        if !self.file.material.iter().any(|material| material.contains_key(key)) {
            return self.file.physics.get(key).map(Expression::text).unwrap_or_default();
        }
        let is_list = |table: &Table| matches!(table.get(key), Some(Expression::List(_)));
        let (any_list, mut terms) = (tables().any(is_list), Vec::new());
        for (table, number) in tables().zip(0..) {
            let value = match table.get(key).or(self.file.physics.get(key)) {
                // A scalar diffusion beside another material's tensor.
                Some(value) if any_list && key == "diffusion" => {
                    format!("({}) * I", value.text())
                }
                Some(Expression::Number(0.0)) => continue,
                Some(value) => value.text(),
                None if otherwise.is_empty() => continue,
                None => otherwise.into(),
            };
            terms.push(format!("if(abs(material - {number}) < 0.5, {value}, 0 * ({value}))"));
        }
        terms.join(" + ")
    }

    /// Lame's constants of the solid, as expressions. A cell with no value gets NaN, and is refused.
    fn lame(&self) -> anyhow::Result<(Elasticity, String)> {
        let [e, nu, lambda, mu] =
            [0, 1, 2, 3].map(|k| self.text(ELASTICITY_KEYS[k], "sqrt(-1 - material)"));
        let plane_stress = match self.file.physics.get("plane").map(Expression::text).as_deref() {
            Some(_) if self.dim != 2 => bail!("`plane` is for 2D meshes"),
            None | Some("strain") => false,
            Some("stress") => true,
            Some(other) => bail!("plane is {other:?}; the choices are \"strain\" and \"stress\""),
        };
        let constants = match ELASTICITY_KEYS.map(|key| self.has(key)) {
            [true, true, false, false, _] => {
                format!(
                    "_nu = ({nu}); _mu = ({e}) / (2 + 2 * _nu); _lambda = 2 * _mu * _nu / (1 - 2 * _nu);"
                )
            }
            [false, false, true, true, _] => format!("_mu = ({mu}); _lambda = ({lambda});"),
            _ => {
                bail!("elasticity needs either youngs_modulus and poisson_ratio, or lambda and mu")
            }
        };
        let lambda_in_plane =
            if plane_stress { "2 * _mu * _lambda / (_lambda + 2 * _mu)" } else { "_lambda" };
        let across = if plane_stress { "0" } else { "_lambda * tr(strain)" };
        let stress = match self.dim {
            1 => format!("[[_s[0, 0], 0, 0], [0, {across}, 0], [0, 0, {across}]]"),
            2 => format!("[[_s[0, 0], _s[0, 1], 0], [_s[1, 0], _s[1, 1], 0], [0, 0, {across}]]"),
            _ => "_s".into(),
        };
        let strain = if self.dim == 1 { "[grad(u)]" } else { "sym(grad(u))" };
        let stress = format!(
            "{constants} strain = {strain}; _s = {lambda_in_plane} * tr(strain) * I + 2 * _mu * strain; stress = {stress};"
        );
        Ok((Elasticity { lambda, mu, youngs_modulus: e, poisson_ratio: nu, plane_stress }, stress))
    }
}

impl Model {
    pub fn new(file: &ProblemFile, dim: usize) -> anyhow::Result<Self> {
        let properties = Properties { file, dim };
        let (own, keys, is_solid) = match file.physics.get("kind").map(Expression::text).as_deref()
        {
            Some("helmholtz") => (&["kind"][..], &HELMHOLTZ_KEYS[..], false),
            Some("elasticity") => (&["kind", "plane"][..], &ELASTICITY_KEYS[..], true),
            kind => bail!(
                "the kind in [physics] is {:?}; the choices are \"helmholtz\" and \"elasticity\"",
                kind.unwrap_or_default()
            ),
        };
        check_keys(&file.physics, "[physics]", own, keys)?;
        file.material
            .iter()
            .try_for_each(|material| check_keys(material, "a [[material]]", &["on"], keys))?;
        let (form, stress) = if is_solid {
            properties.lame().map(|(form, stress)| (form.into(), Some(stress)))?
        } else {
            let [advection, mass] = ["advection", "mass"].map(|key| properties.text(key, ""));
            let is_tensor =
                |table: &Table| matches!(table.get("diffusion"), Some(Expression::List(_)));
            let missing = if file.material.iter().any(is_tensor) {
                "sqrt(-1 - material) * I"
            } else {
                "sqrt(-1 - material)"
            };
            (
                Helmholtz { diffusion: properties.text("diffusion", missing), advection, mass }
                    .into(),
                None,
            )
        };
        let coefficients = properties.coefficients()?;
        let load = Load {
            coefficients: coefficients.clone(),
            ..Load::forcing(&properties.text("forcing", ""))
        };
        let components = if is_solid { dim as u32 } else { 1 };
        let mut model = Self {
            components,
            form,
            coefficients,
            robin: Vec::new(),
            load,
            load_keys: Vec::new(),
            dirichlet: Vec::new(),
            stress,
        };
        for (number, boundary) in file.boundary.iter().enumerate() {
            model.add_boundary(number, boundary).with_context(|| {
                format!("the [[boundary]] on {}", boundary.on.names().join(", "))
            })?;
        }
        Ok(model)
    }

    fn add_boundary(
        &mut self,
        number: usize,
        boundary: &super::file::Boundary,
    ) -> anyhow::Result<()> {
        let super::file::Boundary { on, dirichlet, flux, robin, traction, pressure } = boundary;
        let is_solid = self.stress.is_some();
        let choices = if is_solid {
            "dirichlet, traction, pressure and robin"
        } else {
            "dirichlet, flux and robin"
        };
        let misplaced =
            if is_solid { flux.is_some() } else { traction.is_some() || pressure.is_some() };
        let is_empty = dirichlet.is_none()
            && [flux, robin, traction, pressure].iter().all(|value| value.is_none());
        ensure!(!misplaced && !is_empty, "the choices for this kind of problem are {choices}");

        let term = |value| BoundaryTerm { on: on.names(), faces: None, value };
        for (key, value) in [("flux", flux), ("traction", traction), ("pressure", pressure)] {
            let Some(value) = value.as_ref().map(Expression::text) else { continue };
            let force = if key == "pressure" { format!("-({value}) * normal") } else { value };
            self.load.boundary.push(term(force));
            self.load_keys.push(key);
        }
        self.robin.extend(robin.iter().map(|value| term(format!("({}) * u", value.text()))));
        let condition = |value: &Expression, components| {
            (number, Dirichlet { on: on.names(), value: value.text(), components })
        };
        match dirichlet {
            None => (),
            Some(Prescribed::All(value)) => self.dirichlet.push(condition(value, Vec::new())),
            Some(Prescribed::ByComponent(values)) => {
                let axes = &AXES[..self.components as usize];
                ensure!(is_solid, "dirichlet must be a number or an expression");
                ensure!(!values.is_empty(), "dirichlet names none of {}", axes.join(", "));
                for (axis, value) in values {
                    let component = axes.iter().position(|name| name == axis);
                    let component = component.with_context(|| {
                        format!("dirichlet has {axis:?}; the choices are {}", axes.join(", "))
                    })?;
                    self.dirichlet.push(condition(value, vec![component as u32]));
                }
            }
        }
        Ok(())
    }
}

/// Calls the entries of a request's `list` by their keys and groups in the file.
pub fn in_file_terms<'a>(
    status: tonic::Status,
    list: &str,
    entries: impl Iterator<Item = (&'a str, &'a Vec<String>)>,
) -> tonic::Status {
    let mut message = status.message().to_owned();
    for (k, (key, on)) in entries.enumerate() {
        for field in [format!("{list}[{k}]: value"), format!("{list}[{k}]")] {
            message = message.replacen(&field, &format!("{key} on {}", on.join(", ")), 1);
        }
    }
    if let Some(rest) = message.strip_prefix("value") {
        message = format!("forcing{rest}");
    }
    tonic::Status::new(status.code(), message)
}
