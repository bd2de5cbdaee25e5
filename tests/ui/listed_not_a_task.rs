use flow_runtime::{flow, task};

mod helpers {
    pub fn tidy() {}
}

#[task]
async fn load() {}

flow! { nightly { tasks: [load, helpers::tidy], edges: [load -> helpers::tidy] } }

fn main() {}
