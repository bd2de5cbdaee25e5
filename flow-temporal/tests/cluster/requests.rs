//! A submission is carried out as it was made, or refused.

use std::collections::HashSet;
use std::time::Duration;

use flow_runtime::journal::OnChange;
use flow_runtime::{Flow, Runner, input};

use crate::support::TestCluster;

type Settings = (Option<f64>, Option<Option<u8>>, u128, HashSet<u8>);

#[derive(serde::Deserialize)]
struct Paging {
    limit: Option<u32>,
}

fn build_settings(limit: f64) -> Settings {
    (Some(limit), Some(None), u128::MAX, (0..50).collect())
}

fn build_flow(name: &str) -> Flow {
    let mut flow = Flow::builder();
    flow.name(name);
    flow.task("read").inputs(input::params::<Settings>()).run(async |settings| Ok((*settings).clone()));
    flow.task("other").run(async |()| Ok(()));
    flow.build().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_run_id_is_accepted_again_only_for_the_same_request() {
    let fixture = TestCluster::new().await;
    let flow = build_flow("nightly");
    let build_run = |flow: &Flow| flow.run().run_id("day").params(build_settings(f64::INFINITY));
    // There is no worker yet.
    fixture.cluster.submit(build_run(&flow)).await.unwrap();
    for (run, expected) in [
        (build_run(&build_flow("weekly")), "of another flow"),
        (build_run(&flow).params(build_settings(f64::NEG_INFINITY)), "with other params"),
        (build_run(&flow).deadline(Duration::from_secs(60)), "another `deadline`"),
        (build_run(&flow).on_change(OnChange::Rerun), "takes no `journal` or `on_change`"),
    ] {
        let error = fixture.cluster.submit(run).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let error = fixture.cluster.submit_loaded("nightly.yaml", build_run(&flow)).await.unwrap_err();
    assert!(error.to_string().contains("from another source"), "{error}");

    fixture.cluster.submit(build_run(&flow.only(["other"]).unwrap()).run_id("part")).await.unwrap();
    let error = fixture.cluster.submit(build_run(&flow).run_id("part")).await.unwrap_err();
    assert!(error.to_string().contains("another selection"), "{error}");

    let mut paged = Flow::builder();
    paged.task("read").inputs(input::params::<Paging>()).run(async |paging| Ok(paging.limit));
    let run = paged.build().unwrap().run().params(serde_json::json!({ "limt": 5 }));
    let error = fixture.cluster.submit(run).await.unwrap_err();
    assert!(error.to_string().contains("did you mean `limit`?"), "{error}");

    fixture.spawn_worker(Runner::default(), std::slice::from_ref(&flow));
    let report = fixture.run_to_end(build_run(&flow)).await;
    assert_eq!(report.output_by_id("read"), Some(&build_settings(f64::INFINITY)));
}
