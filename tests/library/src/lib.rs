//! Tasks and a flow in a crate that renames its `flow-runtime` dependency, under the strictest lints.

#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, unreachable_pub, unused_qualifications, clippy::pedantic)]

use engine::{Context, State, flow, task};

/// The input of the other tasks.
#[task(retries = 2, tag = "library", extra = { "source": ["a", 1] }, writes = ["numbers"])]
pub async fn numbers() -> Vec<u32> {
    vec![1, 2, 3]
}

/// # Errors
/// Fails if the task is cancelled.
#[engine::task(for_each = numbers, min_success = 50%, pools = [db], when = |numbers: &[u32]| numbers.len() > 1)]
pub fn scale(numbers: &u32, factor: State<u32>, ctx: &Context) -> Result<u32, String> {
    ctx.check_cancel()?;
    Ok(numbers * *factor)
}

#[task(depends_on = [scale(data_size_mb = 1), self::numbers], rule = at_least(1), grace = until_done, marker = Sum)]
async fn sum(scale: Option<&[Option<u32>]>, _numbers: Option<&Vec<u32>>) -> u32 {
    scale.into_iter().flatten().flatten().sum()
}

#[task(transient)]
fn cleanup() {}

flow! {
    /// Scales the numbers and sums them.
    pub scaled {
        tasks: [numbers, scale, Sum],
        edges: [numbers -> Sum],
        pools: [db = 2],
        finally: [cleanup],
    }
}

#[task]
async fn count_rows() -> u32 {
    3
}

flow! {
    /// A public flow whose output is that of a private task.
    pub counted { tasks: [count_rows], output: count_rows }
    /// Counts the rows of each number.
    pub count_each { calls: counted, for_each: numbers, when: |numbers: &[u32]| numbers.len() > 1 }
}
