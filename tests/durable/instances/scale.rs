//! Time and memory for many instances.

use std::time::Instant;

use flow_runtime::{Flow, input};
use serde_json::json;

use super::Source;
use crate::support::*;

/// Runs `FLOW_ITEM_COUNT` items, by default 1,000, of which the last fails. Then resumes, and prints both durations.
#[tokio::test]
async fn many_instances_run_and_resume() {
    let item_count: u32 = std::env::var("FLOW_ITEM_COUNT").map_or(1_000, |count| count.parse().unwrap());
    let fixture = Fixture::new();
    for failing_size in [item_count - 1, item_count] {
        let mut inner = Flow::builder();
        let fetch = inner.task("fetch").inputs(input::params::<Source>()).run(async |source| Ok(source.size));
        let parse = inner.task("parse").inputs(fetch).run(async |size| Ok(*size));
        let load = inner.task("load").inputs(parse);
        let load =
            load.run(async move |size| if *size == failing_size { Err("boom".into()) } else { Ok(*size) });
        let mut flow = Flow::builder();
        let sources = flow.task("sources");
        let sources = sources
            .run(async move |()| Ok(Vec::from_iter((0..item_count).map(|size| json!({ "size": size })))));
        let all = flow.task("all").calls(&inner.build_with_output(load).unwrap()).for_each(sources).add();
        let start = Instant::now();
        let report = await_report(fixture.run(&flow.build().unwrap())).await;
        println!("{item_count} items: {} after {:?}", report.status(), start.elapsed());
        let expected = (failing_size == item_count).then(|| Vec::from_iter(0..item_count));
        assert_eq!(report.output_of(all), expected.as_ref());
        assert_eq!(report.task_by_id("all[0]/load").unwrap().attempts, 1);
    }
}
