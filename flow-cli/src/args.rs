//! The arguments that several commands share.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{NonEmptyStringValueParser, PathBufValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use flow_core::model::parse_duration;
use flow_service::{
    ClusterAddress, FileParam, FlowSource, Limits, RunConfig, RunLocation, Selection, Settings,
};

use crate::failure::Failure;
use crate::session::Session;

/// Every build parses the cluster flags, so that one without the feature can report what it lacks.
pub const HIDE_CLUSTER: bool = cfg!(not(feature = "temporal"));

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct RunIdArg {
    /// The run, as `runs` lists it, or `latest` for the newest
    #[arg(value_name = "RUN_ID", value_parser = NonEmptyStringValueParser::new())]
    run: Option<String>,
    #[arg(long, hide = true)]
    run_id: Option<String>,
}

impl RunIdArg {
    /// Returns the run's id, with `latest` expanded.
    pub fn resolve(&self, session: &Session<'_>) -> Result<String, Failure> {
        session.resolve_run_id(self.get_argument(), &ClusterAddress::default())
    }

    /// Returns the run's id, with `latest` expanded, and where its record is.
    pub fn locate_run(
        &self,
        session: &Session<'_>,
        cluster: ClusterArgs,
    ) -> Result<(String, RunLocation), Failure> {
        session.locate_run(self.get_argument(), cluster.into())
    }

    fn get_argument(&self) -> &str {
        self.run.as_ref().or(self.run_id.as_ref()).expect("the group is required")
    }
}

#[derive(Args)]
pub struct FlowArg {
    /// A JSON or YAML flow file, or the name of a flow in this program
    #[arg(value_name = "FILE")]
    flow: PathBuf,
}

impl FlowArg {
    pub fn into_config(self, settings: SettingsArgs, session: &Session<'_>) -> RunConfig {
        RunConfig::new(FlowSource::resolve(self.flow, &session.service.flows), settings.into())
    }
}

#[derive(Clone)]
struct ParamsFile(Vec<FileParam>);

#[derive(Args)]
pub struct SettingsArgs {
    /// Set a parameter, or with K as `a.b` a field of one. V is JSON if it can be, unless the parameter is a string
    #[arg(long = "param", value_name = "K=V", value_parser = parse_pair::<String>)]
    params: Vec<(String, String)>,
    /// Read params from a JSON or YAML map. --param overrides them. Can be repeated
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(|path| FileParam::load_all(&path).map(ParamsFile)))]
    params_file: Vec<ParamsFile>,
    /// Only this task, its dependencies, and `finally`. Can be repeated
    #[arg(long, value_name = "TASK")]
    only: Vec<String>,
    /// As --only, for the tasks with this tag
    #[arg(long, conflicts_with = "only")]
    tag: Option<String>,
    #[command(flatten)]
    resources: ResourceArgs,
    /// Override the capacity of a pool. Can be repeated
    #[arg(long = "pool", value_name = "NAME=N", value_parser = parse_pair::<u32>, help_heading = "Limits")]
    pools: Vec<(String, u32)>,
    /// Stop and fail the run after this long: 90, 45m, 2h
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Limits")]
    pub deadline: Option<Duration>,
    /// Cancel the whole run at the first failure
    #[arg(long, value_name = "BOOL", help_heading = "Limits", hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    fail_fast: Option<bool>,
}

impl From<SettingsArgs> for Settings {
    fn from(args: SettingsArgs) -> Self {
        let SettingsArgs { params, params_file, only, tag, resources, pools, deadline, fail_fast } = args;
        let file_params = params_file.into_iter().flat_map(|file| file.0).collect();
        let limits = Limits { pools, deadline, fail_fast, ..resources.into() };
        Self { params, file_params, selection: Selection { only, tag }, limits }
    }
}

#[derive(Args)]
pub struct ResourceArgs {
    /// Run at most this many tasks at once [default: no limit, or 100 on a worker]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), help_heading = "Limits")]
    max_concurrency: Option<u32>,
    /// The cores that tasks share [default: the machine's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), help_heading = "Limits")]
    cpu_cores: Option<u32>,
    /// The memory that tasks share [default: the machine's]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    memory_mb: Option<u64>,
}

impl From<ResourceArgs> for Limits {
    fn from(ResourceArgs { max_concurrency, cpu_cores, memory_mb }: ResourceArgs) -> Self {
        Self { max_concurrency, cpu_cores, memory_mb, ..Self::default() }
    }
}

#[derive(Args)]
pub struct ClusterArgs {
    /// The Temporal server, as HOST:PORT. The namespace, TLS and API key come from TEMPORAL_* or temporal.toml
    #[arg(long, value_name = "ADDRESS", value_parser = NonEmptyStringValueParser::new())]
    #[arg(help_heading = "Cluster", hide = HIDE_CLUSTER)]
    pub temporal: Option<String>,
    /// For large outputs: a directory that all machines share, or s3://BUCKET/PREFIX [default: objects in the store]
    #[arg(long, value_name = "LOCATION", requires = "temporal", help_heading = "Cluster", hide = HIDE_CLUSTER)]
    objects: Option<String>,
    /// A run goes only to workers with its build id [default: a checksum of this program]
    #[arg(long, value_name = "ID", requires = "temporal", help_heading = "Cluster", hide = HIDE_CLUSTER)]
    build_id: Option<String>,
}

impl From<ClusterArgs> for ClusterAddress {
    fn from(ClusterArgs { temporal, objects, build_id }: ClusterArgs) -> Self {
        Self { temporal, objects, build_id }
    }
}

/// A parser for one of the names in `choices`.
pub fn parse_choice<T: Copy + Send + Sync>(
    choices: &'static [(&str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name))
        .map(|text| choices.iter().find(|(name, _)| *name == text).expect("clap checked the name").1)
}

fn parse_pair<T: FromStr<Err: ToString>>(text: &str) -> Result<(String, T), String> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write a name, `=` and a value")?;
    Ok((name.to_owned(), value.parse().map_err(|error: T::Err| error.to_string())?))
}
