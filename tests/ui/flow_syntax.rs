use flow_runtime::{flow, task};

#[task]
async fn load() {}

flow! { unknown_key { task: [load] } }
flow! { one_end { tasks: [load], edges: [load] } }
flow! { no_size { tasks: [load], pools: [db] } }
flow! { quoted { tasks: ["load"] } }
flow! { empty {} }

fn main() {}
