//! A resumed value equals the original, or its task fails at once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;

use flow_runtime::{Flow, TaskStatus};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::*;

trait Data: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Clone + Send + Sync + 'static> Data for T {}

/// `make` returns the value, and `read` passes it on unless it is broken.
fn build_value_flow<T: Data>(value: T, is_fixed: bool) -> Flow {
    build_flow(|flow| {
        let make = flow.task("make").retries(3).run_blocking(move |()| Ok(value.clone()));
        let read = flow.task("read").transient().inputs(make);
        read.run(async move |value| if is_fixed { Ok(value.clone()) } else { Err("broken".into()) });
    })
}

/// The value as a dependent gets it after a resume.
async fn read_after_resume<T: Data>(value: &T) -> T {
    let fixture = Fixture::new();
    let first =
        await_report(fixture.run(&build_value_flow(value.clone(), false))).await.task_by_id("make").unwrap();
    assert_eq!(first.status, TaskStatus::Completed, "{}: {:?}", std::any::type_name::<T>(), first.error);
    let report = fixture.run(&build_value_flow(value.clone(), true)).await.unwrap();
    assert_eq!(report.task_by_id("make").unwrap().attempts, 1);
    report.output_by_id::<T>("read").unwrap().clone()
}

/// `Debug` tells NaN, `-0.0` and every digit apart.
async fn assert_round_trip<T: Data + Debug>(value: T) {
    assert_eq!(format!("{:?}", read_after_resume(&value).await), format!("{value:?}"));
}

async fn get_store_error<T: Data>(value: T) -> String {
    let fixture = Fixture::new();
    let task = await_report(fixture.run(&build_value_flow(value, true))).await.task_by_id("make").unwrap();
    assert_eq!((task.status, task.attempts), (TaskStatus::Failed, 1));
    format!("{:#}", task.error.unwrap())
}

fn list_floats() -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(1);
    let edges = [0.1 + 0.2, -0.0, 5e-324, f64::MAX, 1e21, 1.0, 0.1, f64::from(0.1_f32), 16_777_217.0];
    let singles: Vec<_> = (0..300).map(|_| f64::from(rng.f32())).collect();
    let random = (0..300).map(|_| f64::from_bits(rng.u64(..)));
    random.filter(|float| float.is_finite()).chain(edges).chain(singles).collect()
}

#[tokio::test]
async fn numbers_options_maps_and_text_survive() {
    assert_round_trip((f64::NAN, f32::NAN, f64::INFINITY, f64::NEG_INFINITY, Some(f64::NAN))).await;
    assert_round_trip(list_floats()).await;
    assert_round_trip((u128::MAX, i128::MIN, u64::MAX, i64::MIN)).await;
    assert_round_trip([None, Some(None), Some(Some(()))]).await;
    assert_round_trip(BTreeMap::from([((1, "a".to_owned()), 'x'), ((2, String::new()), '\'')])).await;
    assert_round_trip(("\"\\\0\r\n\u{feff}é🦀 // /* json:".to_owned(), (), Vec::<u8>::new(), HOUR)).await;
    let unordered: HashMap<_, _> = (0..100).map(|key| ((key, key), key)).collect();
    assert_eq!(read_after_resume(&unordered).await, unordered);
}

#[tokio::test]
async fn json_values_survive_to_the_depth_that_serde_json_parses() {
    assert_round_trip(
        json!({ "a b": [null, true, -1, u64::MAX, i64::MIN, "", {}, [], [[]]], "f": list_floats() }),
    )
    .await;
    assert_round_trip([None, Some(Value::Null)]).await;
    assert_round_trip((0..127).fold(json!(1), |inner, _| json!({ "a": inner }))).await;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Inner {
    count: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<Option<String>>,
    #[serde(rename = "unit-price")]
    price: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Plain {
    Unit,
    New(u8),
    Pair(u8, u8),
    Fields { inner: Inner },
}

fn list_plain_variants() -> Vec<Plain> {
    vec![Plain::Unit, Plain::New(1), Plain::Pair(1, 2), Plain::Fields { inner: Inner::default() }]
}

#[tokio::test]
async fn serde_attributes_survive() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        inner: Inner,
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
    }
    macro_rules! tagged {
        ($($how:tt)*) => {{
            #[derive(Clone, Debug, Serialize, Deserialize)]
            #[serde($($how)*)]
            enum Tagged { Unit, New(Inner), Fields { plain: Vec<Plain>, ratio: Vec<f64> } }
            let inner = Inner { note: Some(None), price: f64::NAN, count: 1 };
            assert_round_trip([Tagged::Unit, Tagged::New(inner)]).await;
            assert_round_trip(Tagged::Fields { plain: list_plain_variants(), ratio: list_floats() }).await;
        }};
    }
    assert_round_trip(list_plain_variants()).await;
    for note in [None, Some(None), Some(Some("a".to_owned()))] {
        let inner = Inner { count: u64::MAX, note, price: 0.1 + 0.2 };
        assert_round_trip(inner.clone()).await;
        assert_round_trip(Flat { inner, rest: BTreeMap::from([("x y".to_owned(), json!([1, null]))]) }).await;
    }
    tagged!(tag = "type");
    tagged!(tag = "type", content = "data");
    tagged!(untagged);
}

#[tokio::test]
async fn values_that_json_would_alter_survive() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Text(String),
        Single(f32),
        Keyed(BTreeMap<u32, bool>),
    }
    assert_round_trip([Loose::Text("1".into()), Loose::Single(0.1), Loose::Single(f32::INFINITY)]).await;
    assert_round_trip(Loose::Keyed(BTreeMap::from([(1, true)]))).await;
    assert_round_trip((-0.0_f32, f32::MIN_POSITIVE, f32::MAX, 7.038_531e-26_f32, 1e-45_f32)).await;
    assert_round_trip((Some(()), Some(Value::Null), json!([1.0, 1, -0.0]))).await;
    assert_round_trip((BTreeMap::from([(Some(1), 1), (None, 2)]), BTreeMap::from([(u128::MAX, 'a')]))).await;
    assert_round_trip(std::ffi::CString::new([1, 255]).unwrap()).await;
    let set: HashSet<_> = (0..100).collect();
    assert_eq!(read_after_resume(&set).await, set);
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Renamed {
    #[serde(rename = "Unit price ($)")]
    price: Option<f64>,
}

#[tokio::test]
async fn a_field_may_have_any_name() {
    assert_round_trip(
        list_floats().into_iter().map(|price| Renamed { price: Some(price) }).collect::<Vec<_>>(),
    )
    .await;
}

#[tokio::test]
async fn what_cannot_be_stored_fails_its_task_at_once_and_is_not_retried() {
    #[derive(Clone, Serialize, Deserialize)]
    struct NoDefault {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        list: Vec<u8>,
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct OneWay {
        #[serde(skip_deserializing)]
        count: u8,
    }
    assert_contains(
        get_store_error(NoDefault { list: Vec::new() }).await,
        "cannot be stored: it cannot be read back",
    );
    assert_contains(get_store_error(OneWay { count: 1 }).await, "reads back as another value");
    assert_contains(get_store_error(Renamed { price: Some(f64::NAN) }).await, "Unit price");
    assert_contains(
        get_store_error((0..400).fold(json!(1), |inner, _| json!([inner]))).await,
        "nested too deeply",
    );
}

#[tokio::test]
async fn an_output_that_no_longer_decodes_is_an_error_that_names_its_task() {
    let fixture = Fixture::new();
    fixture.run(&build_value_flow("text".to_owned(), false)).await.unwrap_err();
    assert_contains(
        fixture.run(&build_value_flow(7, true)).await.unwrap_err(),
        "the stored output of `make` cannot be read",
    );
    assert_eq!(
        fixture.run(&build_value_flow(7, true)).rerun("make").await.unwrap().output_by_id("read"),
        Some(&7)
    );
}

#[tokio::test]
async fn an_output_that_was_altered_or_lost_is_an_error_too() {
    #[flow_runtime::task]
    async fn rows(row_count: flow_runtime::Params<u32>) -> Vec<u32> {
        (0..*row_count).collect()
    }
    flow_runtime::flow! { lone { tasks: [rows] } }
    for (row_count, damage) in [
        (1_000_u32, "UPDATE outputs SET chunk = CAST('[]' AS BLOB) WHERE transition >= 0"),
        (1_000, "DELETE FROM outputs"),
        (3, "UPDATE segments SET outputs = unhex(replace(hex(outputs), hex('1'), hex('7')))"),
        (3, "UPDATE segments SET outputs = x'', outputs_checksum = 0"),
    ] {
        let fixture = Fixture::new();
        fixture.run(&lone()).params(row_count).await.unwrap();
        fixture.execute_sql(damage);
        let error = format!("{:#}", fixture.run(&lone()).await.unwrap().try_output::<rows>().unwrap_err());
        assert_contains(&error, "the stored output of `rows` cannot be read");
        assert_contains(&error, "is damaged");
    }
}

async fn assert_large_round_trip(bytes: usize) {
    let text = "a \"b\"\\é\n".repeat(bytes / 9);
    assert!(read_after_resume(&text).await == text);
    let blob: Vec<u8> = (0..bytes / 4).map(|byte| byte as u8).collect();
    assert!(read_after_resume(&blob).await == blob);
    let rows: Vec<_> = (0..bytes / 40).map(|id| (id, id as f64 / 7.0, format!("row {id}"))).collect();
    assert!(read_after_resume(&rows).await == rows);
}

#[tokio::test]
async fn outputs_of_a_megabyte_survive() {
    assert_large_round_trip(1 << 20).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn outputs_of_200_megabytes_survive() {
    assert_large_round_trip(200 << 20).await;
}

#[tokio::test]
async fn a_value_that_json_keeps_is_stored_once() {
    let fixture = Fixture::new();
    let value = json!({ "json:": [1, "json:2".repeat(1_000)] });
    fixture.run(&build_value_flow(value.clone(), true)).await.unwrap();
    assert_eq!(fixture.load_record().tasks[0].output, value);
    let db = rusqlite::Connection::open(fixture.get_journal_path()).unwrap();
    assert_eq!(db.query_row("SELECT count(*) FROM outputs", [], |row| row.get(0)), Ok(1));
}
