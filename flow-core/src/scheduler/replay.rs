//! Rebuilds unit state from a stored log, and counts process crashes.

use super::entries::Entry;
use super::state::Scheduler;
use super::unit::ResumeState;
use crate::model::journal::Restart;
use crate::model::time::Nanos;
use crate::model::{Reason, TaskError, TaskStatus, UnitIndex};

/// The number of crashes during a unit's attempts after which the unit is suspected of causing them.
const CRASH_THRESHOLD: u32 = 3;

impl Scheduler {
    /// Applies `entry` without checking that the transition is legal. `retry_at` is the due time of a retry.
    ///
    /// To resume a run, call this for each stored entry, then `resume`, then `start`.
    pub fn replay_entry(&mut self, entry: Entry, retry_at: Option<Nanos>) {
        self.now = self.now.max(entry.at);
        let was_running =
            matches!(self.get_unit(entry.unit).status, TaskStatus::Running | TaskStatus::Cancelling);
        self.apply_entry(Entry { at: self.now, ..entry });
        self.update_resume_state(entry, retry_at);
        if let Some(restart) = entry.get_restart() {
            let state = &mut self.resume_states[entry.unit];
            // A call or a poll that was interrupted has no crash entry, and uses no retry.
            state.uncounted_attempts += u32::from(restart == Restart::Continue && was_running);
            state.restart_count = state.restart_count.wrapping_add(1);
            self.restart_approval(entry.unit, restart);
        }
    }

    fn update_resume_state(&mut self, entry: Entry, retry_at: Option<Nanos>) {
        self.resume_states.resize(self.units.len(), ResumeState::default());
        let state = &mut self.resume_states[entry.unit];
        state.retry_at = retry_at;
        state.was_unselected = entry.is_unselected();
        let is_crash = entry.reason == Some(Reason::Crashed);
        let was_recovering = std::mem::replace(&mut state.is_recovering, is_crash && entry.will_retry());
        if let Some(restart) = entry.get_restart().filter(|&restart| restart > Restart::Continue) {
            *state = ResumeState {
                uncounted_attempts: self.units[entry.unit].attempts,
                generation: state.generation + u32::from(restart == Restart::Reset),
                // Otherwise a task that is reset after each crash could crash the process forever.
                crash_count: if was_recovering { state.crash_count } else { 0 },
                restart_count: state.restart_count,
                ..ResumeState::default()
            };
        } else if entry.status == TaskStatus::Running {
            state.first_start.get_or_insert(entry.at);
        } else if is_crash {
            state.crash_count += 1;
            state.uncounted_attempts += 1;
        }
        if entry.status == TaskStatus::Pending {
            self.log.causes.remove(&entry.unit);
            self.log.writes.remove(&entry.unit);
        }
        if entry.is_cached() || entry.discards_state() {
            self.log.run_causes.remove(&entry.unit);
        }
        if entry.discards_state() {
            self.log.left_out.remove(&entry.unit);
        }
    }

    pub(super) fn get_resume_state(&self, unit: UnitIndex) -> ResumeState {
        self.resume_states.get(unit.to_usize()).copied().unwrap_or_default()
    }

    /// Returns the number of times that `unit` was restarted with `Restart::Reset`.
    pub fn get_generation(&self, unit: impl Into<UnitIndex>) -> u32 {
        self.get_resume_state(unit.into()).generation
    }

    /// Fails the attempt of `unit` during which the process ended. Returns whether another attempt follows.
    ///
    /// A suspect fails permanently only if it `ran_alone`; otherwise its next attempt runs alone. A unit that
    /// was changed or explicitly rerun `is_exempt` from suspicion for this crash.
    pub(super) fn record_crash(&mut self, unit: UnitIndex, is_exempt: bool, ran_alone: bool) -> bool {
        let crash_count = self.get_resume_state(unit).crash_count + 1;
        let is_suspect = !is_exempt && crash_count >= CRASH_THRESHOLD;
        let will_retry = !(is_suspect && ran_alone);
        self.set_status(unit, TaskStatus::Failed, Some(Reason::Crashed), u16::from(will_retry));
        self.update_resume_state(self.log.entries.get(self.log.len() - 1), None);
        self.log.attach_error(TaskError::new(match will_retry {
            true => "the process ended during this attempt".to_owned(),
            false => {
                format!("the process ended during {crash_count} of its attempts, so it is not tried again")
            }
        }));
        self.crash_suspects.extend((is_suspect && will_retry).then_some(unit));
        will_retry
    }

    /// Whether attempts must run one at a time, to identify the unit that crashes the process.
    pub(super) fn has_crash_suspects(&mut self) -> bool {
        while self.crash_suspects.pop_if(|&mut unit| self.units[unit].status.is_terminal()).is_some() {}
        !self.crash_suspects.is_empty()
    }
}
