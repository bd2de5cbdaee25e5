//! Params that would lose a value in the conversion to a task's type are refused before the run.

use flow_core::model::ExactJson;
use flow_runtime::{Context, Params, RunError, flow, task};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Args {
    dry_run: bool,
    ratio: f32,
    targets: Vec<Target>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    port: u16,
    weight: Option<f32>,
}

#[task]
async fn apply(args: Params<Args>) -> (bool, f32, Vec<(u16, Option<f32>)>) {
    (args.dry_run, args.ratio, args.targets.iter().map(|target| (target.port, target.weight)).collect())
}

flow! { deploy { tasks: [apply] } }

async fn get_refusal(params: impl serde::Serialize + Send + Sync + 'static) -> String {
    match deploy().run().params(params).await {
        Err(RunError::Refused(message)) => message,
        other => panic!("not refused: {other:?}"),
    }
}

#[tokio::test]
async fn a_misspelled_key_is_refused_at_any_depth() {
    #[derive(serde::Serialize)]
    struct Misspelled {
        dryrun: bool,
    }
    let expected = "no task reads the param `dryrun`: did you mean `dry_run`?";
    assert_eq!(get_refusal(json!({ "dryrun": true })).await, expected);
    assert_eq!(get_refusal(Misspelled { dryrun: true }).await, expected);
    let nested = json!({ "targets": [{ "port": 1 }, { "prot": 2 }] });
    assert_contains(get_refusal(nested).await, "`prot`: did you mean `port`?");
}

#[tokio::test]
async fn an_unread_key_is_accepted_unless_it_resembles_an_absent_field() {
    deploy().run().params(json!({ "comment": "weekly" })).await.unwrap();
    deploy().run().params(json!({ "ratio": 0.5, "ratios": [0.5] })).await.unwrap();
}

#[tokio::test]
async fn a_similar_key_is_accepted_if_another_task_can_read_it() {
    #[derive(Deserialize)]
    struct Other {
        targets: Value,
    }
    #[task]
    async fn by_type(other: Params<Other>) -> Value {
        other.targets.clone()
    }
    #[task]
    async fn by_context(_ctx: &Context) {}
    flow! {
        typed { tasks: [apply, by_type] }
        contextual { tasks: [apply, by_context] }
    }
    let params = json!({ "targets": [{ "prot": 2 }] });
    typed().run().params(params.clone()).await.unwrap();
    contextual().run().params(params).await.unwrap();
}

#[tokio::test]
async fn a_finite_number_that_overflows_f32_is_refused() {
    assert_contains(
        get_refusal(json!({ "ratio": 1e300 })).await,
        "`ratio`: 1e300 is out of range for an `f32`",
    );
    let nested = json!({ "targets": [{ "weight": -1e39 }] });
    assert_contains(get_refusal(nested).await, "`targets`: `weight`: -1e39 is out of range");
    let exact: ExactJson = format!(r#"{{"ratio": 1{}}}"#, "0".repeat(40)).parse().unwrap();
    assert_contains(get_refusal(exact).await, "out of range for an `f32`");
    assert!(deploy().check_param("ratio", &json!(1e300)).is_err());

    for ratio in [f32::MAX, f32::INFINITY] {
        let params = std::collections::BTreeMap::from([("ratio", f64::from(ratio))]);
        assert_eq!(deploy().run().params(params).await.unwrap().output::<apply>().unwrap().1, ratio);
    }
}
