//! Collects the validator's errors, each with a location and a message, in fixed-size buffers.

use crate::graph::const_for::const_for;

/// The part of a flow's definition that an error refers to.
#[derive(Clone, Copy)]
pub enum Location {
    /// The listed task or flow with this index.
    Member(u32),
    /// The edge with this index.
    Link(u32),
    /// The `output` of a `flow!`.
    Output,
}

const MAX_ENTRIES: usize = 32;

/// [`Diagnostics`] with a message buffer. Only a very long cycle overflows it and is truncated.
pub type DiagnosticBuffer = Diagnostics<[u8; 32 * 1024]>;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub location: Location,
    dedup_key: u64,
    text_end: usize,
}

/// A list of errors. With an empty text buffer, it only counts.
pub struct Diagnostics<T: ?Sized = [u8]> {
    len: usize,
    pub(super) entries: [Entry; MAX_ENTRIES],
    /// Whether `write` appends: the last `add` created an entry, and its text has fit so far.
    is_writable: bool,
    text: T,
}

impl<const N: usize> Diagnostics<[u8; N]> {
    pub(crate) const fn new() -> Self {
        let entry = Entry { location: Location::Member(0), dedup_key: 0, text_end: 0 };
        Self { len: 0, entries: [entry; _], is_writable: false, text: [0; _] }
    }
}

impl Diagnostics {
    pub(crate) const fn len(&self) -> usize {
        self.len
    }

    pub(crate) const fn get(&self, index: usize) -> (Location, &str) {
        let Entry { location, text_end, .. } = self.entries[index];
        match str::from_utf8(self.text.split_at(text_end).0.split_at(self.get_text_start(index)).1) {
            Ok(text) if !text.is_empty() => (location, text),
            _ => (location, "this entry also has an error: fix the other errors first"),
        }
    }

    /// Panics, which is a compile error in a `const`, if an error refers to `location`.
    #[track_caller]
    pub const fn assert_valid(&self, location: Location) {
        const_for!(index in 0, self.len => {
            let is_match = match (self.entries[index].location, location) {
                (Location::Member(a), Location::Member(b)) | (Location::Link(a), Location::Link(b)) => a == b,
                pair => matches!(pair, (Location::Output, Location::Output)),
            };
            if is_match {
                panic!("{}", self.get(index).1);
            }
        });
    }

    pub(crate) const fn add(&mut self, location: Location) -> &mut Self {
        self.add_once(location, 0)
    }

    /// Starts an error, unless one with the same non-zero `dedup_key` exists.
    pub(crate) const fn add_once(&mut self, location: Location, dedup_key: u64) -> &mut Self {
        self.is_writable = self.len < MAX_ENTRIES;
        const_for!(index in 0, self.len => {
            self.is_writable &= dedup_key == 0 || self.entries[index].dedup_key != dedup_key;
        });
        if self.is_writable {
            self.entries[self.len] = Entry { location, dedup_key, text_end: self.get_text_start(self.len) };
            self.len += 1;
        }
        self
    }

    pub(crate) const fn add_unlisted_parent(
        &mut self,
        location: Location,
        key: u64,
        child: &str,
        parent: &str,
    ) {
        self.add_once(location, key).write_name(child).write(" depends on ").write_name(parent);
        self.write(", which is not in this flow: add ").write_name(parent).write(" to its tasks");
    }

    pub(crate) const fn add_unlisted_endpoint(&mut self, location: Location, key: u64, task: &str) {
        self.add_once(location, key).write("an edge names ").write_name(task);
        self.write(", which is not in this flow: add it to its tasks");
    }

    pub(crate) const fn write(&mut self, text: &str) -> &mut Self {
        if self.is_writable {
            let end = &mut self.entries[self.len - 1].text_end;
            self.is_writable = *end + text.len() <= self.text.len();
            if self.is_writable {
                self.text.split_at_mut(*end).1.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
                *end += text.len();
            }
        }
        self
    }

    pub(crate) const fn write_name(&mut self, name: &str) -> &mut Self {
        self.write("`").write(name).write("`")
    }

    pub(crate) const fn write_number(&mut self, number: u32) -> &mut Self {
        if number >= 10 {
            self.write_number(number / 10);
        }
        self.write("0123456789".split_at((number % 10) as usize).1.split_at(1).0)
    }

    const fn get_text_start(&self, index: usize) -> usize {
        if index == 0 { 0 } else { self.entries[index - 1].text_end }
    }
}
