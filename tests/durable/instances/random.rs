//! A `for_each` call equals the same flow called once for each item, also across a crash at any commit.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use flow_runtime::{Flow, Grace, Quorum, Reason, Rule, RunReport, TaskRef, TaskStatus, TypedFlow, input};
use serde_json::json;

use super::Source;
use crate::support::*;

const SIZES: [u32; 3] = [0, 1, 2];

/// A flow whose results depend only on `seed` and on the params. Above `depth` 0 it may contain a `for_each` call.
fn generate_flow(seed: u64, depth: u32) -> TypedFlow<u32> {
    let mut rng = Rng::with_seed(seed);
    let mut flow = Flow::builder();
    let list = flow.task("list").run(async |()| Ok([json!({ "size": 1 }), json!({ "size": 2 })]));
    let mut ids = vec!["list".to_owned()];
    let mut output: Option<TaskRef<u32>> = None;
    for index in 0..rng.usize(2..6) {
        let id = format!("t{index}");
        let failing_size = rng.u32(..8);
        let skipped_size = rng.u32(..10);
        let mut task = flow.task(&id).depends_on(&ids[rng.usize(..ids.len())]);
        task = task.when(input::params::<Source>(), move |source| source.size != skipped_size);
        match rng.u8(..8) {
            0 if index > 0 && depth > 0 => {
                _ = task.calls(&generate_flow(rng.u64(..), depth - 1)).for_each(list).add()
            }
            1 if index > 0 => {
                let inputs = (list.each(), input::params::<Source>(), input::context());
                task.inputs(inputs).run(async move |(_, source, ctx)| {
                    run_attempt(ctx, source.size != failing_size).map(drop)
                });
            }
            kind => {
                let rules = [
                    Rule::AllDone,
                    Rule::NoneFailed,
                    Rule::AnyFailed,
                    Rule::AtLeast(Quorum::Count(1), Grace::UntilDone),
                ];
                task = if index > 0 && kind < 5 { task.rule(rng.choice(rules).unwrap()) } else { task };
                task = if index > 0 && kind == 5 { task.allow_failure() } else { task };
                let task = task.inputs((input::params::<Source>(), input::context()));
                let task = task.run(async move |(source, ctx)| {
                    run_attempt(ctx, source.size != failing_size).map(|_| source.size + failing_size)
                });
                output.get_or_insert(task);
            }
        }
        ids.push(id);
    }
    if rng.bool() {
        flow.task("clean").finally().run(async |()| Ok(()));
    }
    flow.build_with_output(output.unwrap()).unwrap()
}

/// Calls `inner` as `all`, with `for_each`, or else as `all0`, `all1` and so on.
fn build_calls(inner: &TypedFlow<u32>, retries: u32, has_for_each: bool) -> Flow {
    let sources = SIZES.map(|size| json!({ "size": size }));
    build_flow(|flow| {
        if has_for_each {
            let list = flow.task("sources").run(async move |()| Ok(sources));
            let call = flow.task("all").retries(retries).retry_delay(Duration::from_millis(1)).calls(inner);
            call.for_each(list).min_success(Quorum::Count(1)).add();
        } else {
            for (index, source) in sources.into_iter().enumerate() {
                flow.task(format!("all{index}"))
                    .retries(retries)
                    .retry_delay(Duration::from_millis(1))
                    .calls(inner)
                    .params(source)
                    .add();
            }
        }
    })
}

/// The result of each task inside the calls. Ids have no brackets.
fn collect_results(report: &RunReport) -> BTreeMap<String, (TaskStatus, Option<Reason>, Option<u32>)> {
    let inner = report.tasks().filter(|task| task.task_id.contains('/'));
    inner
        .map(|task| {
            (
                remove_brackets(&task.task_id),
                (task.status, task.reason, report.output_by_id(&task.task_id).copied()),
            )
        })
        .collect()
}

fn remove_brackets(name: &str) -> String {
    name.replace(['[', ']'], "")
}

#[tokio::test]
async fn instances_equal_one_call_for_each_item() {
    for seed in 0..150 {
        let inner = generate_flow(seed, 1);
        let mut results = Vec::new();
        for has_for_each in [true, false] {
            let trace = Trace::default();
            let run = build_calls(&inner, seed as u32 % 2, has_for_each).run().state(trace.clone());
            let report = await_report(run.max_concurrency(1 + seed as usize % 3)).await;
            results.push((
                collect_results(&report),
                Vec::from_iter(trace.take().iter().map(|name| remove_brackets(name))),
            ));
        }
        assert_eq!(results[0], results[1], "seed {seed}");
    }
}

#[tokio::test]
async fn a_crash_at_any_commit_changes_no_result_and_repeats_no_completed_task() {
    for seed in 0..6 {
        let retries = seed as u32 % 2;
        let inner = generate_flow(seed, 1);
        let expected = await_report(build_calls(&inner, retries, false).run().state(Trace::default())).await;
        let flow = build_calls(&inner, retries, true);
        let fixture = Fixture::new();
        for commit_count in 1.. {
            let run_id = format!("crash-{commit_count}");
            let create_run = || fixture.run(&flow).run_id(&run_id).max_concurrency(2);
            let crashed = create_run().journal(fixture.create_failing_journal(commit_count)).await;
            if !matches!(crashed, Err(flow_runtime::RunError::Journal(..))) {
                break;
            }
            let record = fixture.store.run(&run_id).unwrap();
            let stored = index_units(&record);
            fixture.trace.take();
            let resumed = await_report(create_run()).await;
            assert_eq!(
                collect_results(&resumed),
                collect_results(&expected),
                "seed {seed}, commit {commit_count}"
            );
            // A retry of the call repeats the completed descendants of a failure.
            for name in fixture.trace.take().iter().filter(|_| retries == 0) {
                assert!(
                    stored.get(name).is_none_or(|unit| unit.status != TaskStatus::Completed),
                    "seed {seed}: {name}"
                );
            }
        }
    }
}
