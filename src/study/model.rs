//! A model as its user wrote it.

use crate::error::{Result, quoted, require};
use crate::form::Formula;
use crate::physics::{Physics, Plane, Values};

#[derive(Debug)]
pub struct Model {
    pub physics: &'static Physics,
    pub plane: Option<Plane>,
    /// The constants, wherever no material gives its own.
    pub values: Values,
    /// A cell belongs to the last that names it.
    pub materials: Vec<Material>,
    pub boundaries: Vec<ModelBoundary>,
}

#[derive(Debug)]
pub struct Material {
    pub on: Vec<String>,
    pub values: Values,
}

#[derive(Debug)]
pub struct ModelBoundary {
    pub on: Vec<String>,
    /// For all components.
    pub dirichlet: Option<Formula>,
    /// For single ones, by their axes.
    pub dirichlet_components: Values,
    /// For the physics' conditions.
    pub values: Values,
}

pub(super) fn require_known_keys(values: &Values, choices: &[&str]) -> Result<()> {
    for key in values.keys() {
        require!(
            choices.contains(&key.as_str()),
            "the key {} is unknown; the choices are {}",
            quoted(key),
            choices.join(", ")
        );
    }
    Ok(())
}
