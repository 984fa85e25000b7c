//! A problem file, as `docs/problem-files.md` describes it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProblemFile {
    pub mesh: PathBuf,
    pub degree: u32,
    pub quadrature_points: Option<u32>,
    #[serde(default)]
    pub split_simplices: bool,
    #[serde(default)]
    pub refinements: u32,
    /// Each entry splits its regions' cells once more.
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

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MethodName {
    Cg,
    Minres,
    Gmres,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PreconditionerName {
    None,
    Jacobi,
    Chebyshev,
    Multigrid,
}

/// `[physics]` or a `[[material]]`, whose keys depend on the kind of problem.
pub type Table = BTreeMap<String, Expression>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Boundary {
    pub on: Groups,
    pub dirichlet: Option<Prescribed>,
    pub flux: Option<Expression>,
    pub robin: Option<Expression>,
    pub traction: Option<Expression>,
    pub pressure: Option<Expression>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number, an expression, a list of those, or a table such as { x = 0 }"
)]
pub enum Prescribed {
    All(Expression),
    ByComponent(BTreeMap<String, Expression>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Integral {
    pub name: String,
    pub of: Expression,
    pub boundary: Option<Groups>,
    pub region: Option<Groups>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a number, an expression in quotes, or a list of those")]
pub enum Expression {
    Number(f64),
    Text(String),
    List(Vec<Expression>),
}

/// A group's name or number, or a list of them.
#[derive(Deserialize)]
#[serde(try_from = "Expression")]
pub struct Groups(Vec<String>);

impl TryFrom<Expression> for Groups {
    type Error = anyhow::Error;

    fn try_from(groups: Expression) -> anyhow::Result<Self> {
        let names = groups.names();
        anyhow::ensure!(!names.is_empty(), "a list of groups is empty");
        Ok(Self(names))
    }
}

impl Groups {
    pub fn names(&self) -> Vec<String> {
        self.0.clone()
    }
}

impl Expression {
    pub fn text(&self) -> String {
        match self {
            Self::Number(number) => format!("{number:e}"),
            Self::Text(text) => text.clone(),
            Self::List(items) => {
                format!("[{}]", items.iter().map(Self::text).collect::<Vec<_>>().join(", "))
            }
        }
    }

    fn names(&self) -> Vec<String> {
        match self {
            Self::Number(number) => vec![number.to_string()],
            Self::Text(name) => vec![name.clone()],
            Self::List(items) => items.iter().flat_map(Self::names).collect(),
        }
    }
}
