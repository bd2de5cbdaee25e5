//! Decides whether a unit's result is in the cache, and otherwise claims its key and finds the causes.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::access::RunAccess;
use super::engine::Cache;
use super::entry::{Body, ObservedInput, StoredResult};
use super::explanation::{TaskExplanation, UnitExplanation};
use super::file_ref::FileRef;
use super::inputs::Inputs;
use super::key::UnitInputs;
use crate::codec::Value;
use crate::model::files::{FileSet, MAX_COMPARED_SIZE};
use crate::model::journal::Output;
use crate::model::time::to_nanos;
use crate::model::{Digest, PartKind, TaskError};

/// The result of a lookup.
pub enum Lookup {
    Hit(Hit),
    /// The unit must run, for these causes.
    Miss(Box<Miss>, Vec<String>),
    /// Another unit is computing the key, or writing the same files.
    Claimed,
}

pub struct Hit {
    pub value: Value,
    pub output: Output,
    /// The paths that the entry's attempt passed to `record_write`.
    pub recorded_writes: Vec<String>,
    /// The params that it read through its context.
    pub param_names: Vec<String>,
    /// The scripts and single `reads` files, as the lookup hashed them. `None` if one exceeds `MAX_COMPARED_SIZE`.
    pub files: Option<Vec<(PartKind, String, Digest)>>,
}

/// The state of a unit from before its first attempt. Pass it to `complete_attempt`, or release its `claims`.
pub struct Miss {
    pub(super) unit: UnitInputs,
    /// The stamps of each of the unit's own declared writes.
    pub(super) write_stamps: Vec<FileSet>,
    /// A clone of `TaskInputs::miss_token`.
    token: Mutex<Option<Arc<()>>>,
    pub claims: Vec<Digest>,
}

impl Miss {
    /// Counts the unit as ended. Returns whether every other miss of its task has ended too.
    pub(super) fn release_token(&self) -> bool {
        self.token.lock().expect("no holder panics").take();
        Arc::strong_count(&self.unit.task.miss_token) == 1
    }
}

/// Why no entry can be used.
#[derive(Default)]
struct Rejection {
    /// `None` if the key has no entry.
    cause: Option<String>,
    /// The current values of the inputs that the last attempt observed, and the key that covers them.
    observed: Option<Box<(Inputs, Digest)>>,
}

pub(super) fn to_unix_nanos(time: SystemTime) -> u64 {
    to_nanos(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

fn list_single_files(unit: &UnitInputs) -> Option<Vec<(PartKind, String, Digest)>> {
    let inputs = unit.task.inputs.files.iter().chain(&unit.item_inputs.files);
    let mut files = Vec::new();
    for input in inputs.filter(|input| input.file.owner == Some(unit.task.node) && input.writer.is_none()) {
        // The digest of a directory or a glob also covers paths.
        if let [entry] = &input.set.files[..]
            && entry.digest == input.set.digest
        {
            if entry.stamp.size > MAX_COMPARED_SIZE {
                return None;
            }
            let kind = if input.is_script { PartKind::Script } else { PartKind::File };
            files.push((kind, input.file.path.clone(), entry.digest));
        }
    }
    Some(files)
}

impl Cache {
    /// Looks up the unit of `run`. With a `bypass_cause`, it is a miss whatever the cache holds.
    ///
    /// # Errors
    /// If an input cannot be hashed.
    pub fn look_up(
        &self,
        run: &dyn RunAccess,
        bypass_cause: Option<&str>,
        now: SystemTime,
    ) -> Result<Lookup, TaskError> {
        let unit = self.gather_inputs(run)?;
        let key_claim = match bypass_cause.is_none().then(|| self.find_hit(run, &unit, now)) {
            Some(Ok(hit)) => return Ok(Lookup::Hit(hit)),
            Some(Err(rejection)) => Some(rejection.observed.map_or(unit.base_key, |observed| observed.1)),
            None => None,
        };
        let mut claims = self.list_write_claims(run, &unit);
        claims.extend(key_claim);
        if let Some(refused_index) = claims.iter().position(|claim| !self.session.try_claim(claim)) {
            if refused_index > 0 {
                self.session.commit_entries(Vec::new(), &claims[..refused_index]);
            }
            return Ok(Lookup::Claimed);
        }
        let causes = match bypass_cause {
            Some(cause) => vec![cause.to_owned()],
            // The previous holder may have stored its result since the first search.
            None => match self.find_hit(run, &unit, now) {
                Ok(hit) => {
                    self.session.commit_entries(Vec::new(), &claims);
                    return Ok(Lookup::Hit(hit));
                }
                Err(rejection) => self.list_miss_causes(run, &unit, rejection),
            },
        };
        // A path that cannot be listed now is reported after the attempt, unless the attempt replaces it.
        let read_stamps = |write| self.create_hasher(run).read_stamps(write).unwrap_or_default();
        let write_stamps = unit.get_own_writes().iter().map(read_stamps).collect();
        let token = Mutex::new(Some(unit.task.miss_token.clone()));
        Ok(Lookup::Miss(Box::new(Miss { unit, write_stamps, token, claims }), causes))
    }

    /// As `look_up`, but claims nothing.
    ///
    /// # Errors
    /// The causes of a miss, or the message of the error that would fail the unit.
    pub fn predict_lookup(&self, run: &dyn RunAccess, now: SystemTime) -> Result<Hit, Vec<String>> {
        let unit = self.gather_inputs(run).map_err(|error| vec![run.mask_secrets(&format!("{error:#}"))])?;
        self.find_hit(run, &unit, now).map_err(|rejection| self.list_miss_causes(run, &unit, rejection))
    }

    pub(super) fn load_body(&self, key: &Digest) -> Option<Body> {
        Body::decode(&self.session.load_body(key)?)
    }

    fn find_hit(&self, run: &dyn RunAccess, unit: &UnitInputs, now: SystemTime) -> Result<Hit, Rejection> {
        let mut rejection = Rejection::default();
        let lists = match self.load_body(&unit.base_key) {
            None => return Err(rejection),
            Some(Body::Manifest(lists)) => lists,
            Some(Body::Result(result)) => {
                let checked = self.check_result(run, unit, result, now);
                return checked.map_err(|cause| Rejection { cause: Some(cause), observed: None });
            }
        };
        for list in lists {
            // The next attempt may not read a file that can no longer be hashed.
            let Ok(observed) = self.gather_observed_inputs(run, unit, &list) else { continue };
            if let Some(Body::Result(result)) = self.load_body(&observed.1) {
                match self.check_result(run, unit, result, now) {
                    Ok(hit) => {
                        let to_name =
                            |input| if let ObservedInput::Param(name) = input { Some(name) } else { None };
                        return Ok(Hit {
                            param_names: list.into_iter().filter_map(to_name).collect(),
                            ..hit
                        });
                    }
                    Err(cause) => _ = rejection.cause.get_or_insert(cause),
                }
            }
            rejection.observed.get_or_insert_with(|| Box::new(observed));
        }
        Err(rejection)
    }

    /// Returns the cause if `result` cannot be used.
    fn check_result(
        &self,
        run: &dyn RunAccess,
        unit: &UnitInputs,
        result: StoredResult,
        now: SystemTime,
    ) -> Result<Hit, String> {
        // An entry from the future was stored under a wrong clock, and must expire too.
        let age = Duration::from_nanos(to_unix_nanos(now).abs_diff(result.stored_at));
        if self.graph.get_policy(unit.task.node).cache.is_some_and(|max_age| age > max_age) {
            return Err("expired".to_owned());
        }
        let check_file = |file: &FileRef, expected: &Digest| match self.create_hasher(run).hash_optional(file)
        {
            Ok(set) if set.digest == *expected => Ok(()),
            _ => Err(run.mask_secrets(&format!("output file changed: {}", file.path))),
        };
        for (write, digest) in unit.get_own_writes().iter().zip(&result.declared_digests) {
            check_file(write, digest)?;
        }
        for (path, digest) in result.files {
            check_file(&FileRef::from_literal(path), &digest)?;
        }
        let value = run.decode_output(&result.output.text).ok_or("stored output cannot be read")?;
        Ok(Hit {
            value,
            output: result.output,
            recorded_writes: result.recorded_writes,
            param_names: Vec::new(),
            files: list_single_files(unit),
        })
    }

    fn list_miss_causes(&self, run: &dyn RunAccess, unit: &UnitInputs, rejection: Rejection) -> Vec<String> {
        if let Some(cause) = rejection.cause {
            return vec![cause];
        }
        let mut causes = Vec::new();
        let latest = self.session.load_latest_inputs(&self.compute_series(unit));
        if let Some(stored) = latest.as_deref().and_then(UnitExplanation::decode) {
            causes = self.list_task_causes(run, unit, &stored);
            causes.extend(stored.item_inputs.list_differences(&self.name_inputs(run, &unit.item_inputs)));
            if let Some((inputs, _)) = rejection.observed.as_deref() {
                causes.extend(stored.observed_inputs.list_differences(&self.name_inputs(run, inputs)));
            }
        }
        if causes.is_empty() { vec!["no entry".to_owned()] } else { causes }
    }

    /// Compares the inputs that items share once for each distinct earlier value, not once for each item.
    fn list_task_causes(
        &self,
        run: &dyn RunAccess,
        unit: &UnitInputs,
        stored: &UnitExplanation,
    ) -> Vec<String> {
        let compare = || {
            let loaded =
                stored.task_bytes.is_empty().then(|| self.session.load_body(&stored.task_digest)).flatten();
            let earlier = TaskExplanation::decode(loaded.as_deref().unwrap_or(&stored.task_bytes))?;
            Some(earlier.list_differences(self.get_explanation(run, &unit.task)))
        };
        let mut known = unit.task.causes.lock().expect("no holder panics");
        known.entry(stored.task_digest).or_insert_with(|| compare().unwrap_or_default()).clone()
    }
}
