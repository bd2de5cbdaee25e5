//! Decides which outputs an abridged document holds.

use std::collections::{HashMap, HashSet};

use flow_store::TaskRecord;

/// The most bytes of JSON for one task, together with its items.
const MAX_TASK_SIZE: u64 = 64 << 10;
/// The most bytes of JSON for all tasks.
const MAX_TOTAL_SIZE: u64 = 1 << 20;
/// An output of up to this size is always included, since the note that would replace it is longer.
const MAX_EXEMPT_SIZE: u64 = 32;

/// The index in an `OutputSource` of a unit from `RunJournal::fold_output_indices`.
pub fn get_output_index(unit: &TaskRecord) -> Option<usize> {
    unit.output.as_u64().map(|index| index as usize)
}

/// Whether every output fits, however `sizes` are distributed among the tasks.
pub fn is_within_limits(sizes: &HashMap<usize, u64>) -> bool {
    sizes.values().filter(|&&size| size > MAX_EXEMPT_SIZE).sum::<u64>() <= MAX_TASK_SIZE
}

/// Returns the indices of the outputs to omit. Each of `tasks` yields the indices of a task and its items, which are
/// omitted together. The tasks with the smallest outputs are kept.
pub fn select_omitted_outputs(
    tasks: impl Iterator<Item: Iterator<Item = usize>>,
    sizes: &HashMap<usize, u64>,
) -> HashSet<usize> {
    let is_counted = |index: &usize| sizes.get(index).is_some_and(|&size| size > MAX_EXEMPT_SIZE);
    let mut groups: Vec<(u64, Vec<usize>)> = tasks
        .map(|indices| Vec::from_iter(indices.filter(is_counted)))
        .map(|indices| (indices.iter().map(|index| sizes[index]).sum(), indices))
        .collect();
    groups.sort_by_key(|(size, _)| *size);
    let mut total_size = 0;
    let omitted = groups.into_iter().skip_while(|&(size, _)| {
        total_size += size;
        size <= MAX_TASK_SIZE && total_size <= MAX_TOTAL_SIZE
    });
    omitted.flat_map(|(_, indices)| indices).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each element of `tasks` has the sizes of one task's outputs, which are indexed in order.
    fn list_omitted(tasks: &[Vec<u64>]) -> Vec<usize> {
        let sizes = tasks.iter().flatten().copied().enumerate().collect();
        let mut indices = 0..;
        let groups = tasks.iter().map(|task| Vec::from_iter(indices.by_ref().take(task.len())).into_iter());
        let mut omitted = Vec::from_iter(select_omitted_outputs(groups, &sizes));
        omitted.sort_unstable();
        omitted
    }

    #[test]
    fn the_items_of_a_task_share_its_limit() {
        let half = MAX_TASK_SIZE / 2;
        let tasks = [vec![half, half], vec![half, half + 1, MAX_EXEMPT_SIZE], vec![MAX_TASK_SIZE + 1]];
        assert_eq!(list_omitted(&tasks), [2, 3, 5]);
    }

    #[test]
    fn the_smallest_outputs_fill_the_total_limit() {
        let mut tasks = vec![vec![MAX_TASK_SIZE]; (MAX_TOTAL_SIZE / MAX_TASK_SIZE) as usize];
        assert!(list_omitted(&tasks).is_empty());
        tasks.push(vec![100]);
        assert_eq!(list_omitted(&tasks), [tasks.len() - 2]);
    }
}
