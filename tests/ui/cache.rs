use flow_runtime::{flow, task};

#[task(cache, transient)]
async fn both() {}

#[task(cache = "0s")]
async fn zero_age() {}

#[task(cache = 12)]
async fn no_unit() {}

#[task(transient)]
async fn connect() {}

#[task(cache, depends_on = [connect])]
async fn query() {}

flow! { nightly { tasks: [both, zero_age, no_unit, connect, query] } }

fn main() {}
