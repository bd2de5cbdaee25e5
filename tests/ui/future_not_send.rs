use flow_runtime::{flow, task};

#[task]
async fn load() -> u32 {
    let count = std::rc::Rc::new(1);
    tokio::task::yield_now().await;
    *count
}

flow! { nightly { tasks: [load] } }

fn main() {}
