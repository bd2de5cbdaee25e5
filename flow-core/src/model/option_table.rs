// The plain task options. One row declares the `Policy` field, its default, the `TaskBuilder` setter and
// the `#[task]` option:
//
//     name(setter parameter) -> field type = default, parser in flow-macros' `value.rs`;
//
// `flow-macros` includes this file through a symbolic link.
declare_options! {
    /// The number of attempts after the first. By default 0.
    retries(retries: u32) -> u32 = 0, parse_u32;
    /// The delay before a retry. By default one second.
    retry_delay(delay: Duration) -> Duration = Duration::from_secs(1), parse_duration;
    /// Multiplies the delay after each retry. By default 1.
    backoff(factor: f64) -> f64 = 1.0, parse_factor;
    /// The upper bound of the retry delay.
    max_retry_delay(delay: Duration) -> Option<Duration> = None, parse_duration;
    /// Varies each delay at random by up to this fraction, from 0 to 1.
    jitter(fraction: f64) -> f64 = 0.0, parse_fraction;
    /// Polls the task at this interval for as long as it returns `TaskError::not_ready()`.
    poll_interval(interval: Duration) -> Option<Duration> = None, parse_interval;
    /// The time limit of one attempt, or of one poll.
    timeout(limit: Duration) -> Option<Duration> = None, parse_time_limit;
    /// The time limit of all attempts together, from the start of the first. Also that of a wait for approval.
    deadline(limit: Duration) -> Option<Duration> = None, parse_time_limit;
    /// How long a task that takes the context has to return after a cancel request. By default 10 s.
    cancel_grace(grace: Duration) -> Duration = Duration::from_secs(10), parse_duration;
    /// The cores that each attempt holds. By default 1 for a blocking task and 0 for an async one.
    cpu_cores(cores: u32) -> Option<u32> = None, parse_u32;
    /// The memory that each attempt holds.
    memory_mb(megabytes: u64) -> u64 = 0, parse_u64;
}
