use flow_runtime::{flow, task};

#[task]
async fn eu() -> u32 { 1 }

#[task(allow_failure)]
async fn us() -> u32 { 1 }

#[task(depends_on = [eu], rule = all_done)]
async fn under_a_rule(eu: &u32) -> u32 { *eu }

#[task(depends_on = [us])]
async fn after_allow_failure(us: &u32) -> u32 { *us }

flow! { nightly { tasks: [eu, us, under_a_rule, after_allow_failure] } }

fn main() {}
