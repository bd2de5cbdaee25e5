//! The state that persists when a run is interrupted.

use std::time::Duration;

use flow_runtime::{Flow, Grace, Quorum, Reason, Rule, RunStatus, TaskStatus, input};

use crate::support::*;

#[tokio::test]
async fn an_interrupted_attempt_runs_again_without_retries_and_under_the_same_key() {
    let fixture = Fixture::new();
    let flow = build_flow(|flow| _ = flow.task("charge").add_succeeding());
    fixture.crash_in(fixture.run(&flow), "charge").await;
    let trace_id = fixture.load_record().run.trace_id;
    let report = fixture.run(&flow).await.unwrap();
    assert_eq!((report.output_by_id("charge"), report.trace_id()), (Some(&2_u32), &*trace_id));
    assert_eq!(fixture.load_record().tasks[0].attempt_history[0].reason, Some(Reason::Crashed));

    fixture.run(&flow).rerun("charge").await.unwrap();
    assert_eq!(fixture.trace.get_keys("charge"), ["flow/r/charge", "flow/r/charge", "flow/r/charge#1"]);
}

#[tokio::test(start_paused = true)]
async fn attempt_counts_and_retry_timers_carry_over() {
    let fixture = Fixture::new();
    let flow = build_flow(|flow| _ = flow.task("fetch").retries(2).retry_delay(HOUR).add_traced(false));
    // Its first attempt and its failure are recorded, and its second attempt is not.
    fixture.run(&flow).journal(fixture.create_failing_journal(2)).await.unwrap_err();
    assert_eq!(fixture.trace.take(), ["fetch"]);

    let start = tokio::time::Instant::now();
    let report = await_report(fixture.run(&flow)).await;
    assert_eq!((report.task_by_id("fetch").unwrap().attempts, fixture.trace.take().len()), (3, 2));
    // On paused time: what was left of the first delay, and all of the second.
    assert_eq!(start.elapsed().div_duration_f64(HOUR).round(), 2.0);
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_had_used_its_retries_stands_unless_the_task_changed() {
    for (version, expected) in [(1, RunStatus::Failed), (2, RunStatus::Completed)] {
        let flow = |version| {
            build_flow(|flow| {
                flow.task("broken").priority(1).version(version).add_traced(version == 2);
                flow.task("slow").add_succeeding();
            })
        };
        let fixture = Fixture::new();
        fixture.crash_in(fixture.run(&flow(1)).max_concurrency(1), "slow").await;
        assert_eq!(await_report(fixture.run(&flow(version))).await.status(), expected);
        assert_eq!(fixture.trace.get_keys("broken").len(), version);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fixed_for_each_task_tries_its_failed_items_again() {
    let flow = |release: u32| {
        build_flow(|flow| {
            let list = flow.task("list").run(async |()| Ok(vec![true, false, true]));
            let each =
                flow.task("each").definition(release.to_string()).inputs((list.each(), input::context()));
            each.run(async move |(succeeds, ctx)| run_attempt(ctx, *succeeds || release == 2));
        })
    };
    let fixture = Fixture::new();
    fixture.crash_in(fixture.run(&flow(1)).max_concurrency(1), "each[2]").await;
    let report = fixture.run(&flow(2)).on_change(flow_runtime::journal::OnChange::Keep).await.unwrap();
    assert_eq!(report.output_by_id("each"), Some(&vec![1_u32, 2, 2]));
}

#[tokio::test(start_paused = true)]
async fn a_quorum_task_sees_the_same_inputs_after_a_resume() {
    let flow = build_flow(|flow| {
        let quick = flow.task("quick").add_succeeding();
        let late = flow.task("late").run(async |()| {
            tokio::time::sleep(HOUR).await;
            Ok(7_u32)
        });
        let merge = flow.task("merge").rule(Rule::AtLeast(Quorum::Count(1), Grace::For(Duration::ZERO)));
        merge.inputs((quick.optional(), late.optional())).run(async |(quick, late)| {
            tokio::time::sleep(2 * HOUR).await;
            Ok([quick.copied(), late.copied()])
        });
    });
    let fixture = Fixture::new();
    fixture.crash_in(fixture.run(&flow), "merge").await;
    assert_eq!(fixture.load_record().tasks[1].output, 7);
    assert_eq!(fixture.run(&flow).await.unwrap().output_by_id("merge"), Some(&[Some(1_u32), None]));
}

/// `charge` reads a transient connection, once or for each of two items.
fn build_transient_flow(each: bool) -> Flow {
    build_flow(|flow| {
        let list = flow.task("list").run(async |()| Ok(vec![1, 2]));
        let connection = flow.task("connect").transient().inputs(input::context());
        let connection = connection.run(async |ctx| run_attempt(ctx, true));
        if each {
            let inputs = (list.each(), connection, input::context());
            flow.task("charge").inputs(inputs).run(async |(.., ctx)| run_attempt(ctx, true));
        } else {
            flow.task("charge")
                .inputs((connection, input::context()))
                .run(async |(_, ctx)| run_attempt(ctx, true));
        }
    })
}

#[tokio::test]
async fn making_a_transient_input_again_changes_no_idempotency_key() {
    let fixture = Fixture::new();
    fixture.crash_in(fixture.run(&build_transient_flow(false)), "charge").await;
    fixture.run(&build_transient_flow(false)).await.unwrap();
    assert_eq!(fixture.trace.get_keys("charge"), ["flow/r/charge"; 2]);
    assert_eq!(fixture.trace.get_keys("connect"), ["flow/r/connect"; 2]);
}

#[tokio::test]
async fn three_crashes_alone_end_any_kind_of_task_and_the_next_resume_tries_afresh() {
    let plain = build_flow(|flow| _ = flow.task("charge").add_succeeding());
    for (flow, unit) in [
        (plain, "charge"),
        (build_transient_flow(false), "charge"),
        (build_transient_flow(true), "charge[1]"),
    ] {
        let fixture = Fixture::new();
        for _ in 0..3 {
            fixture.crash_in(fixture.run(&flow).max_concurrency(1), unit).await;
        }
        let charge = await_report(fixture.run(&flow)).await.task_by_id("charge").unwrap();
        assert_eq!((charge.status, charge.reason), (TaskStatus::Failed, Some(Reason::Crashed)), "{unit}");
        assert_eq!(fixture.trace.get_keys(unit).len(), 3);
        fixture.run(&flow).await.unwrap();
    }
}

#[tokio::test]
async fn a_task_that_was_fixed_after_its_third_crash_runs_again() {
    let fixture = Fixture::new();
    let flow = |version| build_flow(|flow| _ = flow.task("a").version(version).add_succeeding());
    for _ in 0..3 {
        fixture.crash_in(fixture.run(&flow(1)), "a").await;
    }
    assert_eq!(fixture.run(&flow(2)).await.unwrap().output_by_id("a"), Some(&4_u32));
}
