//! Stores on a full or read-only file system. Mounting one requires root, so `.ci/run` runs these.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::store::{FLOW, contains_text};
use crate::support::{CommandOutput, Project, assert_contains, get_column};

/// A tmpfs at `.flow`, unmounted on drop.
pub struct Mount(PathBuf);

impl Mount {
    pub fn new(project: &Project) -> Self {
        let path = project.get_path(".flow");
        fs::create_dir(&path).unwrap();
        CommandOutput::capture(
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=8m", "tmpfs"]).arg(&path),
            0,
        );
        Self(path)
    }

    fn remount(&self, mode: &str) {
        CommandOutput::capture(
            Command::new("mount").args(["-o", &format!("remount,{mode}")]).arg(&self.0),
            0,
        );
    }

    /// Fills the file system, except for `free_size` bytes.
    pub fn fill_except(&self, free_size: usize) {
        fs::write(self.0.join("spare"), vec![0; free_size]).unwrap();
        self.fill();
        fs::remove_file(self.0.join("spare")).unwrap();
    }

    fn fill(&self) {
        let error = fs::write(self.0.join("filler"), vec![0; 8 << 20]).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn check_readable(project: &Project) {
    assert_eq!(project.run_json(0, "show r")["tasks"][0]["output"], "hello");
    assert_eq!(get_column(&project.run_json(0, "runs")["runs"], "run_id"), json!(["r"]));
    assert_contains(&project.run_command(0, "logs r").stdout, "hello");
    assert_contains(&project.run_command(0, "report r -o -").stdout, "hello");
    assert_contains(&project.run_command(0, "plan flow.yaml").stdout, "greet");
}

#[test]
#[ignore = "requires root"]
fn a_read_only_or_full_store_is_readable_whichever_wal_files_it_has() {
    for wal_file_count in 0..=2 {
        let project = Project::with_flow(
            "tasks: [{ id: greet, command: 'printf hello', output: text }, { id: b, command: 'GATE', depends_on: [greet] }]",
        );
        let mount = Mount::new(&project);
        if wal_file_count == 0 {
            project.write_file("go", "");
            project.run_command(0, "run flow.yaml --run-id r");
            // `run` may exit before its last thread has closed the store.
            project.run_command(0, "runs");
            assert!(!project.get_path(".flow/journal.db-wal").exists());
        } else {
            drop(project.spawn_gated_run(""));
            project.write_file("go", "");
        }
        if wal_file_count == 1 {
            fs::remove_file(project.get_path(".flow/journal.db-shm")).unwrap();
        }
        mount.remount("ro");
        check_readable(&project);
        assert_contains(&project.run_command(2, "run flow.yaml -q").stderr, "Read-only file system");
        mount.remount("rw");
        mount.fill();
        check_readable(&project);
    }
}

#[test]
#[ignore = "requires root"]
fn prune_works_on_a_full_disk() {
    // A store of 0.1.0 has no reserve, and a run of Rust tasks has no logs.
    for has_reserve in [true, false] {
        let project = Project::with_flow(FLOW);
        let mount = Mount::new(&project);
        for index in 0..20 {
            project.run_command(1, &format!("run flow.yaml --param value=private-old-{index}"));
        }
        project.run_command(1, "run flow.yaml --run-id new --param value=private-new");
        let expected = project.run_json(0, "show new");
        if has_reserve {
            fs::remove_dir_all(project.get_path(".flow/runs")).unwrap();
        } else {
            fs::remove_file(project.get_path(".flow/reserve")).unwrap();
        }
        mount.fill();

        let output = project.run_command(0, "prune --older-than 0s --unfinished --keep-last 1");
        assert_contains(&output.stdout, "removed 20 runs");
        assert_eq!(output.stderr, "");
        assert!(!contains_text(&mount.0, "private-old"));
        assert_eq!(project.run_json(0, "show new"), expected);
        project.run_command(1, "resume new");
    }
}

#[test]
#[ignore = "requires root"]
fn prune_frees_a_disk_that_the_journal_filled() {
    let project = Project::with_flow("tasks: [{ id: a, command: 'true' }]");
    let mount = Mount::new(&project);
    project.run_command(0, "run flow.yaml --run-id large");
    let journal = rusqlite::Connection::open(project.get_path(".flow/journal.db")).unwrap();
    let insert = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
                  INSERT INTO outputs SELECT 1, ? * 100 + i, 1, 0, 0, zeroblob(1000) FROM n";
    let error = (1..).find_map(|index| journal.execute(insert, [index]).err()).unwrap();
    assert_eq!(error.sqlite_error_code(), Some(rusqlite::ErrorCode::DiskFull));
    drop(journal);
    mount.fill();
    assert_contains(&project.run_command(0, "prune --older-than 0s").stdout, "removed 1 run");
    assert!(project.get_path(".flow/journal.db").metadata().unwrap().len() < 100_000);
}

#[test]
#[ignore = "requires root"]
fn prune_erases_rows_in_place_if_the_disk_has_no_space_for_a_rebuild() {
    let project = Project::with_flow(FLOW);
    let mount = Mount::new(&project);
    project.run_command(1, "run flow.yaml --run-id old --param value=private-old");
    project.run_command(1, &format!("run flow.yaml --run-id new --param value={}", "x".repeat(400)));
    let expected = project.run_json(0, "show new");
    mount.fill();

    let output = project.run_command(0, "prune --older-than 0s --unfinished --keep-last 1");
    assert_contains(&output.stdout, "removed 1 run");
    assert_contains(&output.stderr, "no space to rebuild");
    assert!(!contains_text(&mount.0, "private-old"));
    assert_eq!(project.run_json(0, "show new"), expected);
}

#[test]
#[ignore = "requires root"]
fn a_format_1_store_that_cannot_be_migrated_is_readable_and_prunable() {
    let project = Project::with_flow("tasks: [{ id: a, command: 'true' }]");
    let mount = Mount::new(&project);
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/durable/released/journal.db");
    fs::copy(source, project.get_path(".flow/journal.db")).unwrap();
    let expected = project.run_json(0, "show cli");
    assert_eq!(expected["tasks"].as_array().unwrap().len(), 18);
    mount.remount("ro");
    assert_eq!(project.run_json(0, "show cli"), expected);
    mount.remount("rw");

    // The first size is enough for the WAL index and the start of the migration.
    for free_size in [48 << 10, 0] {
        mount.fill_except(free_size);
        assert_contains(&project.run_command(2, "run flow.yaml -q").stderr, "cannot use");
        assert_eq!(project.run_json(0, "show cli"), expected);
    }
    assert_contains(&project.run_command(0, "prune --older-than 0s --unfinished").stdout, "removed 3 runs");
    fs::remove_file(project.get_path(".flow/filler")).unwrap();
    project.run_command(0, "run flow.yaml -q");
}
