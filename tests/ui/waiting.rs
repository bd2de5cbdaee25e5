use flow_runtime::task;

#[task(poll_interval = "0s")]
async fn no_pause() -> Result<(), String> {
    Ok(())
}

#[task(poll_interval)]
async fn no_interval() -> Result<(), String> {
    Ok(())
}

#[task(poll_interval = "30s")]
async fn always_ready() {}

#[task(approval = "ada")]
async fn named_approver() {}

fn main() {}
