//! The executor's part of a call: binding its params, and releasing them when it has ended.

use std::sync::Arc;

use flow_core::model::{Reason, TaskStatus, UnitIndex};
use flow_core::scheduler::Outcome;

use super::run_state::RunState;
use super::shared_run::SharedRun;
use crate::attempt::job::report_failure;
use crate::attempt::{CallParams, CallScope, Context, JobResult};

impl SharedRun {
    /// Runs the `Bind` job in `ctx`.
    pub(super) fn run_bind_job(&self, ctx: &Context) -> JobResult {
        // A durable run has named every item already.
        if ctx.job.is_item() && self.archive.is_none() {
            self.name_item(ctx);
        }
        let scope = match CallScope::bind(&self.flow.program, ctx) {
            Ok(Ok(scope)) => scope,
            Ok(Err(error)) => return report_failure(ctx, Reason::Error, error),
            Err(panic) => return report_failure(ctx, Reason::Panic, panic),
        };
        let writes =
            self.archive.as_ref().map(|archive| archive.observer.list_call_writes(ctx.job.node, &scope));
        let mut state = self.state.lock_spinning();
        // A call that was cancelled meanwhile will not release its scope again.
        if state.scheduler.get_unit(ctx.job.unit).status == TaskStatus::Pending {
            state
                .scheduler
                .log
                .writes
                .extend(writes.filter(|paths| !paths.is_empty()).map(|paths| (ctx.job.unit, paths)));
            let outdated = state.values.call_scopes.insert(ctx.job.unit, Arc::new(scope));
            state.deferred_drops.extend(outdated.map(|scope| Box::new(scope) as _));
        }
        JobResult::NoValue(Outcome::Done)
    }
}

impl RunState {
    /// Drops the scope of `flow`, which has ended. A durable run first needs it for the next batch.
    pub(super) fn end_call(&mut self, flow: UnitIndex) {
        match &mut self.writer {
            Some(writer) => writer.ended_calls.push(flow),
            None => self.release_call_scope(flow),
        }
    }

    fn release_call_scope(&mut self, flow: UnitIndex) {
        // The retry of an enclosing call may have restarted it.
        if self.scheduler.get_unit(flow).status.is_terminal() {
            let scope = self.values.call_scopes.remove(&flow);
            self.deferred_drops.extend(scope.map(|scope| Box::new(scope) as _));
        }
    }

    /// Returns the params of the call around the unit of each uncommitted entry, or nothing if no call is open.
    pub(super) fn take_batch_params(&mut self) -> Vec<Option<Arc<CallParams>>> {
        let writer = self.writer.as_mut().expect("the run is durable");
        let ended_calls = std::mem::take(&mut writer.ended_calls);
        let log = &self.scheduler.log;
        let first_index =
            if self.values.call_scopes.is_empty() { log.len() } else { writer.committed_len as u32 };
        let get_params = |index: u32| {
            let entry = Some(log.entries.get(index)).filter(|entry| entry.status != TaskStatus::Pending)?;
            self.values.find_call_scope(&self.scheduler, entry.unit)?.params.clone()
        };
        let params = (first_index..log.len()).map(get_params).collect();
        ended_calls.into_iter().for_each(|flow| self.release_call_scope(flow));
        params
    }
}
