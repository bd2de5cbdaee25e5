use flow_runtime::{flow, task};

#[task]
async fn extract() {}

#[task(id = "extract")]
async fn download() {}

#[task(depends_on = [extract, extract])]
async fn load() {}

flow! { task_twice { tasks: [extract], finally: [extract] } }
flow! { id_twice { tasks: [extract, download] } }

fn main() {}
