//! Colours, and text that is safe for a terminal.

use console::{Style, measure_text_width, strip_ansi_codes};
use flow_core::view::TextStyle;

pub const TERMINAL_STYLE: TextStyle = TextStyle {
    sanitize: sanitize_text,
    paint: |label, text| get_label_style(label).apply_to(text).to_string(),
    measure_width: measure_text_width,
};

/// Removes escape sequences and control characters, which a flow or its processes may emit.
pub fn sanitize_text(text: &str) -> String {
    strip_ansi_codes(text).replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), " ")
}

pub fn sanitize_line(text: &str) -> String {
    TERMINAL_STYLE.sanitize_line(text)
}

/// Returns the colour of a task's or a run's label.
pub fn get_label_style(label: &str) -> Style {
    match label {
        "completed" => Style::new().green(),
        "cached" => Style::new().green().dim(),
        "running" | "polling" => Style::new().cyan(),
        "awaiting approval" | "needs approval" | "approved" => Style::new().magenta(),
        "pending" | "skipped" => Style::new().dim(),
        "cancelling" | "cancelled" | "upstream failed" | "interrupted" | "will retry" => {
            Style::new().yellow()
        }
        _ => Style::new().red().bold(),
    }
}
