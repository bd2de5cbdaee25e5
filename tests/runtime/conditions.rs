//! Branching with `when`.

use flow_runtime::{Flow, Params, RunStatus, flow, task};

use crate::support::*;

#[task]
async fn validate(errors: Params<u32>) -> u32 {
    *errors
}

#[task(depends_on = [validate], when = |validate: &u32| *validate == 0)]
async fn accept() -> String {
    "accepted".to_owned()
}

#[task(depends_on = [accept])]
async fn announce() {}

#[task(depends_on = [validate], when = |validate: &u32| *validate > 5)]
async fn reject() -> String {
    "rejected".to_owned()
}

#[task(depends_on = [accept, reject], rule = none_failed)]
async fn join(accept: Option<&str>, reject: Option<&str>) -> String {
    accept.or(reject).unwrap().to_owned()
}

flow! { branching { tasks: [validate, accept, announce, reject, join] } }

#[tokio::test(start_paused = true)]
async fn one_branch_runs_and_the_join_takes_its_output() {
    let report = branching().run().params(0).await.unwrap();
    assert_eq!(report.output::<join>().unwrap(), "accepted");
    let report = branching().run().params(9).await.unwrap();
    assert_eq!(
        report.format_outcomes(),
        "validate completed, accept skipped, announce skipped, reject completed, join completed"
    );
    assert_eq!(report.output::<join>().unwrap(), "rejected");
}

#[tokio::test(start_paused = true)]
async fn a_join_is_skipped_when_every_branch_is_and_skips_fail_no_run() {
    let report = branching().run().params(3).await.unwrap();
    assert_eq!((&*report.format_history("join"), report.status()), ("skipped 0", RunStatus::Completed));
}

#[tokio::test(start_paused = true)]
async fn a_condition_is_evaluated_only_if_the_rule_is_satisfied() {
    let mut flow = Flow::builder();
    let parents = [flow.task("fails").fail_after(1), flow.task("skips").skip_always()];
    for (id, parent) in ["a", "b"].into_iter().zip(parents) {
        flow.task(id).when(parent, |()| -> bool { unreachable!() }).complete_after(1);
    }
    assert_eq!(
        await_report(build_run(flow)).await.format_outcomes(),
        "fails failed, skips skipped, a upstream failed, b skipped"
    );
}

#[tokio::test(start_paused = true)]
async fn an_error_in_a_condition_fails_the_task_through_running() {
    let mut flow = Flow::builder();
    flow.task("a").retries(3).when((), |()| "maybe".parse::<bool>()).complete_after(1);
    let report = await_report(build_run(flow)).await;
    assert_eq!(report.format_history("a"), "running 0, failed 0");
    assert_contains(&report.format_error("a"), "its condition failed: provided string");
}

#[tokio::test(start_paused = true)]
async fn a_skip_needs_no_slot() {
    let mut flow = Flow::builder();
    let gate = flow.task("gate").priority(9).complete_after(1);
    flow.task("slot_holder").priority(5).complete_after(10);
    flow.task("skipped_task").depends_on(gate).skip_always();
    assert_eq!(
        await_report(build_run(flow).max_concurrency(1)).await.format_history("skipped_task"),
        "skipped 1"
    );
}

#[tokio::test(start_paused = true)]
async fn several_conditions_must_all_hold() {
    let mut flow = Flow::builder();
    let [yes, no] = [true, false].map(|value| flow.task(value).run(async move |()| Ok(value)));
    for (id, first, second) in [("a", yes, yes), ("b", yes, no), ("c", no, yes)] {
        flow.task(id).when(first, |holds| *holds).when(second, |holds| *holds).complete_after(1);
    }
    assert_contains(&build_run(flow).await.unwrap().format_outcomes(), "a completed, b skipped, c skipped");
}
