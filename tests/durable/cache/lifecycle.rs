//! The cache together with reruns, stubs, retries, time limits, resources and dry runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use flow_core::model::journal::Journal;
use flow_runtime::{TaskStatus, input};

use super::*;
use crate::support::{assert_contains, await_report, build_flow};

/// `a` returns the number of its attempts in all runs, and `b` depends on `a`. `c` is independent.
fn build_counting_flow() -> Flow {
    let count = Arc::new(AtomicU32::new(0));
    build_flow(|flow| {
        let a = begin_cached(flow, "a").run_blocking(move |()| Ok(count.fetch_add(1, Ordering::SeqCst) + 1));
        begin_cached(flow, "b").inputs(a).run(async |a| Ok(*a));
        begin_cached(flow, "c").run(async |()| Ok(0_u32));
    })
}

async fn describe_run(run: Run) -> ([String; 3], u32) {
    let report = run.await.unwrap();
    (["a", "b", "c"].map(|id| describe_task(&report, id)), *report.output_by_id("b").unwrap())
}

#[tokio::test]
async fn rerun_and_no_cache_replace_entries() {
    let workspace = Workspace::new();
    let flow = build_counting_flow();
    let create_run = || workspace.create_run(&flow);
    let steps = [
        (create_run().run_id("r"), ["no entry"; 3], 1),
        (create_run().rerun("a"), ["rerun", "input: a", "hit"], 2),
        (create_run(), ["hit"; 3], 2),
        (create_run().no_cache(), ["no-cache"; 3], 3),
        (create_run(), ["hit"; 3], 3),
        (create_run().resume("r").rerun("a"), ["rerun", "input: a", "no entry"], 4),
    ];
    for (run, causes, output) in steps {
        assert_eq!(describe_run(run).await, (causes.map(str::to_owned), output));
    }
}

#[tokio::test]
async fn a_rerun_that_failed_is_not_resumed_from_the_old_entry() {
    let workspace = Workspace::new();
    let build = |value: Option<u32>| {
        build_flow(|flow| _ = begin_cached(flow, "t").run(async move |()| Ok(value.ok_or("boom")?)))
    };
    workspace.run_flow(&build(Some(1))).await;
    workspace.create_run(&build(None)).run_id("r").rerun("t").await.unwrap_err();
    let report = workspace.create_run(&build(Some(2))).resume("r").await.unwrap();
    assert_eq!(report.output_by_id("t"), Some(&2_u32));
}

#[tokio::test]
async fn a_stub_is_neither_stored_nor_looked_up() {
    let workspace = Workspace::new();
    let flow = build_counting_flow();
    let create_stubbed = || workspace.create_run(&flow).stub_id("a", async |_| Ok(100_u32));
    assert_eq!(describe_run(create_stubbed()).await.1, 100);
    assert_eq!(describe_run(workspace.create_run(&flow)).await.1, 1);
    assert_eq!(describe_run(create_stubbed()).await, (["", "hit", "hit"].map(str::to_owned), 100));
}

#[tokio::test]
async fn a_run_without_a_store_is_refused() {
    let flow = build_counting_flow();
    assert_contains(flow.run().await.unwrap_err(), "`a` has `cache`, which needs a store");
    assert_eq!(flow.run().no_cache().await.unwrap().output_by_id("b"), Some(&1_u32));
}

#[tokio::test(start_paused = true)]
async fn only_a_completed_attempt_stores_an_entry() {
    let workspace = Workspace::new();
    let build = |retries| {
        build_flow(|flow| {
            let task = begin_cached(flow, "t").retries(retries).timeout(Duration::from_secs(1));
            task.inputs(input::context()).run(async |ctx| {
                match ctx.attempt() {
                    1 => return Err("boom".into()),
                    2 => ctx.cancelled().await,
                    _ => {}
                }
                Ok(ctx.attempt())
            });
        })
    };
    workspace.create_run(&build(1)).await.unwrap_err();
    assert_eq!(workspace.count_entries(), 0);
    for expected in ["no entry", "hit"] {
        let report = workspace.run_flow(&build(2)).await;
        assert_eq!((&*describe_task(&report, "t"), report.output_by_id("t")), (expected, Some(&3_u32)));
    }
}

#[tokio::test]
async fn a_hit_needs_no_slot_and_keeps_the_measured_duration() {
    let workspace = Workspace::new();
    let flow = build_flow(|flow| {
        flow.task("blocker").priority(9).inputs(input::context()).run(async |ctx| {
            ctx.cancelled().await;
            Ok(())
        });
        begin_cached(flow, "t").run(async |()| Ok(()));
    });
    let load_duration = || {
        let mut seconds = None;
        workspace
            .store
            .visit_durations("flow", &mut |id, value| seconds = seconds.or((id == "t").then_some(value)))
            .unwrap();
        seconds.unwrap()
    };
    workspace.run_flow(&flow.only(["t"]).unwrap()).await;
    let measured = load_duration();

    let handle = workspace.create_run(&flow).max_concurrency(1).start().unwrap();
    let mut events = handle.events();
    while !events.next().await.unwrap().cached {}
    assert_eq!(handle.task_by_id("blocker").unwrap().status(), TaskStatus::Running);
    handle.cancel();
    await_report(handle).await;
    assert_eq!(load_duration(), measured);
}

#[tokio::test]
async fn a_miss_starts_before_tasks_of_lower_priority() {
    let workspace = Workspace::new();
    let count = Arc::new(AtomicU32::new(0));
    let next_number = move |()| Ok(count.fetch_add(1, Ordering::SeqCst));
    let flow = build_flow(|flow| {
        flow.task("low").run_blocking(next_number.clone());
        begin_cached(flow, "t").priority(1).run_blocking(next_number);
    });
    assert_eq!(workspace.create_run(&flow).max_concurrency(1).await.unwrap().output_by_id("t"), Some(&0_u32));
}

#[tokio::test]
async fn a_dry_run_predicts_hits_through_items_and_stores_nothing() {
    let workspace = Workspace::new();
    workspace.write_file("in", "1");
    let flow = build_flow(|flow| {
        let list = begin_cached(flow, "list").run(async |()| Ok(vec![1, 2]));
        let items = begin_cached(flow, "items").inputs(list.each()).run(async |item| Ok(item * 2));
        let sum =
            begin_cached(flow, "sum").reads(workspace.format_path("in")).inputs(items).run(async |_| Ok(()));
        flow.task("last").depends_on(sum).run(async |()| Ok(()));
    });
    let predict = || workspace.create_run(&flow).dry_run().unwrap().tasks;
    let list_actions = || Vec::from_iter(predict().iter().map(|task| task.action.to_string()));
    assert_eq!(list_actions(), ["run", "unknown", "unknown", "unknown"]);
    assert!(!workspace.get_path("store/cache").exists());

    workspace.run_flow(&flow).await;
    assert_eq!(list_actions(), ["cached", "cached", "cached", "run"]);
    workspace.write_file("in", "2");
    assert_eq!(list_actions(), ["cached", "cached", "run", "unknown"]);
    assert_eq!(predict()[2].causes, [format!("file: {}", workspace.format_path("in"))]);
}
