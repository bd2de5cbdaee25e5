//! JMESPath expressions, as conditions and as placeholders.

mod ambient;
mod analyzer;
mod builtin_types;
mod compare;
mod expression;
mod functions;
mod inputs;
mod interpreter;
mod operand;
mod param_type;
mod required;
mod run_fields;
mod text;
mod types;

pub(crate) use builtin_types::BUILTIN_NAMES;
pub(crate) use expression::Expr;
pub(crate) use inputs::{Inputs, ParamMap, Scope, Variable};
pub(crate) use param_type::{check_near_miss, check_param_type};
pub(crate) use required::build_param_check;
pub(crate) use text::OPEN;
pub use text::{Text, TextError};
pub(crate) use types::{OutputType, TypeChecker};
