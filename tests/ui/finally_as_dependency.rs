use flow_runtime::{flow, task};

#[task]
async fn cleanup() {}

#[task(depends_on = [cleanup])]
async fn load() {}

flow! { nightly { tasks: [load], finally: [cleanup] } }

fn main() {}
