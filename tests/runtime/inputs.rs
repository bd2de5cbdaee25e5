//! What a task's parameters receive: outputs, state and params.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use flow_runtime::{Flow, Params, Runner, State, flow, input, task};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::*;

#[task]
async fn rows() -> Vec<u32> {
    vec![3, 4]
}

#[task]
fn title() -> String {
    "sum".to_owned()
}

#[task(depends_on = [rows, title])]
fn summary(title: &str, #[from(rows)] numbers: &[u32]) -> (String, usize) {
    (format!("{title} {}", numbers.iter().sum::<u32>()), numbers.as_ptr().addr())
}

flow! { summed { tasks: [summary, title, rows] } }

#[derive(Serialize, Deserialize)]
struct Args {
    day: u32,
}

#[task]
async fn first(calls: State<Arc<AtomicU32>>) {
    calls.fetch_add(1, SeqCst);
}

#[task(depends_on = [first])]
async fn scaled(args: Params<Args>, factor: State<u32>) -> u32 {
    args.day * *factor
}

flow! { configured { tasks: [first, scaled] } }

fn create_call_counter() -> Arc<AtomicU32> {
    Arc::default()
}

#[tokio::test(start_paused = true)]
async fn outputs_arrive_by_name_and_without_a_copy() {
    let report = summed().run().await.unwrap();
    let (text, address) = report.output::<summary>().unwrap();
    assert_eq!(text, "sum 7");
    assert_eq!(*address, report.output::<rows>().unwrap().as_ptr().addr());
    assert_eq!(report.output_by_id::<String>("title").unwrap(), "sum");
    assert_eq!(report.output_by_id::<u32>("title"), None);
}

#[tokio::test]
async fn a_task_stays_an_ordinary_function() {
    assert_eq!(summary("total", &[1, 2]).0, "total 3");
    assert_eq!(scaled(Params::new(Args { day: 2 }), State::new(3)).await, 6);
}

#[tokio::test(start_paused = true)]
async fn params_may_be_the_type_itself_or_anything_that_converts() {
    let run = || configured().run().state(create_call_counter()).state(10_u32);
    assert_eq!(run().params(Args { day: 2 }).await.unwrap().output::<scaled>(), Some(&20));
    assert_eq!(run().params(json!({ "day": 3, "more": 1 })).await.unwrap().output::<scaled>(), Some(&30));
}

#[tokio::test(start_paused = true)]
async fn missing_state_and_bad_params_are_refused_before_any_task_starts() {
    let calls = create_call_counter();
    let message =
        expect_refusal(configured().run().state(calls.clone()).params(json!({ "day": "monday" }))).await;
    assert_contains(&message, "`scaled` needs `State<u32>`");
    assert_contains(&message, "they do not fit");
    assert_contains(
        &expect_refusal(configured().run().state(calls.clone()).state(1_u32)).await,
        "given none",
    );
    assert_eq!(calls.load(SeqCst), 0);
}

#[tokio::test(start_paused = true)]
async fn a_runs_state_replaces_its_runners() {
    let runner = Runner::builder().state(create_call_counter()).state(10_u32).build();
    let run = || runner.run(&configured()).params(Args { day: 1 });
    assert_eq!(run().state(7_u32).await.unwrap().output::<scaled>(), Some(&7));
    assert_eq!(run().await.unwrap().output::<scaled>(), Some(&10));
}

#[tokio::test(start_paused = true)]
async fn a_report_does_not_keep_the_state_alive() {
    let calls = create_call_counter();
    let report = configured().run().state(calls.clone()).state(1_u32).params(Args { day: 1 }).await.unwrap();
    assert_eq!((Arc::strong_count(&calls), report.output::<scaled>()), (1, Some(&1)));
}

#[tokio::test(start_paused = true)]
async fn closures_take_state_and_params_with_the_same_validation() {
    let mut flow = Flow::builder();
    let product = flow
        .task("product")
        .inputs((input::state::<u32>(), input::params::<Args>()))
        .run(async |(factor, args)| Ok(*factor * args.day));
    let flow = flow.build().unwrap();
    assert_contains(
        &expect_refusal(flow.run().params(Args { day: 2 })).await,
        "`product` needs `State<u32>`",
    );
    assert_eq!(flow.run().state(4_u32).params(Args { day: 2 }).await.unwrap().output_of(product), Some(&8));
}
