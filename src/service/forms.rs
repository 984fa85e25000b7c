//! Operators and their coefficients from and to their messages.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::arrays::{Resolver, element_type};
use super::optimization;
use super::proto::{self, create_operator_request::Form};
use crate::backend::{ElementType, Mapping};
use crate::error::{Result, invalid, quoted, require};
use crate::form::{LinearForm, NonlinearForm, TestedTerms};
use crate::operator::{
    Coefficient, CoefficientValues, Coefficients, Definition, MAX_COEFFICIENTS, Objective,
    Operator, STATE, Setup, Treatment,
};
use crate::physics::helmholtz;
use crate::physics::solid::Moduli;
use crate::session::Object;
use crate::space::{Algebra, Array};

impl From<proto::Terms> for TestedTerms {
    fn from(proto::Terms { value, flux }: proto::Terms) -> Self {
        Self { value, flux }
    }
}

fn coefficient(arrays: Resolver, setup: &Setup, given: &proto::Coefficient) -> Result<Coefficient> {
    let proto::Coefficient {
        shape,
        parameter,
        per_cell,
        per_point,
        per_material,
        field,
        per_region,
    } = given;
    let kinds = [
        !parameter.is_empty(),
        per_cell.is_some(),
        per_point.is_some(),
        !per_material.is_empty(),
        field.is_some(),
        !per_region.is_empty(),
    ];
    require!(
        kinds.into_iter().filter(|&given| given).count() == 1,
        "give one of parameter, per_cell, per_point, per_material, field and per_region"
    );
    let shape = shape.iter().map(|&extent| extent as usize).collect();
    let values = match (per_cell, per_point, field) {
        (Some(reals), ..) => CoefficientValues::PerCell(arrays.on_device("per_cell", reals)?),
        (_, Some(reals), _) => CoefficientValues::PerPoint(arrays.on_device("per_point", reals)?),
        (.., Some(reals)) => {
            return Coefficient::of_array(setup, shape, arrays.on_device("field", reals)?);
        }
        _ if !per_material.is_empty() => {
            let table = per_material.iter().map(|(&id, material)| (id, material.values.clone()));
            return Coefficient::per_material(setup, shape, &table.collect());
        }
        _ if !per_region.is_empty() => {
            require!(
                per_region.len() <= 1000,
                "per_region has {} entries; allowed are 1000",
                per_region.len()
            );
            let regions: Vec<_> =
                per_region.iter().map(|region| (&region.on[..], &region.values[..])).collect();
            return Coefficient::per_region(setup, shape, &regions);
        }
        _ => CoefficientValues::Parameter(parameter.clone()),
    };
    Ok(Coefficient { shape, values })
}

pub fn coefficients(
    arrays: Resolver,
    setup: &Setup,
    given: &BTreeMap<String, proto::Coefficient>,
) -> Result<Coefficients> {
    require!(
        given.len() <= MAX_COEFFICIENTS,
        "there are {} coefficients; allowed are {MAX_COEFFICIENTS}",
        given.len()
    );
    require!(!given.contains_key(""), "a coefficient has no name");
    let convert = |(name, given): (&String, _)| match coefficient(arrays, setup, given) {
        Ok(coefficient) => Ok((name.clone(), coefficient)),
        Err(error) => Err(error.in_field(&format!("coefficients[{}]", quoted(name)))),
    };
    given.iter().map(convert).collect::<Result<_>>().map(Coefficients)
}

/// With the tables that the names of the set-up's model stand for.
pub fn with_model(setup: &Setup, mut coefficients: Coefficients) -> Coefficients {
    coefficients.0.extend(setup.model.iter().flat_map(|model| model.tables.0.clone()));
    coefficients
}

/// A state's shape goes without saying.
pub fn check_state(setup: &Setup, coefficients: &mut Coefficients) -> Result<()> {
    let Some(state) = coefficients.0.get_mut(STATE) else { return Ok(()) };
    match &state.values {
        CoefficientValues::FieldOf(_, array) => setup.require_own("the state u", array),
        CoefficientValues::Field(array) if array.element() == ElementType::F64 => {
            *state = Coefficient::field(setup.layout.components, array.clone());
            Ok(())
        }
        _ => Err(invalid!(
            "coefficients: the name u is taken by a nonlinear form's state, a field of float64"
        )),
    }
}

fn mesh_quality(
    arrays: Resolver,
    algebra: &Algebra,
    setup: &Arc<Setup>,
    objective: Objective,
) -> Result<(NonlinearForm, Coefficients)> {
    let (dim, components) = (setup.dim(), setup.layout.components);
    require!(
        components == dim,
        "mesh_quality needs a set-up with {dim} components; this one has {components}"
    );
    let _host = arrays.queue.host_bytes.reserve(setup.host_bytes_for_positions())?;
    let positions = Array::new(arrays.queue.upload(&setup.node_positions()?)?);
    let (form, mut coefficients) = objective.for_mesh(setup, algebra, &positions.read())?;
    coefficients.0.entry(STATE.into()).or_insert(Coefficient::field(dim, positions));
    Ok((NonlinearForm::MeshQuality(form), coefficients))
}

fn stored_hessian(
    arrays: Resolver,
    setup: &Setup,
    given: proto::StoredHessian,
    coefficients: &mut Coefficients,
) -> Result<()> {
    let dim = setup.dim();
    let hessian = arrays.on_device("hessian", &given.hessian.unwrap_or_default())?;
    coefficients.reserve("hessian", Coefficient::per_point(&[dim * dim, dim * dim], hessian))?;
    let identity = (0..dim * dim).map(|k| f64::from(k % (dim + 1) == 0)).collect();
    let target = match given.jacobians {
        Some(reals) => Coefficient::per_point(
            &[dim, dim],
            optimization::target_jacobians(arrays, setup, &reals)?,
        ),
        None => {
            Coefficient { shape: vec![dim, dim], values: CoefficientValues::Parameter(identity) }
        }
    };
    coefficients.reserve("target", target)
}

fn sum(
    arrays: Resolver,
    request: &proto::CreateOperatorRequest,
    given: &proto::OperatorSum,
) -> Result<Object> {
    require!(
        request.coefficients.is_empty() && request.boundary.is_empty(),
        "a sum takes its coefficients and boundary terms from its operators"
    );
    let summand = |term: &proto::ScaledOperator| {
        Ok((term.factor.unwrap_or(1.0), &**arrays.objects.operator(&term.operator)?.0))
    };
    let build = || {
        let summands = given.terms.iter().map(summand).collect::<Result<Vec<_>>>()?;
        Operator::sum(arrays.objects.setup(&request.setup)?, &summands)
    };
    let sum = build().map_err(|error| error.in_field("sum"))?;
    let precision = sum.precision();
    require!(
        element_type("precision", request.precision)?.is_none_or(|asked| asked == precision),
        "precision must be that of the sum's operators, {precision}"
    );
    Ok(Object::Operator(Arc::new(Mutex::new(sum)), request.setup.clone()))
}

pub fn create(
    arrays: Resolver,
    algebra: &Algebra,
    request: proto::CreateOperatorRequest,
) -> Result<Object> {
    let setup = arrays.objects.setup(&request.setup)?;
    let mut coefficients = with_model(setup, coefficients(arrays, setup, &request.coefficients)?);
    check_state(setup, &mut coefficients)?;
    let form = match request.form {
        None => {
            return Err(invalid!(
                "the form is missing; give helmholtz, elasticity, custom or another"
            ));
        }
        Some(Form::Sum(ref given)) => return sum(arrays, &request, given),
        Some(Form::Energy(density)) => LinearForm::Derivative(NonlinearForm::Energy(density)),
        Some(Form::Residual(terms)) => {
            LinearForm::Derivative(NonlinearForm::Residual(terms.into()))
        }
        Some(Form::MeshQuality(given)) => {
            let form;
            let objective = optimization::objective(arrays, setup, &given, coefficients)?;
            (form, coefficients) = mesh_quality(arrays, algebra, setup, objective)?;
            LinearForm::Derivative(form)
        }
        Some(Form::StoredHessian(given)) => {
            stored_hessian(arrays, setup, given, &mut coefficients)?;
            LinearForm::StoredHessian
        }
        Some(Form::Helmholtz(proto::Helmholtz { diffusion, advection, mass })) => {
            helmholtz::form(diffusion, advection, mass)
        }
        Some(Form::Elasticity(proto::Elasticity {
            lambda,
            mu,
            youngs_modulus,
            poisson_ratio,
            plane_stress,
        })) => Moduli { lambda, mu, youngs_modulus, poisson_ratio, plane_stress }.form(),
        Some(Form::Custom(terms)) => LinearForm::Custom(terms.into()),
    };
    let precision = element_type("precision", request.precision)?.unwrap_or(ElementType::F64);
    require!(precision.is_real(), "precision is {precision}; allowed are float64 and float32");
    let boundary = super::meshes::boundary_terms(arrays, setup, &request.boundary)?;
    if form.nonlinear().is_some() && !coefficients.0.contains_key(STATE) {
        let zeros = Array::new(arrays.queue.zeros(setup.layout.n_entries(), ElementType::F64)?);
        coefficients.reserve(STATE, Coefficient::field(setup.layout.components, zeros))?;
    }
    require!(
        boundary.is_empty() || !form.is_on_reference_cell(),
        "mesh_quality and stored_hessian take no boundary terms"
    );
    let definition = Definition { boundary, coefficients, precision, ..Definition::new(form) };
    let operator = Operator::new(setup, definition)?;
    operator.check_target(algebra)?;
    Ok(Object::Operator(Arc::new(Mutex::new(operator)), request.setup))
}

pub fn describe(id: &str, setup: &str, operator: &Operator) -> proto::OperatorInfo {
    let treatment = |treatment| match treatment {
        Treatment::Unused => proto::Treatment::Unused.into(),
        Treatment::Recomputed => proto::Treatment::Recomputed.into(),
        Treatment::PerCell => proto::Treatment::PerCell.into(),
        Treatment::Stored => proto::Treatment::Stored.into(),
    };
    let mapping = match operator.mapping() {
        Mapping::WithinCells => proto::Mapping::WithinCells,
        Mapping::AcrossCells => proto::Mapping::AcrossCells,
    };
    let (storage, (per_cell, per_point)) = (operator.storage(), operator.stored_widths());
    proto::OperatorInfo {
        id: id.to_owned(),
        setup: setup.to_owned(),
        precision: proto::ElementType::from(operator.precision()).into(),
        symmetric: operator.is_symmetric(),
        mapping: mapping.into(),
        points: treatment(storage.points),
        weights: treatment(storage.weights),
        inverse_jacobians: treatment(storage.inverse_jacobians),
        stored_per_cell: per_cell as u32,
        stored_per_point: per_point as u32,
        device_bytes: operator.device_bytes() as u64,
    }
}
