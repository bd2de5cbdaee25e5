use flow_runtime::{flow, task};

#[task]
async fn load() {}

flow! { direct { tasks: [load, direct] } }

flow! { outer { tasks: [inner] } }
flow! { inner { tasks: [load, outer] } }
flow! { bystander { tasks: [outer] } }

fn main() {}
