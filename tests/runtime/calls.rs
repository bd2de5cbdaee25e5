//! Flows as functions, through `flow!` and the builder.

use flow_runtime::{Context, Flow, Params, Quorum, TypedFlow, flow, input, registry, task};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::*;

#[derive(Serialize, Deserialize)]
struct Source {
    region: String,
}

#[derive(Deserialize)]
struct Scale {
    #[serde(default)]
    extra_rows: u64,
}

fn create_source(region: &str) -> Source {
    Source { region: region.to_owned() }
}

#[task]
async fn download(source: Params<Source>) -> Result<String, String> {
    sleep_secs(1).await;
    if source.region == "down" { Err("unreachable".to_owned()) } else { Ok(source.region.clone()) }
}

#[task(depends_on = [download])]
async fn count_rows(download: &str, scale: Params<Scale>) -> u64 {
    download.len() as u64 + scale.extra_rows
}

#[task]
async fn latest_source() -> Source {
    create_source("asia")
}

#[task]
async fn sources() -> Vec<Source> {
    ["a", "down", "abc"].map(create_source).into()
}

#[task]
async fn good_sources() -> [Source; 2] {
    ["a", "abc"].map(create_source)
}

#[task(depends_on = [import_eu, import_latest, import_all, import_good])]
async fn merge(
    import_eu: &u64,
    import_latest: &u64,
    import_all: &[Option<u64>],
    import_good: &[u64],
) -> String {
    format!("{import_eu} {import_latest} {import_all:?} {import_good:?}")
}

#[task(for_each = import_good)]
async fn double(import_good: &u64) -> u64 {
    import_good * 2
}

const EXTRA_ROWS: u64 = 100;

flow! {
    pub import { tasks: [download, count_rows], output: count_rows }
    import_eu { calls: import, params: { region: "eu", extra_rows: EXTRA_ROWS } }
    import_latest { calls: import, params_from: latest_source }
    import_all { calls: import, for_each: sources, min_success: 60% }
    import_good { calls: import, for_each: good_sources, params: { extra_rows: 20 } }
    import_nightly {
        tasks: [latest_source, sources, good_sources, import_eu, import_latest, import_all, import_good, merge, double],
        output: merge,
    }
}

#[tokio::test(start_paused = true)]
async fn each_call_has_its_own_params_and_a_typed_output() {
    let report = import_nightly().run().params(json!({ "extra_rows": 10, "region": "us" })).await.unwrap();
    assert_eq!(report.output::<merge>().unwrap(), "102 14 [Some(11), None, Some(13)] [21, 23]");
    assert_eq!(report.output::<import_eu>(), Some(&102));
    assert_eq!(report.output::<import_all>(), Some(&vec![Some(11), None, Some(13)]));
    assert_eq!(report.output::<double>(), Some(&vec![42, 46]));
    assert_eq!(report.duration(), secs(1));
}

#[tokio::test(start_paused = true)]
async fn the_builder_makes_the_same_calls() {
    let import = TypedFlow::of::<import>();
    let mut flow = Flow::builder();
    let latest = flow.include::<latest_source>();
    let list = flow.include::<sources>();
    let eu = flow.task("eu").calls(&import).params(create_source("eu")).add();
    let from = flow.task("from").calls(&import).params_from(latest).add();
    let all = flow.task("all").calls(&import).for_each(list).min_success(Quorum::Count(2)).add();
    let sum = flow.task("sum").inputs((eu, from, all));
    let sum = sum.run(async |(eu, from, all)| Ok(eu + from + all.iter().flatten().sum::<u64>()));
    let inner = flow.build_with_output(sum).unwrap();

    let mut flow = Flow::builder();
    let total = flow.task("total").calls(&inner).params(json!({ "extra_rows": 10 })).add();
    assert_eq!(flow.build().unwrap().run().await.unwrap().output_of(total), Some(&50));
}

#[task(depends_on = [import])]
async fn read_listed_flow(import: &u64) -> u64 {
    *import
}

#[task]
async fn touch() {}

#[task(depends_on = [touch_only, touch_each])]
async fn count_touches(touch_only: &(), touch_each: &[()]) -> usize {
    let () = touch_only;
    touch_each.len()
}

flow! {
    touch_only { tasks: [touch] }
    touch_each { calls: touch_only, for_each: good_sources }
    listed_flows { tasks: [import, read_listed_flow, good_sources, touch_only, touch_each, count_touches] }
}

#[tokio::test(start_paused = true)]
async fn a_listed_flow_gives_its_output_or_unit() {
    let report = listed_flows().run().params(create_source("eu")).await.unwrap();
    assert_eq!((report.output::<read_listed_flow>(), report.output::<count_touches>()), (Some(&2), Some(&2)));
}

#[task]
async fn fail_once(ctx: &Context) -> Result<u32, &'static str> {
    if ctx.attempt() == 1 { Err("the first attempt fails") } else { Ok(ctx.attempt()) }
}

flow! {
    flaky { tasks: [fail_once], output: fail_once }
    retried { calls: flaky, retries: 1, retry_delay: "5s" }
    timed_out { calls: import, params: { region: "eu" }, timeout: "500ms", allow_failure: true }
    not_asia {
        calls: import,
        params_from: latest_source,
        depends_on: [retried],
        when: |latest_source: &Source, retried: &u32| latest_source.region != "asia" && *retried == 2,
    }
    call_options { tasks: [retried, timed_out, latest_source, not_asia] }
}

#[tokio::test(start_paused = true)]
async fn a_call_takes_retries_a_timeout_and_a_condition() {
    let report = call_options().run().await.unwrap();
    assert_eq!(report.output::<retried>(), Some(&2));
    assert_eq!(report.output::<timed_out>(), None);
    assert_eq!(report.format_history("not_asia"), "skipped 5");
}

flow! {
    misspelt { calls: import, params: { regoin: "eu" } }
    misspelt_optional { calls: import, for_each: sources, params: { extra_row: 1 } }
    unread { calls: import, params: { region: "eu", colour: [1, { shade: null }] } }
    mistyped { calls: import, params: { region: 7 } }
    incomplete { calls: import, params: { extra_rows: 1 } }
    wrong_params { tasks: [sources, misspelt, misspelt_optional, unread, mistyped, incomplete] }
}

#[tokio::test(start_paused = true)]
async fn wrong_fixed_params_are_refused_before_the_run_with_one_message_each() {
    let error = wrong_params().run().start().err().unwrap().to_string();
    let expected = [
        "`misspelt` sets the param `regoin`, which no task of the called flow reads: did you mean `region`?",
        "`misspelt_optional` sets the param `extra_row`, which no task of the called flow reads: did you mean `extra_rows`?",
        "`unread` sets the param `colour`, which no task of the called flow reads: they read `extra_rows`, `region`",
        "`mistyped` sets the param `region`, which does not fit",
        "missing field `region`",
    ];
    assert!(expected.iter().all(|message| error.contains(message)), "{error}");
    assert_eq!(error.matches("missing field").count(), 1, "{error}");
}

#[tokio::test(start_paused = true)]
async fn an_item_that_does_not_fit_fails_only_its_own_instance() {
    let mut flow = Flow::builder();
    let items = flow.task("items").run(async |()| Ok([json!({ "region": "eu" }), json!({ "name": "us" })]));
    let all = flow
        .task("all")
        .calls(&TypedFlow::of::<import>())
        .for_each(items)
        .min_success(Quorum::Count(1))
        .add();
    let report = flow.build().unwrap().run().await.unwrap();
    assert_eq!(report.output_of(all), Some(&vec![Some(2), None]));
}

#[tokio::test(start_paused = true)]
async fn an_item_that_is_not_a_map_is_the_whole_params() {
    let mut square = Flow::builder();
    let result = square.task("square").inputs(input::params::<u32>()).run(async |number| Ok(number.pow(2)));
    let square = square.build_with_output(result).unwrap();
    let mut flow = Flow::builder();
    let numbers = flow.task("numbers").run(async |()| Ok([2_u32, 3]));
    let squares = flow.task("squares").calls(&square).for_each(numbers).add();
    let report = flow.build().unwrap().run().params(json!({ "day": 1 })).await.unwrap();
    assert_eq!(report.output_of(squares), Some(&vec![4, 9]));
}

#[test]
fn a_call_is_neither_a_task_nor_a_flow_of_the_registry() {
    assert!(registry::task("import_eu").is_err() && registry::flow("import_eu").is_err());
    assert!(registry::flow("import_nightly").is_ok());
}

#[test]
fn a_diagram_shows_calls_and_outputs() {
    let diagram = import_nightly().to_mermaid();
    let expected = [
        "[\"import_all, for each item\"]",
        "import_eu/count_rows<br>output",
        "merge<br>output",
        "min_success 60",
    ];
    assert!(expected.iter().all(|text| diagram.contains(text)), "{diagram}");
}
