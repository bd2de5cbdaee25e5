//! Generates a crate of about 50,000 lines, all of which its 100 tasks reach.

use std::fmt::Write;
use std::fs;
use std::path::Path;

const MODULE_COUNT: usize = 100;
const TYPES_PER_MODULE: usize = 10;

/// Writes the crate's sources into `directory`, and returns their line count.
pub fn write_sources(directory: &Path) -> usize {
    let mut root = String::from("pub const REVISION: u64 = 0;\n");
    let mut line_count = 0;
    for module in 0..MODULE_COUNT {
        let source = generate_module(module);
        line_count += source.lines().count();
        fs::write(directory.join(format!("stage_{module}.rs")), source).unwrap();
        writeln!(root, "pub mod stage_{module};").unwrap();
    }
    let tasks: String = (0..MODULE_COUNT).map(|module| format!("stage_{module}::load_{module}, ")).collect();
    fs::write(
        directory.join("lib.rs"),
        format!("{root}flow_runtime::flow! {{ pub all {{ tasks: [{tasks}] }} }}\n"),
    )
    .unwrap();
    line_count
}

fn generate_module(module: usize) -> String {
    let mut source = String::from("use std::collections::HashMap;\n\nuse flow_runtime::task;\n");
    for index in 0..TYPES_PER_MODULE {
        let next = match index + 1 {
            TYPES_PER_MODULE if module == 0 => "crate::REVISION".to_owned(),
            TYPES_PER_MODULE => format!("crate::stage_{}::summarize_0(text)", module / 2),
            next => format!("summarize_{next}(text)"),
        };
        source += &TEMPLATE.replace('@', &index.to_string()).replace("NEXT", &next);
    }
    source + &format!("\n#[task]\npub fn load_{module}() -> u64 {{\n    summarize_0(\"a,1\")\n}}\n")
}

const TEMPLATE: &str = r#"
const LIMIT_@: u64 = 1_000 + @;

/// One line of the input.
pub struct Record@ {
    pub customer: String,
    pub amount: u64,
    pub note: Option<String>,
}

impl Record@ {
    /// Returns `None` if `line` has no amount.
    pub fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(',').map(str::trim);
        let customer = fields.next()?.to_owned();
        let amount = fields.next()?.parse().ok()?;
        Some(Self { customer, amount, note: fields.next().map(str::to_owned) })
    }

    pub fn compute_fee(&self) -> u64 {
        match &self.note {
            Some(note) if note.starts_with("exempt") => 0,
            Some(_) => self.amount / 50,
            None => self.amount.min(LIMIT_@) / 100,
        }
    }
}

impl std::fmt::Display for Record@ {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}: {}", self.customer, self.amount)
    }
}

pub fn summarize_@(text: &str) -> u64 {
    let mut totals: HashMap<String, u64> = HashMap::new();
    for record in text.lines().filter_map(Record@::parse) {
        // A large amount needs a review.
        if record.amount > LIMIT_@ {
            continue;
        }
        let fee = record.compute_fee();
        *totals.entry(record.customer).or_default() += record.amount - fee;
    }
    let largest = totals.values().copied().max().unwrap_or(0);
    if largest == 0 {
        return NEXT;
    }
    largest + totals.len() as u64
}
"#;
