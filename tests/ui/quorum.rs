use flow_runtime::{flow, task};

#[task]
async fn eu() -> u32 { 1 }

#[task]
async fn us() -> u32 { 1 }

#[task(depends_on = [eu, us], rule = at_least(3), grace = "1s")]
async fn too_high() {}

#[task(depends_on = [eu, us], rule = at_least(1))]
async fn without_grace() {}

#[task(depends_on = [eu, us], rule = at_least(120%), grace = until_done)]
async fn over_all() {}

#[task(depends_on = [eu, us], rule = any_fail)]
async fn unknown_rule() {}

#[task(depends_on = [eu], grace = "1s", min_success = 80%)]
async fn stray_options() {}

#[task(rule = at_least(2), grace = "0s")]
async fn by_edges() {}

flow! { nightly { tasks: [eu, us, too_high, without_grace, over_all, unknown_rule, by_edges], edges: [eu -> by_edges] } }

fn main() {}
