use flow_runtime::{flow, task};

#[task]
async fn extract() -> Vec<u32> { vec![] }

#[task(depends_on = [extract])]
async fn load(extract: &[String]) -> usize { extract.len() }

#[task(depends_on = [extract])]
async fn by_value(extract: Vec<u32>) -> usize { extract.len() }

flow! { nightly { tasks: [extract, load, by_value] } }

fn main() {}
