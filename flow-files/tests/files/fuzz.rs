//! Whatever a file holds, it is loaded or refused, and never causes a panic.
//!
//! Set `FLOW_FUZZ_CASES` for a longer run.

use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::probes::PROBES;

const TOKENS: &str = "${{ }} [ ] { } : , \" ' ` \n \r \t - *a &a | ? @ . & 数 \u{feff} \0 -1 0 1e999 2147483647 null <<: ! \
                       !!int [::-1] [-²] 18446744073709551615 1000000000ns % --- # \\";

fn mutate_bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    let choose_range = |max_length: usize, random: &mut Rng| {
        let from = random.usize(..=bytes.len());
        from..bytes.len().min(from + random.usize(..max_length))
    };
    let replacement = match random.u8(..8) {
        0 => vec![random.u8(..)],
        1..3 => bytes[choose_range(40, random)].to_vec(),
        _ => random.choice(TOKENS.split(' ').collect::<Vec<_>>()).unwrap().into(),
    };
    bytes.splice(choose_range(6, random), replacement);
}

#[test]
fn mutated_input_is_accepted_or_refused() {
    let cases = std::env::var("FLOW_FUZZ_CASES").map_or(500, |cases| cases.parse().unwrap());
    let directory = tempfile::tempdir().unwrap();
    for (name, probe) in PROBES {
        let seeds = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/seeds").join(name));
        let mut seeds: Vec<_> = seeds.unwrap().map(|seed| fs::read(seed.unwrap().path()).unwrap()).collect();
        seeds.sort();
        assert!(seeds.iter().all(|seed| probe(directory.path(), seed)), "a {name} seed is refused");
        let is_accepted = |&case: &u64| {
            let random = &mut Rng::with_seed(case);
            let mut bytes = random.choice(&seeds).unwrap().clone();
            (0..random.u8(1..4)).for_each(|_| mutate_bytes(&mut bytes, random));
            let outcome = std::panic::catch_unwind(|| probe(directory.path(), &bytes));
            outcome.unwrap_or_else(|_| panic!("{name} case {case}: {}", bytes.escape_ascii()))
        };
        let accepted = (0..cases).filter(is_accepted).count() as u64;
        assert!((cases / 100..cases).contains(&accepted), "{accepted} {name} cases were accepted");
    }
}
