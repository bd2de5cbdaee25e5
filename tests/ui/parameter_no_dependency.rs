use flow_runtime::{flow, task};

#[task]
async fn extract() -> u32 { 1 }

#[task(depends_on = [extract])]
async fn misspelt(extrat: &u32) -> u32 { *extrat }

#[task]
async fn forgotten(extract: &u32) -> u32 { *extract }

#[task(depends_on = [extract])]
async fn renamed(#[from(download)] rows: &u32) -> u32 { *rows }

flow! { nightly { tasks: [extract, misspelt, forgotten, renamed] } }

fn main() {}
