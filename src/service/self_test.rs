//! Proves that a device can compile a kernel and get a known answer with it.

use std::sync::Arc;

use crate::backend::{Budgets, Device, ElementType, Queue};
use crate::element::{Element, Quadrature};
use crate::error::{Error, Result};
use crate::mesh::BoxMesh;
use crate::operator::{
    Cells, Coefficients, Definition, Integrand, Operator, Setup, SetupOptions, Sharing, Update,
};
use crate::physics::helmholtz;
use crate::space::{Algebra, ConstraintRows};

pub fn self_test(device: &Arc<dyn Device>) -> Result<()> {
    check_energy(device)
        .map_err(|why| Error::Unavailable(format!("{} failed its self-test: {why}", device.name())))
}

/// Takes the energy of u = x on a distorted unit cube: the integral of 1 + x^2, which is 4/3.
fn check_energy(device: &Arc<dyn Device>) -> Result<()> {
    let queue = Queue::new(device.clone(), Budgets::default(), Budgets::default())?;
    let cube = BoxMesh { distortion: 0.1, ..BoxMesh::unit(vec![3; 3]) };
    let cells = Cells {
        maps: cube.maps()?,
        numbering: cube.numbering(2),
        sharing: Sharing::Known,
        materials: Vec::new(),
        is_connected: true,
        mesh: None,
    };
    let options = SetupOptions::new(Element::lobatto(cube.reference(), 2), Quadrature::gauss(4));
    let setup = Arc::new(Setup::new(&queue, cells, &ConstraintRows::default(), options)?);
    let form = helmholtz::form("1".into(), String::new(), "1".into());
    let mut operator = Operator::new(&setup, Definition::new(form))?;

    let (algebra, zeros) = (Algebra::new(&queue), |length| queue.zeros(length, ElementType::F64));
    let (u, product, energy) =
        (zeros(setup.layout.n_nodes)?, zeros(setup.layout.n_nodes)?, zeros(1)?);
    let integrand =
        Integrand { setup: &setup, coefficients: Coefficients::default(), u: None, rule: None };
    integrand.nodal_values("x")?.run(&algebra, &u)?;
    operator.bind()?.apply(&algebra, &u, &product, Update::OVERWRITE)?;
    algebra.dot(&u, &product, &energy)?;
    match queue.download::<f64>(&energy)?[0] {
        energy if (energy - 4.0 / 3.0).abs() < 1e-12 => Ok(()),
        energy => Err(Error::Unavailable(format!("got {energy}, not 4/3"))),
    }
}
