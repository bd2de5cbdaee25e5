//! One run's connection to the cache.

use std::mem::take;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use flow_core::model::{CacheSession, Digest, NewEntry};
use rusqlite::Connection;

use super::claims::Owner;
use super::database::{CacheDirectory, is_damage};
use super::prefetch::Prefetch;
use super::{entries, eviction};
use crate::database::run_transaction;
use crate::error::{DatabaseError, Result};
use crate::store::Store;

pub(crate) struct Session {
    directory: CacheDirectory,
    flow: String,
    is_read_only: bool,
    /// Set by the first use, which opens the database.
    salt: OnceLock<Digest>,
    /// `None` if the database cannot be opened.
    state: Mutex<Option<State>>,
    task_count: usize,
    warning: OnceLock<()>,
}

struct State {
    connection: Connection,
    prefetch: Prefetch,
    /// Created by the first claim.
    owner: Option<Owner>,
    /// The entries whose use is not recorded yet.
    used_entries: Vec<i64>,
    hit_count: usize,
}

impl Session {
    /// Does no I/O.
    pub fn new(store: &Store, flow: &str, task_count: usize, is_read_only: bool) -> Self {
        Self {
            directory: CacheDirectory::new(&store.state.directory, store.state.options),
            flow: flow.to_owned(),
            is_read_only,
            salt: OnceLock::new(),
            state: Mutex::new(None),
            task_count,
            warning: OnceLock::new(),
        }
    }

    fn lock_state(&self) -> MutexGuard<'_, Option<State>> {
        // A panic rolls its transaction back, so the connection is still usable.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open_state(&self, salt: Option<Digest>) -> Option<(State, Digest)> {
        let (connection, salt) = match self.is_read_only {
            true => self.directory.open_read_only().ok()?,
            false => self.directory.open_writable(salt).map_err(|error| self.warn_once(error)).ok()?,
        };
        let prefetch = Prefetch::new(self.task_count);
        Some((State { connection, prefetch, owner: None, used_entries: Vec::new(), hit_count: 0 }, salt))
    }

    fn warn_once(&self, error: DatabaseError) {
        self.warning.get_or_init(|| {
            let path = self.directory.path.display();
            (self.directory.options.on_warning)(&format!("cannot use the cache in {path}: {error}"));
        });
    }

    /// Returns `None` if `operation` fails, or the database cannot be opened.
    fn run_operation<T>(&self, operation: impl FnOnce(&mut State) -> Result<T>) -> Option<T> {
        let salt = self.get_salt();
        let mut state = self.lock_state();
        let error = match operation(state.as_mut()?) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        if is_damage(&error) && !self.is_read_only {
            *state = None;
            _ = self.directory.remove_database();
            *state = self.open_state(Some(salt)).map(|(state, _)| state);
        } else {
            // A claim that cannot be released would make other runs wait until this one ends.
            state.as_mut()?.owner = None;
            self.warn_once(error);
        }
        None
    }
}

impl CacheSession for Session {
    fn get_salt(&self) -> Digest {
        *self.salt.get_or_init(|| {
            let (state, salt) = self.open_state(None).unzip();
            *self.lock_state() = state;
            salt.unwrap_or_default()
        })
    }

    fn load_body(&self, key: &Digest) -> Option<Vec<u8>> {
        let load = |state: &mut State| {
            let mut body = state.prefetch.take_body(key);
            if body.is_none() {
                body = entries::read_body(&state.connection, key)?;
                if body.is_some() {
                    state.prefetch.read_more_rows(&state.connection, &self.flow, state.hit_count)?;
                    state.prefetch.take_body(key);
                }
            }
            let body = body.filter(|body| body.is_intact(key));
            state.used_entries.extend(body.as_ref().map(|body| body.entry));
            state.hit_count += usize::from(body.is_some());
            Ok(body.map(|body| body.bytes))
        };
        self.run_operation(load).flatten()
    }

    fn load_latest_inputs(&self, series: &Digest) -> Option<Vec<u8>> {
        self.run_operation(|state| entries::read_latest_inputs(&state.connection, series)).flatten()
    }

    fn try_claim(&self, key: &Digest) -> bool {
        let claim = |state: &mut State| {
            state.prefetch.take_body(key);
            let owner = match &mut state.owner {
                Some(owner) => owner,
                None => state.owner.insert(Owner::register(&state.connection, &self.directory)?),
            };
            owner.try_claim(&state.connection, key)
        };
        self.run_operation(claim).unwrap_or(true)
    }

    fn commit_entries(&self, new_entries: Vec<NewEntry>, claims: &[Digest]) {
        self.run_operation(|State { connection, prefetch, owner, used_entries, .. }| {
            run_transaction(connection, |db| {
                let size_limit = eviction::read_size_limit(db)?;
                for entry in &new_entries {
                    prefetch.take_body(&entry.key);
                    entries::write_entry(db, &self.flow, entry, size_limit)?;
                }
                if let Some(owner) = owner {
                    claims.iter().try_for_each(|key| owner.release_claim(db, key))?;
                }
                if eviction::is_over_limit(db)? {
                    eviction::write_uses(db, take(used_entries))?;
                    eviction::evict_entries(db)?;
                }
                Ok(())
            })
        });
    }

    fn end_session(&self) {
        let Some(mut state) = self.lock_state().take() else { return };
        if !self.is_read_only && !state.used_entries.is_empty() {
            // A failure only makes these entries older than they are.
            _ = run_transaction(&mut state.connection, |db| eviction::write_uses(db, state.used_entries));
        }
    }
}
