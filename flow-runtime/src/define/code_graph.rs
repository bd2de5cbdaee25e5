//! Lists the items that a task reaches, from the reference graph that `#[task]` embeds.
//!
//! Each task's descriptor holds a fragment: the nodes that the task reaches and that no task expanded
//! before it in the same compilation did. A fragment's first line is `GRAPH_KEY ROOTS`, and each other
//! line is `INDEX HASH LOCATION_HASH EDGES NAME`. Hashes are hexadecimal, lists are comma-separated
//! node indices, and the hash of a node that the analysis cannot see is `?`.

use std::collections::{HashMap, HashSet};

struct Node<'a> {
    name: &'a str,
    hash: u64,
    location_hash: u64,
    edges: Vec<u32>,
}

/// The nodes of each graph by index. Opaque nodes are absent.
pub(super) struct Graphs<'a>(HashMap<&'a str, HashMap<u32, Node<'a>>>);

impl<'a> Graphs<'a> {
    pub(super) fn parse(fragments: impl Iterator<Item = &'a str>) -> Self {
        let mut graphs: HashMap<_, HashMap<_, _>> = HashMap::new();
        for fragment in fragments {
            if let Some((key, _)) = fragment.split_once(' ') {
                graphs.entry(key).or_default().extend(fragment.lines().skip(1).filter_map(parse_node));
            }
        }
        Self(graphs)
    }

    /// Returns the sorted, unique names and the hashes of the items that the task with `fragment` reaches,
    /// or `None` if any of them is opaque.
    pub(super) fn list_reached_items(&self, fragment: &str) -> Option<Vec<(&'a str, u64)>> {
        let (key, roots) = fragment.lines().next()?.split_once(' ')?;
        let graph = self.0.get(key)?;
        let mut pending = parse_indices(roots)?;
        let mut visited: HashSet<u32> = pending.iter().copied().collect();
        let mut nodes = Vec::new();
        while let Some(index) = pending.pop() {
            let node = graph.get(&index)?;
            pending.extend(node.edges.iter().filter(|edge| visited.insert(**edge)));
            nodes.push(node);
        }
        nodes.sort_unstable_by_key(|node| node.name);
        let namesakes = nodes.chunk_by(|left, right| left.name == right.name);
        Some(namesakes.map(|nodes| (nodes[0].name, combine_hashes(nodes))).collect())
    }
}

/// An item's module counts only among items of one name, where it tells a swap of two bodies from no
/// change. An item with a unique name can move between modules.
fn combine_hashes(nodes: &[&Node]) -> u64 {
    if let [node] = nodes {
        return node.hash;
    }
    let products = nodes.iter().map(|node| node.hash.wrapping_mul(node.location_hash | 1));
    products.fold(0, u64::wrapping_add)
}

fn parse_node(line: &str) -> Option<(u32, Node<'_>)> {
    let mut fields = line.splitn(5, ' ');
    let index = fields.next()?.parse().ok()?;
    let hash = u64::from_str_radix(fields.next()?, 16).ok()?;
    let location_hash = u64::from_str_radix(fields.next()?, 16).ok()?;
    let edges = parse_indices(fields.next()?)?;
    Some((index, Node { name: fields.next()?, hash, location_hash, edges }))
}

fn parse_indices(list: &str) -> Option<Vec<u32>> {
    list.split_terminator(',').map(|index| index.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::Graphs;

    fn list_items<'a>(fragments: &[&'a str], task_index: usize) -> Option<Vec<(&'a str, u64)>> {
        Graphs::parse(fragments.iter().copied()).list_reached_items(fragments[task_index])
    }

    #[test]
    fn a_task_reaches_nodes_in_other_fragments_of_its_graph() {
        let fragments =
            ["k 0,\n0 a 1 1, first\n1 b 1 1, impl Row", "k 2,\n2 c 1 1, second", "j 1,\n1 d 1  other"];
        assert_eq!(list_items(&fragments, 1), Some(vec![("impl Row", 0xb), ("second", 0xc)]));
        assert_eq!(list_items(&fragments, 2), Some(vec![("other", 0xd)]));
    }

    #[test]
    fn an_opaque_or_missing_node_makes_the_task_opaque() {
        for fragment in ["", "k 0,\n0 a 1 1, task\n1 ? 1  generated", "k 0,\n0 a 1 7, task"] {
            assert_eq!(list_items(&[fragment], 0), None);
        }
    }

    #[test]
    fn swapping_two_items_of_one_name_is_a_change() {
        let original = list_items(&["k 0,1,\n0 a 3  parse\n1 b 5  parse"], 0).unwrap();
        let swapped = list_items(&["k 0,1,\n0 b 3  parse\n1 a 5  parse"], 0).unwrap();
        assert_eq!(original.len(), 1);
        assert_ne!(original, swapped);
    }
}
