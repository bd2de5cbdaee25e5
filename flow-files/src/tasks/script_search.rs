//! Finds the scripts that a command names, whose content is part of the task's code.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::command::CommandSettings;
use super::words::{expand_variables, visit_argument, visit_words};
use crate::expr::Text;

/// Matched without regard to case.
const SCRIPT_EXTENSIONS: [&str; 36] = [
    "awk", "bash", "cjs", "clj", "csh", "dash", "exs", "fish", "go", "groovy", "ipynb", "jar", "java", "jl",
    "jq", "js", "ksh", "kts", "lua", "mjs", "mk", "nu", "php", "pl", "ps1", "py", "r", "rb", "rmd", "scala",
    "sed", "sh", "sql", "tcl", "ts", "zsh",
];
/// Each word is tried in each directory, so only this many of the latest `cd` targets are kept.
const MAX_DIRECTORIES: usize = 16;

/// Where the scripts of one flow file's tasks can be.
pub(crate) struct ScriptRoots {
    /// The file's directory, to which the results are relative.
    pub directory: PathBuf,
    /// The directory of the outermost file.
    pub outermost: PathBuf,
    /// Whether the runner's `PATH` may lead to `directory`.
    is_on_path: bool,
}

impl ScriptRoots {
    pub fn new(directory: PathBuf, outermost: PathBuf) -> Self {
        let entries = std::env::var_os("PATH").unwrap_or_default();
        let is_on_path =
            std::env::split_paths(&entries).any(|entry| entry.is_relative() || entry == directory);
        Self { directory, outermost, is_on_path }
    }
}

/// The words that a process or a container runs.
pub(crate) struct CommandLine<'a> {
    pub command: &'a CommandSettings,
    /// A container's entrypoint and mounts.
    pub container: Option<(&'a [String], &'a [String])>,
}

impl CommandLine<'_> {
    /// `render_text` gives `None` for a text that cannot be rendered yet. `is_data` receives a path, and
    /// whether it has a script extension, and tells if the task declares that file already.
    pub fn find_scripts(
        &self,
        roots: &ScriptRoots,
        render_text: &dyn Fn(&Text) -> Option<String>,
        is_data: &dyn Fn(&str, bool) -> bool,
    ) -> BTreeSet<String> {
        let Self { command, container } = *self;
        let (entrypoint, mounts) = container.unwrap_or_default();
        let mounts = mounts.iter().filter_map(|mount| {
            let (source, rest) =
                mount.split_once(':').filter(|(source, _)| source.starts_with(['.', '/']))?;
            Some((source, rest.split(':').next()?))
        });
        let mut search = ScriptSearch {
            roots,
            is_data,
            mounts: container.map(|_| mounts.collect()),
            variables: HashMap::new(),
            working_directory: command.working_directory.as_ref().and_then(render_text),
            directories: Vec::new(),
            position: Position::Argument,
            scripts: BTreeSet::new(),
        };
        let variables =
            command.env.iter().filter_map(|(name, text)| Some((name.clone(), render_text(text)?)));
        search.variables.extend(variables);
        if !roots.is_on_path && !search.variables.contains_key("PATH") {
            search.position = Position::Program;
        }
        let visit = &mut |word: &str| search.visit_word(word);
        entrypoint.iter().chain(command.shell.iter().flatten()).for_each(|word| visit_argument(word, visit));
        command.script.iter().for_each(|script| visit_words(script, visit));
        command.argv.iter().filter_map(render_text).for_each(|argument| visit_argument(&argument, visit));
        search.scripts
    }
}

/// What the previous word makes of the next one.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// The first word, which without a `/` is a program on `PATH`.
    Program,
    Directory,
    /// After `-m`, as in `python -m package.module`.
    Module,
    Argument,
}

struct ScriptSearch<'a> {
    roots: &'a ScriptRoots,
    is_data: &'a dyn Fn(&str, bool) -> bool,
    /// For a container: the source and the target of each mounted path.
    mounts: Option<Vec<(&'a str, &'a str)>>,
    variables: HashMap<String, String>,
    working_directory: Option<String>,
    /// The targets of `cd` so far. A subshell or a branch may leave any of them current.
    directories: Vec<PathBuf>,
    position: Position,
    scripts: BTreeSet<String>,
}

impl ScriptSearch<'_> {
    fn visit_word(&mut self, word: &str) {
        let next_position = match word {
            "cd" | "pushd" | "-C" => Position::Directory,
            "-m" => Position::Module,
            _ => Position::Argument,
        };
        let position = std::mem::replace(&mut self.position, next_position);
        let get_value =
            |name: &str| self.variables.get(name).cloned().or_else(|| (name == "PWD").then(|| ".".into()));
        let Some(expanded) = expand_variables(word, get_value) else { return };
        if let Some((name, value)) = expanded.split_once('=') {
            self.variables.insert(name.to_owned(), value.to_owned());
            self.check_word(value);
        }
        match position {
            _ if expanded.starts_with('-') => {}
            Position::Program if !expanded.contains(['/', '.']) => {}
            Position::Directory => self.enter_directory(&expanded),
            Position::Module => self.check_word(&format!("{}.py", expanded.replace('.', "/"))),
            _ => self.check_word(&expanded),
        }
        // The shell splits an unquoted variable, such as `$COMMAND`, into words.
        if expanded != word && expanded.contains(' ') {
            expanded.split_whitespace().for_each(|part| self.check_word(part));
        }
    }

    fn enter_directory(&mut self, name: &str) {
        let nested: Vec<PathBuf> = self.directories.iter().map(|directory| directory.join(name)).collect();
        self.directories.push(name.into());
        self.directories.extend(nested.into_iter().rev().take(MAX_DIRECTORIES / 2).rev());
        self.directories.drain(..self.directories.len().saturating_sub(MAX_DIRECTORIES));
    }

    fn check_word(&mut self, word: &str) {
        if word.is_empty() {
            return;
        }
        self.check_path(word);
        for index in 0..self.directories.len() {
            self.check_path(&self.directories[index].join(word).to_string_lossy());
        }
    }

    /// The working directory of an image is unknown, so a relative `path` is tried in `/` and in each mount.
    fn check_path(&mut self, path: &str) {
        let joined = self.working_directory.as_ref().map(|directory| Path::new(directory).join(path));
        let path = joined.as_deref().and_then(Path::to_str).unwrap_or(path);
        let Some(mounts) = &self.mounts else { return self.check_file(path) };
        let absolute = Path::new("/").join(path);
        let map_path = |&(source, target): &(&str, &str)| {
            let inner_paths =
                [absolute.strip_prefix(target).ok(), Some(Path::new(path)).filter(|path| path.is_relative())];
            inner_paths.map(|inner| {
                Some(Path::new(source).components().chain(inner?.components()).collect::<PathBuf>())
            })
        };
        let host_paths: Vec<PathBuf> = mounts.iter().flat_map(map_path).flatten().collect();
        host_paths.iter().for_each(|host_path| self.check_file(&host_path.to_string_lossy()));
    }

    fn check_file(&mut self, path: &str) {
        let ScriptRoots { directory, outermost, .. } = self.roots;
        let extension = path.rsplit_once('.').map(|(_, extension)| extension);
        let has_script_extension = extension.is_some_and(|extension| {
            SCRIPT_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
        });
        let own_directory = self.working_directory.as_deref().filter(|_| self.mounts.is_none());
        let roots = [directory.as_path(), outermost].into_iter().chain(own_directory.map(Path::new));
        let is_outside = || !roots.clone().any(|root| Path::new(path).starts_with(root));
        if (self.is_data)(path, has_script_extension) || (path.starts_with('/') && is_outside()) {
            return;
        }
        let Ok(metadata) = directory.join(path).metadata() else { return };
        if metadata.is_file() && (has_script_extension || metadata.permissions().mode() & 0o111 != 0) {
            let components = Path::new(path).strip_prefix(directory).unwrap_or(path.as_ref()).components();
            let relative: PathBuf = components.filter(|component| *component != Component::CurDir).collect();
            self.scripts.insert(relative.to_string_lossy().into_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_of_a_container_name_files_through_its_mounts() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(directory.path().join("src/jobs")).unwrap();
        for name in ["src/a.py", "src/jobs/b.py", "init.sh", "host.py"] {
            std::fs::write(directory.path().join(name), "").unwrap();
        }
        let roots = ScriptRoots::new(directory.path().into(), directory.path().into());
        let mounts = ["./src:/app:ro", "./init.sh:/start.sh", "volume:/data"].map(String::from);
        for (script, expected) in [
            ("python /app/a.py", Some("src/a.py")),
            ("python a.py", Some("src/a.py")),
            ("cd /app/jobs && python b.py", Some("src/jobs/b.py")),
            ("/start.sh", Some("init.sh")),
            ("python host.py /data/a.py", None),
        ] {
            let command = CommandSettings { script: Some(script.into()), ..CommandSettings::default() };
            let line = CommandLine { command: &command, container: Some((&[], &mounts)) };
            let scripts = line.find_scripts(&roots, &|_| None, &|_, _| false);
            assert_eq!(Vec::from_iter(scripts), Vec::from_iter(expected), "{script}");
        }
    }
}
