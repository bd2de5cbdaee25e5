//! Prepares the next attempt of a call. That is a resume of its contents, so it keeps their completed tasks.

use super::job::Effect;
use super::resume_options::ResumeOptions;
use super::resume_plan::plan_restarts;
use super::state::{Scheduler, StageState};
use super::unit::{Flags, Unit};
use crate::model::journal::OnChange;
use crate::model::{RunStatus, TaskStatus, UnitIndex};

impl Scheduler {
    /// Returns the contents of `flow`, which are all settled, to their state after a resume.
    pub(super) fn restart_members(&mut self, flow: UnitIndex) {
        let units = self.list_units(Some(flow));
        let output = self.get_output_unit(flow);
        let is_tolerated =
            |&unit: &UnitIndex| Some(unit) != output && self.is_tolerated_within(unit, Some(flow));
        // An interrupted `Collect` job has consumed the outputs of the items.
        let has_lost_items = |unit: &UnitIndex| {
            self.item_groups.get(unit).is_some_and(|group| group.is_collected)
                && self.get_unit(*unit).status != TaskStatus::Completed
        };
        let options = ResumeOptions {
            rerun: units.iter().copied().filter(has_lost_items).collect(),
            tolerated: units.iter().copied().filter(is_tolerated).collect(),
            stored_status: Some(RunStatus::Failed),
            ..ResumeOptions::new(self.now, OnChange::Keep)
        };
        self.index_latest_entries();
        let restarts = plan_restarts(self, &options, &units).ok().flatten().expect("a failed flow has work");
        for (&unit, restart) in &restarts {
            if restart.discards_state() || self.get_unit(unit).status == TaskStatus::Completed {
                self.effects.push_back(Effect::Free(unit));
            }
        }
        self.apply_restarts(restarts, &options, &units);

        let units = self.list_units(Some(flow));
        self.reset_stages(flow);
        units.iter().for_each(|&unit| self.reset_counters(unit));
        self.restore_units(&units);
        // A member that was cancelled while it awaited such a job has started over.
        let mut jobs = std::mem::take(&mut self.auxiliary_jobs);
        let job_count = jobs.len();
        jobs.retain(|&(_, unit)| self.iter_containers(unit).all(|container| container != flow));
        self.auxiliary_job_count -= (job_count - jobs.len()) as u32;
        self.auxiliary_jobs = jobs;
    }

    fn reset_stages(&mut self, flow: UnitIndex) {
        for stage in self.get_flow_stage(flow).into_iter().flat_map(|stage| stage.to_pair()) {
            self.failing_flows.remove(&stage.to_usize());
            self.stages[stage.to_usize()] = StageState::new(&self.graph.stages[stage.index as usize]);
        }
    }

    /// Clears all state of `unit` and its items that replaying the log would not restore.
    fn reset_counters(&mut self, unit: UnitIndex) {
        self.reset_stages(unit);
        if self.get_unit(unit).has_any(Flags::ITEM) {
            return;
        }
        let Unit { attempts, status, reason, .. } = *self.get_unit(unit);
        self.units[unit] = Unit { attempts, status, reason, ..self.create_unit(self.get_node_index(unit)) };
        self.exempt_alerts.remove(&unit);
        self.settled_reader_counts.get_mut(unit.to_usize()).into_iter().for_each(|count| *count = 0);
        self.deadlines.remove(&unit);
        for item in self.get_item_units(unit) {
            self.units[item].flags = Flags::ITEM | Flags::DECIDED;
            self.deadlines.remove(&item);
        }
    }
}
