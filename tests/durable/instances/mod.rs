//! Calls in a durable run: resume, reruns, change detection, the cache and records.

mod random;
mod scale;

use flow_runtime::journal::OnChange;
use flow_runtime::{Flow, RunError, TaskRef, input};
use serde::Deserialize;
use serde_json::json;

use crate::support::*;

#[derive(Deserialize)]
struct Source {
    size: u32,
}

struct Import {
    sizes: Vec<u32>,
    /// The size for which `load` fails.
    broken_size: u32,
    version: &'static str,
    has_cache: bool,
}

const IMPORT: Import = Import { sizes: Vec::new(), broken_size: 0, version: "1", has_cache: false };

/// `sources`, then `all` with `fetch` and `load` for each size, then `sum`.
fn build_nightly(Import { sizes, broken_size, version, has_cache }: Import) -> (Flow, TaskRef<u32>) {
    let mut inner = Flow::builder();
    let fetch = inner.task("fetch").version(version);
    let fetch = if has_cache { fetch.cache() } else { fetch };
    let fetch = fetch.inputs((input::params::<Source>(), input::context()));
    let fetch = fetch.run(async |(source, ctx)| run_attempt(ctx, true).map(|_| source.size));
    let load = inner.task("load").inputs((fetch, input::context()));
    let load = load.run(async move |(size, ctx)| run_attempt(ctx, *size != broken_size).map(|_| 10 * size));
    let mut flow = Flow::builder();
    let sources = Vec::from_iter(sizes.iter().map(|size| json!({ "size": size })));
    let sources = flow.task("sources").run(async move |()| Ok(sources));
    let all = flow.task("all").calls(&inner.build_with_output(load).unwrap()).for_each(sources).add();
    let sum = flow.task("sum").inputs((all, input::context()));
    let sum = sum.run(async |(rows, ctx)| run_attempt(ctx, true).map(|_| rows.iter().sum()));
    (flow.build().unwrap(), sum)
}

#[tokio::test]
async fn a_resume_repeats_only_the_failed_task_and_records_every_instance() {
    let fixture = Fixture::new();
    let (broken, _) = build_nightly(Import { sizes: vec![1, 2, 3], broken_size: 2, ..IMPORT });
    fixture.run(&broken).await.unwrap_err();
    fixture.trace.take();
    let (fixed, sum) = build_nightly(Import { sizes: vec![1, 2, 3], ..IMPORT });
    let report = fixture.run(&fixed).await.unwrap();
    assert_eq!(fixture.trace.take(), ["all[1]/load", "sum"]);
    assert_eq!((report.output_of(sum), report.output_by_id("all[2]/fetch")), (Some(&60), Some(&3_u32)));

    let record = fixture.load_record();
    let units = index_units(&record);
    let outputs = ["all", "all[1]", "all[1]/load"].map(|name| units[name].output.clone());
    assert_eq!(outputs, [json!([10, 20, 30]), json!(20), json!(20)]);
    let info = units["all[1]/load"].info.as_ref().unwrap();
    assert_eq!((info.within.as_deref(), &*info.meta.dependencies[0]), (Some("all[1]"), "all[1]/fetch"));
    assert!(record.tasks.iter().map(|task| task.task_id.clone()).eq(report.tasks().map(|task| task.task_id)));
}

#[tokio::test]
async fn a_rerun_names_a_task_of_an_instance_an_instance_or_all() {
    let fixture = Fixture::new();
    let (flow, sum) = build_nightly(Import { sizes: vec![1, 2], has_cache: true, ..IMPORT });
    fixture.run(&flow).await.unwrap();
    let mut keys = fixture.trace.get_keys("all[1]/load");
    fixture.trace.take();
    for (target, expected) in [
        ("all[1]/load", "all[1]/load sum"),
        ("all[1]", "all[1]/fetch all[1]/load sum"),
        ("all/load", "all[0]/load all[1]/load sum"),
        ("all", "all[0]/fetch all[0]/load all[1]/fetch all[1]/load sum"),
    ] {
        assert_eq!(fixture.run(&flow).rerun(target).await.unwrap().output_of(sum), Some(&30));
        keys.extend(fixture.trace.get_keys("all[1]/load"));
        assert_eq!(fixture.trace.take().join(" "), expected, "{target}");
    }
    assert_eq!(keys[0], "flow/r/all[1]/load");
    assert_eq!(std::collections::BTreeSet::from_iter(&keys).len(), 5, "{keys:?}");
    assert_contains(fixture.run(&flow).rerun("all[2]/load").await.unwrap_err(), "no `all[2]/load` to rerun");
}

#[tokio::test]
async fn changed_code_in_a_completed_task_of_an_instance_is_a_change() {
    let fixture = Fixture::new();
    fixture.run(&build_nightly(Import { sizes: vec![1, 2], broken_size: 2, ..IMPORT }).0).await.unwrap_err();
    fixture.trace.take();
    let (changed, _) = build_nightly(Import { sizes: vec![1, 2], version: "2", ..IMPORT });
    let Err(RunError::Changed(tasks)) = fixture.run(&changed).await else {
        panic!("the change was not detected")
    };
    assert_eq!(*tasks, ["all[0]/fetch", "all[1]/fetch"]);
    fixture.run(&changed).on_change(OnChange::Rerun).await.unwrap();
    assert_eq!(fixture.trace.take().join(" "), "all[0]/fetch all[0]/load all[1]/fetch all[1]/load sum");
}

#[tokio::test]
async fn a_cache_key_has_the_params_of_the_item_and_not_its_index() {
    let fixture = Fixture::new();
    fixture.run(&build_nightly(Import { sizes: vec![1, 2], has_cache: true, ..IMPORT }).0).await.unwrap();
    fixture.trace.take();
    let (flow, sum) = build_nightly(Import { sizes: vec![5, 1], has_cache: true, ..IMPORT });
    let dry_run = fixture.run(&flow).run_id("next").dry_run().unwrap();
    let rows = dry_run.tasks.iter().map(|task| format!("{} {}", task.task_id, task.action));
    assert_eq!(
        Vec::from_iter(rows).join(", "),
        "sources run, all unknown, all/fetch unknown, all/load unknown, sum unknown"
    );
    assert_eq!(fixture.run(&flow).run_id("next").await.unwrap().output_of(sum), Some(&60));
    assert_eq!(fixture.trace.take().join(" "), "all[0]/fetch all[0]/load all[1]/load sum");
}

#[tokio::test]
async fn a_call_is_a_result_for_its_dependents_and_fixed_params_are_in_fingerprints() {
    let build = |size: u32| {
        let mut inner = Flow::builder();
        let parity =
            inner.task("parity").inputs(input::params::<Source>()).run(async |source| Ok(source.size % 2));
        let mut flow = Flow::builder();
        let call = flow
            .task("call")
            .calls(&inner.build_with_output(parity).unwrap())
            .params(json!({ "size": size }))
            .add();
        let copy = flow.task("copy").version("1").cache().inputs((call, input::context()));
        copy.run(async |(parity, ctx)| run_attempt(ctx, true).map(|_| *parity));
        flow.build().unwrap()
    };
    let fixture = Fixture::new();
    for (run_id, size, attempt_count) in [(RUN_ID, 1, 1), ("odd", 3, 0), ("even", 4, 1)] {
        let report = fixture.run(&build(size)).run_id(run_id).await.unwrap();
        assert_eq!(
            (report.output_by_id("copy"), fixture.trace.take().len()),
            (Some(&(size % 2)), attempt_count)
        );
    }
    assert_eq!(fixture.load_record().tasks[0].output, 1);
    assert_eq!(fixture.run(&build(1)).await.unwrap().output_by_id("call"), Some(&1_u32));
    assert_contains(fixture.run(&build(2)).rerun("copy").await.unwrap_err(), "param: size");
}

#[tokio::test]
async fn cancelling_an_interrupted_run_ends_its_instances() {
    let fixture = Fixture::new();
    let (flow, sum) = build_nightly(Import { sizes: vec![1, 2], ..IMPORT });
    fixture.crash_in(fixture.run(&flow), "all/load").await;
    assert!(fixture.store.cancel_interrupted(RUN_ID, || Ok(())).unwrap());
    assert!(index_units(&fixture.load_record()).values().all(|unit| unit.status.is_terminal()));
    assert_eq!(fixture.run(&flow).await.unwrap().output_of(sum), Some(&30));
}
