use flow_runtime::{flow, task};

#[task]
async fn extract() -> u32 { 1 }

#[task(depends_on = ["extract"])]
async fn load(extract: &u32) -> u32 { *extract }

flow! { nightly { tasks: [extract, load] } }

fn main() {}
