//! Fuzzes one of the probes of flow-files: `json`, `yaml`, `duration` or `placeholder`.
//!
//! ```sh
//! export PROBE=yaml
//! mkdir -p fuzz/corpus/$PROBE
//! cargo fuzz run -s none files fuzz/corpus/$PROBE flow-files/tests/seeds/$PROBE -- \
//!     -max_total_time=180 -timeout=10 -len_control=0
//! ```

#![no_main]

#[path = "../flow-files/tests/files/probes.rs"]
mod probes;

use std::sync::LazyLock;

use probes::{PROBES, Probe};
use tempfile::TempDir;

static SELECTED_PROBE: LazyLock<(Probe, TempDir)> = LazyLock::new(|| {
    let name = std::env::var("PROBE").expect("PROBE is set");
    let (_, probe) = PROBES.into_iter().find(|(known, _)| *known == name).expect("PROBE names a probe");
    // libFuzzer's own hook would abort even on a panic that the loader expects of humantime.
    drop(std::panic::take_hook());
    (probe, tempfile::tempdir().expect("a temporary directory can be created"))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (probe, directory) = &*SELECTED_PROBE;
    probe(directory.path(), bytes);
});
