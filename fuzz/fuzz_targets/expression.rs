//! Any text as a client's form and as an integrand: parsed, planned, differentiated and run.
#![no_main]

use std::sync::{Arc, LazyLock};

use sumfac::backend::ElementType;
use sumfac::element::{Element, Quadrature};
use sumfac::form::{LinearForm, TestedTerms};
use sumfac::mesh::BoxMesh;
use sumfac::operator::*;
use sumfac::space::Algebra;
use sumfac_fuzz::{expect_no_fault, queue};

static SETUPS: LazyLock<[Arc<Setup>; 2]> = LazyLock::new(|| {
    [1, 2].map(|components| {
        let square = BoxMesh { distortion: 0.1, ..BoxMesh::unit(vec![2, 2]) };
        let (maps, numbering) = (square.maps().unwrap(), square.numbering(1));
        let cells = Cells {
            maps,
            numbering,
            sharing: Sharing::Known,
            materials: Vec::new(),
            is_connected: true,
            mesh: None,
        };
        let options = SetupOptions {
            components,
            ..SetupOptions::new(Element::lobatto(square.reference(), 1), Quadrature::gauss(2))
        };
        Arc::new(Setup::new(&queue(), cells, &Default::default(), options).unwrap())
    })
});

fn as_form(setup: &Arc<Setup>, terms: TestedTerms) -> sumfac::Result<()> {
    let mut operator = Operator::new(setup, Definition::new(LinearForm::Custom(terms)))?;
    let vector = || setup.queue.zeros(setup.layout.n_entries(), ElementType::F64);
    let (bound, x, y) = (operator.bind()?, vector()?, vector()?);
    bound.diagonal(&x)?;
    bound.apply(
        &Algebra::new(&setup.queue),
        &x,
        &y,
        Update { transpose: true, ..Update::OVERWRITE },
    )
}

fn at_points(setup: &Arc<Setup>, text: &str) -> sumfac::Result<()> {
    let u = Some(Arc::new(setup.queue.zeros(setup.layout.n_entries(), ElementType::F64)?));
    let work = Integrand { setup, coefficients: Default::default(), u, rule: None }
        .evaluate(&[text.into()])?;
    let result = setup.queue.zeros(work.length(), ElementType::F64)?;
    work.run(&Algebra::new(&setup.queue), &result)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    for setup in &*SETUPS {
        expect_no_fault(as_form(setup, TestedTerms { value: text.into(), flux: String::new() }));
        expect_no_fault(as_form(setup, TestedTerms { value: String::new(), flux: text.into() }));
        expect_no_fault(at_points(setup, text));
    }
});
