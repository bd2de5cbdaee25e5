//! Counts a run's workers, and decides when one joins or leaves. It runs under the run's lock.
//!
//! Two workers on trivial tasks are slower than one, because they contend for the lock. So an extra worker
//! starts as a *spare*: it polls the pool, and becomes active only if jobs are slow enough to share.
//!
//! Invariant: while a job is available, the pool has an active worker, or one is being spawned.

use flow_core::model::time::Nanos;

/// A spare becomes active if jobs take longer than this, in `MIN_SLOW_POLLS` consecutive polls. One slow
/// poll may be a page fault, or the spare's own hold on the lock.
const PARALLEL_THRESHOLD_NS: Nanos = 1_000;
const MIN_SLOW_POLLS: u32 = 2;
/// A spare exits after it has seen no job for this long.
const IDLE_TIMEOUT_NS: Nanos = 50_000;
/// A spare that has not polled for this long is blocked behind other work, and is replaced.
const SPARE_LEASE_NS: Nanos = 2_000_000;

/// How the pool counts a worker.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Counted in `WorkerPool::active_count`.
    Active,
    /// Yielded to tokio in this epoch. It is still counted if the epoch is current.
    Yielded { epoch: u32 },
    /// Not counted. It becomes active if a thread is free.
    Inactive,
    /// The spare, while `id` is the pool's `spare_id`.
    Spare { id: u32, idle_since: Nanos, slow_poll_count: u32 },
}

/// The answer to a worker that asks to take jobs.
pub enum Admission {
    Admitted,
    /// The worker is the spare, and polls again. `is_busy` means that the jobs are too short to share.
    PollAgain {
        is_busy: bool,
    },
    Exit,
}

#[derive(Default)]
pub struct WorkerPool {
    /// The workers that are running a job or are about to take one.
    pub active_count: usize,
    /// The active workers that have yielded in this `epoch`.
    yielded_count: usize,
    epoch: u32,
    /// The number of jobs that workers have taken.
    pub taken_job_count: u64,
    spare_id: u32,
    /// The time of the spare's last poll, and `taken_job_count` at that time.
    last_spare_poll: Option<(Nanos, u64)>,
}

impl WorkerPool {
    pub fn with_first_worker() -> Self {
        Self { active_count: 1, ..Self::default() }
    }

    #[inline]
    pub fn has_enough_workers(&self, thread_count: usize, now: Nanos) -> bool {
        self.active_count >= thread_count || (self.active_count > 0 && self.has_spare(now))
    }

    #[inline]
    fn has_spare(&self, now: Nanos) -> bool {
        self.last_spare_poll.is_some_and(|(time, _)| now - time < SPARE_LEASE_NS)
    }

    /// Registers a worker that the caller must spawn.
    pub fn add_worker(&mut self, now: Nanos) -> Role {
        if self.active_count == 0 {
            self.active_count = 1;
            return Role::Active;
        }
        self.spare_id = self.spare_id.wrapping_add(1);
        self.last_spare_poll = Some((now, self.taken_job_count));
        Role::Spare { id: self.spare_id, idle_since: now, slow_poll_count: 0 }
    }

    pub fn record_yield(&mut self) -> Role {
        self.yielded_count += 1;
        Role::Yielded { epoch: self.epoch }
    }

    /// Stops counting an active worker. Returns its new role if it stays as the spare, which is cheaper
    /// than waking a thread later.
    pub fn deactivate_worker(&mut self, thread_count: usize, now: Nanos) -> Option<Role> {
        self.active_count -= 1;
        (self.active_count > 0 && thread_count > 1 && !self.has_spare(now)).then(|| self.add_worker(now))
    }

    /// Whether the jobs taken since the spare's last poll were slow enough to share.
    pub fn are_jobs_slow(&self, now: Nanos) -> bool {
        self.last_spare_poll.is_some_and(|(time, job_count)| {
            (now - time) * self.active_count as Nanos
                > (self.taken_job_count - job_count + 1) * PARALLEL_THRESHOLD_NS
        })
    }

    /// Decides about a worker that is not taking jobs yet, and updates `role`. Only a spare uses `has_job`.
    pub fn admit_worker(
        &mut self,
        role: &mut Role,
        has_job: bool,
        thread_count: usize,
        now: Nanos,
    ) -> Admission {
        if let Role::Spare { id, idle_since, slow_poll_count } = role {
            let is_slow = self.are_jobs_slow(now);
            if self.last_spare_poll.take_if(|_| self.spare_id == *id).is_none() {
                return Admission::Exit;
            }
            *idle_since = if has_job { now } else { *idle_since };
            *slow_poll_count = if has_job && is_slow { *slow_poll_count + 1 } else { 0 };
            if self.active_count > 0 && *slow_poll_count < MIN_SLOW_POLLS {
                if now - *idle_since >= IDLE_TIMEOUT_NS || self.active_count >= thread_count {
                    return Admission::Exit;
                }
                self.last_spare_poll = Some((now, self.taken_job_count));
                return Admission::PollAgain { is_busy: has_job && !is_slow };
            }
        }
        match *role {
            Role::Active => {}
            Role::Yielded { epoch } if epoch == self.epoch => self.yielded_count -= 1,
            _ if self.active_count >= thread_count => return Admission::Exit,
            _ => self.active_count += 1,
        }
        // A yielded worker may be queued on this thread, where tokio lets no other thread steal it.
        self.active_count -= std::mem::take(&mut self.yielded_count);
        self.epoch = self.epoch.wrapping_add(1);
        debug_assert!((1..=thread_count).contains(&self.active_count), "each active worker has a thread");
        *role = Role::Active;
        Admission::Admitted
    }
}
