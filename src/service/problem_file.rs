//! A problem file, as `docs/problem-files.md` describes it, and the messages that it stands for.
//! Which keys a physics has is for the model to judge.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use super::proto;
use super::repeated::each;
use crate::error::{Error, Result, invalid, quoted, require};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProblemFile {
    mesh: String,
    degree: u32,
    quadrature_points: Option<u32>,
    #[serde(default)]
    split_simplices: bool,
    #[serde(default)]
    repair: bool,
    #[serde(default)]
    refinements: u32,
    #[serde(default)]
    refine: Vec<Groups>,
    #[serde(default)]
    solver: SolverTable,
    physics: Table,
    #[serde(default)]
    material: Vec<Table>,
    #[serde(default)]
    boundary: Vec<Boundary>,
    #[serde(default)]
    probes: Vec<Vec<f64>>,
    #[serde(default)]
    integral: Vec<Integral>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct SolverTable {
    tolerance: Option<f64>,
    max_iterations: Option<u32>,
    method: Option<MethodName>,
    preconditioner: Option<PreconditionerName>,
    #[serde(default)]
    deterministic: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum MethodName {
    Cg,
    Minres,
    Gmres,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum PreconditionerName {
    None,
    Jacobi,
    Chebyshev,
    Multigrid,
}

/// Keys that depend on the physics.
type Table = BTreeMap<String, Expression>;

/// Likewise.
type Boundary = BTreeMap<String, Prescribed>;

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number, an expression, a list of those, or a table such as { x = 0 }"
)]
enum Prescribed {
    All(Expression),
    ByComponent(Table),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Integral {
    name: String,
    of: Expression,
    boundary: Option<Groups>,
    region: Option<Groups>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, an expression in quotes, or a list of those")]
enum Expression {
    Number(f64),
    Text(String),
    List(Vec<Expression>),
}

/// A group's name or number, or a list of them.
#[derive(Default, Deserialize)]
#[serde(try_from = "Expression")]
struct Groups(Vec<String>);

impl TryFrom<Expression> for Groups {
    type Error = Error;

    fn try_from(groups: Expression) -> Result<Self> {
        let names = groups.names();
        require!(!names.is_empty(), "a list of groups is empty");
        Ok(Self(names))
    }
}

impl Expression {
    fn text(self) -> String {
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

    fn names(self) -> Vec<String> {
        match self {
            Self::Number(number) => vec![number.to_string()],
            Self::Text(name) => vec![name],
            Self::List(items) => items.into_iter().flat_map(Self::names).collect(),
        }
    }

    fn value(self) -> proto::Value {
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

fn values(table: Table) -> BTreeMap<String, proto::Value> {
    table.into_iter().map(|(key, expression)| (key, expression.value())).collect()
}

fn physics(mut table: Table) -> Result<proto::Physics> {
    let plane = match table.remove("plane").map(Expression::text).as_deref() {
        None => proto::Plane::Unspecified,
        Some("strain") => proto::Plane::Strain,
        Some("stress") => proto::Plane::Stress,
        Some(other) => {
            let complaint =
                format!("is {}; the choices are \"strain\" and \"stress\"", quoted(other));
            return Err(Error::about("plane", complaint).in_field("physics"));
        }
    };
    let kind = table.remove("kind").map(Expression::text).unwrap_or_default();
    Ok(proto::Physics { kind, plane: plane.into(), values: values(table) })
}

fn material(mut table: Table) -> proto::Material {
    let on = table.remove("on").map(Expression::names).unwrap_or_default();
    proto::Material { on, values: values(table) }
}

fn boundary(table: Boundary) -> Result<proto::Boundary> {
    let mut boundary = proto::Boundary::default();
    for (key, value) in table {
        match (key.as_str(), value) {
            ("on", Prescribed::All(groups)) => boundary.on = groups.names(),
            ("dirichlet", Prescribed::All(value)) => boundary.dirichlet = Some(value.value()),
            ("dirichlet", Prescribed::ByComponent(table)) => {
                require!(!table.is_empty(), "dirichlet names none of x, y, z");
                boundary.dirichlet_components = values(table);
            }
            (_, Prescribed::All(value)) => drop(boundary.values.insert(key, value.value())),
            _ => return Err(invalid!("{} has a table, which only dirichlet takes", quoted(&key))),
        }
    }
    Ok(boundary)
}

fn integral(Integral { name, of, boundary, region }: Integral) -> proto::Integral {
    proto::Integral {
        name,
        of: Some(of.value()),
        region: region.unwrap_or_default().0,
        boundary: boundary.unwrap_or_default().0,
    }
}

fn solver(table: SolverTable) -> Result<proto::SolverSettings> {
    require!(
        table.tolerance != Some(0.0) && table.max_iterations != Some(0),
        "tolerance and max_iterations must be positive"
    );
    let method = table.method.map(|name| match name {
        MethodName::Cg => proto::Method::Cg,
        MethodName::Minres => proto::Method::Minres,
        MethodName::Gmres => proto::Method::Gmres,
    });
    let preconditioner = table.preconditioner.map(|name| match name {
        PreconditionerName::None => proto::Preconditioner::None,
        PreconditionerName::Jacobi => proto::Preconditioner::Jacobi,
        PreconditionerName::Chebyshev => proto::Preconditioner::Chebyshev,
        PreconditionerName::Multigrid => proto::Preconditioner::Multigrid,
    });
    Ok(proto::SolverSettings {
        method: method.unwrap_or_default().into(),
        preconditioner: preconditioner.unwrap_or_default().into(),
        tolerance: table.tolerance.unwrap_or_default(),
        max_iterations: table.max_iterations.unwrap_or_default(),
        deterministic: table.deterministic,
    })
}

impl ProblemFile {
    fn read<'a>(document: impl Deserializer<'a>) -> Result<Self> {
        serde_path_to_error::deserialize(document).map_err(|error| {
            let path = error.path().iter().next().map(|_| error.path().to_string());
            invalid!("{}", error.inner()).with_path(path)
        })
    }

    fn messages(self) -> Result<proto::Problem> {
        let model = proto::Model {
            mesh: String::new(),
            degree: self.degree,
            quadrature_points: self.quadrature_points,
            physics: Some(physics(self.physics)?),
            material: self.material.into_iter().map(material).collect(),
            boundary: each("boundary", self.boundary, boundary)?,
        };
        let study = proto::Study {
            kind: Some(proto::study::Kind::StaticStudy(proto::StaticStudy {})),
            solver: Some(solver(self.solver).map_err(|error| error.in_field("solver"))?),
            probes: self.probes.into_iter().map(|at| proto::Point { at }).collect(),
            integral: self.integral.into_iter().map(integral).collect(),
        };
        Ok(proto::Problem {
            mesh_path: self.mesh,
            split_simplices: self.split_simplices,
            repair: self.repair,
            refinements: self.refinements,
            refine: self.refine.into_iter().map(|groups| proto::Regions { on: groups.0 }).collect(),
            model: Some(model),
            study: Some(study),
        })
    }
}

impl proto::Problem {
    /// Reads the text of a problem file.
    pub fn from_toml(text: &str) -> Result<Self> {
        let document = toml::Deserializer::parse(text.trim_start_matches('\u{feff}'));
        ProblemFile::read(document.map_err(|error| invalid!("{error}"))?)?.messages()
    }

    /// By way of a TOML table, whose errors name the key and no column of a generated text.
    pub(super) fn from_json(text: &str) -> Result<Self> {
        let table: toml::Table = serde_json::from_str(text).map_err(|error| invalid!("{error}"))?;
        ProblemFile::read(table)?.messages()
    }
}
