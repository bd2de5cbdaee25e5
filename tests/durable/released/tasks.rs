//! The Rust tasks of the runs in `journal.db`. Their tokens are hashed, so they must not change.

use flow_runtime::{Context, Params, State, flow, task};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Arguments {
    pub region: String,
    pub row_count: u64,
    pub ratio: f64,
    pub scale: f32,
    pub limit: Option<i64>,
}

pub struct IsFixed(pub bool);

#[task(version = "2 \"é\" \\")]
async fn list_rows(arguments: Params<Arguments>) -> Vec<u64> {
    (1..=arguments.row_count).collect()
}

#[task(for_each = list_rows, version = "7")]
async fn double_row(list_rows: &u64, ctx: &Context) -> u64 {
    list_rows * 2 * u64::from(ctx.attempt())
}

#[task(depends_on = [list_rows], when = |list_rows: &[u64]| list_rows.is_empty())]
fn report_empty() -> u64 {
    0
}

#[task(depends_on = [double_row], when = |double_row: &[u64]| !double_row.is_empty())]
fn sum_rows(double_row: &[u64]) -> u64 {
    double_row.iter().sum()
}

#[task(depends_on = [sum_rows, report_empty], rule = at_least(1), grace = "30s")]
async fn merge_sums(sum_rows: Option<&u64>, report_empty: Option<&u64>) -> u64 {
    sum_rows.into_iter().chain(report_empty).sum()
}

#[task(depends_on = [merge_sums])]
async fn publish_sum(merge_sums: &u64, is_fixed: State<IsFixed>) -> Result<u64, String> {
    if is_fixed.0 { Ok(*merge_sums) } else { Err("not fixed".into()) }
}

flow! { pub released { tasks: [list_rows, double_row, report_empty, sum_rows, merge_sums, publish_sum] } }
