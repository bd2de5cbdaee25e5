//! Runs on a cluster store the fingerprint of their flow. The expected value is from commit 9d190a1.

#[path = "../../src/fingerprint.rs"]
mod implementation;

use std::time::Duration;

use flow_runtime::{Flow, Grace, Quorum, Rule, Weight, input};
use serde_json::json;

const ESCAPED_TEXT: &str = "\"a\" 'b' \\ \n\t\0 é e\u{301} 日本 🦀 \u{200b}";

#[test]
fn the_fingerprint_of_a_flow_with_every_option_is_stable() {
    let mut inner = Flow::builder();
    inner.task("load").run_blocking(|()| Ok(()));
    inner.task("unlock").finally().run(async |()| Ok(()));

    let mut flow = Flow::builder();
    flow.pool("db", 3).pool(ESCAPED_TEXT, 1);
    let list = flow
        .task("list")
        .name(ESCAPED_TEXT)
        .tag("eu")
        .extra(json!({ "a": [null, true, -1, 2.0, 1e30, [], {}], ESCAPED_TEXT: ESCAPED_TEXT }))
        .version(ESCAPED_TEXT)
        .definition("digest")
        .retries(2)
        .retry_delay(Duration::from_micros(1_500))
        .backoff(2.0)
        .max_retry_delay(Duration::from_secs(90))
        .jitter(0.25)
        .timeout(Duration::from_millis(2_500))
        .deadline(Duration::from_secs(3_600))
        .cancel_grace(Duration::from_nanos(7))
        .cpu_cores(2)
        .memory_mb(512)
        .priority(9)
        .estimate(Duration::from_micros(40))
        .pool("db", 2)
        .reads("in.csv")
        .writes("out.csv")
        .run(async |()| Ok(vec![1_u32]));
    flow.task("items").version(2).inputs(list.each_at_least(Quorum::Percent(50.0))).run(async |_| Ok(()));
    let connection = flow.task("connect").transient().inputs(input::context()).run(async |_| Ok(1_u8));
    flow.task("query").inputs(connection).run(async |_| Ok(()));
    flow.task("branch").when(list, |list| !list.is_empty()).condition_label("x > 0").run(async |()| Ok(()));
    let rules = [
        Rule::AtLeast(Quorum::Count(1), Grace::For(Duration::from_secs(30))),
        Rule::AtLeast(Quorum::Percent(99.9), Grace::UntilDone),
        Rule::NoneFailed,
        Rule::AnyFailed,
        Rule::AllDone,
    ];
    for (index, rule) in rules.into_iter().enumerate() {
        flow.task(format!("rule \"é\" {index}"))
            .depends_on("list")
            .depends_on("items")
            .rule(rule)
            .run(async |()| Ok(()));
    }
    flow.task("nested").flow(&inner.build().unwrap());
    flow.task("cleanup").finally().allow_failure().run(async |()| Ok(()));
    let weight = Weight { data_size_mb: 1.5, priority: 2.0, latency_tolerance: Duration::from_millis(20) };
    flow.weighted_edge("list", "nested", weight).weighted_edge(
        "items",
        "nested",
        Weight { priority: 1e-7, ..weight },
    );

    assert_eq!(implementation::compute_fingerprint(&flow.build().unwrap()), "3a3a7fc92189a0c2");
}
