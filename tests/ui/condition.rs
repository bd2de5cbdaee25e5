use flow_runtime::{flow, task};

#[task]
async fn count() -> u32 { 1 }

#[task(when = |count: &u32| *count > 0)]
async fn not_a_dependency() {}

#[task(depends_on = [count], when = |count: &String| count.is_empty())]
async fn wrong_type() {}

#[task(depends_on = [count], when = |count: &u32| count + 1)]
async fn not_a_bool() {}

#[task(depends_on = [count], when = |count| *count > 0)]
async fn untyped() {}

#[task(depends_on = [count], when = "count > 0")]
async fn in_quotes() {}

flow! { nightly { tasks: [count, not_a_dependency, wrong_type, not_a_bool, untyped, in_quotes] } }

fn main() {}
