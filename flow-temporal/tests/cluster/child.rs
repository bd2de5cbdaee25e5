//! Workers and submitters in child processes, which execute this test binary.

use std::process::{Command, Stdio};
use std::time::Duration;

use flow_runtime::Runner;
use flow_temporal::{Cluster, ClusterError};

use crate::server::Process;
use crate::support::Mailbox;
use crate::{data, failures};

/// The child inherits no environment, so it can reach only `address` and `objects`.
pub fn spawn_child(
    role: &str,
    address: &str,
    objects: &str,
    mailbox: &Mailbox,
    settings: &[(&str, &str)],
) -> Process {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "child::main", "--ignored", "--nocapture"]).stdout(Stdio::null());
    command.env_clear().env("HOME", &mailbox.0).envs(settings.iter().copied());
    command.envs([("ROLE", role), ("TEMPORAL_ADDRESS", address), ("OBJECTS", objects)]);
    Process(command.spawn().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "not a test: other tests start it"]
async fn main() -> Result<(), ClusterError> {
    let [Ok(role), Ok(objects), Ok(home)] = ["ROLE", "OBJECTS", "HOME"].map(std::env::var) else {
        return Ok(());
    };
    let builder = Cluster::builder(objects).build_id("test").heartbeat_timeout(Duration::from_secs(6));
    let cluster = builder.connect().await?;
    let mailbox = Mailbox(home.into());
    match &*role {
        "worker" => {
            let worker = cluster.worker().runner(Runner::builder().max_concurrency(1).build()).cache_mb(0);
            worker
                .flow(failures::survey())
                .flow(failures::poison())
                .flow(data::bulk())
                .run_until(std::future::pending())
                .await?
        }
        "survey" => {
            _ = cluster
                .submit(failures::survey().run().params(mailbox).run_id("survey"))
                .await?
                .wait()
                .await?
        }
        "bulk" => {
            let report = cluster.submit(data::bulk().run().params(100_000)).await?.wait().await?;
            mailbox.post_message("measured", report.output::<data::measure>().unwrap());
        }
        other => panic!("no role `{other}`"),
    }
    Ok(())
}
