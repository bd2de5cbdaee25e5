use flow_runtime::{Context, Params, State, task};

struct Args {}

#[task]
async fn parts() -> Vec<u32> {
    Vec::new()
}

#[task]
async fn not_deserialize(_args: Params<Args>) {}

#[task]
fn not_sync(_counter: State<std::cell::Cell<u32>>) {}

#[task]
async fn by_reference(_count: &State<u32>) {}

#[task]
async fn by_value(_ctx: Context) {}

#[task(for_each = parts)]
async fn each(_item: &u32) {}

#[task(depends_on = [parts], retry = 3)]
async fn all(_rows: &[u32]) {}

fn main() {}
