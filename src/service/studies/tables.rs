//! The tables and the keys of a problem file. Which keys a physics has is for the model to judge.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};

use serde::Deserialize;

use crate::error::{Error, Result, require};
use crate::service::proto;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProblemFile {
    pub mesh: String,
    pub degree: Degrees,
    pub quadrature_points: Option<u32>,
    #[serde(default)]
    pub split_simplices: bool,
    #[serde(default)]
    pub repair: bool,
    #[serde(default)]
    pub refinements: u32,
    #[serde(default)]
    pub refine: Vec<Groups>,
    #[serde(default)]
    pub solver: SolverTable,
    pub physics: Table,
    #[serde(default)]
    pub material: Vec<Table>,
    #[serde(default)]
    pub boundary: Vec<Boundary>,
    #[serde(default)]
    pub probes: Vec<Vec<f64>>,
    #[serde(default)]
    pub integral: Vec<Integral>,
    #[serde(default)]
    pub probe: Vec<ProbeTable>,
    #[serde(default)]
    pub extreme: Vec<ExtremeTable>,
    pub heat: Option<BTreeMap<String, Nested>>,
    #[serde(default)]
    pub case: Vec<BTreeMap<String, Nested>>,
    pub modes: Option<ModesTable>,
    pub time: Option<TimeTable>,
    pub adapt: Option<AdaptTable>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number, or a list of those")]
pub enum Degrees {
    One(u32),
    Several(Vec<u32>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProbeTable {
    #[serde(default)]
    pub name: String,
    pub at: Vec<f64>,
    pub of: Option<Expression>,
    pub region: Option<Groups>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExtremeTable {
    #[serde(default)]
    pub name: String,
    pub of: Expression,
    pub region: Option<Groups>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModesTable {
    pub count: u32,
    #[serde(default)]
    pub buckling: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TimeTable {
    pub end: Option<f64>,
    pub step: Option<f64>,
    pub tolerance: Option<f64>,
    #[serde(default)]
    pub report: Vec<f64>,
    pub initial: Option<Expression>,
    pub initial_velocity: Option<Expression>,
    #[serde(default)]
    pub rayleigh: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AdaptTable {
    pub tolerance: f64,
    pub max_rounds: Option<NonZeroU32>,
    pub max_dofs: Option<NonZeroU64>,
}

/// In a table that has lists of tables beside its own values.
#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number, an expression, a list of those, or a list of tables"
)]
pub enum Nested {
    Value(Expression),
    Tables(Vec<Boundary>),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SolverTable {
    pub tolerance: Option<f64>,
    pub max_iterations: Option<u32>,
    pub method: Option<MethodName>,
    pub preconditioner: Option<PreconditionerName>,
    #[serde(default)]
    pub deterministic: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MethodName {
    Cg,
    Minres,
    Gmres,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PreconditionerName {
    None,
    Jacobi,
    Chebyshev,
    Multigrid,
}

/// Keys that depend on the physics.
pub type Table = BTreeMap<String, Expression>;

/// Likewise.
pub type Boundary = BTreeMap<String, Prescribed>;

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number, an expression, a list of those, or a table such as { x = 0 }"
)]
pub enum Prescribed {
    All(Expression),
    ByComponent(Table),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Integral {
    pub name: String,
    pub of: Expression,
    pub boundary: Option<Groups>,
    pub region: Option<Groups>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, an expression in quotes, or a list of those")]
pub enum Expression {
    Number(f64),
    Text(String),
    List(Vec<Expression>),
}

/// A group's name or number, or a list of them.
#[derive(Default, Deserialize)]
#[serde(try_from = "Expression")]
pub struct Groups(pub Vec<String>);

impl TryFrom<Expression> for Groups {
    type Error = Error;

    fn try_from(groups: Expression) -> Result<Self> {
        let names = groups.names();
        require!(!names.is_empty(), "a list of groups is empty");
        Ok(Self(names))
    }
}

impl Expression {
    pub fn text(self) -> String {
        match self {
            Self::Number(number) => format!("{number:e}"),
            Self::Text(text) => text,
            Self::List(_) => format!("[{}]", self.texts().join(", ")),
        }
    }

    fn texts(self) -> Vec<String> {
        match self {
            Self::List(items) => items.into_iter().map(Self::text).collect(),
            one => vec![one.text()],
        }
    }

    pub fn names(self) -> Vec<String> {
        match self {
            Self::Number(number) => vec![number.to_string()],
            Self::Text(name) => vec![name],
            Self::List(items) => items.into_iter().flat_map(Self::names).collect(),
        }
    }

    pub fn value(self) -> proto::Value {
        let mut value = proto::Value::default();
        match self {
            Self::List(ref items) if items.is_empty() => value.text = self.text(),
            Self::List(rows) if rows.iter().all(|row| matches!(row, Self::List(_))) => {
                value.rows = rows.into_iter().map(|row| proto::Row { list: row.texts() }).collect();
            }
            Self::List(_) => value.list = self.texts(),
            _ => value.text = self.text(),
        }
        value
    }
}
