//! Which steps may have rare faults: those whose output reaches an artifact, and whose code few have run.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use samebits_model::step::StepKind;
use samebits_sandbox::trace::{Node, What};

use super::Pair;
use super::build::{Build, base_name};

const INTERPRETERS: [&str; 14] =
    ["sh", "bash", "dash", "zsh", "awk", "gawk", "mawk", "perl", "python", "ruby", "node", "lua", "tclsh", "php"];
/// So many builds run these that a rare fault in them would be known. Whole trials still cover them.
const COMMON: &str = "ar as awk basename bzip2 c++ cat cc cc1 cc1plus chmod clang clang++ cmake collect2 compile cp cut \
    date dd dirname dwz echo egrep env expr fakeroot faked-sysv file find g++ gcc getconf getopt git gmake go grep gzip head \
    id install javac ld ld.bfd ld.gold ld.lld link ln ls lto lto-wrapper make md5sum mkdir mv ninja nm objcopy objdump \
    pkg-config pkgconf printf ranlib readelf readlink rm rust-lld rustc sed sha1sum sha256sum sort strip tail tar tee touch \
    tr uname uniq wc xargs xz zstd";

/// The common tools whose output can depend on the character set or the alphabet.
const LOCALE_READERS: &str = "awk cut date egrep expr find grep javac ls printf sed sort tr uniq wc";
/// Those whose output can depend on the time zone or the CPU count.
const ZONE_AND_CPU_READERS: &str = "cmake date find getconf git ls xz zstd";

/// `x86_64-linux-gnu-gcc-12` is `gcc`, and `python3.11` is `python`.
fn family(path: &[u8]) -> &[u8] {
    let name = base_name(path).as_bytes();
    let name = name.rsplit_once_str("-gnu-").map_or(name, |(_, name)| name);
    if name.starts_with(b"cc1") || name.ends_with(b"2") && !name.contains(&b'-') && !name.contains(&b'.') {
        return name;
    }
    name.trim_end_with(|c| c.is_ascii_digit() || c == '.' || c == '-')
}

pub fn kind(build: &Build, index: usize) -> StepKind {
    let step = &build.steps[index];
    let places = &build.conditions.places;
    let is_own = |path: &[u8]| {
        !path.starts_with(b"/")
            || [&places.area, &places.dependencies, "/tmp/"].iter().any(|place| path.starts_with_str(place))
    };
    let name = family(&step.program);
    if is_own(&step.program) {
        StepKind::Made
    } else if INTERPRETERS.iter().any(|interpreter| name == interpreter.as_bytes()) {
        let mut read = step.accesses.iter().filter(|access| matches!(access.what, What::Read { .. }));
        let is_argument = |path: &[u8]| step.argv.iter().any(|argument| base_name(argument) == base_name(path));
        let from_system = step.path != step.program && !is_own(&step.path);
        match base_name(&step.path) {
            // Debian's packaging tools are scripts that every one of its packages runs.
            tool if tool.starts_with(b"dh") || tool.starts_with(b"dpkg-") || tool == "fakeroot" => StepKind::Common,
            _ if !from_system && (step.path != step.program || read.any(|access| is_argument(&access.path))) => {
                StepKind::Script
            }
            _ => StepKind::Unusual,
        }
    } else if name.starts_with(b"dpkg") || COMMON.split_whitespace().any(|common| name == common.as_bytes()) {
        StepKind::Common
    } else {
        StepKind::Unusual
    }
}

/// How likely a step is to have a rare fault, beside a tool of the system.
pub fn odds(build: &Build, index: usize) -> u32 {
    let by_kind = match kind(build, index) {
        StepKind::Made => 40,
        StepKind::Script if !is_plain_list(build, index) => 4,
        _ => 1,
    };
    if build.steps[index].draws { by_kind * 10 } else { by_kind }
}

/// Whether a step may give other output under another class of locale, time zone or CPU count than the second trial's.
pub fn may_read_values(pair: &Pair, index: usize, is_sh_dash: bool) -> bool {
    let name = family(&pair.ours.steps[index].program);
    let is_in = |names: &str| names.split_whitespace().any(|other| name == other.as_bytes());
    // A configure script sets LC_ALL for the thousands of tools that it runs.
    let is_locale_fixed = pair.twins[index].is_some_and(|twin| {
        let get_locale =
            |build: &Build, step: usize| build.steps[step].env.iter().find(|it| it.starts_with(b"LC_ALL=")).cloned();
        get_locale(pair.ours, index).is_some_and(|locale| Some(locale) == get_locale(pair.theirs, twin))
    });
    match name {
        // dash has no locales, no dates and no threads.
        b"dash" => false,
        b"sh" if is_sh_dash => false,
        _ if is_in(ZONE_AND_CPU_READERS) => true,
        _ if is_in(LOCALE_READERS) || is_in("sh bash gawk mawk") => !is_locale_fixed,
        _ => kind(pair.ours, index) != StepKind::Common,
    }
}

/// Whether a script runs common tools one after the other, in a shell that shows neither addresses nor hash seeds.
fn is_plain_list(build: &Build, index: usize) -> bool {
    let in_turn = |step: usize| {
        build.children[step].windows(2).all(|pair| build.steps[pair[0]].ended < build.steps[pair[1]].started)
    };
    let is_plain = |step: usize| in_turn(step) && (step == index || kind(build, step) == StepKind::Common);
    matches!(family(&build.steps[index].program), b"sh" | b"dash") && build.subtree(index).into_iter().all(is_plain)
}

/// The steps whose output may reach one of `artifacts`, each with those outputs.
/// What an ancestor read counts too, since it may have become an argument.
pub fn reaching<'a>(build: &Build, artifacts: impl Iterator<Item = &'a String>) -> BTreeMap<usize, BTreeSet<Node>> {
    let mut pending: Vec<Node> = artifacts.filter_map(|artifact| build.results.get(artifact).copied()).collect();
    let (mut nodes, mut readers): (BTreeSet<Node>, _) = (pending.iter().copied().collect(), BTreeSet::new());
    let mut writers: BTreeMap<usize, BTreeSet<Node>> = BTreeMap::new();
    while let Some(node) = pending.pop() {
        for write in build.writes(node) {
            writers.entry(write.step).or_default().insert(node);
            for reader in
                std::iter::once(write.step).chain(build.ancestors(write.step)).take_while(|step| readers.insert(*step))
            {
                pending.extend(build.inputs(reader).map(|input| input.node).filter(|node| nodes.insert(*node)));
            }
        }
    }
    writers
}

#[cfg(test)]
mod tests {
    use super::family;

    #[test]
    fn versions_and_targets_do_not_hide_a_program() {
        for (path, name) in [
            ("/usr/bin/x86_64-linux-gnu-gcc-12", "gcc"),
            ("python3.11", "python"),
            ("/a/cc1", "cc1"),
            ("collect2", "collect2"),
        ] {
            assert_eq!(family(path.as_bytes()), name.as_bytes());
        }
    }
}
