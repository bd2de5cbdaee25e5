use flow_runtime::{flow, task};

#[task(retries = "three", priority = 256, tag = etl)]
async fn ill_typed() {}

#[task(timeout = "10 parsecs", retry_delay = 5, deadline = "0s")]
async fn bad_durations() {}

#[task(retries = 3, retry_delay = "0s")]
async fn zero_delay() {}

#[task(backoff = 0.5, jitter = 20, priority = -1, depends_on = ill_typed)]
async fn out_of_range() {}

#[task(depends_on = [ill_typed(data_size = 5, priority = "high")])]
async fn bad_weights() {}

flow! { nightly { tasks: [ill_typed, bad_durations, zero_delay, out_of_range, bad_weights] } }

#[task(timeout = "5M")]
async fn months() {}

fn main() {}
