//! Parses the command line and dispatches its command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;
use flow_runtime::Flow;
use flow_runtime::Verdict;
use flow_service::{DEFAULT_STORE, FlowRegistry, Service};
use serde_json::json;

use crate::commands::custom::{CommandContext, CustomCommand};
use crate::commands::{approve, cache, cancel, history, inspect, logs, output, report, run, show, worker};
use crate::failure::{ExitCode, Failure, Result};
use crate::output::{Output, print_failure, print_warning};
use crate::session::{PrepareHook, Session, get_program_path};

const EXIT_CODES: &str = "Exit codes: 0 completed, 1 failed, 2 bad input, 130 cancelled.";

/// What an author's program adds to the command line.
pub struct Program<'a> {
    pub prepare_hook: Box<PrepareHook<'a>>,
    pub flows: Vec<Flow>,
    pub commands: Vec<CustomCommand<'a>>,
}

/// Runs flows of tasks, and keeps a record from which they can be resumed.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

#[derive(Args)]
struct GlobalArgs {
    /// Print one JSON document on stdout, and nothing else
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// The directory that holds runs and their logs
    #[arg(long, global = true, help_heading = "Global options")]
    #[arg(value_name = "PATH", default_value = DEFAULT_STORE)]
    store: PathBuf,
}

#[derive(Subcommand)]
enum Command {
    /// Run a flow
    Run(run::RunArgs),
    /// Check a flow for errors without running it
    Check(inspect::FlowArgs),
    /// Simulate a run: when each task would start, and the critical path
    Plan(inspect::FlowArgs),
    /// Print a flow's graph for Graphviz or Mermaid
    Graph(inspect::GraphArgs),
    /// Continue a run that failed, was cancelled or was interrupted
    Resume(run::ResumeArgs),
    /// Show the status of a run and its tasks
    Show(show::ShowArgs),
    /// Print the whole output of one task or item, as JSON
    Output(output::OutputArgs),
    /// Print what a run's tasks logged
    Logs(logs::LogsArgs),
    /// Cancel a live or interrupted run, and wait for it to end
    Cancel(cancel::CancelArgs),
    /// Let a task that awaits approval run
    Approve(approve::DecisionArgs),
    /// Fail a task that awaits approval
    Reject(approve::DecisionArgs),
    /// Write a run as one HTML page
    Report(report::ReportArgs),
    /// List runs, newest first
    Runs(history::RunsArgs),
    /// Remove old runs and their logs
    Prune(history::PruneArgs),
    /// List, clear or limit the cached results
    #[command(subcommand)]
    Cache(cache::CacheCommand),
    /// Run the tasks of a cluster's runs, until Ctrl-C
    #[command(hide = cfg!(not(feature = "temporal")))]
    Worker(worker::WorkerArgs),
    /// Print the JSON Schema of flow files, for editors
    Schema,
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell that will load the script
        shell: Shell,
    },
}

pub fn run_command_line(program: &Program<'_>) -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let parsed = build_parser(program).and_then(|parser| {
        let flows = create_registry(program)?;
        let matches = parse_arguments(&parser, arguments.clone(), &flows)?;
        Ok((GlobalArgs::from_arg_matches(&matches)?, flows, matches, parser))
    });
    let (global, flows, matches, parser) = parsed.unwrap_or_else(|error| {
        if error.use_stderr() && arguments.contains(&"--json".into()) {
            let failure = Failure::invalid_input(error.to_string().trim_start_matches("error: ").trim_end());
            _ = Output::new(true).map(|output| output.print_json(failure));
        }
        error.exit()
    });
    let create_service = |store_options| {
        let mut service = Service::new(global.store, store_options);
        service.flows = flows;
        service
    };
    let mut store_options = flow_store::Options { on_warning: print_warning, ..Default::default() };
    let (name, command_matches) = matches.subcommand().expect("a subcommand is required");
    let result = if let Some(custom) = program.commands.iter().find(|custom| custom.parser.get_name() == name)
    {
        let context = CommandContext { service: create_service(store_options), is_json: global.json };
        (custom.handler)(command_matches, &context).inspect_err(|failure| {
            if global.json {
                _ = Output::new(true).map(|output| output.print_json(failure));
            }
        })
    } else {
        let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        // `--deadline` also limits the wait for the store's lock.
        if let Command::Run(run::RunArgs { settings, .. })
        | Command::Resume(run::ResumeArgs { settings, .. }) = &command
        {
            store_options.open_timeout = settings.deadline.unwrap_or(store_options.open_timeout);
        }
        Output::new(global.json).map_err(Failure::from).and_then(|output| {
            let session = Session {
                output,
                service: create_service(store_options),
                prepare_hook: &*program.prepare_hook,
            };
            execute_command(command, &session, parser).inspect_err(|failure| {
                if global.json {
                    _ = session.output.print_json(failure);
                }
            })
        })
    };
    result.inspect_err(print_failure).unwrap_or_else(|failure| failure.exit_code)
}

fn execute_command(command: Command, session: &Session<'_>, mut parser: clap::Command) -> Result {
    match command {
        Command::Run(args) => args.start_run(session),
        Command::Check(args) => args.check_flow(session),
        Command::Plan(args) => args.print_plan(session),
        Command::Graph(args) => args.print_graph(session),
        Command::Resume(args) => args.resume_run(session),
        Command::Show(args) => args.show_run(session),
        Command::Output(args) => args.print_output(session),
        Command::Logs(args) => args.print_logs(session),
        Command::Cancel(args) => args.cancel_run(session),
        Command::Approve(args) => args.submit_decision(session, Verdict::Approved),
        Command::Reject(args) => args.submit_decision(session, Verdict::Rejected),
        Command::Report(args) => args.write_report(session),
        Command::Runs(args) => args.list_runs(session),
        Command::Prune(args) => args.prune_runs(session),
        Command::Cache(command) => command.manage_cache(session),
        Command::Worker(args) => args.run_worker(session),
        Command::Schema => session.output.print_json(flow_files::schema()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            let name = parser.get_name().to_owned();
            clap_complete::generate(shell, &mut parser, name, &mut script);
            let script = String::from_utf8_lossy_owned(script);
            session.output.print_result(json!({ "shell": shell.to_string(), "script": script }), || script)
        }
    }
}

/// The parser, named after this binary, with the program's own commands.
fn build_parser(program: &Program<'_>) -> clap::error::Result<clap::Command> {
    let name = Path::new(&get_program_path()).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let parser = Cli::command().name(name).args_override_self(true);
    program.commands.iter().try_fold(parser, |parser, CustomCommand { parser: command, .. }| {
        let name = command.get_name();
        if name == "help" || parser.find_subcommand(name).is_some() {
            return Err(create_program_error(format!(
                "this program has more than one command called `{name}`"
            )));
        }
        Ok(parser.subcommand(command.clone()))
    })
}

fn create_registry(program: &Program<'_>) -> clap::error::Result<FlowRegistry> {
    let mut flows = FlowRegistry::default();
    program.flows.iter().try_for_each(|flow| flows.add_flow(flow.clone())).map_err(create_program_error)?;
    Ok(flows)
}

/// A mistake in the program, which is reported as a mistake in the arguments is.
fn create_program_error(message: impl std::fmt::Display) -> clap::Error {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("{message}\n"))
}

/// Flags may precede their command, so the command is moved to the front. clap's global flags would
/// appear in the help of every command, and would keep the `--param` values on only one side of it.
fn parse_arguments(
    parser: &clap::Command,
    mut arguments: Vec<OsString>,
    flows: &FlowRegistry,
) -> clap::error::Result<ArgMatches> {
    let commands = parser.get_subcommands().flat_map(|command| command.get_subcommands().chain([command]));
    let flags: Vec<_> = commands.chain([parser]).flat_map(clap::Command::get_arguments).collect();
    let takes_value = |argument: &OsString| {
        flags.iter().filter(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set()).any(
            |flag| {
                flag.get_long().is_some_and(|long| *argument == *format!("--{long}"))
                    || flag.get_short().is_some_and(|short| *argument == *format!("-{short}"))
            },
        )
    };
    let mut command = Some(parser);
    let mut position = 1;
    while let Some(parent) = command.filter(|command| command.has_subcommands()) {
        let mut index = position;
        while let Some(flag) = arguments.get(index).filter(|flag| flag.as_encoded_bytes().starts_with(b"-")) {
            index += 1 + usize::from(takes_value(flag));
        }
        let Some(name) = arguments.get(index) else { break };
        command = parent.find_subcommand(name);
        arguments[position..=index].rotate_right(1);
        position += 1;
    }
    // Only the help lists the program's flows, and listing them builds them.
    let matches = parser.clone().try_get_matches_from(&arguments);
    matches.or_else(|_| add_flow_names(parser.clone(), flows).try_get_matches_from(&arguments))
}

fn add_flow_names(parser: clap::Command, flows: &FlowRegistry) -> clap::Command {
    let names: Vec<String> = flows.list_flows().iter().map(|flow| flow.name().to_owned()).collect();
    if names.is_empty() {
        return parser;
    }
    let flows = format!("Flows in this program: {}", names.join(", "));
    parser.after_help(format!("{flows}\n\n{EXIT_CODES}")).mut_subcommand("run", |run| run.after_help(flows))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Args)]
    struct NoArgs {}

    #[test]
    fn a_repeated_name_is_refused() {
        let create_flow = || {
            let mut flow = Flow::builder();
            flow.name("export");
            flow.build().unwrap()
        };
        let program = Program {
            prepare_hook: Box::new(|_, run| Ok(run)),
            flows: vec![create_flow(), create_flow()],
            commands: vec![CustomCommand::new("show", async |_: NoArgs, _: &CommandContext| Ok(()))],
        };
        assert!(
            build_parser(&program).unwrap_err().to_string().contains("more than one command called `show`")
        );
        assert!(
            create_registry(&program).unwrap_err().to_string().contains("more than one flow called `export`")
        );
    }
}
