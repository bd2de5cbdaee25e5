//! The parts of a fingerprint: which edits are changes, and the causes that name them.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use flow_runtime::journal::OnChange;
use flow_runtime::{Flow, Rule, Run, RunError, input};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

/// Each `task: cause` that stops `run`. Empty if the run starts.
async fn list_causes(run: Run) -> Vec<String> {
    let tasks = match run.await.or_else(RunError::into_report) {
        Err(RunError::Changed(tasks)) => tasks,
        result => return result.map(|_| Vec::new()).unwrap(),
    };
    tasks
        .iter()
        .flat_map(|id| tasks.get_causes(id).iter().map(move |cause| format!("{id}: {cause}")))
        .collect()
}

#[derive(Deserialize)]
struct Day {
    day: u32,
}

#[derive(Deserialize)]
struct Source {
    database: Option<Database>,
}

#[derive(Deserialize)]
struct Database {
    host: Option<String>,
}

async fn list_param_causes(flow: &Flow, before: Value, after: Value) -> Vec<String> {
    let fixture = Fixture::new();
    fixture.run(flow).params(before).await.unwrap();
    list_causes(fixture.run(flow).params(after)).await
}

#[tokio::test]
async fn only_the_fields_of_a_params_type_are_parts() {
    let flow = build_flow(|flow| {
        flow.task("daily").inputs(input::params::<Day>()).run(async |params| Ok(params.day));
        flow.task("connect")
            .inputs(input::params::<Source>())
            .run(async |params| Ok(params.database.as_ref().map(|database| database.host.clone())));
    });
    let before = json!({ "day": 1, "region": "eu", "database": { "host": "a", "port": 1 } });
    let cases = [
        (json!({ "day": 1, "added": 0, "database": { "host": "a", "port": 2 } }), vec![]),
        (json!({ "day": 2, "database": { "host": "a" } }), vec!["daily: param: day"]),
        (json!({ "day": 1, "database": { "host": "b" } }), vec!["connect: param: database.host"]),
    ];
    for (after, expected) in cases {
        assert_eq!(list_param_causes(&flow, before.clone(), after).await, expected);
    }
}

#[tokio::test]
async fn a_map_of_params_changes_with_any_key() {
    let flow = build_flow(|flow| {
        flow.task("all")
            .inputs(input::context())
            .run(async |ctx| Ok(ctx.params::<HashMap<String, u8>>()?.len()));
    });
    assert_eq!(list_param_causes(&flow, json!({ "a": 1 }), json!({ "a": 2 })).await, ["all: param: a"]);
    assert_eq!(list_param_causes(&flow, json!({ "a": 1 }), json!({ "a": 1, "b": 1 })).await, ["all: params"]);
}

#[tokio::test]
async fn a_context_depends_only_on_the_params_that_it_read() {
    let flow = build_flow(|flow| {
        flow.task("reads").inputs(input::context()).run(async |ctx| Ok(ctx.params::<Day>()?.day));
        flow.task("ignores").add_succeeding();
        let has_database =
            |ctx: &flow_runtime::Context| ctx.params::<Source>().map(|params| params.database.is_some());
        flow.task("guarded").when(input::context(), has_database).run(async |()| Ok(()));
    });
    let before = json!({ "day": 1, "region": "eu", "database": { "port": 1 } });
    let cases = [
        (json!({ "day": 1, "database": { "port": 2 } }), vec![]),
        (json!({ "day": 2, "database": {} }), vec!["reads: param: day"]),
        (json!({ "day": 1 }), vec!["guarded: param: database.host"]),
    ];
    for (after, expected) in cases {
        assert_eq!(list_param_causes(&flow, before.clone(), after).await, expected);
    }

    let fixture = Fixture::new();
    fixture.run(&flow).params(json!({ "day": 1 })).await.unwrap();
    fixture.run(&flow).params(json!({ "day": 1, "region": "us" })).await.unwrap();
    let report = fixture.run(&flow).params(before).await.unwrap();
    assert_eq!(report.task_by_id("guarded").unwrap().attempts, 1, "a skipped task is decided again");
    assert_eq!(
        list_causes(fixture.run(&flow).params(json!({ "day": 2, "database": {} }))).await,
        ["reads: param: day"]
    );
}

/// `before` runs first, and then `read` returns the text of `path`. `last` fails.
fn build_reader(path: &Path, before: impl Fn(&Path) + Send + Sync + 'static) -> Flow {
    let [first_path, second_path] = [path, path].map(Path::to_owned);
    build_flow(|flow| {
        flow.task("before").run_blocking(move |()| {
            before(&first_path);
            Ok(())
        });
        let read = flow.task("read").depends_on("before").reads(path.to_str().unwrap());
        read.run_blocking(move |()| Ok(fs::read_to_string(&second_path).ok()));
        flow.task("last").depends_on("read").add_traced(false);
    })
}

#[tokio::test]
async fn a_file_is_compared_with_the_content_that_the_attempt_saw() {
    let fixture = Fixture::new();
    let path = fixture.directory.path().join("rates.csv");
    let expected = [format!("read: file: {}", path.display())];
    fs::write(&path, "at the start").unwrap();
    let flow = build_reader(&path, |path| fs::write(path, "at the attempt").unwrap());
    await_report(fixture.run(&flow)).await;
    assert!(list_causes(fixture.run(&flow)).await.is_empty());

    fs::write(&path, "at the start").unwrap();
    for _ in 0..2 {
        assert_eq!(list_causes(fixture.run(&flow)).await, expected, "a refused resume records nothing");
    }
    fs::write(&path, "at the attempt").unwrap();
    assert!(list_causes(fixture.run(&flow)).await.is_empty());
    fs::remove_file(&path).unwrap();
    assert_eq!(list_causes(fixture.run(&flow)).await, expected);
}

#[tokio::test]
async fn keep_accepts_only_the_content_that_it_compared() {
    let fixture = Fixture::new();
    let path = fixture.directory.path().join("rates.csv");
    let expected = [format!("read: file: {}", path.display())];
    let flow = build_reader(&path, |_| ());
    await_report(fixture.run(&flow)).await;
    fs::write(&path, "1").unwrap();
    assert_eq!(list_causes(fixture.run(&flow)).await, expected, "the attempt saw no file");

    await_report(fixture.run(&flow).on_change(OnChange::Keep)).await;
    for _ in 0..2 {
        assert!(list_causes(fixture.run(&flow)).await.is_empty());
    }
    fs::write(&path, "2").unwrap();
    assert_eq!(list_causes(fixture.run(&flow)).await, expected);
    let report = await_report(fixture.run(&flow).on_change(OnChange::Rerun)).await;
    assert_eq!(report.output_by_id("read"), Some(&Some("2".to_owned())));
    let record = fixture.load_record();
    assert_eq!(index_units(&record)["read"].causes, [format!("file: {}", path.display())]);
    assert!(list_causes(fixture.run(&flow)).await.is_empty());
}

#[tokio::test]
async fn an_edit_during_the_attempt_is_a_change_unless_the_flow_writes_the_file() {
    for declares_write in [false, true] {
        let fixture = Fixture::new();
        let path = fixture.directory.path().join("counter").to_str().unwrap().to_owned();
        let flow = build_flow(|flow| {
            let task = flow.task("edit").reads(&path);
            let task = if declares_write { task.writes(&path) } else { task };
            task.run_blocking(move |()| Ok(fs::write(&path, "1")?));
        });
        fixture.run(&flow).await.unwrap();
        assert_eq!(list_causes(fixture.run(&flow)).await.len(), usize::from(!declares_write));
    }
}

#[tokio::test]
async fn the_input_order_the_rule_and_the_condition_of_a_closure_are_parts() {
    let build = |is_swapped: bool, rule: Rule, has_condition: bool| {
        build_flow(|flow| {
            let mut inputs = [("a", 5_i32), ("b", 3)]
                .map(|(id, value)| flow.task(id).run(async move |()| Ok(value)))
                .iter()
                .map(|task| task.optional())
                .collect::<Vec<_>>();
            inputs.rotate_left(usize::from(is_swapped));
            let task = flow.task("subtract").rule(rule).version(1);
            let task = if has_condition { task.when((), |()| true) } else { task };
            task.inputs(inputs).run(async |values| Ok(values[0].zip(values[1]).map(|(a, b)| a - b)));
        })
    };
    let fixture = Fixture::new();
    fixture.run(&build(false, Rule::AllDone, true)).await.unwrap();
    let cases = [
        (build(true, Rule::AllDone, true), "subtract: dependencies"),
        (build(false, Rule::NoneFailed, true), "subtract: definition: rule"),
        (build(false, Rule::AllDone, false), "subtract: definition: when"),
    ];
    for (flow, expected) in cases {
        assert_eq!(list_causes(fixture.run(&flow)).await, [expected]);
    }
}

#[tokio::test]
async fn another_stub_is_a_change() {
    let flow = build_flow(|flow| _ = flow.task("fetch").version(1).run(async |()| Ok(0_u32)));
    let fixture = Fixture::new();
    let stub_with_one = || fixture.run(&flow).stub_id("fetch", async |_| Ok(1_u32));
    stub_with_one().await.unwrap();
    assert!(list_causes(stub_with_one()).await.is_empty());
    assert_eq!(list_causes(fixture.run(&flow).stub_id("fetch", async |_| Ok(2_u32))).await, ["fetch: stub"]);
}

#[tokio::test]
async fn a_fingerprint_stays_short_and_shares_its_parts() {
    let flow = build_flow(|flow| {
        for index in 0..500 {
            flow.task(index).inputs(input::params::<HashMap<String, u8>>()).run(async |_| Ok(()));
        }
    });
    let params: HashMap<String, u8> = (0..200).map(|index| (format!("param_{index}"), 0)).collect();
    let fixture = Fixture::new();
    fixture.run(&flow).params(params).await.unwrap();
    let stored = flow_runtime::journal::Journal::load_run(&fixture.store, RUN_ID).unwrap().unwrap();
    let byte_count: usize = stored.tasks.iter().map(|(_, text)| text.as_ref().unwrap().len()).sum();
    assert!(byte_count < 500 * 64 + 200 * 64, "{byte_count} bytes");
}

#[tokio::test]
async fn a_cache_hit_is_compared_with_the_content_that_its_lookup_saw() {
    let fixture = Fixture::new();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("rates.csv");
    fs::write(&path, "1").unwrap();
    let flow = build_flow(|flow| {
        flow.task("read").cache().version(1).reads(path.to_str().unwrap()).run(async |()| Ok(()));
    });
    fixture.run(&flow).run_id("earlier").await.unwrap();
    assert!(fixture.run(&flow).await.unwrap().task_by_id("read").unwrap().cached);
    assert!(list_causes(fixture.run(&flow)).await.is_empty());
    fs::write(&path, "2").unwrap();
    assert_eq!(list_causes(fixture.run(&flow)).await, [format!("read: file: {}", path.display())]);
}

/// A journal that passes each fingerprint through `edit` before it is stored.
fn create_editing_journal(fixture: &Fixture, edit: fn(&str) -> String) -> HookedJournal {
    HookedJournal::new(&fixture.store, move |_, mut batch, commit| {
        let tasks = batch.header.iter_mut().flat_map(|header| &mut header.tasks);
        tasks.for_each(|task| task.fingerprint = edit(&task.fingerprint));
        commit(batch)
    })
}

#[tokio::test]
async fn another_executable_changes_only_the_closures_without_a_version() {
    let flow = build_flow(|flow| {
        flow.task("opaque").run(async |()| Ok(()));
        flow.task("versioned").version(1).run(async |()| Ok(()));
    });
    let replace_digest = |text: &str| match text.split_once(r#""executable","","#) {
        Some((before, after)) => {
            format!(r#"{before}"executable","",7{}"#, &after[after.find(']').unwrap()..])
        }
        None => text.to_owned(),
    };
    let fixture = Fixture::new();
    fixture.run(&flow).journal(create_editing_journal(&fixture, replace_digest)).await.unwrap();
    assert_eq!(list_causes(fixture.run(&flow)).await, ["opaque: code: the executable"]);
}

#[tokio::test]
async fn a_context_that_format_1_stored_keeps_depending_on_every_param() {
    let flow = build_flow(|flow| {
        flow.task("first").add_succeeding();
        flow.task("last").add_traced(false);
    });
    let fixture = Fixture::new();
    let journal = create_editing_journal(&fixture, |text| text.split('+').next().unwrap().to_owned());
    await_report(fixture.run(&flow).params(json!({ "day": 1 })).journal(journal)).await;
    fixture.trace.take();
    // The first resume that starts replaces the format-1 fingerprints.
    for _ in 0..3 {
        assert_eq!(list_causes(fixture.run(&flow).params(json!({ "day": 2 }))).await, ["first: param: day"]);
        await_report(fixture.run(&flow)).await;
        assert_eq!(fixture.trace.take(), ["last"]);
    }
}
