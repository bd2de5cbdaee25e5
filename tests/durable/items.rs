//! The stored names of items, and the rerun of one item.

use std::sync::{Arc, Mutex};

use flow_runtime::journal::OnChange;
use flow_runtime::{Flow, Quorum, RunError, TaskBuilder, input};

use crate::support::*;

/// The idempotency key of each attempt, from the task id on.
#[derive(Clone, Default)]
struct Keys(Arc<Mutex<Vec<String>>>);

impl Keys {
    fn take_sorted(&self) -> String {
        let mut keys = std::mem::take(&mut *self.0.lock().unwrap());
        keys.sort();
        keys.join(" ")
    }
}

/// `ingest` runs for "us", "eu" and "bad", and the last always fails.
fn build_ingest(keys: &Keys, configure: impl Fn(TaskBuilder<'_>) -> TaskBuilder<'_>) -> Flow {
    let keys = keys.clone();
    build_flow(|flow| {
        let list = flow.task("list").version(1).run(async |()| Ok(["us", "eu", "bad"].map(String::from)));
        let items = list.each_at_least(Quorum::Count(2));
        let ingest = configure(flow.task("ingest").version(1)).inputs((items, input::context())).run(
            async move |(item, ctx)| {
                keys.0.lock().unwrap().push(ctx.idempotency_key().rsplit('/').next().unwrap().to_owned());
                if item == "bad" { Err("boom".into()) } else { Ok(ctx.attempt()) }
            },
        );
        flow.task("total").version(1).inputs(ingest).run(async |attempts| Ok(attempts.clone()));
    })
}

#[tokio::test]
async fn a_rerun_of_an_item_changes_only_its_key_and_repeats_the_dependents() {
    let fixture = Fixture::new();
    let keys = Keys::default();
    let flow = build_ingest(&keys, |task| task);
    fixture.run(&flow).await.unwrap();
    assert_eq!(keys.take_sorted(), "ingest[0] ingest[1] ingest[2]");
    for (targets, expected_keys, expected_attempts) in [
        (&["ingest[1]"][..], "ingest[1]#0.1", [Some(1), Some(2), None]),
        (&["ingest[1]", "ingest[2]"], "ingest[1]#0.2 ingest[2]#0.1", [Some(1), Some(3), None]),
        (&["ingest[1]", "ingest"], "ingest[0]#1 ingest[1]#1 ingest[2]#1", [Some(1), Some(1), None]),
        (&["ingest[0]"], "ingest[0]#1.1", [Some(2), Some(1), None]),
        (&[], "", [Some(2), Some(1), None]),
    ] {
        let report = targets.iter().fold(fixture.run(&flow), |run, &target| run.rerun(target)).await.unwrap();
        assert_eq!(keys.take_sorted(), expected_keys);
        assert_eq!(report.output_by_id::<Vec<Option<u32>>>("total").unwrap(), &expected_attempts);
        let names: Vec<_> = report.items("ingest").map(|item| item.item_name.unwrap()).collect();
        assert_eq!(names, ["us", "eu", "bad"]);
    }
    assert_eq!(fixture.load_record().tasks[1].items[1].item_name.as_deref(), Some("eu"));
}

#[tokio::test]
async fn a_rerun_of_an_item_bypasses_the_cache_even_after_a_crash() {
    let fixture = Fixture::new();
    let keys = Keys::default();
    let flow = build_ingest(&keys, |task| task.cache());
    fixture.run(&flow).await.unwrap();
    keys.take_sorted();
    let dry_run = fixture.run(&flow).rerun("ingest[1]").dry_run().unwrap();
    assert_eq!(dry_run.tasks[1].causes, ["rerun: ingest[1]"]);
    fixture.run(&flow).rerun("ingest[1]").await.unwrap();
    assert_eq!(keys.take_sorted(), "ingest[1]#0.1");

    // The first commit holds the restart, and no attempt.
    fixture
        .run(&flow)
        .journal(fixture.create_failing_journal(1))
        .no_cache()
        .rerun("ingest[0]")
        .await
        .unwrap_err();
    keys.take_sorted();
    fixture.run(&flow).await.unwrap();
    assert_eq!(keys.take_sorted(), "ingest[0]#0.1");

    fixture.run(&flow).run_id("new").rerun("ingest[1]").await.unwrap();
    assert_eq!(keys.take_sorted(), "ingest[1] ingest[2]");
    let error = fixture.run(&flow).run_id("other").rerun("ingest[3]").await.unwrap_err();
    assert_contains(error, "`ingest[3]` cannot be rerun: the task has 3 items");
}

#[tokio::test]
async fn a_rerun_of_an_item_does_not_hide_a_change_to_the_other_items() {
    let fixture = Fixture::new();
    let keys = Keys::default();
    let path = fixture.directory.path().join("rates.csv").display().to_string();
    let flow = build_ingest(&keys, |task| task.reads(path.clone()));
    std::fs::write(&path, "old").unwrap();
    fixture.run(&flow).await.unwrap();
    keys.take_sorted();
    std::fs::write(&path, "newer").unwrap();
    let result = fixture.run(&flow).rerun("ingest[1]").await;
    assert!(matches!(result, Err(RunError::Changed(_))), "{result:?}");
    fixture.run(&flow).rerun("ingest[1]").on_change(OnChange::Rerun).await.unwrap();
    assert_eq!(keys.take_sorted(), "ingest[0]#1 ingest[1]#1 ingest[2]#1");
}

#[tokio::test]
async fn an_invalid_item_is_refused() {
    let fixture = Fixture::new();
    let flow = build_ingest(&Keys::default(), |task| task);
    fixture.run(&flow).await.unwrap();
    for (target, problem) in [
        ("ingest[3]", "`ingest[3]` cannot be rerun: the task has 3 items, with the indices 0 to 2"),
        ("ingest[eu]", "selected by its index"),
        ("ingest[-1]", "selected by its index"),
        ("ingest[99999999999]", "selected by its index"),
        ("total[0]", "the task has no `for_each`"),
        ("ingets[0]", "`ingets`"),
    ] {
        assert_contains(fixture.run(&flow).rerun(target).await.unwrap_err(), problem);
    }
}

#[tokio::test]
async fn an_item_of_a_transient_list_cannot_be_rerun_alone() {
    let fixture = Fixture::new();
    let flow = build_flow(|flow| {
        let list = flow.task("list").transient().run(async |()| Ok([1, 2]));
        flow.task("each").inputs(list.each()).run(async |item| Ok(*item));
    });
    fixture.run(&flow).await.unwrap();
    assert_contains(fixture.run(&flow).rerun("each[1]").await.unwrap_err(), "rerun the whole task");
}
