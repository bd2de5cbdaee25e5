//! The call entries of `flow!`. The fixtures analyse a call where they define no function `task`.

use super::{assert_changed, assert_unchanged};

#[test]
fn a_condition_of_a_call_reaches_what_it_mentions() {
    assert_changed(&[
        (
            "LIMIT",
            "const LIMIT: u8 = «1¦2»; flow! { task { calls: f, when: |a: &u8, retries: &u8| *a > LIMIT, retries: 1 } }",
        ),
        (
            "check",
            "fn check<A, B>() -> bool { «true¦false» } flow! { task { calls: f, when: || check::<u8, u8>() } }",
        ),
    ]);
}

#[test]
fn other_entries_of_a_flow_macro_are_out_of_reach() {
    assert_unchanged(&[
        "fn load() -> u8 { «1¦2» } flow! { f { tasks: [load] } task { calls: f, when: |f: &u8| *f > 0, retries: «1¦2» } }",
        "fn task(call: &u8) -> u8 { *call } fn load() -> u8 { «1¦2» } flow! { f { tasks: [load] } call { calls: f } }",
    ]);
}
