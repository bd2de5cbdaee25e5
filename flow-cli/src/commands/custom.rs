//! The subcommands that an author adds.

use clap::ArgMatches;
use flow_runtime::{BoxError, TaskError};
use flow_service::Service;
use tokio::runtime::Runtime;

use crate::failure::{ExitCode, Failure, Result};

/// The global options, for the handler of an author's subcommand.
#[derive(Debug)]
#[non_exhaustive]
pub struct CommandContext {
    /// The operations on the store that `--store` names, and the program's flows.
    pub service: Service,
    /// Whether `--json` was given. The handler prints its own document.
    pub is_json: bool,
}

type Handler<'a> = dyn Fn(&ArgMatches, &CommandContext) -> Result + 'a;

pub struct CustomCommand<'a> {
    pub parser: clap::Command,
    pub handler: Box<Handler<'a>>,
}

impl<'a> CustomCommand<'a> {
    pub fn new<A: clap::Args>(
        name: &str,
        handler: impl AsyncFn(A, &CommandContext) -> std::result::Result<(), BoxError> + 'a,
    ) -> Self {
        let handler = move |matches: &ArgMatches, context: &CommandContext| {
            let args =
                A::from_arg_matches(matches).map_err(|error| Failure::invalid_input(error.to_string()))?;
            Runtime::new()?.block_on(handler(args, context)).map_err(|error| Failure {
                error: format!("{:#}", TaskError::from(error)),
                problems: None,
                exit_code: ExitCode::Failed,
            })?;
            Ok(ExitCode::Success)
        };
        Self { parser: A::augment_args(clap::Command::new(name.to_owned())), handler: Box::new(handler) }
    }
}
