use flow_runtime::{flow, task};

#[task(depends_on = [retry])]
async fn retry() {}

flow! { nightly { tasks: [retry] } }

fn main() {}
