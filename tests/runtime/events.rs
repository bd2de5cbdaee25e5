//! The stream of a run's transitions.

use flow_runtime::{Context, Event, Flow, flow, task};
use serde_json::json;

use crate::support::*;

#[task(retries = 1)]
async fn fetch(ctx: &Context) -> Result<(), String> {
    Err(format!("reset {}", ctx.attempt()))
}

#[task(depends_on = [fetch])]
async fn store() {}

flow! { watched { tasks: [fetch, store] } }

fn format_events(events: &[Event]) -> Vec<String> {
    events.iter().map(Event::to_string).collect()
}

#[tokio::test(start_paused = true)]
async fn a_failed_event_reports_whether_a_retry_follows() {
    let run = watched().run().start().unwrap();
    let events = collect_events(run.events()).await;
    let expected = [
        "fetch running",
        "fetch failed, will retry: reset 1",
        "fetch pending",
        "fetch running (attempt 2)",
        "fetch failed: reset 2",
        "store upstream failed",
    ];
    assert_eq!(format_events(&events), expected);

    let mut json = json!(events[1]);
    assert!(humantime::parse_rfc3339(json["at"].take().as_str().unwrap()).is_ok());
    let expected = json!({
        "task_id": "fetch", "item": null, "status": "failed", "reason": "error",
        "attempt": 1, "will_retry": true, "error": "reset 1", "at": null,
        "cached": false, "causes": [], "waiting": null,
    });
    assert_eq!(json, expected);
}

#[tokio::test(start_paused = true)]
async fn events_arrive_at_the_time_of_the_transition() {
    let mut flow = Flow::builder();
    let a = flow.task("a").complete_after(3);
    flow.task("b").depends_on(a).complete_after(4);
    let run = build_run(flow).start().unwrap();
    let start_time = tokio::time::Instant::now();
    let mut events = run.events();
    let mut arrival_times = Vec::new();
    while events.next().await.is_some() {
        arrival_times.push(start_time.elapsed().as_secs());
    }
    assert_eq!(arrival_times, [0, 3, 3, 7]);
}

#[tokio::test(start_paused = true)]
async fn every_subscriber_gets_every_event_even_after_the_run_ends() {
    let mut flow = Flow::builder();
    let list = flow.task("list").run(async |()| Ok(vec![(); 500]));
    flow.task("each").inputs(list.each()).run(async |()| Ok(()));
    let run = build_run(flow).start().unwrap();
    let (first, second) = tokio::join!(collect_events(run.events()), collect_events(run.events()));
    let late = run.events();
    run.await.unwrap();
    let first = format_events(&first);
    assert_eq!((first.len(), &*first[3]), (2 * 502, "each[0] running"));
    assert_eq!([format_events(&second), format_events(&collect_events(late).await)], [first.clone(), first]);
}
