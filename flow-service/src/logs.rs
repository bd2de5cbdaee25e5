//! Finds and reads the log files of attempts.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{mem, thread};

use flow_core::model::suggest_name;
use flow_core::view::format_unit_name;
use flow_files::{RunFolder, Stream};
use flow_store::{RunRecord, TaskRecord};
use serde::Serialize;

use crate::error::{Result, ServiceError};
use crate::record::iter_units;
use crate::service::Service;

/// The streams that are logged, with their names.
pub const LOG_STREAMS: &[(&str, Stream)] = &[("stdout", Stream::Stdout), ("stderr", Stream::Stderr)];

/// Minimum time between two polls of a live run.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A log must match each field that is set.
#[derive(Clone, Debug, Default)]
pub struct LogFilter {
    /// The id of a task of the run, or the name of an item, such as `ingest[1]`. A call selects the tasks inside it.
    pub task_id: Option<String>,
    /// The index of a `for_each` item.
    pub item: Option<u32>,
    /// The attempt number, from 1.
    pub attempt: Option<u32>,
    /// Standard output or standard error.
    pub stream: Option<Stream>,
}

/// A non-empty log of one stream of one attempt.
#[derive(Clone, Debug, Serialize)]
pub struct LogFile {
    /// The task's id.
    pub task_id: String,
    /// The index of the `for_each` item.
    pub item: Option<u32>,
    /// The item's name, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_name: Option<String>,
    /// The attempt number, from 1.
    pub attempt: u32,
    /// A name from [`LOG_STREAMS`].
    pub stream: &'static str,
    /// The size in bytes at the time when the file was found.
    pub size: u64,
    /// The file.
    #[serde(skip)]
    pub path: PathBuf,
}

/// The end of a log, for serialization.
#[derive(Debug, Serialize)]
pub struct LogExcerpt {
    #[serde(flatten)]
    log: LogFile,
    pub(crate) text: String,
    /// The number of bytes before `text`.
    omitted: u64,
}

impl Service {
    /// Calls `on_logs` with the logs that match `filter`. While it returns `true` and the run is live,
    /// polls and calls it again with those that may have grown. The call after the run's end has all logs.
    pub fn poll_logs(
        &self,
        run_id: &str,
        filter: &LogFilter,
        mut on_logs: impl FnMut(Vec<LogFile>) -> bool,
    ) -> Result<()> {
        let store = self.open_store_for_run(run_id)?;
        let run_directory = RunFolder::new(store.run_folder(run_id));
        loop {
            let started_at = Instant::now();
            // The record is read first, so that the logs of a run that has ended are complete.
            let record = store.run_without_outputs(run_id)?;
            filter.check_task_id(&record)?;
            let units = filter.select_units(&record);
            let mut logs = filter.find_logs(units.iter().copied(), &run_directory);
            let mut delay = POLL_INTERVAL.max(started_at.elapsed() * 4);
            // Until the record changes, only the logs of running tasks can grow.
            let running: Vec<_> =
                units.into_iter().filter(|task| task.attempts > 0 && !task.status.is_terminal()).collect();
            loop {
                if !on_logs(logs) || !record.run.is_live() {
                    return Ok(());
                }
                thread::sleep(mem::replace(&mut delay, POLL_INTERVAL));
                let current = store.run_without_tasks(run_id)?;
                if current.revision != record.revision || !current.run.is_live() {
                    break;
                }
                logs = filter.find_logs(running.iter().copied(), &run_directory);
            }
        }
    }
}

impl LogFilter {
    fn check_task_id(&self, record: &RunRecord) -> Result<()> {
        let task_ids = record.tasks.iter().map(|task| task.task_id.as_str());
        let Some(name) = &self.task_id else { return Ok(()) };
        // An item is accepted before it has started, so that its log can be followed.
        let item = name.strip_suffix(']').and_then(|name| name.rsplit_once('['));
        let list_id = item.filter(|(_, index)| index.parse::<u32>().is_ok()).map(|(task_id, _)| task_id);
        if task_ids.clone().any(|id| id == name || Some(id) == list_id) {
            return Ok(());
        }
        Err(ServiceError::UnknownTask {
            run_id: record.run.run_id.clone(),
            task_id: name.clone(),
            suggestion: suggest_name(name, task_ids).map(str::to_owned),
        })
    }

    /// The tasks and items that `task_id` and `item` select, with all that is inside them.
    fn select_units<'a>(&self, record: &'a RunRecord) -> Vec<&'a TaskRecord> {
        let Some(task_id) = &self.task_id else {
            return iter_units(record).filter(|unit| self.item.is_none() || self.item == unit.item).collect();
        };
        let mut selected_names = HashSet::from([format_unit_name(task_id, self.item)]);
        let mut units = Vec::new();
        // A call precedes the tasks inside it.
        for task in &record.tasks {
            let call = task.info.as_ref().and_then(|info| info.within.as_ref());
            let is_selected =
                call.into_iter().chain([&task.task_id]).any(|name| selected_names.contains(name));
            for unit in [task].into_iter().chain(&task.items) {
                let name = format_unit_name(&unit.task_id, unit.item);
                if is_selected || selected_names.contains(&name) {
                    selected_names.insert(name);
                    units.push(unit);
                }
            }
        }
        units
    }

    /// The logs of `tasks` that match `attempt` and `stream`, oldest attempt first within each task.
    pub(crate) fn find_logs<'a>(
        &self,
        tasks: impl IntoIterator<Item = &'a TaskRecord>,
        run_directory: &RunFolder,
    ) -> Vec<LogFile> {
        let mut logs = Vec::new();
        for TaskRecord { task_id, item, item_name, attempts, .. } in tasks {
            for attempt in (1..=*attempts).filter(|&attempt| self.attempt.is_none_or(|only| only == attempt))
            {
                for &(name, stream) in
                    LOG_STREAMS.iter().filter(|(_, stream)| self.stream.is_none_or(|only| only == *stream))
                {
                    let path = run_directory.log(task_id, item.map(|item| item as usize), attempt, stream);
                    if let Ok(size @ 1..) = fs::metadata(&path).map(|metadata| metadata.len()) {
                        logs.push(LogFile {
                            task_id: task_id.clone(),
                            item: *item,
                            item_name: item_name.clone(),
                            attempt,
                            stream: name,
                            size,
                            path,
                        });
                    }
                }
            }
        }
        logs
    }
}

impl LogFile {
    /// Reads at most the last `max_bytes` bytes.
    pub fn read_tail(&self, max_bytes: u64) -> io::Result<LogExcerpt> {
        let omitted = self.size.saturating_sub(max_bytes);
        let mut bytes = Vec::new();
        self.open_at(omitted)?.read_to_end(&mut bytes)?;
        Ok(LogExcerpt { log: self.clone(), text: String::from_utf8_lossy_owned(bytes), omitted })
    }

    /// A reader of the bytes from `offset` to `size`.
    pub fn open_at(&self, offset: u64) -> io::Result<Take<File>> {
        let add_path = |error| io::Error::other(format!("cannot read {}: {error}", self.path.display()));
        let mut file = File::open(&self.path).map_err(add_path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(file.take(self.size - offset))
    }
}
