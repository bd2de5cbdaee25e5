use flow_runtime::{flow, task};

mod orders {
    #[flow_runtime::task]
    pub async fn extract() -> u32 { 1 }
}

#[task(depends_on = [orders::extrct])]
async fn load(extract: &u32) -> u32 { *extract }

flow! { nightly { tasks: [orders::extract, load] } }

fn main() {}
