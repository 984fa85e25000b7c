//! A model as its user wrote it.

use crate::error::{Error, Result, invalid, quoted};
use crate::form::Formula;
use crate::physics::{Physics, Plane, Values};

#[derive(Clone, Debug)]
pub struct Model {
    pub physics: &'static Physics,
    pub plane: Option<Plane>,
    /// The constants, wherever no material gives its own.
    pub values: Values,
    /// A cell belongs to the last that names it.
    pub materials: Vec<Material>,
    pub boundaries: Vec<ModelBoundary>,
    /// Its solution is this model's temperature.
    pub heat: Option<Box<Model>>,
}

impl Model {
    /// Those of the physics, and then each material's.
    pub(super) fn all_values(&self) -> impl Iterator<Item = &Values> {
        std::iter::once(&self.values).chain(self.materials.iter().map(|material| &material.values))
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.all_values().any(|values| values.contains_key(key))
    }

    /// Refuses a study that needs a density or a capacity, if there is none.
    pub(super) fn require_inertia(&self, usual: &str, study: &str) -> Result<()> {
        if self.physics.inertia.iter().any(|key| self.has(key)) {
            return Ok(());
        }
        Err(Error::about(usual, format!("is missing, and {study} needs it")).in_field("physics"))
    }
}

#[derive(Clone, Debug)]
pub struct Material {
    pub on: Vec<String>,
    pub values: Values,
}

#[derive(Clone, Debug)]
pub struct ModelBoundary {
    pub on: Vec<String>,
    /// For all components.
    pub dirichlet: Option<Formula>,
    /// For single ones, by their axes or by `normal`.
    pub dirichlet_components: Values,
    /// For the physics' conditions, and for a solid's totals.
    pub values: Values,
}

pub(super) fn require_known_keys(values: &Values, choices: &[&str]) -> Result<()> {
    let Some(key) = values.keys().find(|key| !choices.contains(&key.as_str())) else {
        return Ok(());
    };
    let choices = choices.join(", ");
    Err(invalid!("the key {} is unknown; the choices are {choices}", quoted(key))
        .with_fact("key", key))
}
