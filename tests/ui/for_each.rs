use flow_runtime::{flow, task};

#[task]
async fn count() -> u32 { 1 }

#[task]
async fn parts() -> Vec<u32> { vec![] }

#[task(for_each = count)]
async fn not_a_list(count: &u32) -> u32 { *count }

#[task(for_each = parts)]
async fn wrong_item(parts: &str) -> usize { parts.len() }

#[task(for_each = parts, min_success = 80%)]
async fn partial(parts: &u32) -> u32 { *parts }

#[task(depends_on = [partial])]
async fn ignores_gaps(partial: &[u32]) -> usize { partial.len() }

#[task(for_each = parts, depends_on = [count], rule = any_failed)]
async fn starts_early(parts: &u32) -> u32 { *parts }

flow! { early { tasks: [count, parts, starts_early] } }
flow! { nightly { tasks: [count, parts, not_a_list, wrong_item, partial, ignores_gaps] } }

fn main() {}
