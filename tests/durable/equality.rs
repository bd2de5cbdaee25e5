//! An output that would decode as another value fails its task, even if both serialize identically.

use std::borrow::Cow;
use std::collections::{BinaryHeap, HashMap, HashSet};

use flow_runtime::{Flow, RunReport, flow, task};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::*;

const MISMATCH: &str = "reads back as another value";

/// Only `PartialEq` and the discriminant distinguish these variants.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Payment {
    Charge(f64),
    Refund(f64),
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Cached {
    #[serde(skip)]
    row_count: u32,
}

fn get_error(report: &RunReport, id: &str) -> String {
    report.task_by_id(id).unwrap().error.map(|error| format!("{error:#}")).unwrap_or_default()
}

async fn get_builder_error<T: Serialize + DeserializeOwned + Clone + Send + Sync + 'static>(
    value: T,
) -> String {
    let flow: Flow = build_flow(|flow| _ = flow.task("make").run_blocking(move |()| Ok(value.clone())));
    let fixture = Fixture::new();
    get_error(&await_report(fixture.run(&flow)).await, "make")
}

#[tokio::test]
async fn a_task_function_is_checked_with_partial_eq() {
    #[task]
    async fn refunds() -> Vec<Payment> {
        vec![Payment::Charge(1.0), Payment::Refund(500.0)]
    }
    #[task]
    async fn charges() -> Vec<Payment> {
        vec![Payment::Charge(500.0), Payment::Charge(f64::NAN), Payment::Charge(-f64::NAN)]
    }
    #[task]
    async fn skipped_field() -> Cached {
        Cached { row_count: 7 }
    }
    #[task]
    async fn default_field() -> Cached {
        Cached { row_count: 0 }
    }
    #[task]
    async fn amounts() -> Vec<f64> {
        vec![f64::NAN, -500.0, 500.0]
    }
    #[task(for_each = amounts, min_success = 1)]
    async fn payments(amounts: &f64) -> (Payment,) {
        (if *amounts < 0.0 { Payment::Refund(-amounts) } else { Payment::Charge(*amounts) },)
    }
    flow! { checked { tasks: [refunds, charges, skipped_field, default_field, amounts, payments] } }

    let fixture = Fixture::new();
    let report = await_report(fixture.run(&checked())).await;
    assert_contains(get_error(&report, "refunds"), MISMATCH);
    assert_contains(get_error(&report, "skipped_field"), MISMATCH);
    assert!(report.output::<charges>().is_some() && report.output::<default_field>().is_some());
    let completed: Vec<bool> = report.output::<payments>().unwrap().iter().map(Option::is_some).collect();
    assert_eq!(completed, [true, false, true]);
}

#[tokio::test]
async fn debug_decides_if_partial_eq_is_absent_or_undecided() {
    #[derive(Debug, Default, Serialize, Deserialize)]
    struct Index {
        by_name: HashMap<String, HashSet<u32>>,
        queue: BinaryHeap<u32>,
        #[serde(skip)]
        #[expect(dead_code, reason = "only `Debug` reads the field")]
        cache: Option<u32>,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Mean {
        value: f64,
        #[serde(skip)]
        row_count: u32,
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Trade {
        UsdEur(u32),
        EurUsd(u32),
    }
    #[task]
    async fn empty_cache() -> Index {
        let by_name = (0..30).map(|key| (format!("}}, \"{key}"), (0..key).collect())).collect();
        Index { by_name, queue: (0..30).collect(), cache: None }
    }
    #[task]
    async fn filled_cache() -> Index {
        Index { cache: Some(9), ..Index::default() }
    }
    #[task]
    async fn nan() -> Mean {
        Mean { value: -f64::NAN, row_count: 0 }
    }
    #[task]
    async fn nan_and_skipped_field() -> Mean {
        Mean { value: f64::NAN, row_count: 9 }
    }
    #[task]
    async fn nested_variant() -> Vec<Trade> {
        vec![Trade::UsdEur(3), Trade::EurUsd(3)]
    }
    flow! { checked { tasks: [empty_cache, filled_cache, nan, nan_and_skipped_field, nested_variant] } }

    let fixture = Fixture::new();
    let report = await_report(fixture.run(&checked())).await;
    assert!(report.output::<empty_cache>().is_some() && report.output::<nan>().is_some());
    for task_id in ["filled_cache", "nan_and_skipped_field", "nested_variant"] {
        assert_contains(get_error(&report, task_id), MISMATCH);
    }
}

#[tokio::test]
async fn partial_eq_overrides_debug() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Memoized(u32, #[serde(skip)] Option<u32>);
    impl PartialEq for Memoized {
        fn eq(&self, other: &Self) -> bool {
            self.0 == other.0
        }
    }
    #[task]
    async fn square() -> Memoized {
        Memoized(3, Some(9))
    }
    flow! { checked { tasks: [square] } }
    let fixture = Fixture::new();
    assert_eq!(fixture.run(&checked()).await.unwrap().output::<square>().unwrap().1, Some(9));
}

#[tokio::test]
async fn a_closure_is_checked_by_discriminant_and_struct_name() {
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Inline {
        Charge { amount: u32 },
        Refund { amount: u32 },
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Charge {
        amount: u32,
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Refund {
        amount: u32,
    }
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Wrapped {
        Charge(Charge),
        Refund(Refund),
    }
    assert_contains(get_builder_error(Payment::Refund(500.0)).await, MISMATCH);
    assert_contains(get_builder_error(vec![Wrapped::Refund(Refund { amount: 500 })]).await, MISMATCH);
    assert_eq!(get_builder_error(Payment::Charge(500.0)).await, "");
    assert_eq!(get_builder_error(vec![Inline::Charge { amount: 500 }]).await, "");
    assert_eq!(get_builder_error(Cow::Borrowed("text")).await, "");
    assert_contains(get_builder_error(Inline::Refund { amount: 500 }).await, MISMATCH);
}
