//! Tests of [`FileDigests`] on real directories.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use flow_core::model::Digest;
use flow_core::model::files::{Blocking, FileDigests, FileError, FileErrorKind, FileSet, FileSource};
use flow_core::model::glob::escape_glob;

use super::FileDigester;

struct Fixture {
    digester: FileDigester,
    directory: tempfile::TempDir,
}

impl Fixture {
    /// Each file's content is its name.
    fn new(names: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let fixture = Self { digester: FileDigester::new(&directory.path().join(".flow"), false), directory };
        for name in names.iter().chain(&[".flow/journal.db"]) {
            fixture.write_file(name, name);
        }
        fixture
    }

    fn get_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write_file(&self, name: impl AsRef<Path>, content: &str) {
        fs::create_dir_all(self.get_path(&name).parent().unwrap()).unwrap();
        fs::write(self.get_path(name), content).unwrap();
    }

    fn digest_with(&self, pattern: &str, blocking: Blocking) -> Result<FileSet, FileError> {
        self.digester.digest_files(self.directory.path(), FileSource::Pattern(pattern), blocking)
    }

    fn digest_pattern(&self, pattern: &str) -> FileSet {
        self.digest_with(pattern, Blocking::Yes).unwrap()
    }

    /// Also waits until the stamps are not racy.
    fn stamp_pattern(&self, pattern: &str) -> FileSet {
        self.digester.stamp_files(self.directory.path(), FileSource::Pattern(pattern), Blocking::Yes).unwrap()
    }

    fn list_files(&self, pattern: &str) -> Vec<String> {
        let files = self.digest_pattern(pattern).files.into_iter().filter(|file| !file.is_directory);
        files.map(|file| file.path.display().to_string()).collect()
    }

    fn get_error(&self, pattern: &str) -> String {
        let message = self.digest_with(pattern, Blocking::Yes).unwrap_err().to_string();
        message.replace(&format!("{}/", self.directory.path().display()), "")
    }

    fn needs_hashing(&self, pattern: &str) -> bool {
        let result = self.digest_with(pattern, Blocking::No);
        result
            .inspect_err(|error| assert!(matches!(error.kind, FileErrorKind::WouldBlock), "{error}"))
            .is_err()
    }

    fn start_next_run(&mut self, is_read_only: bool) {
        self.digester = FileDigester::new(&self.get_path(".flow"), is_read_only);
    }
}

#[test]
fn patterns_expand_in_byte_order_with_hidden_files_and_without_the_store() {
    let fixture = Fixture::new(&["b.csv", "a/.x.csv", "a/deep/é.csv", "a/y.txt", "c/1/z.csv"]);
    fixture.write_file(".gitignore", "*.csv");
    symlink("c/1", fixture.get_path("link")).unwrap();
    let csv_files = ["a/.x.csv", "a/deep/é.csv", "b.csv", "c/1/z.csv", "link/z.csv"];
    assert_eq!(fixture.list_files("**/*.{csv,db}"), csv_files);
    assert_eq!(fixture.list_files("*/*.csv"), ["a/.x.csv", "link/z.csv"]);
    assert_eq!(fixture.list_files("a/"), ["a/.x.csv", "a/deep/é.csv", "a/y.txt"]);
    assert_eq!(fixture.list_files("a/*"), fixture.list_files("a/**"), "a matching directory is expanded");
    assert_eq!(fixture.list_files("{a/deep,c/1}/?.csv"), ["a/deep/é.csv", "c/1/z.csv"]);
    assert_eq!(fixture.list_files("link"), ["link/z.csv"]);
    assert_eq!(fixture.list_files(".").len(), 7);
    assert_eq!(fixture.digest_pattern("b.csv").digest, Digest::hash_bytes("b.csv"));
}

#[test]
fn names_with_metacharacters_or_invalid_utf8_are_found() {
    let fixture = Fixture::new(&["r[1].csv", "r1.csv", "x[2]/in/a.csv", "{open", "*,/a.csv", "other,/a.csv"]);
    assert_eq!(fixture.list_files("r[1].csv"), ["r1.csv", "r[1].csv"]);
    assert_eq!(fixture.list_files(&escape_glob("r[1].csv")), ["r[1].csv"]);
    assert_eq!(fixture.list_files("x[2]/in/*.csv"), ["x[2]/in/a.csv"]);
    assert_eq!(fixture.list_files("{open"), ["{open"]);
    assert_eq!(fixture.list_files(&format!("{}/*.csv", escape_glob("*,"))), ["*,/a.csv"]);
    assert_eq!(fixture.list_files(&format!("{{{},none}}/*.csv", escape_glob("*,"))), ["*,/a.csv"]);
    let name = Path::new(OsStr::from_bytes(b"raw/\xff.csv"));
    fixture.write_file(name, "");
    assert_eq!(fixture.digest_pattern("raw/*.csv").files[0].path, name);
}

#[test]
fn errors_name_the_path() {
    let fixture = Fixture::new(&["cycle/a.csv", "dangling/a.csv", "pipes/a.csv"]);
    symlink("..", fixture.get_path("cycle/parent")).unwrap();
    symlink("absent", fixture.get_path("dangling/link")).unwrap();
    assert!(
        std::process::Command::new("mkfifo").arg(fixture.get_path("pipes/fifo")).status().unwrap().success()
    );
    assert_eq!(fixture.get_error("absent.csv"), "`absent.csv` does not exist");
    assert_eq!(fixture.get_error("absent/*.csv"), "the glob `absent/*.csv` matches no file");
    assert_eq!(fixture.get_error("pipes/*.txt"), "the glob `pipes/*.txt` matches no file");
    assert_eq!(
        fixture.get_error("dangling"),
        "`dangling/link` is a symbolic link whose target does not exist"
    );
    assert_eq!(fixture.get_error("pipes"), "`pipes/fifo` is a FIFO, which cannot be hashed");
    assert_eq!(fixture.get_error("/dev/zero"), "`/dev/zero` is a device, which cannot be hashed");
    assert!(fixture.get_error("a[").starts_with("`a[` is neither an existing path nor a valid glob"));
    assert!(fixture.get_error(".flow/journal.db").contains("the store's own database"));
    assert_eq!(fixture.get_error("cycle/**/*.csv"), "`cycle/parent` is a symbolic link loop");
    symlink("self", fixture.get_path("self")).unwrap();
    assert_eq!(fixture.get_error("self"), "`self` is a symbolic link loop");
    assert_eq!(fixture.get_error("sel*"), "`self` is a symbolic link loop");
    // Entries that cannot match are not inputs.
    assert_eq!(fixture.list_files("[cdp]*/*.csv").len(), 3);
    assert_eq!(fixture.list_files("dangling/**/*.csv").len(), 1);

    File::create(fixture.get_path("sparse")).unwrap().set_len(2 << 40).unwrap();
    assert!(fixture.get_error("sparse").starts_with("`sparse` exceeds the limit of 1 TiB"));
}

#[test]
fn a_set_digest_covers_names_and_contents() {
    let fixture = Fixture::new(&["in/a"]);
    let original = fixture.digest_pattern("in/*");
    fs::rename(fixture.get_path("in/a"), fixture.get_path("in/b")).unwrap();
    assert_ne!(fixture.digest_pattern("in/*").digest, original.digest);
    fs::rename(fixture.get_path("in/b"), fixture.get_path("in/a")).unwrap();
    assert_eq!(fixture.digest_pattern("in/*").digest, original.digest);
}

#[test]
fn edits_that_keep_the_size_and_restore_the_mtime_are_seen() {
    let mut fixture = Fixture::new(&["a"]);
    let modified_at = fixture.get_path("a").metadata().unwrap().modified().unwrap();
    let mut random = fastrand::Rng::with_seed(14);
    for index in 0..60 {
        let content = format!("{index:02}");
        fixture.write_file("a", &content);
        File::open(fixture.get_path("a")).unwrap().set_modified(modified_at).unwrap();
        if random.u8(..8) == 0 {
            fixture.stamp_pattern("a");
        }
        assert_eq!(fixture.digest_pattern("a").digest, Digest::hash_bytes(&content));
        if random.bool() {
            fixture.start_next_run(false);
        }
    }
}

#[test]
fn the_memo_persists_unless_read_only_and_tolerates_corruption() {
    let mut fixture = Fixture::new(&["a"]);
    fixture.start_next_run(true);
    fixture.stamp_pattern("a");
    let expected = fixture.digest_pattern("a");
    assert!(!fixture.needs_hashing("a"));
    fixture.start_next_run(false);
    assert!(fixture.needs_hashing("a") && !fixture.get_path(".flow/file-digests").exists());
    fixture.digest_pattern("a");
    fixture.start_next_run(false);
    assert_eq!(fixture.digest_with("a", Blocking::No).unwrap(), expected);

    let paths =
        fs::read_dir(fixture.get_path(".flow/file-digests")).unwrap().map(|entry| entry.unwrap().path());
    let shard_path = paths.min().unwrap();
    let shard = fs::read(&shard_path).unwrap();
    for index in 0..shard.len() {
        let mut flipped = shard.clone();
        flipped[index] ^= 1;
        for corrupt in [&flipped, &shard[..index]] {
            fixture.start_next_run(true);
            fs::write(&shard_path, corrupt).unwrap();
            assert!(fixture.needs_hashing("a"), "byte {index}");
            assert_eq!(fixture.digest_pattern("a"), expected);
        }
    }
}

#[test]
fn a_file_hashed_right_after_its_write_is_memoized_when_the_run_ends() {
    let mut fixture = Fixture::new(&["output"]);
    fixture.digest_pattern("output");
    fixture.stamp_pattern("output");
    fixture.start_next_run(false);
    assert!(!fixture.needs_hashing("output"));
}

#[test]
fn a_write_during_hashing_restarts_the_hash() {
    let fixture = Fixture::new(&[]);
    fixture.write_file("a", &"0".repeat(1 << 20));
    fixture.stamp_pattern("a");
    let poll_count = AtomicUsize::new(0);
    let write_once = || {
        if poll_count.fetch_add(1, Ordering::Relaxed) == 4 {
            fixture.write_file("a", &"1".repeat(1 << 20));
        }
        false
    };
    let digest = fixture.digest_with("a", Blocking::Until(&write_once)).unwrap().digest;
    assert_eq!(digest, Digest::hash_bytes("1".repeat(1 << 20)));

    fixture.write_file("b", "");
    let write_always = || {
        fixture.write_file("b", &"0".repeat(poll_count.fetch_add(1, Ordering::Relaxed)));
        false
    };
    let get_error_kind = |blocking| fixture.digest_with("b", blocking).unwrap_err().kind;
    assert!(matches!(get_error_kind(Blocking::Until(&write_always)), FileErrorKind::Unstable));
    assert!(matches!(get_error_kind(Blocking::Until(&|| true)), FileErrorKind::Cancelled));
}

#[test]
fn stamps_reveal_writes_that_leave_the_content_unchanged() {
    let fixture = Fixture::new(&["out/a", "out/c"]);
    let stamps = fixture.stamp_pattern("out");
    let before = fixture.digest_pattern("out");
    assert!(!before.is_written_since(&stamps));
    assert!(before.is_written_since(&fixture.stamp_pattern("absent")));
    assert_eq!(before.find_change(&fixture.digest_pattern("out")), None);
    fixture.write_file("out/c", "out/c");
    let after = fixture.digest_pattern("out");
    assert!(after.digest == before.digest && after.is_written_since(&stamps));
    assert_eq!(before.find_change(&after), Some(Path::new("out/c")));
    fixture.write_file("out/b", "");
    assert_eq!(after.find_change(&fixture.digest_pattern("out")), Some(Path::new("out/b")));
}

#[test]
fn change_detection_uses_size_and_mtime_above_64_mb() {
    let fixture = Fixture::new(&["in/a"]);
    let digest_single_file = |pattern, blocking| {
        fixture
            .digester
            .digest_single_file(fixture.directory.path(), FileSource::Pattern(pattern), blocking)
            .unwrap()
    };
    assert_eq!(digest_single_file("in/a", Blocking::Yes), Some(Digest::hash_bytes("in/a")));
    assert_eq!(["in", "in/*", "absent"].map(|pattern| digest_single_file(pattern, Blocking::No)), [None; 3]);
    let file = File::create(fixture.get_path("large")).unwrap();
    file.set_len((64 << 20) + 1).unwrap();
    let original = digest_single_file("large", Blocking::No);
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_ne!(digest_single_file("large", Blocking::No), original);
}

#[test]
fn the_executable_digest_is_that_of_its_content() {
    let expected = Digest::hash_bytes(fs::read(std::env::current_exe().unwrap()).unwrap());
    assert_eq!(Fixture::new(&[]).digester.digest_executable().unwrap(), expected);
}
