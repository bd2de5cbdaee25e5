//! `flow check`, `flow plan` and `flow graph`

use clap::Args;
use flow_core::view::format_count;
use flow_service::{GraphFormat, LoadedFlow};

use crate::args::{FlowArg, SettingsArgs, parse_choice};
use crate::failure::Result;
use crate::output::print_warnings;
use crate::session::Session;
use crate::text::{sanitize_line, sanitize_text};

#[derive(Args)]
pub struct FlowArgs {
    #[command(flatten)]
    flow: FlowArg,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Args)]
#[command(mut_args = |flag| if flag.get_help_heading() == Some("Limits") { flag.hide(true) } else { flag })]
pub struct GraphArgs {
    /// The graph description language
    #[arg(long, default_value = "dot")]
    #[arg(value_parser = parse_choice(&[("dot", GraphFormat::Dot), ("mermaid", GraphFormat::Mermaid)]))]
    format: GraphFormat,
    #[command(flatten)]
    flow: FlowArgs,
}

impl FlowArgs {
    /// Leaks the flow, since the process is about to exit and dropping a large flow is slow.
    fn load_flow(self, session: &Session<'_>) -> Result<&'static LoadedFlow> {
        let loaded = self.flow.into_config(self.settings, session).load_flow(&session.service.flows)?;
        print_warnings(&loaded.warnings);
        Ok(Box::leak(Box::new(loaded)))
    }

    pub fn check_flow(self, session: &Session<'_>) -> Result {
        let report = self.load_flow(session)?.check_flow()?;
        print_warnings(&report.warnings);
        let format_text = || {
            format!("{} is valid: {}", sanitize_line(&report.flow), format_count(report.task_count, "task"))
        };
        session.output.print_result(&report, format_text)
    }

    pub fn print_plan(self, session: &Session<'_>) -> Result {
        let plan = session.service.plan_run(self.load_flow(session)?)?;
        session.output.print_result(&plan, || sanitize_text(&plan.to_string()))
    }
}

impl GraphArgs {
    pub fn print_graph(self, session: &Session<'_>) -> Result {
        let graph = self.flow.load_flow(session)?.render_graph(self.format);
        session.output.print_result(&graph, || graph.graph.clone())
    }
}
