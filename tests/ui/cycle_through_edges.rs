use flow_runtime::{flow, task};

#[task]
async fn extract() {}

#[task(depends_on = [extract])]
async fn load() {}

flow! { nightly { tasks: [extract, load], edges: [load -> extract] } }

fn main() {}
