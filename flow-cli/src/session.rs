//! The context that every command receives.

use std::env;

use flow_core::view::format_count;
use flow_runtime::{BoxError, Run, RunStatus, TaskError};
use flow_service::{ClusterAddress, OutputDetail, RunLocation, Service, list_awaiting_units};
use flow_store::RunSummary;
use tokio::runtime::Runtime;

use crate::command_text::CommandText;
use crate::failure::{Failure, Result};
use crate::output::{Output, print_note, print_warning};
use crate::summary::format_summary;
use crate::text::sanitize_text;

/// The closure that was passed to `main_with`.
pub type PrepareHook<'a> = dyn Fn(&Runtime, Run) -> std::result::Result<Run, BoxError> + 'a;

pub struct PrintOptions {
    /// Whether the text lists every task, item and error.
    pub show_all: bool,
    /// Which outputs the JSON has.
    pub detail: OutputDetail,
    /// Whether this process still owns the run, but will not finish it.
    pub is_abandoned: bool,
}

pub struct Session<'a> {
    pub output: Output,
    pub service: Service,
    pub prepare_hook: &'a PrepareHook<'a>,
}

impl Session<'_> {
    /// Adds the program's own state and limits to `run`.
    pub fn call_prepare_hook(&self, runtime: &Runtime, run: Run) -> Result<Run> {
        (self.prepare_hook)(runtime, run).map_err(|error| {
            Failure::invalid_input(format!(
                "the program could not prepare the run: {:#}",
                TaskError::from(error)
            ))
        })
    }

    /// Returns the id of the run that `argument` names, which may be `latest`.
    pub fn resolve_run_id(&self, argument: &str, address: &ClusterAddress) -> Result<String> {
        let resolved = self.service.resolve_run_id(argument, address)?;
        if let Some(newest_id) = resolved.shadowed_id {
            print_warning(&format!(
                "using the run whose id is `{argument}`, and not the newest run, `{newest_id}`"
            ));
        }
        Ok(resolved.run_id)
    }

    /// As `resolve_run_id`, and also returns where the run's record is.
    pub fn locate_run(&self, argument: &str, address: ClusterAddress) -> Result<(String, RunLocation)> {
        let run_id = self.resolve_run_id(argument, &address)?;
        let location = self.service.locate_run(&run_id, address)?;
        Ok((run_id, location))
    }

    /// Prints the result of a run that this process started. Its JSON has every output.
    pub fn print_own_run(&self, location: &RunLocation, run_id: &str, is_abandoned: bool) -> Result {
        self.print_stored_run(
            location,
            run_id,
            PrintOptions { show_all: false, detail: OutputDetail::Full, is_abandoned },
        )
    }

    /// Prints the record of `run_id`, and the commands that let the run continue.
    pub fn print_stored_run(&self, location: &RunLocation, run_id: &str, options: PrintOptions) -> Result {
        let mark_abandoned =
            |run: &mut RunSummary| run.interrupted |= options.is_abandoned && run.ended_at.is_none();
        if !self.output.is_json {
            let mut record = location.read_record(run_id)?;
            mark_abandoned(&mut record.run);
            let hints =
                self.format_hints(location, &record.run, &Vec::from_iter(list_awaiting_units(&record)));
            return self.output.print_text(&format!(
                "{}\n{}",
                format_summary(&record, options.show_all),
                hints.join("\n")
            ));
        }
        let mut document = location.read_document(run_id, options.detail)?;
        mark_abandoned(&mut document.run);
        if document.omitted_output_count > 0 {
            print_note(format_args!(
                "omitted {} for size: `--full` includes all, and the command `output` prints one",
                format_count(document.omitted_output_count, "output")
            ));
        }
        self.format_hints(location, &document.run, &document.awaiting_units).iter().for_each(print_note);
        self.output.print_json(document)
    }

    fn format_hints(
        &self,
        location: &RunLocation,
        run: &RunSummary,
        awaiting_units: &[String],
    ) -> Vec<String> {
        let commands = self.get_commands();
        let mut hints = commands.format_approval_hints(&run.run_id, awaiting_units);
        if location.is_local() && run.status != RunStatus::Completed && !run.is_live() {
            hints.push(format!(
                "To resume it: {}",
                sanitize_text(&commands.format_command("resume", &[&run.run_id]))
            ));
        }
        hints
    }

    pub fn get_commands(&self) -> CommandText {
        CommandText { program: get_program_path(), store_path: self.service.store_path.clone() }
    }
}

/// `argv[0]`
pub fn get_program_path() -> String {
    env::args_os().next().map_or("flow".into(), |word| word.to_string_lossy().into_owned())
}
