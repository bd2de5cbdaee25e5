//! `flow approve` and `flow reject`

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use flow_runtime::Verdict;
use flow_runtime::internal::create_decision;
use flow_service::ClusterAddress;

use crate::failure::Result;
use crate::output::print_note;
use crate::session::Session;
use crate::text::{sanitize_line, sanitize_text};

#[derive(Args)]
pub struct DecisionArgs {
    /// The run, as `runs` lists it, or `latest` for the newest
    #[arg(value_name = "RUN_ID", value_parser = NonEmptyStringValueParser::new())]
    run: String,
    /// The task that awaits approval, such as `publish`, `publish[2]` or `import[3]/load`
    #[arg(value_name = "TASK", value_parser = NonEmptyStringValueParser::new())]
    task: String,
    /// A note to store with the decision
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
}

impl DecisionArgs {
    pub fn submit_decision(self, session: &Session<'_>, verdict: Verdict) -> Result {
        let run_id = session.resolve_run_id(&self.run, &ClusterAddress::default())?;
        let decision = create_decision(verdict, self.comment.as_deref());
        let report = session.service.decide_approval(&run_id, &self.task, decision)?;
        let hint = report.needs_resume.then(|| {
            let command = session.get_commands().format_command("resume", &[&run_id]);
            format!("No process is running it. To resume it: {}", sanitize_text(&command))
        });
        if session.output.is_json {
            hint.iter().for_each(print_note);
        }
        session.output.print_result(&report, || {
            let line = sanitize_line(&format!("run {run_id}: {} {}", self.task, report.decision));
            format!("{line}\n{}", hint.unwrap_or_default())
        })
    }
}
