//! The equations that a model may follow: each a table of its constants, their ranges, its form,
//! its conditions on faces and the results that it derives, as functions on the graph's tensors.

pub mod helmholtz;
mod material;
mod pattern;
mod point;
pub mod solid;
mod table;

pub use self::material::{Constant, Limit, Rank, Values};
pub use self::point::MaterialPoint;
pub use self::table::Table;
use crate::error::{Result, invalid, listed, quoted};
use crate::form::{Scope, Tensor, Terms};

/// Every physics. A new one needs its file and its entry here.
const ALL: [&Physics; 2] = [&helmholtz::HELMHOLTZ, &solid::ELASTICITY];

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
    /// The weak form over cells, without the forcing.
    pub terms: fn(&MaterialPoint) -> Result<Terms>,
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
        })
    }

    pub fn result(&self, name: &str) -> Option<&'static Derived> {
        self.results.iter().find(|result| result.name == name)
    }
}

/// What a 2D model assumes about the third direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plane {
    Strain,
    Stress,
}

/// What is known of a problem before its values are.
pub struct Setting {
    pub dim: usize,
    pub plane: Option<Plane>,
    /// The constants that have a value somewhere.
    pub keys: Vec<&'static str>,
}

/// A key of a boundary, and the term that it adds on the faces.
#[derive(Debug)]
pub struct Condition {
    pub key: &'static str,
    pub extents: &'static [Rank],
    /// Whether the term is linear in `u` and joins the operator, or is a load.
    pub is_stiffness: bool,
    /// What is tested against v, from the key's value.
    pub term: fn(&Scope, Tensor) -> Result<Tensor>,
}

impl Condition {
    /// A load that is given as it is tested, such as a flux or a traction.
    const fn load(key: &'static str) -> Self {
        Self { key, extents: &[Rank::Field], is_stiffness: false, term: |_, value| Ok(value) }
    }

    const ROBIN: Self = Self {
        key: "robin",
        extents: &[Rank::Scalar, Rank::FieldMatrix],
        is_stiffness: true,
        term: |scope, transfer| {
            let u = scope.named("u")?;
            Ok(match transfer.as_scalar() {
                Some(factor) => u.scaled(scope.graph, factor),
                None => transfer.contract(scope.graph, &u),
            })
        },
    };
}

/// A function of the solution that expressions know by name.
#[derive(Debug)]
pub struct Derived {
    pub name: &'static str,
    pub value: fn(&MaterialPoint) -> Result<Tensor>,
}
