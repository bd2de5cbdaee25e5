//! A store written in format version 1 must stay readable, and resumable.
//!
//! `version-1.db` holds a failed run of the flow below, so it pins the schema, the encoding of
//! outputs and the fingerprints. Neither the file nor the tasks may change.

use std::collections::BTreeMap;

use flow_runtime::{Params, RunStatus, State, flow, task};
use flow_store::Store;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Part {
    number: u128,
    limit: Option<Option<f64>>,
    cells: BTreeMap<(u8, u8), String>,
}

#[derive(Serialize, Deserialize)]
struct Rate {
    #[serde(rename = "per cent")]
    percent: u32,
}

struct Mended(bool);

#[task(version = "3", tag = "eu")]
async fn parts(count: Params<u8>) -> Vec<Part> {
    let part = |number| Part { number, limit: Some(None), cells: [((1, 2), "\"é\"\n".to_owned())].into() };
    (1..=u128::from(*count)).map(part).collect()
}

#[task(depends_on = [parts], when = |parts: &[Part]| !parts.is_empty())]
fn rate() -> Rate {
    Rate { percent: 200 }
}

#[task(for_each = parts, depends_on = [rate], retries = 1, retry_delay = "1ms")]
async fn price(parts: &Part, rate: &Rate, mended: State<Mended>) -> Result<u128, String> {
    match parts.number {
        2 if !mended.0 => Err("no price".into()),
        number => Ok(number * u128::from(rate.percent)),
    }
}

#[task(depends_on = [price])]
async fn total(price: &[u128]) -> u128 {
    price.iter().sum()
}

flow! { pinned { tasks: [parts, rate, price, total] } }

#[tokio::test]
async fn a_version_1_store_opens_and_its_run_resumes() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("journal.db"), include_bytes!("version-1.db")).unwrap();
    let store = Store::open(&directory).unwrap();
    let record = store.run(RUN_ID).unwrap();
    assert_eq!(
        (record.run.status, index_units(&record)["price[1]"].error.as_deref()),
        (RunStatus::Failed, Some("no price"))
    );

    let report = pinned().run().journal(store).state(Mended(true)).resume(RUN_ID).await.unwrap();
    assert_eq!(report.output::<total>(), Some(&1_200));
    assert_eq!(report.output::<parts>(), Some(&parts(Params::new(3)).await));
    assert_eq!(report.items("price").map(|item| item.attempts).collect::<Vec<_>>(), [1, 3, 1]);
    assert_eq!(report.tasks().map(|task| task.attempts).collect::<Vec<_>>(), [1, 1, 2, 1]);
}
