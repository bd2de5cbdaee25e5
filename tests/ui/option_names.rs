use flow_runtime::{flow, task};

#[task(retrys = 3)]
async fn unknown() {}

#[task(colour = "red")]
async fn unheard_of() {}

#[task(retries = 1, retries = 2)]
async fn repeated() {}

#[task(depend_on = [unknown])]
async fn hides_a_dependency(unknown: &()) { *unknown }

#[task(timeout)]
async fn without_value() {}

flow! { nightly { tasks: [unknown, unheard_of, repeated, hides_a_dependency, without_value] } }

// Each function is still there.
async fn _callers() {
    unknown().await;
    hides_a_dependency(&()).await;
}

fn main() {}
