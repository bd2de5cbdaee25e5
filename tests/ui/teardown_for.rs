use flow_runtime::{flow, task};

#[task]
async fn setup() {}

#[task(teardown_for = [setup])]
async fn teardown() {}

#[task(teardown_for = [setup, setup])]
async fn repeated() {}

flow! { nightly { tasks: [setup, teardown] } }

fn main() {}
