//! The parts of a key that are values.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use flow_runtime::{Context, Params, Rule, flow, input, task};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::*;
use crate::support::{assert_contains, await_report, build_flow};

#[derive(Deserialize)]
struct Day {
    day: u32,
}

#[task(cache)]
fn typed(params: Params<Day>) -> u32 {
    params.day
}

#[task(cache = "12h")]
async fn through_context(ctx: &Context) -> u32 {
    ctx.params::<Day>().unwrap().day
}

#[task(cache)]
async fn without_params(_ctx: &Context) -> u32 {
    7
}

flow! { daily { tasks: [typed, through_context, without_params] } }

#[tokio::test]
async fn a_key_has_only_the_params_that_its_task_reads() {
    let workspace = Workspace::new();
    let steps = [
        (1, "a", ["no entry"; 3]),
        (1, "b", ["hit"; 3]),
        (2, "b", ["param: day", "param: day", "hit"]),
        (1, "c", ["hit"; 3]),
    ];
    for (day, other, expected) in steps {
        let report =
            workspace.create_run(&daily()).params(json!({ "day": day, "other": other })).await.unwrap();
        assert_eq!(
            ["typed", "through_context", "without_params"].map(|id| describe_task(&report, id)),
            expected
        );
        assert_eq!([report.output::<typed>(), report.output::<through_context>()], [Some(&day); 2]);
    }
}

#[tokio::test]
async fn a_resume_sees_a_changed_param_that_a_hit_depends_on() {
    let workspace = Workspace::new();
    let flow = daily().only(["through_context"]).unwrap();
    for run_id in ["first", "second"] {
        workspace.create_run(&flow).params(json!({ "day": 1 })).run_id(run_id).await.unwrap();
    }
    let error = workspace.create_run(&flow).params(json!({ "day": 2 })).resume("second").await.unwrap_err();
    assert_contains(error, "param: day");
}

#[tokio::test]
async fn the_flow_the_id_and_the_version_are_in_the_key() {
    let workspace = Workspace::new();
    let steps = [
        ("a", "t", 1, "no entry"),
        ("a", "t", 1, "hit"),
        ("b", "t", 1, "no entry"),
        ("a", "u", 1, "no entry"),
    ];
    for (name, id, version, expected) in steps.into_iter().chain([("a", "t", 2, "definition")]) {
        let flow =
            build_flow(|flow| _ = flow.name(name).task(id).cache().version(version).run(async |()| Ok(1)));
        assert_eq!(describe_task(&workspace.run_flow(&flow).await, id), expected);
    }
}

#[tokio::test]
async fn a_parent_counts_by_its_output_in_any_map_or_set_order() {
    #[derive(Serialize, Deserialize)]
    struct Index {
        map: HashMap<u32, HashSet<u32>>,
        list: Vec<u32>,
    }
    let workspace = Workspace::new();
    let steps =
        [(30, [1, 2], "no entry"), (30, [1, 2], "hit"), (31, [1, 2], "input: p"), (31, [2, 1], "input: p")];
    for (len, list, expected) in steps {
        let flow = build_flow(|flow| {
            let parent = flow.task("p").run(async move |()| {
                Ok(Index { map: (0..30).map(|key| (key, (0..len).collect())).collect(), list: list.into() })
            });
            begin_cached(flow, "t").inputs(parent).run(async |index| Ok(index.list[0]));
        });
        assert_eq!(workspace.run_and_describe(&flow).await, expected);
    }
}

#[tokio::test]
async fn a_parent_without_an_output_counts_by_its_status() {
    let workspace = Workspace::new();
    let steps =
        [("ok", "no entry"), ("fail", "input: p"), ("skip", "input: p"), ("fail", "hit"), ("ok", "hit")];
    for (mode, expected) in steps {
        let flow = build_flow(|flow| {
            let parent = flow.task("p").allow_failure().when((), move |()| mode != "skip");
            let parent = parent.run(async move |()| if mode == "ok" { Ok(()) } else { Err("boom".into()) });
            begin_cached(flow, "t")
                .rule(Rule::AllDone)
                .inputs(parent.optional())
                .run(async |p| Ok(p.is_some()));
        });
        let report = workspace.run_flow(&flow).await;
        assert_eq!(
            (&*describe_task(&report, "t"), report.output_by_id("t")),
            (expected, Some(&(mode == "ok")))
        );
    }
}

fn build_items(list: &'static [u32]) -> Flow {
    build_flow(|flow| {
        let list = flow.task("list").run(async move |()| Ok(list.to_vec()));
        let doubled = begin_cached(flow, "items").inputs(list.each()).run(async |item| Ok(item * 2));
        begin_cached(flow, "t").inputs(doubled).run(async |items| Ok(items.iter().sum::<u32>()));
    })
}

#[tokio::test]
async fn an_item_is_keyed_by_its_value() {
    let workspace = Workspace::new();
    assert_eq!(list_item_hits(&workspace.run_flow(&build_items(&[1, 2])).await, "items"), [false, false]);

    let report = workspace.run_flow(&build_items(&[3, 2, 1])).await;
    assert_eq!(list_item_hits(&report, "items"), [false, true, true]);
    assert_eq!([describe_task(&report, "items"), describe_task(&report, "t")], ["no entry", "input: items"]);
    assert_eq!(report.output_by_id("items"), Some(&vec![6_u32, 4, 2]));

    let report = workspace.run_flow(&build_items(&[3, 2, 1])).await;
    assert_eq!([describe_task(&report, "items"), describe_task(&report, "t")], ["hit"; 2]);
    let record = workspace.store.run(report.run_id()).unwrap();
    assert!(record.tasks[1].cached && record.tasks[1].items.iter().all(|item| item.cached));
    assert_eq!(record.tasks[1].items[0].output, 6);
}

#[tokio::test]
async fn an_item_that_reads_its_index_or_its_list_depends_on_it() {
    let workspace = Workspace::new();
    for list in [&[5_usize, 6][..], &[6, 5, 7], &[5, 6]] {
        let flow = build_flow(|flow| {
            let list = flow.task("list").run(async move |()| Ok(list.to_vec()));
            let inputs = || (list.each(), input::context());
            begin_cached(flow, "index").inputs(inputs()).run(async |(_, ctx)| Ok(ctx.item_index().unwrap()));
            let count = |(_, ctx): (&usize, &Context)| Ok(ctx.input::<Vec<usize>>("list")?.len());
            begin_cached(flow, "len").inputs(inputs()).run_blocking(count);
        });
        let report = workspace.run_flow(&flow).await;
        assert_eq!(report.output_by_id("index"), Some(&Vec::from_iter(0..list.len())));
        assert_eq!(report.output_by_id("len"), Some(&vec![list.len(); list.len()]));
    }
}

#[tokio::test]
async fn a_nested_flow_counts_by_the_results_of_its_tasks_also_after_a_resume() {
    let workspace = Workspace::new();
    let build = |value: u32, is_open: bool| {
        let inner = build_flow(|flow| _ = flow.task("inner").version(1).run(async move |()| Ok(value)));
        build_flow(|flow| {
            let nested = flow.task("nested").flow(&inner);
            let gate = flow.task("gate").version(1).depends_on(nested);
            let gate = gate.run(async move |()| if is_open { Ok(()) } else { Err("closed".into()) });
            begin_cached(flow, "t").depends_on(nested).depends_on(gate).run(async |()| Ok(()));
        })
    };
    assert_eq!(workspace.run_and_describe(&build(1, true)).await, "no entry");
    assert_eq!(workspace.run_and_describe(&build(2, true)).await, "input: nested");

    await_report(workspace.create_run(&build(1, false)).run_id("r")).await;
    let report = workspace.create_run(&build(1, true)).resume("r").await.unwrap();
    assert_eq!(describe_task(&report, "t"), "hit");
}

#[tokio::test]
async fn an_entry_expires_at_its_maximum_age() {
    let workspace = Workspace::new();
    let hour = Duration::from_secs(3_600);
    for (max_age, expected) in [(hour, "no entry"), (hour, "hit"), (Duration::from_nanos(1), "expired")] {
        let flow = build_flow(|flow| _ = flow.task("t").version(1).cache_for(max_age).run(async |()| Ok(1)));
        assert_eq!(workspace.run_and_describe(&flow).await, expected);
    }
}

#[test]
fn a_task_whose_key_would_be_partial_is_rejected() {
    let mut flow = Flow::builder();
    let handle = flow.task("handle").transient().run(async |()| Ok(1));
    begin_cached(&mut flow, "child").inputs(handle).run(async |_| Ok(1));
    begin_cached(&mut flow, "both").transient().run(async |()| Ok(1));
    flow.task("closure").cache().run(async |()| Ok(1));
    flow.task("nested").cache().flow(&daily());
    let error = flow.build().unwrap_err().to_string();
    assert_contains(&error, "`child` has `cache` and depends on `handle`, whose `transient` output");
    assert_contains(&error, "`both` has both `cache` and `transient`");
    assert_contains(&error, "`closure` has `cache` but no `version`");
    assert_contains(&error, "`nested` is a flow: set `cache` on its tasks");
}
