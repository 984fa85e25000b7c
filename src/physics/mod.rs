//! The equations that a model may follow: each a table of its constants, their ranges, its form,
//! its conditions on faces and the results that it derives, as functions on the graph's tensors.

mod axes;
mod condition;
mod continuum;
pub mod helmholtz;
mod hooke;
mod material;
mod pattern;
mod point;
mod rubber;
pub mod solid;
mod table;

pub use self::condition::{Condition, FaceFunction, LOAD_SHARE};
pub use self::material::{Constant, Limit, Rank, Values};
pub use self::point::MaterialPoint;
pub use self::table::Table;
use crate::error::{Result, invalid, listed, quoted};
use crate::form::{Node, Tensor, Terms};

/// Every physics. A new one needs its file and its entry here.
const ALL: [&Physics; 4] =
    [&helmholtz::HELMHOLTZ, &solid::ELASTICITY, &rubber::NEO_HOOKEAN, &rubber::MOONEY_RIVLIN];

#[derive(Debug)]
pub struct Physics {
    /// Its name in a model.
    pub kind: &'static str,
    /// Whether `u` has a component along each axis, or is a scalar.
    pub is_vector: bool,
    pub constants: &'static [Constant],
    /// Refuses a choice of constants, or a plane, that makes no sense.
    pub check: fn(&Setting) -> Result<()>,
    /// The ranges of the constants.
    pub limits: fn(&MaterialPoint) -> Vec<Limit>,
    /// The weak form over cells, without the loads.
    pub terms: fn(&MaterialPoint) -> Result<Terms>,
    /// For a physics that is not linear: the density of which `terms` is the derivative.
    pub energy: Option<fn(&MaterialPoint) -> Result<Node>>,
    /// The loads over cells.
    pub sources: fn(&MaterialPoint) -> Result<Terms>,
    /// The constants of which one multiplies the highest derivative in time.
    pub inertia: &'static [&'static str],
    /// For buckling: what the stress at the first point adds to the form at the second.
    pub stiffening: Option<fn(&MaterialPoint, &MaterialPoint) -> Result<Terms>>,
    pub flux: Flux,
    /// What a boundary may give beside `dirichlet`.
    pub conditions: &'static [Condition],
    pub results: &'static [Derived],
    /// The names that go into a result file.
    pub outputs: &'static [&'static str],
}

impl Physics {
    pub fn of_kind(kind: &str) -> Result<&'static Self> {
        ALL.into_iter().find(|physics| physics.kind == kind).ok_or_else(|| {
            let choices = listed(&ALL.map(|physics| quoted(physics.kind)));
            invalid!("the kind is {}; the choices are {choices}", quoted(kind))
                .with_fact("key", "kind")
        })
    }

    pub fn result(&self, name: &str) -> Option<&'static Derived> {
        self.results.iter().find(|result| result.name == name)
    }

    /// The keys of the constants that are loads.
    pub fn load_keys(&self) -> Vec<&'static str> {
        self.constants.iter().filter(|own| own.is_load).map(|own| own.key).collect()
    }
}

/// What a 2D model assumes about the third direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plane {
    Strain,
    Stress,
    /// It goes round the y axis, and x is the radius.
    Axisymmetric,
}

/// What is known of a problem before its values are.
pub struct Setting {
    pub dim: usize,
    pub plane: Option<Plane>,
    /// The constants that have a value somewhere.
    pub keys: Vec<&'static str>,
}

impl Setting {
    pub fn has(&self, key: &str) -> bool {
        self.keys.contains(&key)
    }

    /// Whether of all these keys it has just those of one list.
    fn has_one_of(&self, lists: &[&[&str]]) -> bool {
        let matches =
            |own: &&[&str]| lists.concat().iter().all(|key| self.has(key) == own.contains(key));
        lists.iter().any(matches)
    }
}

/// The result that is smooth within a material, such as the stress. Its jumps show the error.
#[derive(Debug)]
pub struct Flux {
    /// In one cell: a vector, or a symmetric 3 by 3 matrix.
    pub value: fn(&MaterialPoint) -> Result<Tensor>,
    /// Its square over this is about twice an energy.
    pub modulus: fn(&MaterialPoint) -> Node,
    /// The multiple of it that `terms` tests against grad v, if that is one.
    pub in_form: Option<f64>,
    /// An expression for its size, whose peak is reported.
    pub size: &'static str,
}

/// A function of the solution that expressions know by name.
#[derive(Debug)]
pub struct Derived {
    pub name: &'static str,
    pub value: fn(&MaterialPoint) -> Result<Tensor>,
}
