//! The task options that the scheduler acts on.

use std::time::Duration;

use super::rule::{Quorum, Rule};

macro_rules! declare_policy {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr,)*) => {
        /// A task's plain-data options, with defaults applied. `#[task]` builds one in a `const`.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct Policy {
            $($(#[$doc])* pub $name: $type,)*
        }

        impl Policy {
            /// The policy of a task that sets no option.
            pub const DEFAULT: Self = Self { $($name: $default,)* };
        }

        /// The [`Policy`] fields that were set explicitly. `None` is "not set", which differs from the default.
        #[derive(Default)]
        pub struct PolicyOverrides {
            $($(#[$doc])* pub $name: Option<$type>,)*
        }

        impl PolicyOverrides {
            /// Takes each field that is not set from `defaults`.
            pub fn resolve(&self, defaults: &Policy) -> Policy {
                Policy { $($name: self.$name.unwrap_or(defaults.$name),)* }
            }
        }
    };
}

macro_rules! declare_options {
    ($($(#[$doc:meta])* $name:ident $parameter:tt -> $type:ty = $default:expr, $parser:ident;)*) => {
        declare_policy! {
            $($(#[$doc])* $name: $type = $default,)*
            /// When the task runs, given the statuses of its parents.
            rule: Rule = Rule::AllSuccess,
            /// How many `for_each` items must complete. `None` requires all.
            min_success: Option<Quorum> = None,
            /// Whether the run and the task's dependents tolerate a failure.
            allow_failure: bool = false,
            /// Whether the task waits for a decision before it runs.
            approval: bool = false,
            /// The maximum age of a cache entry, which is `Duration::MAX` for no limit. `None` disables the cache.
            cache: Option<Duration> = None,
            /// Whether the output is never stored.
            transient: bool = false,
            /// Whether the task takes the `Context`, and so can observe a cancel request.
            cooperative: bool = false,
            /// Whether the task runs on the blocking pool.
            blocking: bool = false,
            /// Whether the task has a `when` condition.
            conditional: bool = false,
            /// Whether the task runs once per item of its first parent's output.
            for_each: bool = false,
        }

        /// Invokes `$callback!` with `/// doc` and `name(parameter: Type);` for each plain task option.
        #[macro_export]
        macro_rules! with_plain_options {
            ($callback:ident) => { $callback! { $($(#[$doc])* $name $parameter;)* } };
        }
    };
}

include!("option_table.rs");

impl Policy {
    /// The cores that an attempt holds.
    pub fn get_cores(&self) -> u32 {
        self.cpu_cores.unwrap_or(u32::from(self.blocking))
    }

    pub(crate) fn get_retry_delay_ms(&self) -> u64 {
        self.retry_delay.as_millis().try_into().unwrap_or(u64::MAX)
    }

    /// The delay after failed attempt number `attempt` (from 1), given a `random` number in `0..1`.
    pub(crate) fn compute_retry_delay(&self, attempt: u32, random: f64) -> Duration {
        let max_delay = self.max_retry_delay.unwrap_or(Duration::MAX);
        let base = self.retry_delay.as_secs_f64() * self.backoff.powf(f64::from(attempt - 1));
        // Clamping before the jitter keeps retries spread out at `max_delay`.
        let jittered = base.min(max_delay.as_secs_f64()) * (1.0 + self.jitter * (2.0 * random - 1.0));
        Duration::try_from_secs_f64(jittered).map_or(max_delay, |delay| delay.min(max_delay))
    }
}
