//! Whether one run of a step changes only bytes that other runs change too.
//!
//! A process id that is mixed into a random seed changes the random bytes of the output, and nothing else. A fault of
//! its own changes bytes that other random numbers leave alone.

use std::{fs, io};

use samebits_model::outcome::{Run, differing};

use crate::Store;

/// Larger outputs count as not overlapping, since all versions are held in memory.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// `runs` are the reference, then the runs that mark bytes as changed, then the run in question.
pub fn is_overlapping(runs: &[Run], store: &Store) -> io::Result<bool> {
    let [reference, _, .., candidate] = runs else { return Ok(false) };
    if runs.iter().any(|run| run.exit != reference.exit) {
        return Ok(false);
    }
    for name in differing(&reference.outputs, &candidate.outputs) {
        let mut versions = Vec::new();
        for run in runs {
            let Some(path) = run.outputs.get(&name).map(|digest| store.path(*digest)) else { return Ok(false) };
            if path.metadata()?.len() > MAX_OUTPUT_BYTES {
                return Ok(false);
            }
            versions.push(fs::read(path)?);
        }
        if !has_overlapping_changes(&versions) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Compares byte by byte or, where numbers have different lengths, word by word.
fn has_overlapping_changes(versions: &[Vec<u8>]) -> bool {
    if versions.iter().all(|bytes| bytes.len() == versions[0].len()) {
        return is_last_covered(versions);
    }
    let words: Vec<Vec<&[u8]>> =
        versions.iter().map(|bytes| bytes.split(|byte| !byte.is_ascii_alphanumeric()).collect()).collect();
    words.iter().all(|list| list.len() == words[0].len()) && is_last_covered(&words)
}

/// All `sequences` have the same length.
fn is_last_covered<T: PartialEq>(sequences: &[Vec<T>]) -> bool {
    let [reference, others @ .., candidate] = sequences else { return false };
    let differs = |sequence: &Vec<T>, index: usize| sequence[index] != reference[index];
    (0..reference.len()).all(|index| !differs(candidate, index) || others.iter().any(|other| differs(other, index)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overlaps(versions: [&str; 4]) -> bool {
        has_overlapping_changes(&versions.map(|text| text.as_bytes().to_vec()))
    }

    #[test]
    fn change_inside_the_random_bytes_overlaps() {
        assert!(overlaps(["id=1a t=5", "id=2a t=5", "id=1b t=5", "id=3c t=5"]));
        assert!(overlaps(["x 0.1 y", "x 0.25 y", "x 0.333 y", "x 0.7777 y"]));
    }

    #[test]
    fn change_elsewhere_does_not_overlap() {
        assert!(!overlaps(["id=1a t=5", "id=2a t=5", "id=1b t=5", "id=3c t=6"]));
        assert!(!overlaps(["x 0.1 y", "x 0.25 y", "x 0.333 y", "x 0.1 other"]));
    }
}
