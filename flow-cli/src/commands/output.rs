//! `flow output`

use std::io::Write;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use crate::args::ClusterArgs;
use crate::failure::{Failure, Result};
use crate::output::print_note;
use crate::session::Session;

#[derive(Args)]
pub struct OutputArgs {
    /// The run, as `runs` lists it, or `latest` for the newest
    #[arg(value_name = "RUN_ID", value_parser = NonEmptyStringValueParser::new())]
    run: String,
    /// A task's id, `ingest[3]` for an item, or `import[3]/load` for a task in a sub-flow
    task: String,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Print a string as its text, without quotes or escapes
    #[arg(long)]
    raw: bool,
}

impl OutputArgs {
    pub fn print_output(self, session: &Session<'_>) -> Result {
        if self.raw && session.output.is_json {
            return Err(Failure::invalid_input("--raw prints text, so it cannot be used with --json"));
        }
        let (run_id, location) = session.locate_run(&self.run, self.cluster.into())?;
        let json = location.read_output(&run_id, &self.task)?;
        if json == "null" {
            print_note(
                "the output is null. What a command prints is in `logs`, unless its task sets `output`",
            );
        }
        let text = self.raw.then(|| serde_json::from_str::<String>(&json).ok()).flatten().unwrap_or(json);
        session.output.print_line(|writer| writer.write_all(text.as_bytes()))
    }
}
