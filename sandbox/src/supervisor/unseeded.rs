//! Finds the inputs that a program takes from the CPU, which no system call shows.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;
use samebits_model::outcome::UnseededInput;

use super::arch::{READ_CYCLE_COUNTER, is_entropy_instruction};

const MAX_SCANNED_BYTES: u64 = 64 << 20;
/// The mangled name of `std::random_device`, which libstdc++ implements with `rdseed` or `rdrand`.
const RANDOM_DEVICE_SYMBOL: &[u8] = b"_ZNSt13random_device";

/// The inputs that the executable at `path` has code for. Data can look like code, so this is evidence only for a
/// step whose output is known to differ under equal settings.
pub fn scan_executable(path: &Path) -> impl Iterator<Item = UnseededInput> {
    let mut bytes = Vec::new();
    // An executable that cannot be read gives no evidence.
    let _ = File::open(path).and_then(|file| file.take(MAX_SCANNED_BYTES).read_to_end(&mut bytes));
    let has_entropy = bytes.contains_str(RANDOM_DEVICE_SYMBOL) || bytes.windows(3).any(is_entropy_instruction);
    let entropy = has_entropy.then_some(UnseededInput::CpuEntropy);
    entropy.into_iter().chain(bytes.contains_str(READ_CYCLE_COUNTER).then_some(UnseededInput::CycleCounter))
}
