//! Reads what a shell or Docker task runs, and keeps placeholders out of scripts.

use super::file_settings::is_env_name;
use super::read::Located;
use super::settings::SettingsReader;
use super::spec::{Command, TaskSpec, Word};
use crate::expr::{OPEN, Text};
use crate::tasks::{CommandSettings, is_shell_program};

const PLACEHOLDER_ERROR: &str = "`${{ }}` is refused in a shell script, where a value would become code: set it in `env`, and write \"$NAME\"";

impl<'t> SettingsReader<'_, '_, 't> {
    /// Reads the environment, and the script or the argv. `entrypoint` holds the words that precede an argv.
    pub fn read_command(&mut self, task: &mut TaskSpec<'t>, entrypoint: &[Word<'t>]) -> CommandSettings {
        let own_env = self.read_table("env", task.env.take(), is_env_name);
        let mut settings = CommandSettings {
            env: self.add_file_env(own_env),
            working_directory: task
                .working_directory
                .and_then(|path| self.read_text("working_directory", path)),
            background: task.background.unwrap_or_default(),
            directory: Some(self.file.directory.clone()),
            ..CommandSettings::default()
        };
        let words = match task.command.take() {
            Some(Located { offset, value: Command::Line(script) }) => {
                self.hash_setting("script", script);
                if script.contains(OPEN) {
                    let message = format!("{PLACEHOLDER_ERROR}, or make the command a list");
                    self.file.report.add_problem(offset, message);
                }
                settings.script = Some(script.to_owned());
                settings.shell = task.shell.as_ref().map(|shell| self.read_shell(shell));
                return settings;
            }
            Some(Located { value: Command::Words(words), .. }) => words,
            None => Vec::new(),
        };
        if let Some(shell) = &task.shell {
            self.file.report.add_problem(shell.offset, "`shell` needs a `command` that is a string");
        }
        let argv = [entrypoint, &words].concat();
        for script in find_scripts(&argv).iter().filter(|word| word.value.contains(OPEN)) {
            let message = format!("{PLACEHOLDER_ERROR}, or pass it as a later argument");
            self.file.report.add_problem(script.offset, message);
        }
        settings.argv = words.into_iter().filter_map(|word| self.read_text("argument", word)).collect();
        settings
    }

    /// Appends each variable of the file's `env` that `env`, which is sorted by name, does not set.
    fn add_file_env(&mut self, mut env: Vec<(String, Text)>) -> Vec<(String, Text)> {
        let own_count = env.len();
        for (name, variable) in self.file.env.clone().iter() {
            if env[..own_count].binary_search_by(|(own, _)| own.cmp(name)).is_err() {
                self.hash_setting("file env", name);
                self.hash_setting("value", &variable.source);
                self.add_placeholders(variable);
                env.push((name.clone(), Text::clone(&variable.text)));
            }
        }
        env
    }

    fn read_shell(&mut self, shell: &Located<Vec<Word<'t>>>) -> Vec<String> {
        // A bare `bash` would take the script for the name of a file.
        if shell.value.len() < 2 {
            let message =
                "`shell` is a list of a program and the options that precede the script, such as [bash, -c]";
            self.file.report.add_problem(shell.offset, message);
        }
        self.read_literal_argv("shell", &shell.value)
    }

    /// Adds the argv under `key` to the task's definition.
    pub fn read_literal_argv(&mut self, key: &str, words: &[Word<'t>]) -> Vec<String> {
        self.hash_setting(key, &words.len().to_string());
        for word in words {
            self.hash_setting("word", word.value);
            self.file.report.forbid_placeholders(word.offset, word.value, &format!("`{key}`"));
        }
        words.iter().map(|word| word.value.to_owned()).collect()
    }
}

/// The scripts in a command such as `[bash, -ec, SCRIPT]` or `[timeout, 5, sh, -c, SCRIPT]`.
fn find_scripts<'w, 't>(words: &'w [Word<'t>]) -> Vec<&'w Word<'t>> {
    let mut words = words.iter().peekable();
    let mut scripts = Vec::new();
    while words.any(|word| is_shell_program(word.value)) {
        let mut has_script = false;
        while let Some(Located { value: option, .. }) =
            words.next_if(|word| word.value.starts_with(['-', '+']))
        {
            let is_short = !option.starts_with("--");
            has_script |= is_short && option.contains('c');
            if is_short && option.contains(['o', 'O']) || ["--rcfile", "--init-file"].contains(option) {
                words.next();
            }
        }
        scripts.extend(words.next_if(|_| has_script));
    }
    scripts
}
