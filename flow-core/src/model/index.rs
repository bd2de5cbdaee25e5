//! Typed indices into the dense arrays of a graph and of a run.

use std::fmt;
use std::ops::{Index, IndexMut, Range};

use serde::{Deserialize, Serialize};

macro_rules! define_index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl $name {
            /// The absence of an index.
            pub const NONE: Self = Self(u32::MAX);

            #[inline]
            pub const fn to_usize(self) -> usize {
                self.0 as usize
            }

            #[inline]
            pub fn iter_range(range: Range<u32>) -> impl ExactSizeIterator<Item = Self> + Clone {
                range.map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}", self.0)
            }
        }

        /// Prints only the number. A cluster's fingerprint of a flow hashes this text.
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}", self.0)
            }
        }

        define_index!(impl Index<$name> for [T], Vec<T>);
    };
    (impl Index<$name:ident> for $($list:ty),*) => {$(
        impl<T> Index<$name> for $list {
            type Output = T;

            #[inline]
            fn index(&self, index: $name) -> &T {
                &self[index.to_usize()]
            }
        }

        impl<T> IndexMut<$name> for $list {
            #[inline]
            fn index_mut(&mut self, index: $name) -> &mut T {
                &mut self[index.to_usize()]
            }
        }
    )*};
}

define_index! {
    /// The index of a node of a graph: a task or a nested flow.
    TaskIndex
}

define_index! {
    /// The index of a task or item in a run. A node's own unit has the node's index. Items and the tasks of
    /// instances follow.
    UnitIndex
}

define_index! {
    /// The index of an item in the list of a `for_each` node.
    ItemIndex
}

define_index! {
    /// The index of a resource of a run: slots, cores, memory, then each pool of the graph.
    ResourceIndex
}

impl From<TaskIndex> for UnitIndex {
    #[inline]
    fn from(node: TaskIndex) -> Self {
        Self(node.0)
    }
}
