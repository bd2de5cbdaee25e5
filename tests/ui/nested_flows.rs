use flow_runtime::{flow, task};

#[task]
async fn setup() {}

#[task(depends_on = [setup])]
async fn load() {}

flow! { first { tasks: [setup] } }
flow! { second { tasks: [setup] } }

flow! { ambiguous { tasks: [first, second, load] } }
flow! { edge_inside { tasks: [first, other], edges: [other -> setup] } }
flow! { cycle { tasks: [first, load], edges: [load -> first] } }

#[task]
async fn other() {}

fn main() {}
