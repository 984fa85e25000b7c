//! Steps that share a request and a reply.

use futures_util::{StreamExt, stream};
use sumfac::client::Task;
use sumfac::client::proto::{
    CombineStep, ComputeRequest, ElementType, NewArray, NormsStep, Piece, QueuedStep, Term,
    queued_step,
};
use tonic::{Code, Status};

use crate::support::{Rig, assert_refused};

/// output = input + 1
fn increment(input: &str, output: &str) -> QueuedStep {
    let terms = vec![Term { array: input.into(), factor: None }];
    let step = queued_step::Step::Combine(CombineStep { terms, constant: 1.0 });
    QueuedStep { output: output.into(), step: Some(step), ..Default::default() }
}

fn into_new(length: u64, step: QueuedStep) -> QueuedStep {
    QueuedStep { new_output: Some(NewArray { length, ..Default::default() }), ..step }
}

fn delete(id: &str) -> QueuedStep {
    QueuedStep { step: Some(queued_step::Step::Delete(id.into())), ..Default::default() }
}

/// The replies to queued steps and then to the norms of x, in one request.
async fn replies(rig: &Rig, queued: Vec<QueuedStep>, x: &str) -> Vec<Result<Piece, Status>> {
    let step = Some(NormsStep { x: x.into() }.into());
    let request = ComputeRequest { session: rig.id.clone(), queued, step, ..Default::default() };
    let replies = rig.stub().compute(stream::iter([request])).await.unwrap().into_inner();
    replies.map(|reply| reply.map(|reply| reply.result.unwrap())).collect().await
}

#[tokio::test]
async fn they_run_in_order_before_the_requests_own_step_and_share_a_reply() {
    let rig = Rig::new().await;
    let x = rig.zeros(2, ElementType::Float64).await.unwrap();
    let mut queued = vec![into_new(2, increment(&x, "named-y")), delete(&x), delete(&x)];
    queued.resize(1024, into_new(2, increment("named-y", "named-y")));
    let [Ok(shared), Ok(norms)] = &replies(&rig, queued, "named-y").await[..] else {
        panic!("two replies were expected")
    };
    assert_eq!((shared.steps_done, shared.last), (1024, true));
    assert_eq!(norms.values[2], 1022.0);
    assert_refused(rig.download::<f64>(&x).await, Code::NotFound, &[&x]);
}

#[tokio::test]
async fn a_failure_tells_how_many_ran_and_makes_no_output() {
    let rig = Rig::new().await;
    let x = rig.zeros(2, ElementType::Float64).await.unwrap();
    let queued = vec![increment(&x, &x), into_new(3, increment(&x, "named-y")), increment(&x, &x)];
    let [Ok(shared), Err(status)] = &replies(&rig, queued, &x).await[..] else {
        panic!("a reply and a status were expected")
    };
    assert_eq!((shared.steps_done, shared.last), (1, false));
    assert!(status.message().contains("the output has 3 entries"), "{status}");
    assert_eq!(rig.download::<f64>(&x).await.unwrap(), [1.0; 2]);
    assert_refused(rig.download::<f64>("named-y").await, Code::NotFound, &["named-y"]);
}

#[tokio::test]
async fn bad_ones_are_refused() {
    let rig = Rig::new().await;
    let x = rig.zeros(2, ElementType::Float64).await.unwrap();
    let cases = [
        (vec![QueuedStep::default()], "names no step"),
        (vec![increment(&x, "")], "needs an output"),
        (vec![into_new(2, increment(&x, "array-9"))], "the new id is"),
        (vec![into_new(0, increment(&x, "named-y"))], "length is 0"),
        (vec![increment(&x, &x); 1025], "allowed are 1024"),
    ];
    for (steps, complaint) in cases {
        assert_refused(rig.run(Task::queued(steps)).await, Code::InvalidArgument, &[complaint]);
    }
    assert_eq!(rig.download::<f64>(&x).await.unwrap(), [0.0; 2]);
}
