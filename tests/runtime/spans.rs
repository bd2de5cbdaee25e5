//! The `tracing` span around each attempt.

use std::io;
use std::sync::{Arc, Mutex};

use flow_runtime::{Context, flow, task};

use crate::support::*;

#[task(retries = 1)]
async fn logging(ctx: &Context) -> Result<Vec<u8>, &'static str> {
    sleep_secs(1).await;
    tracing::info!("after waiting");
    if ctx.attempt() == 1 { Err("reset") } else { Ok(vec![7]) }
}

#[task(for_each = logging)]
fn threaded(logging: &u8) {
    tracing::info!("on a thread with {logging}");
}

flow! { traced { tasks: [logging, threaded] } }

#[derive(Clone, Default)]
struct LogBuffer(Arc<Mutex<Vec<u8>>>);

impl io::Write for LogBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn log_events_of_an_attempt_are_inside_the_task_span_and_the_run_span() {
    // With a single subscriber, `tracing` caches a callsite's interest from the first thread that
    // reaches the callsite, so the threads of other tests would disable it.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let log = LogBuffer::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().without_time().with_target(false).with_level(false);
    let _guard = tracing::subscriber::set_default(subscriber.with_writer(move || writer.clone()).finish());

    let report = traced().run().run_id("r1").await.unwrap();
    tracing::info!("outside");

    let text = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let text = text.replace(report.trace_id(), "T").replace('"', "");
    let run = "run{flow=traced run_id=r1 trace_id=T}";
    let expected = [
        format!("{run}:task{{task_id=logging attempt=1 trace_id=T}}: after waiting"),
        format!("{run}:task{{task_id=logging attempt=1 trace_id=T}}: the attempt failed error=reset"),
        format!("{run}:task{{task_id=logging attempt=2 trace_id=T}}: after waiting"),
        format!("{run}:task{{task_id=threaded item=0 attempt=1 trace_id=T}}: on a thread with 7"),
        "outside".to_owned(),
    ];
    assert_eq!(text.lines().map(str::trim).collect::<Vec<_>>(), expected);
}
