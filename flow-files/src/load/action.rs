//! Builds the shell, HTTP or Docker task that a task record describes.

use flow_core::model::ExactJson;
use flow_runtime::{Context, Task, TaskError};
use reqwest::header::HeaderName;
use serde_json::Value;

use super::read::{Lazy, Located, ReadNode, Table};
use super::settings::SettingsReader;
use super::spec::{Extras, TaskSpec, TaskType, Word};
use super::tree::{Kind, Node};
use crate::error::quote_name;
use crate::expr::{OPEN, Text};
use crate::tasks::{
    Body, CommandLine, CommandSettings, Docker, Download, Http, ItemList, JsonTemplate, Output, Shell,
    TaskSettings, is_http_url,
};

pub(super) enum Action {
    Shell(Box<Shell>),
    Http(Box<Http>),
    Docker(Box<Docker>),
    Items(Box<ItemList>),
}

impl Action {
    pub fn get_settings(&self) -> &TaskSettings {
        match self {
            Self::Shell(task) => &task.settings,
            Self::Http(task) => &task.settings,
            Self::Docker(task) => &task.settings,
            Self::Items(task) => &task.settings,
        }
    }

    /// The settings that select the content of `$FLOW_INPUT`. `None` unless it runs a process or a container.
    pub fn get_process_settings(&mut self) -> Option<(&mut TaskSettings, &mut CommandSettings)> {
        match self {
            Self::Shell(task) => Some((&mut task.settings, &mut task.command)),
            Self::Docker(task) => Some((&mut task.settings, &mut task.command)),
            Self::Http(_) | Self::Items(_) => None,
        }
    }

    pub fn get_download(&self) -> Option<&Download> {
        if let Self::Http(task) = self { task.download.as_ref() } else { None }
    }

    pub fn list_texts(&self) -> Vec<&Text> {
        match self {
            Self::Shell(task) => task.list_texts(),
            Self::Http(task) => task.list_texts(),
            Self::Docker(task) => task.list_texts(),
            Self::Items(task) => task.list_texts(),
        }
    }

    pub fn get_command_line(&self) -> Option<CommandLine<'_>> {
        match self {
            Self::Shell(task) => Some(CommandLine { command: &task.command, container: None }),
            Self::Http(_) | Self::Items(_) => None,
            Self::Docker(task) => {
                let entrypoint = task.entrypoint.as_deref().unwrap_or_default();
                Some(CommandLine { command: &task.command, container: Some((entrypoint, &task.mounts)) })
            }
        }
    }

    pub async fn execute(&self, ctx: &Context) -> Result<Value, TaskError> {
        match self {
            Self::Shell(task) => task.execute(ctx).await,
            Self::Http(task) => Box::pin(task.execute(ctx)).await,
            Self::Docker(task) => Box::pin(task.execute(ctx)).await,
            Self::Items(task) => task.compute_items(ctx),
        }
    }
}

impl<'t> SettingsReader<'_, '_, 't> {
    /// After a reported problem the action may be incomplete, but the file is rejected and never runs.
    pub fn read_action(&mut self, kind: TaskType, task: &mut TaskSpec<'t>) -> Option<Action> {
        let secrets = self.file.extend_secrets(task.secrets.take());
        let output = task.output;
        // Stored fingerprints hash this text, so it must not change.
        let output_text = match output {
            None => "None",
            Some(Output::Json) => "Some(Json)",
            Some(Output::Text) => "Some(Text)",
        };
        self.hash_setting("type", &format!("{} {output_text}", kind.get_stored_name()));
        self.links.for_each.iter().for_each(|(list, _)| self.hash_setting("for_each", list));
        let scope = self.file.scope.clone();
        let settings = TaskSettings { id: String::new(), scope, output, secrets, param_names: None };

        let extras = self.file.read_extras(kind, task);
        Some(match kind {
            TaskType::Http => Action::Http(Box::new(self.read_http(settings, task, extras)?)),
            TaskType::Docker => Action::Docker(Box::new(self.read_docker(settings, task, extras)?)),
            _ => Action::Shell(Box::new(Shell { settings, command: self.read_command(task, &[]) })),
        })
    }

    fn read_docker(
        &mut self,
        settings: TaskSettings,
        task: &mut TaskSpec<'t>,
        extras: Option<Extras<'t>>,
    ) -> Option<Docker> {
        let (image, entrypoint, mounts) =
            extras.map_or_default(|extras| (extras.image, extras.entrypoint, extras.mounts));
        let entrypoint = entrypoint.and_then(|entrypoint| entrypoint.read_value(self.file.report));
        if let Some(path) = task.working_directory.filter(|path| !path.value.starts_with(['/', '$'])) {
            let message = "the `working_directory` of a docker task is an absolute path in the container";
            self.file.report.add_problem(path.offset, message);
        }
        let command = self.read_command(task, entrypoint.as_deref().unwrap_or_default());
        let entrypoint = entrypoint.map(|words| self.read_literal_argv("entrypoint", &words));
        let mounts = mounts.and_then(|mounts| mounts.read_value(self.file.report));
        let mounts = mounts.into_iter().flatten().map(|mount| self.read_mount(mount)).collect();
        let Some(image) = image else {
            return self.file.report.reject(task.node.offset, "a docker task needs `image` in its `extras`");
        };
        let image = image.read_value(self.file.report).and_then(|image| self.read_text("image", image))?;
        Some(Docker { settings, command, image, entrypoint, mounts })
    }

    fn read_mount(&mut self, mount: Word<'t>) -> String {
        self.hash_setting("mount", mount.value);
        let is_valid =
            mount.value.split_once(':').is_some_and(|(from, to)| !from.is_empty() && to.starts_with('/'));
        if !is_valid || mount.value.contains(OPEN) {
            let message = "a mount is `source:/target` or `source:/target:ro`, without placeholders";
            self.file.report.add_problem(mount.offset, message);
        }
        mount.value.to_owned()
    }

    fn read_http(
        &mut self,
        settings: TaskSettings,
        task: &TaskSpec<'t>,
        extras: Option<Extras<'t>>,
    ) -> Option<Http> {
        let command = task.command.as_ref()?;
        let (method, headers, body, save_to) =
            extras.map_or_default(|extras| (extras.method, extras.headers, extras.body, extras.save_to));
        let save_to = save_to.and_then(|path| path.read_value(self.file.report));
        let download = save_to.and_then(|path| self.read_download(path, task));
        let method = method.and_then(|method| method.read_value(self.file.report));
        let is_valid = |name: &str| name.contains(OPEN) || name.parse::<reqwest::Method>().is_ok();
        if let Some(method) = method.filter(|method| !is_valid(method.value)) {
            let message = format!("{} is not an HTTP method", quote_name(method.value));
            self.file.report.add_problem(method.offset, message);
        }
        let method = method.and_then(|method| self.read_text("method", method));
        let headers = headers.and_then(|headers| headers.read_value(self.file.report));
        let headers = self.read_table("headers", headers, |name| HeaderName::try_from(name).is_ok());
        let body = body.and_then(|body| match &body.0.kind {
            Kind::Text(text) => {
                self.read_text("body", Located { offset: body.0.offset, value: text }).map(Body::Text)
            }
            _ => self.read_json(body.0).map(Body::Json),
        });
        let url = self.file.read_line(command, "a URL")?;
        if !url.value.contains(OPEN) && !url.value.parse().is_ok_and(|url| is_http_url(&url)) {
            let message =
                format!("{} is not a URL that begins with http:// or https://", quote_name(url.value));
            self.file.report.add_problem(url.offset, message);
        }
        Some(Http { settings, url: self.read_text("url", url)?, method, headers, body, download })
    }

    fn read_download(&mut self, word: Word<'t>, task: &TaskSpec<'t>) -> Option<Download> {
        let path = self.read_text("save_to", word)?;
        let problem = if task.output.is_some() {
            "the output of a task with `save_to` is the file's path: remove `output`"
        } else if path.iter_secrets().next().is_some() {
            "a path cannot contain a secret, since paths are stored and shown"
        } else if word.value.is_empty() || word.value.ends_with('/') {
            "`save_to` must name a file"
        } else {
            return Some(Download { directory: self.file.directory.clone(), path });
        };
        self.file.report.reject(word.offset, problem)
    }

    pub fn read_json(&mut self, node: &'t Node<'t>) -> Option<JsonTemplate> {
        let json = match &node.kind {
            Kind::Text(text) => {
                JsonTemplate::Text(self.read_text("string", Located { offset: node.offset, value: text })?)
            }
            Kind::List(items) => {
                self.hash_setting("list", &items.len().to_string());
                JsonTemplate::List(items.iter().filter_map(|item| self.read_json(item)).collect())
            }
            Kind::Map(_) => {
                let fields = Table::<Lazy<ExactJson>>::read_node(node, self.file.report)?.0;
                self.hash_setting("map", &fields.len().to_string());
                let field = |(key, value): (Word<'t>, Lazy<'t, ExactJson>)| {
                    self.file.report.forbid_placeholders(
                        key.offset,
                        key.value,
                        "a key of `body` or of an item",
                    );
                    self.hash_setting("key", key.value);
                    Some((key.value.to_owned(), self.read_json(value.0)?))
                };
                JsonTemplate::Object(fields.into_iter().filter_map(field).collect())
            }
            _ => {
                let value = ExactJson::read_node(node, self.file.report)?;
                // `to_value` keeps, as a string, the digits that a 64-bit number would lose.
                self.hash_setting("fixed", &value.to_value().to_string());
                self.number_texts.extend([&value.to_string(), ","]);
                JsonTemplate::Fixed(value)
            }
        };
        Some(json)
    }
}
