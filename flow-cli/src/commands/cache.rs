//! `flow cache`

use bytesize::ByteSize;
use clap::{Args, Subcommand};
use flow_core::view::format_unit_name;
use flow_store::{CacheEntry, CacheFilter};
use serde_json::json;

use crate::failure::Result;
use crate::session::Session;
use crate::text::{TERMINAL_STYLE, sanitize_line};

#[derive(Subcommand)]
pub enum CacheCommand {
    /// List the cached results
    List(FilterArgs),
    /// Remove cached results, so that their tasks run again. Runs and the tasks' files are kept
    Clear(FilterArgs),
    /// Print or set the size above which the least recently used results are evicted
    Limit {
        /// The store's new limit: 500MB, 20GiB
        #[arg(value_parser = parse_size)]
        size: Option<u64>,
    },
}

#[derive(Args)]
pub struct FilterArgs {
    /// Only the results of this flow
    #[arg(long, value_name = "NAME")]
    flow: Option<String>,
    /// Only the results of this task
    #[arg(long, value_name = "ID")]
    task: Option<String>,
}

impl From<FilterArgs> for CacheFilter {
    fn from(FilterArgs { flow, task }: FilterArgs) -> Self {
        Self { flow, task }
    }
}

impl CacheCommand {
    pub fn manage_cache(self, Session { output, service, .. }: &Session<'_>) -> Result {
        match self {
            Self::List(filter) => {
                let entries = service.list_cache_entries(&filter.into())?;
                let size: u64 = entries.iter().map(|entry| entry.size).sum();
                let limit = service.get_cache_limit()?;
                output.print_result(json!({ "entries": entries, "size": size, "limit": limit }), || {
                    let table =
                        if entries.is_empty() { String::new() } else { format_entries(&entries) + "\n" };
                    let count = format_entry_count(entries.len() as u64);
                    format!("{table}{count}, {}; the limit is {}", ByteSize(size), ByteSize(limit))
                })
            }
            Self::Clear(filter) => {
                let count = service.clear_cache(&filter.into())?;
                output.print_result(json!({ "removed": count }), || {
                    format!("removed {}", format_entry_count(count))
                })
            }
            Self::Limit { size } => {
                size.map(|size| service.set_cache_limit(size)).transpose()?;
                let limit = service.get_cache_limit()?;
                output.print_result(json!({ "limit": limit }), || format!("the limit is {}", ByteSize(limit)))
            }
        }
    }
}

fn format_entries(entries: &[CacheEntry]) -> String {
    let mut rows = vec![["FLOW", "TASK", "KEY", "SIZE", "STORED", "USED"].map(str::to_owned)];
    for entry in entries {
        rows.push([
            sanitize_line(&entry.flow),
            sanitize_line(&format_unit_name(&entry.task_id, entry.item)),
            format!("{:.12}", entry.key),
            ByteSize(entry.size).to_string(),
            humantime::format_rfc3339_seconds(entry.stored_at).to_string(),
            humantime::format_rfc3339_seconds(entry.used_at).to_string(),
        ]);
    }
    TERMINAL_STYLE.align_columns(&rows).join("\n")
}

fn format_entry_count(count: u64) -> String {
    format!("{count} {}", if count == 1 { "entry" } else { "entries" })
}

/// Requires a unit, since a limit of `5` bytes would evict every entry. Zero is unambiguous.
fn parse_size(text: &str) -> std::result::Result<u64, String> {
    if text.parse::<f64>().is_ok_and(|number| number != 0.0) {
        return Err(format!("add a unit, such as `{text}GiB`, `{text}MB` or `{text}B`"));
    }
    text.parse::<ByteSize>().map(|size| size.as_u64()).map_err(|error| error.to_string())
}
