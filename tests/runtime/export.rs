//! Graph export to DOT and Mermaid.

use flow_runtime::{Flow, flow, task};

use crate::support::*;

#[task]
async fn list() -> Vec<u32> {
    Vec::new()
}

#[task(for_each = list, min_success = 80%)]
async fn each() {}

#[task(depends_on = [list(data_size_mb = 500)], when = |list: &[u32]| list.is_empty())]
async fn empty() {}

#[task(depends_on = [each, empty], rule = at_least(1), grace = "30s")]
async fn merge() {}

#[task]
async fn sweep() {}

flow! { drawn { tasks: [list, each, empty, merge], finally: [sweep] } }

fn build_flow_with_special_characters() -> Flow {
    let mut inner = Flow::builder();
    inner.task("end").complete_after(1);
    let mut flow = Flow::builder();
    flow.name("x\" {");
    let quote = flow.task("a\"b\\").complete_after(1);
    flow.task("</script>").name("one\ntwo").depends_on(quote).condition_label("a|b").skip_always();
    flow.task("\"]").flow(&inner.build().unwrap());
    flow.build().unwrap()
}

#[test]
fn dot_shows_rules_conditions_and_weights() {
    let expected = r#"digraph "drawn" {
  rankdir=LR;
  node [shape=box];
  n0 [label="list"];
  n1 [label="each"];
  n2 [label="empty"];
  n3 [label="merge"];
  n4 [label="sweep\nfinally", style=dashed];
  n0 -> n1 [label="for_each, min_success 80%"];
  n0 -> n2 [label="when list.is_empty()\n500 MB", style=dashed];
  n1 -> n3 [label="at_least(1), grace 30s", style=dashed];
  n2 -> n3 [label="at_least(1), grace 30s", style=dashed];
}
"#;
    assert_eq!(drawn().to_dot(), expected);
}

#[test]
fn mermaid_shows_rules_conditions_and_weights() {
    let expected = r#"flowchart LR
  n0["list"]
  n1["each"]
  n2["empty"]
  n3["merge"]
  n4(["sweep<br>finally"])
  n0 -->|"for_each, min_success 80#37;"| n1
  n0 -.->|"when list.is_empty()<br>500 MB"| n2
  n1 -.->|"at_least(1), grace 30s"| n3
  n2 -.->|"at_least(1), grace 30s"| n3
"#;
    assert_eq!(drawn().to_mermaid(), expected);
}

#[test]
fn dot_labels_escape_special_characters() {
    let expected = r#"digraph "x\" {" {
  rankdir=LR;
  node [shape=box];
  n0 [label="a\"b\\"];
  n1 [label="</script>\none two"];
  subgraph cluster_2 { label="\"]";
    n2 [label="\"]"];
    n3 [label="\"]/end"];
  }
  n0 -> n1 [label="when a|b", style=dashed];
}
"#;
    assert_eq!(build_flow_with_special_characters().to_dot(), expected);
}

#[test]
fn mermaid_labels_escape_special_characters() {
    let expected = r##"flowchart LR
  n0["a#34;b#92;"]
  n1["#60;/script#62;<br>one two"]
  subgraph s2 ["#34;#93;"]
    n2["#34;#93;"]
    n3["#34;#93;/end"]
  end
  n0 -.->|"when a#124;b"| n1
"##;
    assert_eq!(build_flow_with_special_characters().to_mermaid(), expected);
}
