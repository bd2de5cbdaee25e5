//! The builder of an author's command line.

use flow_runtime::{BoxError, Flow, Run};
use tokio::runtime::Runtime;

use crate::cli::{Program, run_command_line};
use crate::commands::custom::{CommandContext, CustomCommand};

/// The command line of a program that has builder flows, or subcommands of its own.
///
/// ```no_run
/// use flow_cli::{App, CommandContext};
/// use flow_runtime::{BoxError, Flow};
///
/// /// Create the tables
/// #[derive(clap::Args)]
/// struct Migrate {
///     #[arg(long)]
///     schema: String,
/// }
///
/// async fn create_tables(args: Migrate, _: &CommandContext) -> Result<(), BoxError> {
///     println!("creating the tables of {}", args.schema);
///     Ok(())
/// }
///
/// // `shop run export`, `shop migrate --schema sales`
/// fn main() -> Result<(), BoxError> {
///     let mut export = Flow::builder();
///     export.name("export");
///     export.task("dump").run(async |()| Ok(42));
///     App::new().add_flow(export.build()?).add_command("migrate", create_tables).main()
/// }
/// ```
#[must_use = "`main` executes the command line"]
pub struct App<'a>(Program<'a>);

impl Default for App<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> App<'a> {
    /// Every command of `flow`, and every `flow!` that is linked into the program.
    pub fn new() -> Self {
        Self(Program { prepare_hook: Box::new(|_, run| Ok(run)), flows: Vec::new(), commands: Vec::new() })
    }

    /// Makes `flow` available under its name, as a `flow!` is. To resume one of its runs, the program must add a
    /// flow of that name again.
    pub fn add_flow(mut self, flow: Flow) -> Self {
        self.0.flows.push(flow);
        self
    }

    /// Adds the subcommand `name`, whose arguments and help come from `A`. It also takes `--json` and `--store`.
    /// If `handler` fails, its error is printed and the exit code is 1.
    pub fn add_command<A: clap::Args>(
        mut self,
        name: &str,
        handler: impl AsyncFn(A, &CommandContext) -> Result<(), BoxError> + 'a,
    ) -> Self {
        self.0.commands.push(CustomCommand::new(name, handler));
        self
    }

    /// Sets the closure that [`main_with`](crate::main_with) takes.
    pub fn prepare_runs(mut self, prepare: impl AsyncFn(Run) -> Result<Run, BoxError> + 'a) -> Self {
        self.0.prepare_hook = Box::new(move |runtime: &Runtime, run| runtime.block_on(prepare(run)));
        self
    }

    /// As [`main`](crate::main). If two flows or two commands have one name, it exits with 2 and runs nothing.
    pub fn main(self) -> ! {
        // This lets the caller be inside `#[tokio::main]`.
        let exit_code = tokio::task::block_in_place(|| run_command_line(&self.0));
        std::process::exit(exit_code as i32)
    }
}
