//! Each file in `tests/ui` must fail under `cargo check` with the errors in the `.stderr` file beside it.
//!
//! rustc rewords its own notes in each release, so whole snapshots are compared only on `SNAPSHOT_RUSTC`.
//! After changing a message, run with `TRYBUILD=overwrite` on that version and read the difference.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// The compiler release that wrote the snapshots.
const SNAPSHOT_RUSTC: &str = "rustc 1.100.";
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The line of an error, and flow's message. The message is empty if rustc wrote it.
type Diagnostic = (u64, String);

#[test]
fn errors_match_their_snapshots() {
    let version = Command::new("rustc").arg("--version").output().unwrap().stdout;
    if version.starts_with(SNAPSHOT_RUSTC.as_bytes()) {
        trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
    }
}

#[test]
fn errors_have_the_expected_message_line_and_count_on_any_toolchain() {
    let entries = fs::read_dir(Path::new(ROOT).join("tests/ui")).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<PathBuf> =
        entries.filter(|path| path.extension().is_some_and(|end| end == "rs")).collect();
    let mut errors = check_cases(&cases);
    for case in &cases {
        let mut expected = parse_snapshot(&fs::read_to_string(case.with_extension("stderr")).unwrap());
        let mut actual = errors.remove(case).unwrap_or_else(|| panic!("{} compiles", case.display()));
        expected.sort();
        actual.sort();
        let context = format!("{}: expected {expected:#?}, got {actual:#?}", case.display());
        assert_eq!(actual.len(), expected.len(), "{context}");
        // The longest message goes first, so that an empty one cannot take its match.
        expected.sort_by_key(|(_, message)| std::cmp::Reverse(message.len()));
        for (line, message) in &expected {
            let index = actual.iter().position(|error| error.0 == *line && error.1.contains(message));
            actual.remove(index.unwrap_or_else(|| panic!("{context}")));
        }
    }
}

fn parse_snapshot(snapshot: &str) -> Vec<Diagnostic> {
    let mut lines = snapshot.lines();
    let mut errors = Vec::new();
    while let Some(header) = lines.find(|line| line.starts_with("error")) {
        let location = lines.find(|line| line.contains("--> ")).unwrap();
        let line = location.split(':').nth(1).unwrap().parse().unwrap();
        let message = match header.split_once(": ").unwrap() {
            ("error[E0080]", message) => message.trim_start_matches("evaluation panicked: "),
            (_, message) if message.starts_with("future cannot be sent") => "",
            ("error" | "error[E0277]", message) => message,
            _ => "",
        };
        errors.push((line, message.to_owned()));
    }
    errors
}

/// Checks each case as a binary of one generated package. Returns the errors by source file.
fn check_cases(cases: &[PathBuf]) -> BTreeMap<PathBuf, Vec<Diagnostic>> {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ui");
    let mut manifest = format!(
        "[workspace]\n[package]\nname = 'ui'\nedition = '2024'\n[dependencies]\n\
         flow-runtime = {{ path = '{ROOT}/flow-runtime' }}\ntokio = '1'\n"
    );
    for case in cases {
        let name = case.file_stem().unwrap().display();
        manifest += &format!("[[bin]]\nname = '{name}'\npath = '{}'\n", case.display());
    }
    fs::create_dir_all(&directory).unwrap();
    fs::write(directory.join("Cargo.toml"), manifest).unwrap();
    fs::copy(Path::new(ROOT).join("Cargo.lock"), directory.join("Cargo.lock")).unwrap();
    let output = Command::new(env!("CARGO"))
        .args([
            "check",
            "--offline",
            "--bins",
            "--keep-going",
            "--message-format=json",
            "--target-dir=target",
        ])
        .current_dir(&directory)
        .output()
        .unwrap();

    let mut errors = BTreeMap::<PathBuf, Vec<Diagnostic>>::new();
    for record in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let record = record.unwrap();
        let diagnostic = &record["message"];
        let mut spans = diagnostic["spans"].as_array().into_iter().flatten();
        if let Some(span) = spans.find(|span| span["is_primary"] == true)
            && diagnostic["level"] == "error"
        {
            let case = PathBuf::from(record["target"]["src_path"].as_str().unwrap());
            let message = diagnostic["message"].as_str().unwrap().to_owned();
            errors.entry(case).or_default().push((span["line_start"].as_u64().unwrap(), message));
        }
    }
    assert!(
        !errors.is_empty(),
        "cargo did not check the cases:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    errors
}
