use flow_runtime::{flow, task};

#[task]
async fn extract() {}

#[task(depends_on = [extract])]
async fn load() {}

#[task(depends_on = [extract])]
async fn archive() {}

#[task]
async fn backup() {}

flow! { nightly { tasks: [load, archive], edges: [backup -> load] } }

fn main() {}
