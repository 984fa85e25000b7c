//! Clients' own forms, and vector fields.

use crate::support::meshes::wavy;
use crate::support::reference::{Problem, Row};
use crate::support::*;

const STRESS: &str = "e = sym(grad(u)); (2 + x) * tr(e) * I + 2 * 0.7 * e";

fn elasticity() -> Elasticity {
    Elasticity { lambda: "2 + x".into(), mu: "0.7".into(), ..Default::default() }
}

#[tokio::test(flavor = "multi_thread")]
async fn elasticity_typed_in_equals_the_built_in_one() {
    let rig = Rig::new().await;
    for (cells, degree, geometry_degree) in
        [(&[4, 3][..], 3, 1), (&[3, 2, 2], 2, 1), (&[2, 2, 1], 3, 3), (&[2, 1, 1], 10, 2)]
    {
        let mesh = bent_box(cells, geometry_degree);
        let setup = rig
            .setup(CreateSetupRequest {
                components: cells.len() as u32,
                ..CreateSetupRequest::new(mesh, degree)
            })
            .await;
        let (built_in, typed) = (
            rig.operator(&setup, elasticity()).await,
            rig.operator(&setup, terms("", STRESS)).await,
        );
        let x = noise(setup.vector_length as usize, 1);
        assert_close(
            &rig.times(&typed, &x).await,
            &rig.times(&built_in, &x).await,
            1e-13,
            (cells, degree),
        );
        assert_close(
            &rig.diagonal(&typed.id).await.unwrap(),
            &rig.diagonal(&built_in.id).await.unwrap(),
            1e-13,
            (cells, degree),
        );
        assert!(typed.symmetric && typed.stored_per_point == built_in.stored_per_point);

        // Under the uniform strain diag(1, 0, 0) the energy is the integral of lambda + 2 mu.
        let stretch =
            rig.interpolate(&setup, ["[x - y, x]", "[x - y, x, 0]"][cells.len() - 2]).await;
        assert_close(
            &[dot(&stretch, &rig.times(&built_in, &stretch).await)],
            &[2.5 + 1.4],
            1e-11,
            (cells, degree),
        );
    }
}

#[tokio::test]
async fn a_form_that_couples_everything_gets_its_diagonal_and_transpose() {
    let rig = Rig::new().await;
    let form = terms(
        "[y * u[1] - grad(u)[0, 1], 3 * u[1] + grad(u)[0, 0]]",
        "outer(u, [1, x]) + transpose(grad(u)) + grad(u) / (2 + x)",
    );
    let at_point = |&[x, y, _]: &[f64; 3], (c, i), (d, j)| match ((c, i), (d, j)) {
        ((0, 0), (1, 0)) => y,
        ((0, 0), (0, 2)) => -1.0,
        ((1, 0), (1, 0)) => 3.0,
        ((1, 0), (0, 1)) => 1.0,
        ((_, 0), _) => 0.0,
        (_, (_, 0)) => f64::from(c == d) * [1.0, x][i - 1],
        _ => f64::from(d + 1 == i && j == c + 1) + f64::from((c, i) == (d, j)) / (2.0 + x),
    };
    for (geometry_degree, interleaved) in [(1, true), (3, false)] {
        let mut problem = Problem {
            components: 2,
            interleaved,
            ..Problem::mapped_box(&[3, 2], 3, geometry_degree, &wavy)
        };
        problem.rows =
            vec![Row::new(problem.entry(5, 0) as u32, &[(problem.entry(5, 1) as u32, -0.5)])];
        let operator =
            rig.operator(&rig.setup(problem.request(Assembly::Atomics)).await, form.clone()).await;
        let (matrix, x) = (problem.assemble(&at_point), noise(problem.length(), 2));
        matrix.check(&rig, &operator, geometry_degree).await;
        let transposed =
            Task::new(ApplyStep { transpose: true, ..ApplyStep::new(&operator.id) }).input(&x);
        matrix.assert_equal(rig.values(transposed).await, matrix.apply(&x, true), "the transpose");
        assert!(!operator.symmetric);
    }
}

#[tokio::test]
async fn forms_may_use_only_values_or_only_gradients_on_either_side() {
    let rig = Rig::new().await;
    for rule in [
        sumfac::element::Quadrature::gauss(5),
        sumfac::element::Quadrature::gauss(3),
        sumfac::element::Quadrature::lobatto(4),
    ] {
        let problem = Problem { rule, ..Problem::mapped_box(&[2, 1, 2], 3, 1, &wavy) };
        let setup = rig.setup(problem.request(Assembly::Atomics)).await;
        for (form, slots) in [
            (terms("u", ""), (0, 0)),
            (terms("grad(u)[1]", ""), (0, 2)),
            (terms("", "[0, 0, u]"), (3, 0)),
        ] {
            let matrix = problem.assemble(&|_, (_, i), (_, j)| f64::from((i, j) == slots));
            let (operator, x) = (rig.operator(&setup, form).await, noise(problem.length(), 1));
            assert_close(&rig.times(&operator, &x).await, &matrix.apply(&x, false), 1e-12, slots);
            assert_close(
                &rig.diagonal(&operator.id).await.unwrap(),
                &matrix.diagonal(),
                1e-12,
                slots,
            );
        }
    }
}

#[tokio::test]
async fn a_branch_that_is_not_taken_may_be_undefined() {
    let rig = Rig::new().await;
    let setup = rig.setup(CreateSetupRequest::new(rough_box(&[4, 2]), 2)).await;
    let guarded = rig.operator(&setup, terms("if(x > 0.5, u * sqrt(x - 0.5), 0)", "")).await;
    let plain = rig.operator(&setup, helmholtz("", "sqrt(max(x - 0.5, 0))")).await;
    assert_close(
        &rig.diagonal(&guarded.id).await.unwrap(),
        &rig.diagonal(&plain.id).await.unwrap(),
        1e-14,
        "the diagonal",
    );
}

#[tokio::test]
async fn a_bad_form_is_refused_at_its_place() {
    let rig = Rig::new().await;
    let setup = rig.setup(CreateSetupRequest::new(rough_box(&[2, 2]), 2)).await;
    let cases: [(create_operator_request::Form, _); 7] = [
        (terms("u * u", "").into(), "value: at column 3, \"* u\": this is not linear in u"),
        (terms("", "u").into(), "flux is a scalar; it must be a vector of 2"),
        (helmholtz("1 + kk", "").into(), "diffusion: at column 5, \"kk\": unknown name"),
        (helmholtz("[1, 2]", "").into(), "it must be a scalar or a 2 by 2 matrix"),
        (helmholtz("", "1); system(\"x\"").into(), "mass: at column 12"),
        (helmholtz("0", "").into(), "the form is zero"),
        (elasticity().into(), "needs a set-up with 2 components"),
    ];
    for (form, message) in cases {
        assert_refused(
            rig.create_operator(CreateOperatorRequest::new(&setup.id, form)).await,
            Code::InvalidArgument,
            &[message],
        );
    }
}
