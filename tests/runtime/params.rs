//! Validation of params before a run starts.

use std::collections::BTreeMap;

use flow_runtime::{Flow, Params, flow, input, task};
use serde::Deserialize;
use serde_json::json;

use crate::support::*;

#[derive(Deserialize)]
struct Args {
    day: String,
    #[serde(default, rename = "n", alias = "parts")]
    count: u8,
}

#[task]
async fn split(args: Params<Args>) -> String {
    args.day.repeat(args.count.into())
}

flow! { splitting { tasks: [split] } }

#[tokio::test]
async fn an_invalid_param_error_names_the_field() {
    let get_error_message = async |params| splitting().run().params(params).await.unwrap_err().to_string();
    assert_contains(
        &get_error_message(json!({ "day": "d", "n": -1 })).await,
        "do not fit: `n`: invalid value",
    );
    assert_contains(&get_error_message(json!({ "day": 1, "n": 1 })).await, "do not fit: `day`: invalid type");
    assert_contains(&get_error_message(json!({ "n": 1 })).await, "do not fit: missing field `day`");
}

#[test]
fn struct_params_list_their_fields_and_map_params_accept_any_name() {
    assert_eq!(splitting().param_names().unwrap(), ["day", "n", "parts"]);
    assert_eq!(splitting().check_param("parts", &json!(1)), Ok(()));
    let message = splitting().check_param("parts", &json!(300)).unwrap_err().to_string();
    assert_eq!(message, "the param `parts` does not fit: invalid value: integer `300`, expected u8");

    let mut flow = Flow::builder();
    flow.task("any").inputs(input::params::<BTreeMap<u8, u8>>()).run(async |_| Ok(()));
    let flow = flow.build().unwrap();
    assert!(flow.param_names().is_none() && flow.check_param("1", &json!(1)).is_ok());
}

#[test]
fn an_unselected_task_does_not_validate_params() {
    let mut flow = Flow::builder();
    flow.include::<split>();
    flow.task("other").run(async |()| Ok(()));
    assert_eq!(flow.build().unwrap().only(["other"]).unwrap().check_param("day", &json!(1)), Ok(()));
}
