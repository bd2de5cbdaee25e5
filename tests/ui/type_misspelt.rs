use flow_runtime::{Params, State, flow, task};

#[task]
async fn extract() -> Vec<Strng> {
    Vec::new()
}

#[task]
async fn count() -> Result<u64, Eror> {
    Ok(1)
}

#[task(depends_on = [count])]
async fn load(count: &u46) {
    let _ = count;
}

#[task]
async fn report(args: Params<Agrs>) {
    let _ = args;
}

#[task]
async fn connect(db: State<Databse>) {
    let _ = db;
}

#[task]
async fn check(args: Parms<u8>) {
    let _ = args;
}

#[task(depends_on = [extract], when = |extract: &[Strin]| extract.is_empty())]
async fn skip() {}

flow! { nightly { tasks: [extract, count, load, report, connect, check, skip], output: extract } }

fn main() {}
