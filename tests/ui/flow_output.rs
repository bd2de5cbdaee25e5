use flow_runtime::{flow, task};

#[task]
async fn load() -> u64 {
    1
}

#[task]
async fn other() {}

#[task(transient)]
async fn connect() {}

#[task(allow_failure)]
async fn probe() {}

flow! {
    inner { tasks: [load] }
    not_listed { tasks: [other], output: load }
    too_deep { tasks: [inner], output: load }
    not_stored { tasks: [connect], output: connect }
    may_be_absent { tasks: [probe], output: probe }
    misspelt { tasks: [load], output: laod }
}

#[task(depends_on = [misspelt])]
fn read(misspelt: &u64) -> u64 {
    *misspelt
}

fn main() {}
