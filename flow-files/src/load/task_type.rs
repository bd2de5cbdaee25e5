//! The values of a task's `type`, and the keys that each one supports.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TaskType {
    Shell,
    Http,
    Docker,
    Subflow,
    Rust,
}

/// The task options that only apply to a command, which a task with `approval` need not have.
pub(super) const COMMAND_KEYS: [&str; 7] =
    ["working_directory", "poll_interval", "cache", "output", "env", "shell", "background"];

impl TaskType {
    /// Stored fingerprints hash this text, so it must not change.
    pub fn get_stored_name(self) -> &'static str {
        match self {
            Self::Shell => "Shell",
            Self::Http => "Http",
            Self::Docker => "Docker",
            Self::Subflow => "Subflow",
            Self::Rust => "Rust",
        }
    }

    /// The keys of `extras` that this type reads, and names of settings in similar tools that it does not.
    pub fn list_extras_keys(self) -> (&'static [&'static str], &'static str) {
        match self {
            Self::Shell => (&[], "args cwd environment stdin user workdir working_dir working_directory"),
            Self::Http => (
                &["method", "headers", "body", "save_to"],
                "auth content_type cookies data form json params query url verify",
            ),
            Self::Docker => (
                &["image", "mounts", "entrypoint"],
                "args cmd cwd environment network ports privileged user volume volumes workdir working_dir",
            ),
            Self::Subflow => (&["params"], "args inputs parameters with"),
            Self::Rust => (&[], ""),
        }
    }

    /// The task options that this type would ignore.
    pub fn list_unsupported_keys(self) -> &'static [&'static str] {
        match self {
            Self::Shell | Self::Docker => &[],
            Self::Http => &["env", "shell", "background", "params", "working_directory"],
            Self::Rust => &[
                "working_directory",
                "env",
                "shell",
                "background",
                "secrets",
                "output",
                "for_each",
                "transient",
            ],
            Self::Subflow => &[
                "working_directory",
                "env",
                "shell",
                "background",
                "secrets",
                "output",
                "transient",
                "cache",
                "approval",
                "poll_interval",
                "params",
            ],
        }
    }
}
