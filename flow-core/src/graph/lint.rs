//! Definitions that are valid but probably unintended.

use std::fmt;
use std::time::Duration;

use super::dag::Graph;

/// The approximate cost of scheduling a task that suspends or runs on the blocking pool.
const SCHEDULING_COST: Duration = Duration::from_micros(10);

/// A finding of `Flow::lint`. `Display` prints a recommendation.
///
/// ```
/// use std::time::Duration;
/// use flow_runtime::{Flow, Lint};
///
/// let mut flow = Flow::builder();
/// flow.task("add").estimate(Duration::from_nanos(5)).run(async |()| Ok(1 + 1));
/// assert_eq!(flow.build().unwrap().lint(), [Lint::TooShort(vec!["add".into()])]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lint {
    /// Every edge has the same weight, so the weights do not affect the order.
    EqualWeights,
    /// These tasks are estimated to take less time than scheduling them does.
    TooShort(Vec<String>),
}

impl Graph {
    /// Runs every lint.
    pub fn lint(&self) -> Vec<Lint> {
        let mut lints = Vec::new();
        let first = self.weights.values().next();
        if self.weights.len() > 1
            && self.weights.len() == self.parents.items.len()
            && self.weights.values().all(|weight| Some(weight) == first)
        {
            lints.push(Lint::EqualWeights);
        }
        let short = self.estimates.iter().filter(|(_, estimate)| *estimate < SCHEDULING_COST);
        let short: Vec<String> = short.map(|&(node, _)| self.get_id(node).to_owned()).collect();
        if !short.is_empty() {
            lints.push(Lint::TooShort(short));
        }
        lints
    }
}

impl fmt::Display for Lint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EqualWeights => f.write_str(
                "all edges have equal weights, so none stands out: weigh the critical ones more, or remove them",
            ),
            Self::TooShort(ids) => {
                write!(f, "`{}`", ids[..ids.len().min(5)].join("`, `"))?;
                if ids.len() > 5 {
                    write!(f, " and {} more", ids.len() - 5)?;
                }
                write!(f, ": shorter than the {SCHEDULING_COST:?} that scheduling can cost; merge such tasks")
            }
        }
    }
}
