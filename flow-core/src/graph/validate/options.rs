//! Rejects invalid task options, and options that conflict with the flow.

use std::time::Duration;

use super::diagnostics::Diagnostics;
use super::outline::Outline;
use crate::graph::const_for::const_for;
use crate::graph::hash::hash;
use crate::model::{Policy, Quorum, Rule};

pub(super) const fn check_options(
    outline: &Outline<'_>,
    member: usize,
    parent_count: u32,
    diagnostics: &mut Diagnostics,
) {
    let id = outline.get_id(member);
    let options = outline.get_options(member);
    let location = outline.get_location(member);

    // The outer flow's size for a pool replaces the nested flow's, so nested tasks are checked too.
    const_for!(pool in 0, options.pools.len() => {
        let (name, amount) = options.pools[pool];
        match outline.get_pool_size(name) {
            None => {
                diagnostics.add_once(location, hash(1, name.as_bytes())).write_name(id);
                diagnostics.write(" uses the pool ").write_name(name).write(", which this flow does not declare: ");
                diagnostics.write("add it to the flow's pools, with a size");
            }
            Some(size) if amount > size => {
                diagnostics.add(location).write_name(id).write(" asks for ").write_number(amount);
                diagnostics.write(" of the pool ").write_name(name).write(", whose size is ").write_number(size);
                diagnostics.write(": ask for less, or enlarge the pool");
            }
            Some(_) => {}
        }
    });
    if outline.get_top_level(member) != member {
        return;
    }
    if let Some(error) = find_policy_error(options.policy) {
        diagnostics.add(location).write_name(id).write(" has ").write(error);
    }
    if let Rule::AtLeast(quorum, _) = options.policy.rule
        && quorum.is_valid()
        && (parent_count == 0 || quorum.compute_required_count(parent_count) > parent_count)
    {
        diagnostics.add(location).write_name(id).write(" has a quorum above its number of dependencies, ");
        diagnostics.write_number(parent_count).write(": lower it, or add dependencies");
    } else if parent_count == 0 && matches!(options.policy.rule, Rule::AnyFailed | Rule::NoneFailed) {
        diagnostics.add(location).write_name(id).write(" has a rule but no dependencies, ");
        diagnostics
            .write("so it would never run: add the tasks that it watches to `depends_on`, or add edges");
    } else if options.policy.for_each && options.policy.rule.starts_early(parent_count) {
        diagnostics.add(location).write_name(id);
        diagnostics.write(" has `for_each` and a rule that can start it before its list exists: ");
        diagnostics.write("use `grace = until_done`, or give the rule to the task that makes the list");
    }
}

/// The flow-independent error in `policy`, worded to follow "the task has".
const fn find_policy_error(policy: &Policy) -> Option<&'static str> {
    Some(if policy.retries > 0 && (policy.retry_delay.is_zero() || is_zero(policy.max_retry_delay)) {
        "retries with a zero delay, which would use them all up at once: give it a delay such as \"1s\""
    } else if !policy.backoff.is_finite() || policy.backoff < 1.0 {
        "a `backoff` below 1, which would shorten each delay: use 1.0 or more"
    } else if policy.jitter.is_nan() || policy.jitter < 0.0 || policy.jitter > 1.0 {
        "a `jitter` that is not a fraction of the delay: use 0.0 to 1.0"
    } else if is_zero(policy.timeout) || is_zero(policy.deadline) {
        "a `timeout` or `deadline` of zero, which no attempt can meet: leave it out for no limit"
    } else if is_zero(policy.poll_interval) {
        "a `poll_interval` of zero, which would poll without a pause: give it an interval such as \"30s\""
    } else if is_zero(policy.cache) {
        "a `cache` with a maximum age of zero, which no entry can meet: leave the age out for no limit"
    } else if policy.cache.is_some() && policy.transient {
        "both `cache` and `transient`, but an entry stores the output: remove one"
    } else if policy.min_success.is_some() && !policy.for_each {
        "`min_success` without `for_each`: for a quorum of dependencies, use the rule `at_least`"
    } else if matches!(policy.min_success, Some(quorum) if !quorum.is_valid()) {
        "a `min_success` outside 0% to 100%"
    } else if matches!(policy.rule, Rule::AtLeast(quorum, _) if !quorum.is_valid()) {
        "a quorum outside 0% to 100%"
    } else if matches!(policy.rule, Rule::AtLeast(Quorum::Count(0) | Quorum::Percent(0.0), _)) {
        "a quorum of zero: to run however the dependencies end, use the rule `all_done`"
    } else {
        return None;
    })
}

const fn is_zero(duration: Option<Duration>) -> bool {
    matches!(duration, Some(duration) if duration.is_zero())
}
