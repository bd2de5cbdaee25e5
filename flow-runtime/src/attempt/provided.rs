//! The values that the caller provides to the tasks of a run: shared state and params.

use std::any::type_name;
use std::ops::Deref;
use std::sync::Arc;

use flow_core::codec::Equality;
pub use flow_core::codec::params::SharedValue;
use flow_core::codec::params::{ParamsType, RunParams, find_by_type};
use flow_core::model::TaskIndex;
use flow_core::model::journal::StoredParams;
use serde::Serialize;
use serde::de::DeserializeOwned;

macro_rules! shared_value {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<T>(Arc<T>);

        impl<T> $name<T> {
            /// Wraps a value, to call a task's function directly in a test.
            pub fn new(value: T) -> Self {
                Self(Arc::new(value))
            }
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        impl<T> Deref for $name<T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.0
            }
        }
    };
}

shared_value! {
    /// A parameter that receives the `T` given to [`Run::state`](crate::Run::state) or to the
    /// [`Runner`](crate::Runner): a connection pool, a client. It is never stored.
    ///
    /// ```
    /// use flow_runtime::{State, flow, task};
    ///
    /// struct Db { rows: u32 }
    ///
    /// #[task]
    /// async fn count(db: State<Db>) -> u32 { db.rows }
    /// flow! { nightly { tasks: [count] } }
    ///
    /// # #[tokio::main] async fn main() {
    /// assert!(nightly().run().await.is_err());
    /// assert!(nightly().run().state(Db { rows: 3 }).await.is_ok());
    /// assert_eq!(count(State::new(Db { rows: 3 })).await, 3);
    /// # }
    /// ```
    State
}

shared_value! {
    /// A parameter that receives what was given to [`Run::params`](crate::Run::params), as a `T`.
    ///
    /// If another type was given, it is converted by field name, so a task may ask for only some fields.
    ///
    /// ```
    /// use flow_runtime::{Params, flow, task};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Args { day: u8 }
    ///
    /// #[task]
    /// async fn next(args: Params<Args>) -> u8 { args.day + 1 }
    /// flow! { nightly { tasks: [next] } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
    /// let report = nightly().run().params(serde_json::json!({ "day": 7 })).await?;
    /// assert_eq!(report.output::<next>(), Some(&8));
    /// # Ok(()) }
    /// ```
    Params
}

#[derive(Default)]
pub struct Provided {
    /// A later value replaces an earlier one of the same type.
    pub states: Vec<SharedValue>,
    pub params: RunParams,
}

impl Provided {
    pub fn set_params<T: Serialize + Send + Sync + 'static>(&mut self, params: T) {
        self.params = RunParams::from_given(params);
    }

    pub fn restore_params(&mut self, stored: StoredParams) {
        self.params = RunParams::from_stored(stored);
    }

    pub fn encode_params(
        &self,
        requirements: &[(TaskIndex, Requirement)],
    ) -> serde_json::Result<Option<StoredParams>> {
        self.params.encode(&Requirement::list_params_types(requirements))
    }

    pub fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>, String> {
        find_by_type(&self.states).map(State).ok_or_else(|| {
            format!("needs `State<{}>`: give the run or its runner one with `.state(..)`", type_name::<T>())
        })
    }

    pub fn params<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Result<Params<T>, String> {
        self.params.convert().map(Params).map_err(|error| self.describe_params_error::<T>(&error))
    }

    fn describe_params_error<T>(&self, error: &serde_json::Error) -> String {
        let cause = if self.params.is_absent() { "the run was given none" } else { "they do not fit" };
        format!("needs `Params<{}>`, and {cause}: {error}", type_name::<T>())
    }
}

/// A provided value that a task takes. It is checked before any task starts.
#[derive(Clone, Copy)]
pub struct Requirement {
    pub check: fn(&mut Provided) -> Result<(), String>,
    /// `None` unless the value is a `Params`.
    pub(crate) params: Option<ParamsType>,
    /// Whether the value is the context, which gives access to the params.
    pub(crate) is_context: bool,
    /// Whether the task's condition takes the value. A stub does not replace the condition.
    pub(crate) in_condition: bool,
}

impl Requirement {
    fn new(check: fn(&mut Provided) -> Result<(), String>) -> Self {
        Self { check, params: None, is_context: false, in_condition: false }
    }

    pub(crate) fn context() -> Self {
        Self { is_context: true, ..Self::new(|_| Ok(())) }
    }

    pub(crate) fn state<T: Send + Sync + 'static>() -> Self {
        Self::new(|provided| provided.state::<T>().map(drop))
    }

    pub(crate) fn params<T: DeserializeOwned + Send + Sync + 'static>() -> Self {
        let check = |provided: &mut Provided| {
            provided.params.prepare::<T>().map_err(|error| provided.describe_params_error::<T>(&error))
        };
        Self { params: Some(ParamsType::of::<T>()), ..Self::new(check) }
    }

    pub(crate) fn for_condition(self, in_condition: bool) -> Self {
        Self { in_condition, ..self }
    }

    pub(crate) fn with_equality(mut self, equality: Equality) -> Self {
        self.params.iter_mut().for_each(|params| params.equality = equality);
        self
    }

    pub(crate) fn list_params_types(requirements: &[(TaskIndex, Self)]) -> Vec<ParamsType> {
        requirements.iter().filter_map(|(_, requirement)| requirement.params).collect()
    }
}
