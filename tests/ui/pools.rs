use flow_runtime::{flow, task};

#[task(pools = [db])]
async fn undeclared() {}

#[task(pools = [db])]
async fn undeclared_too() {}

#[task(pools = [gpu = 3])]
async fn greedy() {}

flow! { nightly { tasks: [undeclared, undeclared_too, greedy], pools: [gpu = 2] } }

fn main() {}
