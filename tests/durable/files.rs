//! Invalid store files, and the permissions of a valid store.

use std::fs;
use std::path::Path;

use flow_store::{Store, StoreError};

use crate::support::*;

/// Corrupts a store that has one run, and checks that opening it fails and changes nothing.
async fn open_corrupted(corrupt: impl FnOnce(&Path)) -> StoreError {
    let fixture = Fixture::new();
    fixture.run(&build_flow(|flow| _ = flow.task("a").add_succeeding())).await.unwrap();
    fixture.execute_sql("PRAGMA wal_checkpoint(TRUNCATE)");
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("journal.db");
    fs::copy(fixture.get_journal_path(), &file).unwrap();
    corrupt(&file);

    let before = fs::read(&file).unwrap();
    let error = Store::open(&directory).and_then(|store| store.run(RUN_ID)).unwrap_err();
    assert_contains(&error, file.to_str().unwrap());
    assert!(fs::read(&file).unwrap() == before, "the file was changed: {error}");
    error
}

fn execute_sql(file: &Path, statement: &str) {
    rusqlite::Connection::open(file).unwrap().execute_batch(statement).unwrap();
}

#[tokio::test]
async fn a_newer_store_is_left_untouched() {
    let error = open_corrupted(|file| execute_sql(file, "PRAGMA user_version = 3")).await;
    assert_contains(error, "has format version 3, and this program knows only up to 2");
}

#[tokio::test]
async fn a_foreign_file_is_left_untouched() {
    let text = open_corrupted(|file| fs::write(file, "my notes\n".repeat(100)).unwrap()).await;
    let one_byte = open_corrupted(|file| fs::write(file, "x").unwrap()).await;
    let database = open_corrupted(|file| {
        fs::remove_file(file).unwrap();
        execute_sql(file, "CREATE TABLE runs (distance)");
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    for error in [text, one_byte, database.await, Store::open(file.path()).unwrap_err()] {
        assert_contains(error, "is not a flow store");
    }
}

#[tokio::test]
async fn a_damaged_store_is_left_untouched() {
    let rewrite = |change: fn(&mut Vec<u8>)| {
        move |file: &Path| {
            let mut bytes = fs::read(file).unwrap();
            change(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
    };
    for error in [
        open_corrupted(rewrite(|bytes| bytes.truncate(bytes.len() / 2))).await,
        open_corrupted(rewrite(|bytes| bytes[4_096..].fill(0x55))).await,
    ] {
        assert!(matches!(error, StoreError::Damaged { .. }), "{error}");
    }
    for statement in [
        "DROP TABLE segments",
        "DELETE FROM segments WHERE segment = (SELECT min(segment) FROM segments)",
        "DELETE FROM segments WHERE segment = (SELECT max(segment) FROM segments)",
        "UPDATE segments SET length = length + 1",
        // Changes the first transition's status from `Running` to `Completed`, which decodes.
        "UPDATE segments SET transitions = unhex('000003' || substr(hex(transitions), 7))",
        "UPDATE segments SET outputs = unhex(replace(hex(outputs), hex('1'), hex('2')))",
        "DELETE FROM task_pages",
        "UPDATE task_pages SET remaining = 1",
        "DELETE FROM blobs WHERE blob = 1",
        "UPDATE blobs SET content = unhex(replace(hex(content), hex('a'), hex('b')))",
    ] {
        let error = open_corrupted(|file| execute_sql(file, statement)).await;
        assert!(matches!(error, StoreError::Damaged { .. }), "{statement}: {error}");
    }
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_a_store_whatever_the_umask() {
    use crate::worker::{Job, Worker};
    use std::os::unix::fs::PermissionsExt;

    let parent = tempfile::tempdir().unwrap();
    let store = parent.path().join("store");
    let mut worker = Worker::start_with_setup("umask 0", &store, Job::Halt { commit: 1, after: true });
    assert!(worker.wait_for_line("halted"));
    let mut pending_paths = vec![store];
    let mut path_count = 0;
    while let Some(path) = pending_paths.pop() {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        pending_paths.extend(fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        path_count += 1;
    }
    assert_eq!(path_count, 9, "three directories, two locks, the reserve and SQLite's three files");
}

#[tokio::test]
async fn any_run_id_is_only_text() {
    let fixture = Fixture::new();
    let flow = build_flow(|flow| _ = flow.task("a").add_succeeding());
    for id in ["../up", "'; DROP TABLE runs; --", "a\0b", "", &"long".repeat(1_000)] {
        fixture.run(&flow).run_id(id).await.unwrap();
        assert_eq!(fixture.store.run(id).unwrap().run.run_id, id);
        assert_eq!(fixture.store.run_folder(id).parent().unwrap(), fixture.directory.path().join("runs"));
    }
}
