use flow_runtime::{flow, task};

#[task(writes = ["out/orders.csv"])]
async fn export() {}

#[task(reads = ["./out/orders.csv"])]
async fn upload() {}

#[task(writes = ["out"])]
async fn wipe() {}

#[task(depends_on = [export], rule = any_failed, reads = ["out/orders.csv"])]
async fn alert() {}

flow! { same_file { tasks: [export, upload] } }
flow! { folder { tasks: [export, wipe] } }
flow! { starts_early { tasks: [export, alert] } }

flow! { inner { tasks: [export] } }
flow! { nested { tasks: [inner, upload] } }

fn main() {}
