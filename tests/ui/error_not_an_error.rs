use flow_runtime::task;

#[task]
async fn load() -> Result<u32, ()> { Err(()) }

fn main() {}
