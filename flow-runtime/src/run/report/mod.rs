//! The result of a run.

mod outputs;
mod source;

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flow_core::graph::Graph;
use flow_core::model::{ExactJson, RunStatus, TaskError, UnitIndex};
use flow_core::scheduler::StopCause;
use flow_core::view::{LogReader, TaskReport};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

pub use self::source::ReportSource;
use crate::define::{Marker, TaskRef};

/// Creates the report of `run`, which has ended.
pub fn create_report(run: Arc<dyn ReportSource>) -> RunReport {
    RunReport::new(run)
}

/// The result of a run. It prints as a table, and serializes with each task's output.
///
/// It keeps the run's outputs and its flow alive. A clone shares them.
///
/// ```
/// use flow_runtime::{TaskStatus, flow, task};
///
/// #[task]
/// async fn load() -> u64 { 42 }
/// flow! { nightly { tasks: [load] } }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let report = nightly().run().await?;
/// println!("{report}");
/// assert_eq!(report.output::<load>(), Some(&42));
/// assert_eq!(report.task::<load>().unwrap().status, TaskStatus::Completed);
/// assert_eq!(serde_json::to_value(&report)?["tasks"][0]["output"], 42);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct RunReport {
    run: Arc<dyn ReportSource>,
}

impl RunReport {
    pub(super) fn new(run: Arc<dyn ReportSource>) -> Self {
        Self { run }
    }

    fn get_graph(&self) -> &Graph {
        &self.run.get_flow().program.graph
    }

    fn read_log<R>(&self, read: impl Fn(&LogReader<'_>) -> R) -> R {
        let mut result = None;
        self.run.visit_log(&mut |reader| result = Some(read(reader)));
        result.expect("`visit_log` calls its visitor")
    }

    fn get_task_report(&self, unit: UnitIndex) -> TaskReport {
        self.read_log(|reader| reader.get_task_report(unit))
    }

    fn list_item_reports(&self, task: UnitIndex) -> impl Iterator<Item = TaskReport> {
        self.read_log(|reader| reader.scheduler.get_item_units(task)).map(|unit| self.get_task_report(unit))
    }

    fn find_by_id(&self, id: &str) -> Option<UnitIndex> {
        self.read_log(|reader| reader.scheduler.find_by_id(id))
    }

    /// A task inside a `for_each` call has no single unit.
    fn find_by_marker<M: Marker>(&self) -> Option<UnitIndex> {
        let node = self.get_graph().find_by_key(M::KEY.hash)?;
        self.read_log(|reader| reader.scheduler.find_by_path(node, &[]))
    }

    fn list_tasks(&self) -> Vec<UnitIndex> {
        self.read_log(|reader| reader.scheduler.list_tasks())
    }

    /// Without `warnings`, the text has only the headline and the errors.
    pub(super) fn format_text(&self, warnings: Option<&[String]>) -> String {
        let status = self.status();
        self.read_log(|reader| reader.format_report(self.run_id(), status, warnings))
    }

    /// The run's id.
    pub fn run_id(&self) -> &str {
        self.run.get_identity().run_id()
    }

    /// The run's trace id: 32 hexadecimal digits.
    pub fn trace_id(&self) -> &str {
        self.run.get_identity().trace_id()
    }

    /// The flow's name.
    pub fn flow_name(&self) -> &str {
        self.run.get_flow().name()
    }

    /// The run's final status.
    pub fn status(&self) -> RunStatus {
        self.run.get_status()
    }

    /// Whether the run's deadline stopped it.
    pub fn missed_deadline(&self) -> bool {
        self.read_log(|reader| reader.scheduler.get_stop_cause()) == Some(StopCause::Deadline)
    }

    /// The run's start time.
    pub fn started_at(&self) -> SystemTime {
        self.run.get_identity().started_at
    }

    /// The run's duration, without the time before each resume.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.read_log(|reader| reader.scheduler.log.get_duration()))
    }

    /// The run's warnings, such as a request for more cores than exist.
    pub fn warnings(&self) -> &[String] {
        self.run.get_warnings()
    }

    /// The output of the task `M`, if it completed. A transient output that had dependents is gone.
    ///
    /// # Panics
    /// In a resumed run, an output that no task needed is read from the journal only now. This
    /// panics if that fails; [`RunReport::try_output`] returns the error.
    pub fn output<M: Marker>(&self) -> Option<&M::Output> {
        self.expect_output(self.find_by_marker::<M>()?)
    }

    /// As [`RunReport::output`], with an error in place of a panic.
    ///
    /// # Errors
    /// If the output is in the journal and cannot be read.
    pub fn try_output<M: Marker>(&self) -> Result<Option<&M::Output>, TaskError> {
        self.find_by_marker::<M>().map_or(Ok(None), |task| self.find_output(task))
    }

    /// As [`RunReport::output`], for a task that was added to a builder.
    pub fn output_of<T: Any>(&self, task: TaskRef<T>) -> Option<&T> {
        self.expect_output((task.builder == self.run.get_flow().program.builder).then_some(task.node.into())?)
    }

    /// As [`RunReport::output`], for the task with this id, if its output is a `T`.
    pub fn output_by_id<T: Any>(&self, id: &str) -> Option<&T> {
        self.expect_output(self.find_by_id(id)?)
    }

    /// The report of the task `M`, if the flow has it.
    pub fn task<M: Marker>(&self) -> Option<TaskReport> {
        self.find_by_marker::<M>().map(|task| self.get_task_report(task))
    }

    /// The report of the task with this id, such as `load` or `import_all[3]/load`, if the run has it.
    pub fn task_by_id(&self, id: &str) -> Option<TaskReport> {
        self.find_by_id(id).map(|task| self.get_task_report(task))
    }

    /// The report of each task, in the order of declaration. A `for_each` call is followed by the tasks of each item
    /// that started.
    pub fn tasks(&self) -> impl Iterator<Item = TaskReport> {
        self.list_tasks().into_iter().map(|task| self.get_task_report(task))
    }

    /// The report of each item of the `for_each` task with this id.
    pub fn items(&self, id: &str) -> impl Iterator<Item = TaskReport> {
        self.find_by_id(id).into_iter().flat_map(|task| self.list_item_reports(task))
    }

    /// The tasks and items that failed, tolerated or not, first failure first. It includes those that
    /// were in progress when the run missed its deadline.
    pub fn failures(&self) -> Vec<TaskReport> {
        self.read_log(|reader| reader.list_failures())
    }

    /// The tasks and items that failed, were upstream-failed or were cancelled, and that the flow tolerated.
    pub fn tolerated(&self) -> Vec<TaskReport> {
        self.read_log(|reader| reader.list_tolerated().map(|unit| reader.get_task_report(unit)).collect())
    }

    /// The chain of tasks that the run's end waited for: each was the last dependency of the next to end.
    pub fn critical_path(&self) -> Vec<String> {
        self.read_log(|reader| reader.find_critical_path())
    }
}

impl fmt::Display for RunReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format_text(Some(self.warnings())))
    }
}

impl fmt::Debug for RunReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for RunReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Row {
            #[serde(flatten)]
            task: TaskReport,
            output: ExactJson,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            items: Vec<TaskReport>,
        }
        /// One row at a time, so that a large run is not in memory twice.
        struct Rows<'a>(&'a RunReport);
        impl Serialize for Rows<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let mut lists = outputs::JsonLists::new();
                serializer.collect_seq(self.0.list_tasks().into_iter().map(|task| Row {
                    task: self.0.get_task_report(task),
                    output: self.0.format_output(task, &mut lists),
                    items: self.0.list_item_reports(task).collect(),
                }))
            }
        }
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("run_id", self.run_id())?;
        map.serialize_entry("flow", self.flow_name())?;
        map.serialize_entry("status", &self.status())?;
        map.serialize_entry("trace_id", self.trace_id())?;
        map.serialize_entry("started_at", &humantime::format_rfc3339(self.started_at()).to_string())?;
        map.serialize_entry("duration_s", &self.duration().as_secs_f64())?;
        map.serialize_entry("missed_deadline", &self.missed_deadline())?;
        map.serialize_entry("warnings", self.warnings())?;
        map.serialize_entry("critical_path", &self.critical_path())?;
        map.serialize_entry("tasks", &Rows(self))?;
        map.end()
    }
}
