//! The shell, HTTP and Docker tasks.

mod attempt;
mod capture;
mod command;
mod docker;
mod http;
mod item_list;
mod script;
mod script_search;
mod shell;
mod words;

pub(crate) use attempt::TaskSettings;
pub use capture::Output;
pub(crate) use command::CommandSettings;
pub use docker::Docker;
pub use http::Http;
pub(crate) use http::{Body, Download, JsonTemplate, is_http_url};
pub(crate) use item_list::ItemList;
pub(crate) use script::is_shell_program;
pub(crate) use script_search::{CommandLine, ScriptRoots};
pub use shell::Shell;
