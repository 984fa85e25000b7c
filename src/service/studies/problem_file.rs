//! A problem file, as `docs/problem-files.md` describes it, and the messages that it stands for.

use std::collections::BTreeMap;

use serde::Deserializer;

use super::tables::{
    AdaptTable, Boundary, Degrees, Expression, ExtremeTable, Integral, MethodName, ModesTable,
    Nested, PreconditionerName, Prescribed, ProbeTable, ProblemFile, SolverTable, Table, TimeTable,
};
use crate::error::{Error, Result, invalid, quoted, require};
use crate::service::proto;
use crate::service::repeated::each;

fn values(table: Table) -> BTreeMap<String, proto::Value> {
    table.into_iter().map(|(key, expression)| (key, expression.value())).collect()
}

fn physics(mut table: Table) -> Result<proto::Physics> {
    let plane = match table.remove("plane").map(Expression::text).as_deref() {
        None => proto::Plane::Unspecified,
        Some("strain") => proto::Plane::Strain,
        Some("stress") => proto::Plane::Stress,
        Some("axisymmetric") => proto::Plane::Axisymmetric,
        Some(other) => {
            let complaint = format!(
                "is {}; the choices are \"strain\", \"stress\" and \"axisymmetric\"",
                quoted(other)
            );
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
                require!(!table.is_empty(), "dirichlet names none of x, y, z and normal");
                boundary.dirichlet_components = values(table);
            }
            (_, Prescribed::All(value)) => drop(boundary.values.insert(key, value.value())),
            (_, Prescribed::ByComponent(table)) => {
                require!(!table.is_empty(), "{} is an empty table", quoted(&key));
                boundary.values.extend(
                    values(table).into_iter().map(|(part, value)| (format!("{key}.{part}"), value)),
                );
            }
        }
    }
    Ok(boundary)
}

/// Takes a list of tables out of a table.
fn inner_tables(table: &mut BTreeMap<String, Nested>, key: &str) -> Result<Vec<Boundary>> {
    match table.remove(key) {
        Some(Nested::Tables(tables)) => Ok(tables),
        Some(Nested::Value(Expression::List(items))) if items.is_empty() => Ok(Vec::new()),
        Some(Nested::Value(_)) => Err(Error::about(key, "must be a list of tables".into())),
        None => Ok(Vec::new()),
    }
}

/// Refuses any entry that is not just a value.
fn plain<T>(table: BTreeMap<String, T>, value: fn(T) -> Option<Expression>) -> Result<Table> {
    let entry =
        |(key, own): (String, T)| match value(own) {
            Some(value) => Ok((key, value)),
            None => Err(invalid!("{} has a table, where a value belongs", quoted(&key))
                .with_fact("key", key)),
        };
    table.into_iter().map(entry).collect()
}

impl Nested {
    fn value(self) -> Option<Expression> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }
}

fn heat(mut table: BTreeMap<String, Nested>) -> Result<proto::Heat> {
    let value = |own| if let Prescribed::All(value) = own { Some(value) } else { None };
    Ok(proto::Heat {
        material: each("material", inner_tables(&mut table, "material")?, |own| {
            plain(own, value).map(material)
        })?,
        boundary: each("boundary", inner_tables(&mut table, "boundary")?, boundary)?,
        values: values(plain(table, Nested::value)?),
    })
}

fn case(mut table: BTreeMap<String, Nested>) -> Result<proto::LoadCase> {
    let boundary = each("boundary", inner_tables(&mut table, "boundary")?, boundary)?;
    let mut table = plain(table, Nested::value)?;
    let name = table.remove("name").map(Expression::names).unwrap_or_default().concat();
    Ok(proto::LoadCase { name, values: values(table), boundary })
}

fn kind(
    cases: Vec<proto::LoadCase>,
    modes: Option<ModesTable>,
    time: Option<TimeTable>,
) -> Result<proto::study::Kind> {
    use proto::study::Kind;
    Ok(match (cases.is_empty(), modes, time) {
        (_, None, None) => Kind::StaticStudy(proto::StaticStudy { case: cases }),
        (true, Some(ModesTable { count, buckling }), None) => {
            Kind::Modes(proto::ModalStudy { count, buckling })
        }
        (
            true,
            None,
            Some(TimeTable { end, step, tolerance, report, initial, initial_velocity, rayleigh }),
        ) => Kind::Time(proto::TimeStudy {
            span: Some(proto::TimeSpan { end, step, tolerance, report }),
            initial: initial.map(Expression::value),
            initial_velocity: initial_velocity.map(Expression::value),
            rayleigh,
        }),
        (.., time) => {
            let error = invalid!("a problem may have only one of [[case]], [modes] and [time]");
            return Err(error.in_field(if time.is_some() { "time" } else { "modes" }));
        }
    })
}

fn probe(ProbeTable { name, at, of, region }: ProbeTable) -> proto::NamedProbe {
    proto::NamedProbe {
        name,
        at,
        of: of.map(Expression::value),
        region: region.unwrap_or_default().0,
    }
}

fn extreme(ExtremeTable { name, of, region }: ExtremeTable) -> proto::Extreme {
    proto::Extreme { name, of: Some(of.value()), region: region.unwrap_or_default().0 }
}

fn adaptivity(AdaptTable { tolerance, max_rounds, max_dofs }: AdaptTable) -> proto::Adaptivity {
    proto::Adaptivity {
        tolerance,
        max_rounds: max_rounds.map_or(0, Into::into),
        max_dofs: max_dofs.map_or(0, Into::into),
    }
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
        let (degree, degrees) = match self.degree {
            Degrees::One(degree) => (degree, Vec::new()),
            Degrees::Several(all) => {
                (*all.last().ok_or_else(|| Error::about("degree", "is an empty list".into()))?, all)
            }
        };
        let model = proto::Model {
            mesh: String::new(),
            degree,
            heat: self.heat.map(heat).transpose().map_err(|error| error.in_field("heat"))?,
            quadrature_points: self.quadrature_points,
            physics: Some(physics(self.physics)?),
            material: self.material.into_iter().map(material).collect(),
            boundary: each("boundary", self.boundary, boundary)?,
        };
        let study = proto::Study {
            kind: Some(kind(each("case", self.case, case)?, self.modes, self.time)?),
            probe: self.probe.into_iter().map(probe).collect(),
            extreme: self.extreme.into_iter().map(extreme).collect(),
            adapt: self.adapt.map(adaptivity),
            degrees,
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
        let file = ProblemFile::read(document.map_err(|error| invalid!("{error}"))?)?;
        file.messages().map_err(|error| match Self::line_of(text, &error.path().join(".")) {
            Some(line) => error.at_line(line),
            None => error,
        })
    }

    /// By way of a TOML table, whose errors name the key and no column of a generated text.
    pub(super) fn from_json(text: &str) -> Result<Self> {
        let table: toml::Table = serde_json::from_str(text).map_err(|error| invalid!("{error}"))?;
        ProblemFile::read(table)?.messages()
    }
}
