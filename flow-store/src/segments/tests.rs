use std::time::Duration;

use fastrand::Rng;
use serde_json::{from_value, json};

use super::*;
use crate::migration::migrate_store;

const STATUSES: [&str; 6] = ["pending", "running", "cancelling", "completed", "failed", "cancelled"];
const REASONS: [&str; 7] =
    ["error", "panic", "timeout", "crashed", "skipped", "upstream_failed", "requested"];

fn create_database() -> Connection {
    let db = Connection::open_in_memory().unwrap();
    migrate_store(&db, "store".as_ref()).unwrap();
    let insert = "INSERT INTO runs (run, run_id, flow, status, trace_id, started_at, extra)
                  VALUES (1, 'r', '', '', '', 0, ''), (2, 'next', '', '', '', 0, '')";
    db.execute_batch(insert).unwrap();
    db
}

#[test]
fn variant_indices_are_those_of_format_2() {
    fn encode_json<T: Serialize + serde::de::DeserializeOwned>(value: serde_json::Value) -> Vec<u8> {
        let mut bytes = Vec::new();
        append_record(&mut bytes, &from_value::<T>(value).unwrap());
        bytes
    }
    assert_eq!(encode_json::<[TaskStatus; 6]>(json!(STATUSES)), [0, 1, 2, 3, 4, 5]);
    assert_eq!(encode_json::<[Reason; 7]>(json!(REASONS)), [0, 1, 2, 3, 4, 5, 6]);
    let kinds = json!(["setting", "code", "executable", "stub", "script", "param", "file"]);
    assert_eq!(encode_json::<[PartKind; 7]>(kinds), [0, 1, 2, 3, 4, 5, 6]);
    let causes =
        json!(["dependencies", "retry_delay", "slot", "cpu_cores", "memory", { "pool": "p" }, "worker"]);
    assert_eq!(encode_json::<[flow_core::model::WaitedFor; 7]>(causes), [0, 1, 2, 3, 4, 5, 1, b'p', 6]);
    assert_eq!(encode_json::<Wait>(json!({ "on": "slot", "duration_s": 2.0 })), [2, 0, 0, 0, 0, 0, 0, 0, 64]);
}

fn generate_transition(rng: &mut Rng) -> Transition {
    let detail = match rng.u8(..5) {
        0 => json!({ "error": [rng.u8(..12).to_string()], "will_retry": rng.bool() }),
        1 => json!({ "waits": [{ "on": { "pool": "é" }, "duration_s": f64::from(rng.u16(..)) / 7.0 }] }),
        2 => json!({ "items": rng.u8(..2), "waits": [{ "on": "worker", "duration_s": 0.001 }] }),
        3 => {
            json!({ "observed": [["file", "a.csv", rng.u64(..)]], "cached": rng.bool(), "item_name": "é.csv" })
        }
        _ => json!(null),
    };
    Transition {
        task: rng.u32(..300),
        item: rng.bool().then(|| ItemIndex(rng.u32(..))),
        status: from_value(json!(rng.choice(STATUSES))).unwrap(),
        reason: from_value(json!(rng.choice(REASONS).filter(|_| rng.bool()))).unwrap(),
        at: SystemTime::UNIX_EPOCH + Duration::from_nanos(rng.u64(..1 << 62)),
        detail: from_value(detail).unwrap(),
    }
}

fn generate_output(rng: &mut Rng) -> Option<Output> {
    let view = rng.choice([View::Text, View::Separate("[1]".into()), View::None])?;
    rng.bool().then(|| Output { text: "é".repeat(rng.usize(..200)), view })
}

#[test]
fn random_commits_read_back_exactly() {
    for seed in 0..10 {
        let mut rng = Rng::with_seed(seed);
        let db = create_database();
        let mut expected = Vec::new();
        for _ in 0..6 {
            let mut writer = SegmentWriter::new(&db, 1, expected.len() as u64);
            for _ in 0..rng.choice([0, 1, 5, 300]).unwrap() {
                let (transition, output) =
                    expected.push_mut((generate_transition(&mut rng), generate_output(&mut rng)));
                writer.add_transition(transition.clone(), output.as_ref()).unwrap();
            }
            writer.flush_segment().unwrap();
        }
        let transitions = read_transitions(&db, 1, &Vec::from_iter(0..300)).unwrap();
        let outputs = (0..).map(|index| read_inline_output(&db, "r", index).unwrap());
        let actual: Vec<_> = transitions.into_iter().zip(outputs).collect();
        assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "seed {seed}");
        assert_eq!(read_end(&db, 1).unwrap(), (expected.len() as u64, expected.last().map(|last| last.0.at)));
        assert_eq!(read_end(&db, 2).unwrap(), (0, None));
        assert!(read_inline_output(&db, "next", 0).unwrap().is_none());
    }
}
