//! What a resume runs, after a run has ended.

use flow_runtime::journal::OnChange;
use flow_runtime::{Flow, RunError, RunStatus, TaskStatus, input};
use serde_json::json;

use crate::support::*;

/// `a -> b -> c`, with `side` beside them, a tolerated failure, a skipped task and a `finally`.
fn build_mixed_flow(is_fixed: bool) -> Flow {
    build_flow(|flow| {
        let a = flow.task("a").add_succeeding();
        let b = flow.task("b").depends_on(a).retries(1).add_traced(is_fixed);
        flow.task("c").depends_on(b).add_succeeding();
        flow.task("second").when(a, |attempt| *attempt == 2).add_succeeding();
        flow.task("side").add_succeeding();
        flow.task("optional").allow_failure().add_traced(false);
        flow.task("teardown").finally().add_succeeding();
    })
}

#[tokio::test(start_paused = true)]
async fn a_failed_run_gets_a_fresh_retry_budget_and_runs_only_what_is_left_and_finally() {
    let fixture = Fixture::new();
    fixture.run(&build_mixed_flow(false)).await.unwrap_err();
    assert_eq!(fixture.trace.take(), ["a", "b", "b", "optional", "side", "teardown"]);
    fixture.run(&build_mixed_flow(false)).await.unwrap_err();
    assert_eq!(fixture.trace.take(), ["b", "b", "teardown"]);
    let report = fixture.run(&build_mixed_flow(true)).await.unwrap();
    assert_eq!(fixture.trace.take(), ["b", "c", "teardown"]);
    assert_eq!(["a", "b"].map(|id| report.output_by_id::<u32>(id)), [Some(&1), Some(&5)]);
    assert_eq!(report.tolerated()[0].error.as_ref().unwrap().to_string(), "boom");
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_run_resumes() {
    let flow = build_flow(|flow| {
        let a = flow.task("a").add_succeeding();
        flow.task("b").depends_on(a).inputs(input::context()).run(async |ctx| {
            if run_attempt(ctx, true)? == 1 {
                ctx.cancelled().await;
            }
            Ok(())
        });
    });
    let fixture = Fixture::new();
    let run = fixture.run(&flow).start().unwrap();
    tokio::time::sleep(HOUR).await;
    assert_contains(fixture.run(&flow).await.unwrap_err(), "is running");
    run.cancel();
    assert_eq!(
        (await_report(run).await.status(), fixture.load_record().run.status),
        (RunStatus::Cancelled, RunStatus::Cancelled)
    );
    fixture.run(&flow).await.unwrap();
    assert_eq!(fixture.trace.take(), ["a", "b", "b"]);
}

#[tokio::test]
async fn a_completed_run_id_runs_and_writes_nothing() {
    let fixture = Fixture::new();
    fixture.run(&build_mixed_flow(true)).await.unwrap();
    fixture.trace.take();
    let before = fixture.load_record().to_json();
    let report = fixture.run(&build_mixed_flow(true)).await.unwrap();
    assert_eq!((fixture.trace.take().len(), report.output_by_id("a")), (0, Some(&1_u32)));
    assert_eq!(fixture.load_record().to_json(), before);
}

#[tokio::test]
async fn a_rerun_returns_completed_and_skipped_descendants_to_pending() {
    let fixture = Fixture::new();
    fixture.run(&build_mixed_flow(true)).await.unwrap();
    fixture.trace.take();
    fixture.run(&build_mixed_flow(true)).rerun("a").await.unwrap();
    assert_eq!(fixture.trace.take(), ["a", "b", "c", "second", "teardown"]);
    let history: Vec<_> =
        index_units(&fixture.load_record())["second"].status_history.iter().map(|step| step.status).collect();
    use TaskStatus::*;
    assert_eq!(history, [Pending, Cancelled, Pending, Running, Completed]);

    fixture.run(&build_mixed_flow(true)).rerun("optional").await.unwrap();
    assert_eq!(fixture.trace.take(), ["optional", "teardown"]);
}

fn build_items_flow(is_fixed: bool) -> Flow {
    build_flow(|flow| {
        let list = flow.task("list").run(async |()| Ok(vec![true, false, true]));
        let each = flow.task("each").inputs((list.each(), input::context()));
        each.run(async move |(succeeds, ctx)| run_attempt(ctx, *succeeds || is_fixed));
        flow.task("side").run(async |()| Ok(()));
    })
}

#[tokio::test]
async fn completed_items_never_run_again_unless_their_list_does() {
    let fixture = Fixture::new();
    fixture.run(&build_items_flow(false)).await.unwrap_err();
    // Not even after a run of another part of the flow.
    fixture.run(&build_items_flow(false).only(["side"]).unwrap()).await.unwrap();
    assert_eq!(
        fixture.run(&build_items_flow(true)).await.unwrap().output_by_id("each"),
        Some(&vec![1_u32, 2, 1])
    );
    assert_eq!(fixture.trace.take(), ["each[0]", "each[1]", "each[1]", "each[2]"]);
    fixture.run(&build_items_flow(true)).rerun("list").await.unwrap();
    assert_eq!(fixture.trace.take(), ["each[0]", "each[1]", "each[2]"]);
}

#[tokio::test]
async fn the_failed_items_of_a_task_that_started_over_are_no_longer_failures() {
    let fixture = Fixture::new();
    fixture.run(&build_items_flow(false)).await.unwrap_err();
    let report = fixture.run(&build_items_flow(true)).rerun("each").await.unwrap();
    assert_eq!((report.failures().len(), report.tolerated().len()), (0, 0));
    assert!(fixture.run(&build_items_flow(true)).await.unwrap().failures().is_empty());
}

#[tokio::test]
async fn a_transient_output_is_made_again_only_if_an_unfinished_task_needs_it() {
    for (broken, again) in [("reader", &["after", "model", "reader"][..]), ("after", &["after"])] {
        let flow = |broken: &'static str| {
            build_flow(|flow| {
                let model = flow.task("model").transient().inputs(input::context());
                let model = model.run(async |ctx| run_attempt(ctx, true));
                let reader = flow.task("reader").inputs((model, input::context()));
                let reader = reader.run(async move |(_, ctx)| run_attempt(ctx, broken != "reader"));
                flow.task("after").depends_on(reader).add_traced(broken != "after");
            })
        };
        let fixture = Fixture::new();
        fixture.run(&flow(broken)).await.unwrap_err();
        assert!(fixture.load_record().tasks[0].output.is_null() && !fixture.trace.take().is_empty());
        fixture.run(&flow("")).await.unwrap();
        assert_eq!(fixture.trace.take(), again);
    }
}

#[tokio::test]
async fn only_the_outputs_that_are_needed_are_loaded() {
    let flow = |is_fixed| {
        build_flow(|flow| {
            let first = flow.task("first").run(async |()| Ok(10));
            let second = flow.task("second").inputs(first).run(async |first| Ok(first + 1));
            flow.task("third").depends_on(second).add_traced(is_fixed);
        })
    };
    let fixture = Fixture::new();
    fixture.run(&flow(false)).await.unwrap_err();
    let journal = fixture.create_failing_journal(usize::MAX);
    let report = fixture.run(&flow(true)).journal(journal.clone()).await.unwrap();
    assert_eq!(*journal.loads.lock().unwrap(), ["json:11"]);
    assert_eq!(report.output_by_id("first"), Some(&10));
}

#[tokio::test]
async fn a_resume_without_params_has_the_stored_ones() {
    let flow =
        build_flow(|flow| _ = flow.task("a").inputs(input::params::<(u8, f64)>()).run(async |day| Ok(*day)));
    let fixture = Fixture::new();
    fixture.run(&flow).params((7_u8, 0.1 + 0.2)).await.unwrap();
    assert_eq!(fixture.run(&flow).rerun("a").await.unwrap().output_by_id("a"), Some(&(7_u8, 0.1 + 0.2)));
}

#[tokio::test]
async fn what_cannot_be_resumed_or_stored_is_refused_with_the_reason() {
    let fixture = Fixture::new();
    let flow = build_mixed_flow(true);
    fixture.run(&flow).await.unwrap();
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    for (run, why) in [
        (fixture.run(&flow).resume("typo"), "no run `typo` to resume"),
        (fixture.run(&flow).rerun("typo"), "`typo` to rerun"),
        (fixture.run(&build_flow(|flow| _ = flow.name("other"))), "is of the flow `flow`, not `other`"),
        (flow.run().resume(RUN_ID), "only a run with a journal"),
        (flow.run().on_change(OnChange::Rerun), "`on_change` and `extra` require a journal"),
        (flow.run().extra(json!(1)), "`on_change` and `extra` require a journal"),
        (fixture.run(&flow).run_id("new").params(deep), "the params cannot be stored"),
    ] {
        let error = run.await.unwrap_err();
        assert!(matches!(error, RunError::Refused(_)));
        assert_contains(error, why);
    }
    assert_eq!(std::fs::read_dir(fixture.directory.path().join("runs")).unwrap().count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_transient_for_each_task_may_outlive_its_readers() {
    use flow_runtime::{Grace, Quorum, Rule};
    let flow = build_flow(|flow| {
        let list = flow.task("list").run(async |()| Ok(vec![1, 2]));
        let slow = flow.task("slow").transient().inputs(list.each()).run(async |hours| {
            tokio::time::sleep(*hours * HOUR).await;
            Ok(())
        });
        let quorum = Rule::AtLeast(Quorum::Count(1), Grace::For(HOUR / 2));
        flow.task("reader").rule(quorum).depends_on(list).depends_on(slow).add_succeeding();
    });
    let fixture = Fixture::new();
    fixture.crash_in(fixture.run(&flow), "slow[1]").await;
    fixture.run(&flow).await.unwrap();
    assert_eq!(fixture.trace.take(), ["reader"]);
}
