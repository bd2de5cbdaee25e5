//! A run's params resume as they were given, and only a different value counts as a change.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;

use flow_runtime::{Flow, Params, RunError, flow, input, task};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::*;

/// The task `read` returns the `Debug` text of its `Params<T>`.
fn build_reader<T: DeserializeOwned + Debug + Send + Sync + 'static>() -> Flow {
    build_flow(|flow| {
        flow.task("read").inputs(input::params::<T>()).run(async |params| Ok(format!("{:?}", *params)));
    })
}

/// Asserts that a task reads `given` as `expected`, in the first run and after a resume.
async fn assert_read_as<T>(given: impl Serialize + Send + Sync + 'static, expected: T)
where
    T: DeserializeOwned + Debug + Send + Sync + 'static,
{
    let fixture = Fixture::new();
    let flow = build_reader::<T>();
    for run in [fixture.run(&flow).params(given), fixture.run(&flow).rerun("read")] {
        assert_eq!(run.await.unwrap().output_by_id("read"), Some(&format!("{expected:?}")));
    }
}

async fn is_changed<T>(first: T, second: T) -> bool
where
    T: Serialize + DeserializeOwned + Debug + Send + Sync + 'static,
{
    let fixture = Fixture::new();
    let flow = build_reader::<T>();
    fixture.run(&flow).params(first).await.unwrap();
    match fixture.run(&flow).params(second).await {
        Err(RunError::Changed(_)) => true,
        other => other.map(|_| false).unwrap(),
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Bound {
    Open,
    Below(f64),
    Between(f64, f64),
    Near { center: f32 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Ratio(f64);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Settings {
    #[serde(rename = "limit ($)")]
    limit: Option<f64>,
    ratio: Ratio,
    patch: Option<Option<u8>>,
    extremes: (u128, i128, i128),
    bounds: Vec<Bound>,
    by_shard: BTreeMap<u8, f64>,
    by_cell: BTreeMap<(u8, u8), Value>,
}

fn build_settings() -> Settings {
    Settings {
        limit: Some(f64::INFINITY),
        ratio: Ratio(f64::NAN),
        patch: Some(None),
        extremes: (u128::MAX, i128::MIN, i128::MAX),
        bounds: vec![
            Bound::Open,
            Bound::Below(f64::NEG_INFINITY),
            Bound::Between(-0.0, f64::INFINITY),
            Bound::Near { center: f32::NAN },
        ],
        by_shard: [(2, 0.1 + 0.2), (10, f64::INFINITY)].into(),
        by_cell: [((1, 2), json!({ "a": [null, 1] }))].into(),
    }
}

#[tokio::test]
async fn values_that_json_loses_resume_as_given() {
    assert_read_as(build_settings(), build_settings()).await;
    assert_read_as(Some(None::<u8>), Some(None::<u8>)).await;
    assert_read_as(None::<u8>, None::<u8>).await;
}

#[tokio::test]
async fn another_type_reads_some_of_the_fields() {
    #[derive(Debug, Deserialize)]
    #[expect(dead_code, reason = "only `Debug` reads the fields")]
    struct Subset {
        #[serde(rename = "limit ($)")]
        limit: Option<f64>,
        ratio: f64,
        patch: Option<Option<u8>>,
        extremes: (u128, i128, u128),
    }
    let extremes = (u128::MAX, i128::MIN, u128::MAX / 2);
    let expected = Subset { limit: Some(f64::INFINITY), ratio: f64::NAN, patch: Some(None), extremes };
    assert_read_as(build_settings(), expected).await;
    assert_read_as((Some(None::<u8>), Some(f64::INFINITY)), (None::<u8>, Some(f64::INFINITY))).await;
}

#[tokio::test]
async fn overriding_one_field_keeps_the_exact_values_of_the_others() {
    let fixture = Fixture::new();
    let flow = build_reader::<Settings>();
    fixture.run(&flow).params(build_settings()).await.unwrap();
    let run = flow_runtime::internal::override_params(
        fixture.run(&flow),
        [("ratio".to_owned(), "0.50".parse().unwrap())].into(),
    );
    let expected = format!("{:?}", Settings { ratio: Ratio(0.5), ..build_settings() });
    assert_eq!(run.rerun("read").await.unwrap().output_by_id("read"), Some(&expected));
}

#[tokio::test]
async fn only_a_different_value_is_a_change() {
    let build_set = || (0..50).collect::<HashSet<u32>>();
    let build_map = || (0..50).map(|key| (key, build_set())).collect::<HashMap<u32, _>>();
    assert!(!is_changed((build_set(), build_map()), (build_set(), build_map())).await);
    assert!(!is_changed(build_settings(), build_settings()).await);

    assert!(is_changed((build_set(), vec![1, 2]), (build_set(), vec![2, 1])).await);
    assert!(is_changed(vec![build_set(), HashSet::new()], vec![HashSet::new(), build_set()]).await);
    assert!(is_changed(None, Some(f64::INFINITY)).await);
    assert!(is_changed(f64::NAN, f64::INFINITY).await);
    assert!(is_changed(Some(None::<u8>), None).await);
}

#[tokio::test]
async fn params_that_were_stored_only_as_json_can_be_given_again() {
    let fixture = Fixture::new();
    let flow = build_reader::<(Option<f64>, u8)>();
    // This leaves the rows and fingerprints that the first release stored for `(Some(inf), 1)`.
    fixture.run(&flow).params(json!([null, 1])).await.unwrap();
    fixture.execute_sql("DELETE FROM outputs WHERE transition = -1");
    fixture.run(&flow).await.unwrap();
    let changed = fixture.run(&flow).params((Some(f64::INFINITY), 2_u8)).await;
    assert!(matches!(changed, Err(RunError::Changed(_))), "{changed:?}");
    for _ in 0..2 {
        let report = fixture.run(&flow).params((Some(f64::INFINITY), 1_u8)).await.unwrap();
        assert_eq!(report.task_by_id("read").unwrap().attempts, 1);
    }
}

#[tokio::test]
async fn params_that_read_back_as_another_value_are_refused() {
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Amount {
        Cents(u8),
        Euros(u64),
    }
    let fixture = Fixture::new();
    let flow = build_reader::<Amount>();
    let error = fixture.run(&flow).params(Amount::Euros(5)).await.unwrap_err();
    assert_contains(error, "the params cannot be stored: they read back as another value");
    assert!(fixture.store.run(RUN_ID).is_err());
    fixture.run(&flow).params(Amount::Cents(5)).await.unwrap();
}

#[tokio::test]
async fn params_of_a_task_function_are_compared_with_partial_eq_or_debug() {
    #[derive(PartialEq, Serialize, Deserialize)]
    struct Options {
        #[serde(skip)]
        dry_run: bool,
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Amount {
        Credit(u32),
        Debit(u32),
    }
    #[task]
    async fn delete(options: Params<Options>) -> bool {
        options.dry_run
    }
    #[task(when = |amounts: Params<Vec<Amount>>| !amounts.is_empty())]
    async fn book() {}
    flow! {
        cleanup { tasks: [delete] }
        booking { tasks: [book] }
    }
    const MISMATCH: &str = "they read back as another value";

    let fixture = Fixture::new();
    assert_contains(fixture.run(&cleanup()).params(Options { dry_run: true }).await.unwrap_err(), MISMATCH);
    fixture.run(&cleanup()).params(Options { dry_run: false }).await.unwrap();
    assert_contains(fixture.run(&cleanup()).params(Options { dry_run: true }).await.unwrap_err(), MISMATCH);
    let report = cleanup().run().params(Options { dry_run: true }).await.unwrap();
    assert_eq!(report.output::<delete>(), Some(&true), "a run without a journal stores nothing");

    let fixture = Fixture::new();
    fixture.run(&booking()).params(vec![Amount::Credit(3)]).await.unwrap();
    assert_contains(fixture.run(&booking()).params(vec![Amount::Debit(3)]).await.unwrap_err(), MISMATCH);
}

#[tokio::test]
async fn exact_numbers_resume_as_given() {
    let parse = |text: &str| text.parse::<flow_core::model::ExactJson>().unwrap();
    let id = 123_456_789_012_345_678_901_234_u128;
    let given = parse(&format!("[{id}, {id}, 12345678901234567.89, 1.10]"));
    assert_read_as(given.clone(), (id, id.to_string(), 12_345_678_901_234_568_f64, json!(1.1))).await;
    assert_read_as(given.clone(), given.clone()).await;
    assert!(!is_changed(given.clone(), given).await);
    assert!(is_changed(parse("1.1"), parse("1.10")).await);
    assert!(is_changed(parse("12345678901234567.89"), parse("12345678901234567.88")).await);
}
