//! Recognises what samebits writes in the directories of `--keep` and `--work`, which may also hold source.

use std::fs;
use std::path::Path;

/// Whether `path` is such output, or a directory with nothing else in it. `output_directory` is `path` or above it.
pub fn is_own_output(output_directory: &Path, path: &Path) -> bool {
    let Ok(relative) = path.strip_prefix(output_directory) else { return false };
    let names: Vec<&str> = relative.iter().map(|name| name.to_str().unwrap_or_default()).collect();
    let is_hash = |text: &str, length| text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    match names[..] {
        [] | ["artifacts" | "logs"] => fs::read_dir(path).is_ok_and(|mut entries| {
            entries.all(|entry| entry.is_ok_and(|it| is_own_output(output_directory, &it.path())))
        }),
        [name] => {
            let bundle_hash = name.strip_suffix(".bundle").and_then(|stem| stem.rsplit_once('-'));
            name.starts_with("samebits-work-") || bundle_hash.is_some_and(|(_, hash)| is_hash(hash, 6))
        }
        ["artifacts", hash] => is_hash(hash, 12),
        ["logs", name] => {
            name.strip_prefix("trial-").and_then(|rest| rest.strip_suffix(".log")?.parse::<u32>().ok()).is_some()
        }
        _ => false,
    }
}
