//! Seeded random expressions and set-up requests: each is served or refused, and never a fault.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use prost::Message;

use crate::support::reference::Problem;
use crate::support::*;

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Config::default()
    })
}

/// An expression in x and y, with its value at (0.25, 0.5).
fn expression() -> impl Strategy<Value = (String, f64)> {
    let number = (-20..20).prop_map(|n| (format!("({n}/8)"), f64::from(n) / 8.0));
    let leaf = prop_oneof![number, Just(("x".to_owned(), 0.25)), Just(("y".to_owned(), 0.5))];
    leaf.prop_recursive(5, 40, 2, |inner| {
        (inner.clone(), inner, 0..9).prop_map(|((s, a), (t, b), kind)| match kind {
            0 => (format!("({s} + {t})"), a + b),
            1 => (format!("({s} - {t})"), a - b),
            2 => (format!("({s} * {t})"), a * b),
            3 => (format!("({s} / (2 + {t}^2))"), a / (2.0 + b * b)),
            4 => (format!("(-{s})"), -a),
            5 => (format!("sin({s})"), a.sin()),
            6 => (format!("max({s}, -abs({t}))"), a.max(-b.abs())),
            7 => (format!("dot([{s}, 1], [{s}, -{t}])"), a * a - b),
            _ => (format!("if(x < y, {s}, {t})"), a),
        })
    })
}

#[test]
fn random_expressions_have_their_values() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let rig = runtime.block_on(Rig::new());
    let one_point = BoxMesh { cells: vec![1, 1], upper: vec![0.5, 1.0], ..Default::default() };
    let setup = runtime.block_on(rig.setup(CreateSetupRequest {
        quadrature: gauss(1),
        ..CreateSetupRequest::new(one_point, 1)
    }));
    let outcome = runner(20).run(&prop::collection::vec(expression(), 16), |expressions| {
        let (expressions, expected): (_, Vec<_>) = expressions.into_iter().unzip();
        let step = EvaluateStep { setup: setup.id.clone(), expressions, ..Default::default() };
        assert_close(&runtime.block_on(rig.values(Task::new(step))), &expected, 1e-12, "values");
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn any_text_is_parsed_or_refused() {
    let pieces = [
        "u", "x", "grad(", "div(", "inv(", "if(", "[", "]", "(", ")", ",", "*", "+", "-", "^", "/",
        "I", "2", "0", "1e", ".", "a=", ";", "<", "é", " ",
    ];
    let texts = prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..12)
        .prop_map(|pieces| pieces.concat());
    let outcome = runner(20_000).run(&texts, |text| {
        let graph = sumfac::form::Graph::default();
        match sumfac::form::Scope::new(&graph, 2).with_field(2, false).parse(&text) {
            Ok(value) => {
                prop_assert_eq!(value.entries.len(), value.shape.iter().product::<usize>())
            }
            Err(error) => prop_assert!(error.to_string().starts_with("at column")),
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn damaged_set_up_requests_are_served_or_refused() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let rig = runtime
        .block_on(Rig::on(devices(), |options| options.limits.max_host_bytes = Some(16 << 20)));
    let on_box = CreateSetupRequest::new(
        BoxMesh {
            dirichlet: true,
            kershaw: 0.5,
            geometry_degree: 2,
            bend: 0.02,
            ..rough_box(&[6, 2])
        },
        2,
    );
    let originals = [on_box, Problem::hanging(2, 1, 3).request(Assembly::Colouring)]
        .map(|request| request.encode_to_vec());
    let (served, refused) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let damage = prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..3);
    let outcome = runner(1500).run(&(0..2usize, damage), |(which, damage)| {
        let mut bytes = originals[which].clone();
        damage.iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = *byte);
        let Ok(request) = CreateSetupRequest::decode(&bytes[..]) else { return Ok(()) };
        match runtime.block_on(rig.create_setup(CreateSetupRequest { dry_run: false, ..request })) {
            Ok(setup) => {
                served.set(served.get() + 1);
                runtime.block_on(rig.delete(&setup.id)).unwrap();
            }
            Err(status) => {
                refused.set(refused.get() + 1);
                prop_assert!(
                    matches!(
                        status.code(),
                        Code::InvalidArgument | Code::ResourceExhausted | Code::NotFound
                    ),
                    "{status}"
                );
            }
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(served.get() > 50 && refused.get() > 50);
    assert_eq!(runtime.block_on(rig.usage("device_bytes")), 0);
}
