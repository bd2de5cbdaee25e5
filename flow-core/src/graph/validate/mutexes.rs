//! Finds the pools of size 1 that keep two tasks from running at the same time.

use super::outline::{Outline, is_equal};
use crate::graph::const_for::const_for;

/// Whether members `a` and `b` both hold a pool of size 1.
pub(super) const fn shares_mutex(outline: &Outline<'_>, a: usize, b: usize) -> bool {
    let a = outline.get_options(a).pools;
    let b = outline.get_options(b).pools;
    const_for!(i in 0, a.len() => {
        const_for!(j in 0, b.len() => {
            if is_equal(a[i].0, b[j].0) && matches!((outline.get_pool_size(a[i].0), a[i].1, b[j].1), (Some(1), 1, 1)) {
                return true;
            }
        });
    });
    false
}

/// Whether members `a` and `b` both hold a pool that a nested flow sized at 1 and that is larger in this one.
pub(super) const fn holds_enlarged_mutex(outline: &Outline<'_>, a: usize, b: usize) -> bool {
    const_for!(pool in 0, outline.pools.len() => {
        let (name, size) = outline.pools[pool];
        let is_enlarged = size == 1 && !matches!(outline.get_pool_size(name), Some(1));
        if is_enlarged && holds_pool(outline, a, name) && holds_pool(outline, b, name) {
            return true;
        }
    });
    false
}

/// Whether `member` holds a non-zero amount of the pool `name`.
const fn holds_pool(outline: &Outline<'_>, member: usize, name: &str) -> bool {
    let pools = outline.get_options(member).pools;
    const_for!(pool in 0, pools.len() => {
        if pools[pool].1 > 0 && is_equal(pools[pool].0, name) {
            return true;
        }
    });
    false
}
