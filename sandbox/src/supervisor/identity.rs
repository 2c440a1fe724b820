//! Names a step in a way that survives moved factors and parallel order.

use std::collections::HashMap;

use bstr::{BString, ByteSlice};
use samebits_model::setting::mix;

use super::places::Places;

/// Stands for whatever was taken out of a word.
const BLANK: u8 = 0xff;

/// A hash that is the same on every machine and in every release (FNV-1a, then mixed).
pub fn hash(seed: u64, bytes: &[u8]) -> u64 {
    mix(
        seed,
        bytes.iter().fold(0xcbf2_9ce4_8422_2325, |sum, byte| (sum ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3)),
    )
}

/// Counts the steps that one step has started.
#[derive(Default)]
pub struct Offspring {
    alike: HashMap<u64, u64>,
    exact: HashMap<u64, u64>,
}

impl Offspring {
    /// The next child's identity, and whether the very same command has run before.
    /// `paths` are its program's, its folder's and its standard output's.
    pub fn name(&mut self, parent: u64, places: &Places, paths: &[&[u8]], argv: &[BString]) -> (u64, bool) {
        let args = argv.get(1..).unwrap_or_default();
        // A sum, since the order of a list of files moves with the order of folder listings.
        let words = args.iter().flat_map(|arg| arg.fields_with(|letter| letter.is_ascii_whitespace()));
        let sum = words.fold(0, |sum: u64, word| sum.wrapping_add(hash(0, &normalise(places, word))));
        // A shell that is named by its absolute path was not found through `PATH`.
        let is_explicit_shell = argv.first().is_some_and(|name| name == "/bin/sh" || name == "/bin/bash");
        let key = paths.iter().fold(sum, |key, path| {
            // `env` reorders `PATH`, so that `/usr/bin/cc` is found as `/bin/cc`.
            let is_alias = !is_explicit_shell && (path.starts_with(b"/bin/") || path.starts_with(b"/sbin/"));
            hash(key, &normalise(places, &[if is_alias { b"/usr".as_slice() } else { b"" }, path].concat()))
        });
        let exact = args.iter().fold(key, |sum, arg| hash(sum, arg));
        let next =
            |counts: &mut HashMap<u64, u64>, key| *counts.entry(key).and_modify(|count| *count += 1).or_default();
        (mix(mix(parent, key), next(&mut self.alike, key)), next(&mut self.exact, exact) > 0)
    }
}

fn normalise(places: &Places, word: &[u8]) -> Vec<u8> {
    let word = replace_places(places, word);
    // `part1.c` and `part2.c` are different jobs, which may start in either order; `-j4` and `jobs=8` are one.
    let names_file = !word.starts_with(b"-") && !word.contains(&b'=') && word.iter().any(u8::is_ascii_alphabetic);
    let mut normal = Vec::with_capacity(word.len());
    for component in word.split_inclusive(|byte| *byte == b'/') {
        let mut temporary = component.starts_with(b".") && component.len() > 6;
        for token in component.chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric()) {
            let marked = ["tmp", "temp", "rustc", "conf"].iter().any(|mark| token.starts_with(mark.as_bytes()));
            let is_hash = token.len() >= 8 && token.iter().all(u8::is_ascii_hexdigit);
            temporary |= marked && !token.starts_with(b"conf");
            if is_hash || (temporary && token.len() >= 6) || (marked && token.iter().any(u8::is_ascii_digit)) {
                normal.push(BLANK);
                continue;
            }
            for run in token.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
                // Process ids and dates stand alone or are long.
                let kept = !run[0].is_ascii_digit() || (names_file && run.len() <= 3 && run.len() < token.len());
                normal.extend_from_slice(if kept { run } else { &[BLANK] });
            }
        }
    }
    normal
}

/// Puts a place's position for its name, and drops the name of anything that lies directly in a temporary folder.
pub fn replace_places(places: &Places, word: &[u8]) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(word.len());
    let mut rest = word;
    while let Some(slash) = rest.find_byte(b'/') {
        replaced.extend_from_slice(&rest[..slash]);
        rest = &rest[slash..];
        let begins = |place: &[u8]| {
            rest.strip_prefix(place).is_some_and(|after| !after.first().is_some_and(u8::is_ascii_alphanumeric))
        };
        match places.iter().enumerate().filter(|(_, place)| begins(place)).max_by_key(|(_, place)| place.len()) {
            Some((position, place)) => {
                replaced.extend([BLANK, 0x80 | position as u8]);
                rest = &rest[place.len()..];
                if (place.ends_with(b"/tmp") || place.ends_with(b"/shm")) && rest.starts_with(b"/") {
                    rest = &rest[1..][rest[1..].find_byteset(b"/,:;=\"'").unwrap_or(rest.len() - 1)..];
                }
            }
            None => {
                replaced.push(b'/');
                rest = &rest[1..];
            }
        }
    }
    replaced.extend_from_slice(rest);
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(source: &str, command: &str) -> u64 {
        let places = Places::new(&[source.into(), "/tmp".into()]);
        let argv: Vec<BString> = command.split(' ').map(Into::into).collect();
        Offspring::default().name(7, &places, &[source.as_bytes(), &argv[0]], &argv).0
    }

    #[test]
    fn identity_survives_what_factors_move() {
        for (one, other) in [
            ("cc -I/build/a/include x.c", "cc -I/elsewhere/b/include x.c"),
            ("as /tmp/ccAb12Cd.s", "as /tmp/ccxyzzyq.s"),
            ("make -j4", "make -j16"),
            ("ld a.o b.o", "ld b.o a.o"),
            ("rm conf12.file out.77", "rm conf4711.file out.31002"),
            ("mv tmp.aZ3kq9XbTe x", "mv tmp.qqqqqqqqqq x"),
            ("rustc -C metadata=0123456789abcdef", "rustc -C metadata=fedcba9876543210"),
        ] {
            assert_eq!(identity("/build/a", one), identity("/elsewhere/b", other), "{one}");
        }
    }

    #[test]
    fn different_jobs_differ_whatever_their_order() {
        assert_ne!(identity("/b", "cc part1.c"), identity("/b", "cc part2.c"));
        assert_ne!(identity("/b", "cc /tmp/work/a.c"), identity("/b", "cc /tmp/work/b.c"));
    }

    #[test]
    fn a_repeated_command_is_a_new_step() {
        let (places, mut offspring) = (Places::new(&[]), Offspring::default());
        let mut run = || offspring.name(7, &places, &[b"date"], &["date".into()]);
        let (first, second) = (run(), run());
        assert_ne!(first.0, second.0);
        assert_eq!((first.1, second.1), (false, true));
    }
}
