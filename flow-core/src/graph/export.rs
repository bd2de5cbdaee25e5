//! DOT and Mermaid diagrams. Nodes are named by index, so a task id appears only as an escaped label.

use super::dag::Graph;
use super::node::is_finally;
use super::select::Selection;
use crate::model::{Grace, Rule, TaskIndex};

/// The syntax of a diagram language.
struct Language {
    escape: fn(char) -> Option<String>,
    line_break: &'static str,
    /// The formatters take node or stage indices, the label, and whether the style is dashed.
    node: fn(TaskIndex, &str, bool) -> String,
    edge: fn(TaskIndex, TaskIndex, &str, bool) -> String,
    group: fn(u32, &str) -> String,
    group_end: &'static str,
}

const DOT: Language = Language {
    escape: |c| match c {
        '"' | '\\' => Some(format!("\\{c}")),
        '&' => Some("&amp;".to_owned()),
        _ => None,
    },
    line_break: "\\n",
    node: |node, label, is_dashed| format!("n{node} [label=\"{label}\"{}];", format_dot_style(is_dashed)),
    edge: |from, to, label, is_dashed| match label {
        "" => format!("n{from} -> n{to};"),
        _ => format!("n{from} -> n{to} [label=\"{label}\"{}];", format_dot_style(is_dashed)),
    },
    group: |stage, label| format!("subgraph cluster_{stage} {{ label=\"{label}\";"),
    group_end: "}",
};

fn format_dot_style(is_dashed: bool) -> &'static str {
    if is_dashed { ", style=dashed" } else { "" }
}

const MERMAID: Language = Language {
    escape: |c| (c.is_ascii_punctuation() && !"_-.,:=/()".contains(c)).then(|| format!("#{};", c as u32)),
    line_break: "<br>",
    node: |node, label, is_dashed| {
        if is_dashed { format!("n{node}([\"{label}\"])") } else { format!("n{node}[\"{label}\"]") }
    },
    edge: |from, to, label, is_dashed| match label {
        "" => format!("n{from} --> n{to}"),
        _ => format!("n{from} {}|\"{label}\"| n{to}", if is_dashed { "-.->" } else { "-->" }),
    },
    group: |stage, label| format!("subgraph s{stage} [\"{label}\"]"),
    group_end: "end",
};

impl Language {
    fn format_label(&self, lines: &[impl AsRef<str>]) -> String {
        let escape =
            |c: char| (self.escape)(c).unwrap_or_else(|| if c.is_control() { ' ' } else { c }.into());
        let lines: Vec<String> =
            lines.iter().map(|line| line.as_ref().chars().map(escape).collect()).collect();
        lines.join(self.line_break)
    }
}

struct Diagram<'a> {
    graph: &'a Graph,
    selection: Option<&'a Selection>,
    language: &'a Language,
    text: String,
}

impl Graph {
    /// Renders the selected nodes as Graphviz DOT.
    pub fn to_dot(&self, selection: Option<&Selection>) -> String {
        let text = format!(
            "digraph \"{}\" {{\n  rankdir=LR;\n  node [shape=box];\n",
            DOT.format_label(&[&self.name])
        );
        Diagram { graph: self, selection, language: &DOT, text }.render() + "}\n"
    }

    /// Renders the selected nodes as a Mermaid flowchart.
    pub fn to_mermaid(&self, selection: Option<&Selection>) -> String {
        Diagram { graph: self, selection, language: &MERMAID, text: "flowchart LR\n".to_owned() }.render()
    }
}

impl Diagram<'_> {
    fn render(mut self) -> String {
        self.write_flow(0, 1);
        let graph = self.graph;
        for (child, parent) in graph.parents.iter_pairs() {
            if self.is_selected(parent) && self.is_selected(child) {
                let (lines, is_dashed) = self.format_edge_label(parent, child);
                self.write_line(
                    1,
                    &(self.language.edge)(parent, child, &self.language.format_label(&lines), is_dashed),
                );
            }
        }
        self.text
    }

    fn is_selected(&self, node: TaskIndex) -> bool {
        self.selection.is_none_or(|selection| selection.contains(node))
    }

    /// Whether `node` is the output task of the flow that lists it.
    fn is_output(&self, node: TaskIndex) -> bool {
        let graph = self.graph;
        graph.get_owner(node).map_or(graph.get_root_output(), |call| graph.get_output_task(call))
            == Some(node)
    }

    fn write_line(&mut self, depth: usize, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(depth));
    }

    fn write_flow(&mut self, stage: u32, depth: usize) {
        let graph = self.graph;
        let language = self.language;
        for node in graph.iter_members(stage) {
            if !self.is_selected(node) {
                continue;
            }
            let options = graph.get_options(node);
            let finally = is_finally(graph.get_node(node).stage);
            let mut lines = vec![graph.get_id(node).to_owned()];
            lines
                .extend((!options.name.is_empty() && options.name != lines[0]).then(|| options.name.clone()));
            lines.extend(finally.then(|| "finally".to_owned()));
            lines.extend(options.policy.allow_failure.then(|| "allow_failure".to_owned()));
            lines.extend(self.is_output(node).then(|| "output".to_owned()));
            if graph.parents.get(node).is_empty() && options.policy.conditional {
                lines.push(format!("when {}", options.condition));
            }
            let shape = (language.node)(node, &language.format_label(&lines), finally);
            if let Some(inner) = options.nested_stage {
                let suffix = if options.policy.for_each { ", for each item" } else { "" };
                let title = language.format_label(&[format!("{}{suffix}", lines[0])]);
                self.write_line(depth, &(language.group)(inner, &title));
                self.write_line(depth + 1, &shape);
                self.write_flow(inner, depth + 1);
                self.write_line(depth, language.group_end);
            } else {
                self.write_line(depth, &shape);
            }
        }
    }

    /// Returns the label's lines, and whether the edge is dashed: the child has a rule or a condition.
    fn format_edge_label(&self, parent: TaskIndex, child: TaskIndex) -> (Vec<String>, bool) {
        let options = self.graph.get_options(child);
        let policy = &options.policy;
        let mut lines = Vec::new();
        match policy.rule {
            Rule::AllSuccess => {}
            Rule::AtLeast(_, Grace::For(grace)) => {
                lines.push(format!("{}, grace {}", policy.rule, humantime::format_duration(grace)));
            }
            rule => lines.push(rule.to_string()),
        }
        lines.extend(policy.conditional.then(|| format!("when {}", options.condition).trim_end().to_owned()));
        let is_dashed = !lines.is_empty();
        if policy.for_each && self.graph.parents.get(child)[0] == parent {
            let min_success = policy.min_success.map(|quorum| format!(", min_success {quorum}"));
            lines.push(format!("for_each{}", min_success.unwrap_or_default()));
        }
        if let Some(weight) = self.graph.weights.get(&(parent, child)) {
            let tolerance = humantime::format_duration(weight.latency_tolerance);
            lines.extend((weight.data_size_mb > 0.0).then(|| format!("{} MB", weight.data_size_mb)));
            lines.extend((weight.priority > 0.0).then(|| format!("priority {}", weight.priority)));
            lines.extend((!weight.latency_tolerance.is_zero()).then(|| format!("tolerates {tolerance}")));
        }
        (lines, is_dashed)
    }
}
