//! The compilation that the macro runs in, from the arguments and the environment of `rustc`.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fs;
use std::path::PathBuf;

#[derive(Default)]
pub struct Compilation {
    pub crate_name: String,
    /// Distinguishes this crate from the others in an executable.
    pub metadata: String,
    pub root_file: PathBuf,
    pub manifest_directory: PathBuf,
    /// The workspace that is being built, if its `Cargo.lock` is known to describe this compilation.
    pub workspace_directory: Option<PathBuf>,
    pub edition: String,
    /// The options that `--cfg` and `--test` set, without spaces around `=`.
    pub cfgs: BTreeSet<String>,
    /// The compiled file of each direct dependency, by its name in the source.
    pub externs: BTreeMap<String, PathBuf>,
    /// The settings behind `unix`, `target_arch` and the other platform options.
    pub platform: String,
    /// The settings behind `debug_assertions`, `overflow_checks` and `panic`.
    pub profile: String,
}

impl Compilation {
    /// Returns `None` unless this process is a compiler that Cargo started for one crate. So an editor's
    /// macro server, which outlives edits, never analyses anything.
    pub fn detect() -> Option<Self> {
        let mut arguments: Vec<_> =
            env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect();
        // With musl, a dynamic library is not given the arguments.
        if arguments.is_empty() {
            arguments = read_process_arguments("self");
        }
        let manifest_directory = env::var_os("CARGO_MANIFEST_DIR")?.into();
        let mut compilation = Self::parse(arguments, env::current_dir().ok()?, manifest_directory)?;
        if is_lock_file_ignored() {
            compilation.workspace_directory = None;
        }
        (env::var("CARGO_CRATE_NAME").ok()? == compilation.crate_name).then_some(compilation)
    }

    pub fn parse(
        arguments: Vec<String>,
        current_directory: PathBuf,
        manifest_directory: PathBuf,
    ) -> Option<Self> {
        let mut arguments = arguments.into_iter().flat_map(expand_argument_file);
        let platform = format!("{} {}", env::consts::OS, env::consts::ARCH);
        let mut compilation =
            Self { manifest_directory, platform, edition: "2015".into(), ..Self::default() };
        let mut root_file = None;
        while let Some(argument) = arguments.next() {
            let (flag, attached) = match argument.split_once('=') {
                _ if argument.len() > 2 && argument.starts_with("-C") => ("-C", Some(&argument[2..])),
                Some((flag, value)) if flag.starts_with("--") => (flag, Some(value)),
                _ => (argument.as_str(), None),
            };
            let mut take_value = || attached.map(str::to_owned).or_else(|| arguments.next());
            match flag {
                "--crate-name" => compilation.crate_name = take_value()?,
                "--edition" => compilation.edition = take_value()?,
                "--target" => compilation.platform += &take_value()?,
                "--test" => _ = compilation.cfgs.insert("test".into()),
                "--cfg" => {
                    let option = take_value()?;
                    compilation
                        .cfgs
                        .insert(option.splitn(2, '=').map(str::trim).collect::<Vec<_>>().join("="));
                }
                "--extern" => {
                    if let Some((name, path)) = take_value()?.split_once('=') {
                        let name = name.rsplit(':').next()?;
                        compilation.externs.insert(name.into(), current_directory.join(path));
                    }
                }
                "-C" | "--codegen" => {
                    let option = take_value()?;
                    match option.split('=').next()? {
                        "metadata" => compilation.metadata += &option,
                        "target-cpu" | "target-feature" => compilation.platform += &option,
                        "opt-level" | "debug-assertions" | "overflow-checks" | "panic" => {
                            compilation.profile += &option
                        }
                        _ => {}
                    }
                }
                _ if root_file.is_none() && !flag.starts_with('-') && flag.ends_with(".rs") => {
                    root_file = Some(PathBuf::from(flag));
                }
                _ => {}
            }
        }
        let root_file = root_file?;
        compilation.root_file = current_directory.join(&root_file);
        // Cargo passes a relative path only for a package under the workspace, and then runs the compiler there.
        compilation.workspace_directory = root_file.is_relative().then_some(current_directory);
        Some(compilation)
    }
}

fn expand_argument_file(argument: String) -> Vec<String> {
    match argument.strip_prefix('@').and_then(|path| fs::read_to_string(path).ok()) {
        Some(text) => text.lines().map(str::to_owned).collect(),
        None => vec![argument],
    }
}

/// Empty on a system without `/proc`.
fn read_process_arguments(process: &str) -> Vec<String> {
    let command_line = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&command_line).split_terminator('\0').map(str::to_owned).collect()
}

/// `cargo install` resolves versions again unless it is given `--locked`.
fn is_lock_file_ignored() -> bool {
    #[cfg(unix)]
    let arguments = read_process_arguments(&std::os::unix::process::parent_id().to_string());
    #[cfg(not(unix))]
    let arguments: Vec<String> = Vec::new();
    let has_argument = |expected: &str| arguments.iter().any(|argument| argument == expected);
    has_argument("install") && !has_argument("--locked") && !has_argument("--frozen")
}
