//! Temporal's own settings, and invalid object store locations.

use std::io::Read;
use std::net::TcpListener;

use flow_temporal::Cluster;

use crate::child;
use crate::support::{Mailbox, TestCluster, await_with_timeout, wait_until};

/// The first byte that a client with these settings sends.
fn read_first_byte(settings: &[(&str, &str)]) -> u8 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let home = tempfile::tempdir().unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let mailbox = Mailbox(home.path().to_owned());
    let _client = child::spawn_child("worker", &address, mailbox.0.to_str().unwrap(), &mailbox, settings);
    let mut first = [0];
    listener.accept().unwrap().0.read_exact(&mut first).unwrap();
    first[0]
}

#[test]
fn an_api_key_or_the_tls_setting_turns_tls_on() {
    const HANDSHAKE: u8 = 0x16;
    assert_eq!(read_first_byte(&[]), b'P');
    assert_eq!(read_first_byte(&[("TEMPORAL_TLS", "true")]), HANDSHAKE);
    assert_eq!(read_first_byte(&[("TEMPORAL_API_KEY", "key")]), HANDSHAKE);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn the_namespace_is_that_of_the_settings() {
    let fixture = TestCluster::new().await;
    fixture.server.run_command(&["operator", "namespace", "create", "--namespace", "nightly"]).unwrap();
    wait_until(async || {
        fixture.server.run_command(&["workflow", "count", "--namespace", "nightly"]).is_some()
    })
    .await;
    let objects = fixture.mailbox.0.to_str().unwrap();
    let settings = [("TEMPORAL_NAMESPACE", "nightly")];
    let _submitter =
        child::spawn_child("survey", &fixture.server.get_address(), objects, &fixture.mailbox, &settings);
    let describe = ["workflow", "describe", "--workflow-id", "survey", "--namespace", "nightly"];
    wait_until(async || fixture.server.run_command(&describe).is_some()).await;
    assert!(await_with_timeout(fixture.cluster.cancel("survey")).await.is_err());
}

#[tokio::test]
async fn an_object_store_of_an_unknown_kind_is_refused() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let builder =
        Cluster::builder("ftp://127.0.0.1/flow").address(listener.local_addr().unwrap().to_string());
    assert!(builder.connect().await.unwrap_err().to_string().ends_with("a directory, or s3://BUCKET/PREFIX"));
}
