//! The usual remedy for a cause.

use super::{Aspect, Class, Comparison, Difference};
use crate::Factor::{self, *};
use crate::FactorSet;
use crate::outcome::UnseededInput;
use crate::report::{Finding, FindingKind};
use crate::step::Step;

/// What must be seen, besides the cause, for a remedy to apply.
enum Sign {
    /// The step ran one of these programs, whatever its version suffix or target prefix.
    Program(&'static [&'static str]),
    /// A difference's place or innermost name begins with one of these.
    At(&'static [&'static str]),
    Looks(Class),
    In(Aspect),
}

use Sign::*;

const COMPILER: Sign = Program(&["cc", "cc1", "cc1plus", "c++", "gcc", "g++", "clang", "clang++", "as", "f951"]);
const PYTHON: Sign = Program(&["python", "pypy"]);
const PERL: Sign = Program(&["perl"]);
const TAR: Sign = Program(&["tar"]);
const ZIP: Sign = Program(&["zip"]);
const AR: Sign = Program(&["ar", "ranlib"]);
const DATE: Sign = Program(&["date"]);
const MAKE: Sign = Program(&["make", "gmake"]);

/// The first row whose cause is confirmed and whose signs are all seen applies. Each factor ends with a row that
/// needs no sign.
#[rustfmt::skip]
const REMEDIES: &[(Factor, &[Sign], &str)] = &[
    (Aslr, &[Looks(Class::Order)], "a container ordered by pointer; sort by a stable key"),
    (Aslr, &[Looks(Class::Address), In(Aspect::Content)], "an address reaches the output; number things with a counter, and zero pointers and padding before writing"),
    (Aslr, &[], "the output depends on addresses; look for containers keyed by pointer, and uninitialised memory"),

    (Clock, &[At(&["gzip mtime"])], "gzip stores its input's time; use `gzip -n`"),
    (Clock, &[Program(&["gzip", "pigz"])], "gzip stores its input's time; use `gzip -n`"),
    (Clock, &[At(&["pyc mtime"])], "a .pyc stores its source's time; compile with `--invalidation-mode checked-hash`"),
    (Clock, &[At(&["rpm "])], "set `%use_source_date_epoch_as_buildtime 1` and `%clamp_mtime_to_source_date_epoch 1`"),
    (Clock, &[TAR], "use `tar --mtime=@$SOURCE_DATE_EPOCH --clamp-mtime`, and `--pax-option=delete=atime,delete=ctime` for pax"),
    (Clock, &[ZIP], "`touch -d @$SOURCE_DATE_EPOCH` the files first, and use `zip -X`"),
    (Clock, &[Program(&["jar"])], "give `jar --date` the time in SOURCE_DATE_EPOCH"),
    (Clock, &[AR], "use the deterministic mode: `ar D`, `ranlib -D`"),
    (Clock, &[DATE], "use `date -u -d @$SOURCE_DATE_EPOCH`"),
    (Clock, &[COMPILER], "drop __DATE__, __TIME__ and __TIMESTAMP__; `-Wdate-time` finds them"),
    (Clock, &[At(&["mtime"])], "the archive keeps file times; clamp them to SOURCE_DATE_EPOCH"),
    (Clock, &[PYTHON], "take the time from `int(os.environ['SOURCE_DATE_EPOCH'])`, in UTC"),
    (Clock, &[PERL], "use `gmtime($ENV{SOURCE_DATE_EPOCH} // time)`"),
    (Clock, &[], "leave the time out, or take it from SOURCE_DATE_EPOCH"),

    (Timezone, &[DATE], "use `date -u`"),
    (Timezone, &[ZIP], "zip stores local time; run it with TZ=UTC"),
    (Timezone, &[PYTHON], "format times in UTC: `time.gmtime`, or `tz=timezone.utc`"),
    (Timezone, &[PERL], "use `gmtime`, not `localtime`"),
    (Timezone, &[], "format times in UTC, or run the step with TZ=UTC"),

    (Locale, &[Program(&["sort"])], "use `LC_ALL=C sort`"),
    (Locale, &[DATE], "use `LC_ALL=C date`, or a numeric format such as +%F"),
    (Locale, &[Looks(Class::Order)], "sorting, `ls` and globs follow the locale; run the step with LC_ALL=C"),
    (Locale, &[], "run the step with LC_ALL=C.UTF-8"),

    (BuildPath, &[Program(&["rustc"])], "pass `--remap-path-prefix=$PWD=.` to rustc"),
    (BuildPath, &[Program(&["go", "compile", "link"])], "use `go build -trimpath`"),
    (BuildPath, &[Program(&["as"])], "pass `--debug-prefix-map=$PWD=.` to the assembler, and `-ffile-prefix-map=$PWD=.` to the compiler"),
    (BuildPath, &[COMPILER], "compile with `-ffile-prefix-map=$PWD=.` (in Debian, pass on the CFLAGS of dpkg-buildflags)"),
    (BuildPath, &[At(&["DW_AT_"])], "compile with `-ffile-prefix-map=$PWD=.` (in Debian, pass on the CFLAGS of dpkg-buildflags)"),
    (BuildPath, &[At(&[".dynstr"])], "the run path names the build folder; use `$ORIGIN`, or CMAKE_BUILD_RPATH_USE_ORIGIN"),
    (BuildPath, &[At(&["pyc "])], "give `compileall -d` the installed folder"),
    (BuildPath, &[], "write paths relative to the top of the source, or as they will be once installed"),

    (FileOrder, &[TAR], "use `tar --sort=name`"),
    (FileOrder, &[ZIP], "give zip a sorted list: `find . | LC_ALL=C sort | zip -X -@`"),
    (FileOrder, &[Program(&["find", "ls"])], "pipe the listing through `LC_ALL=C sort`"),
    (FileOrder, &[MAKE], "use `$(sort $(wildcard ...))`"),
    (FileOrder, &[Program(&["ld", "ld.bfd", "ld.gold", "ld.lld", "mold", "ar"])], "objects are linked in the order of a listing; sort it, as in `$(sort $(wildcard *.c))`"),
    (FileOrder, &[PYTHON], "wrap `os.listdir`, `os.walk` and `glob` in `sorted()`"),
    (FileOrder, &[PERL], "use `sort readdir`"),
    (FileOrder, &[], "sort each folder listing, in the C locale, before using it"),

    (User, &[TAR], "use `tar --owner=0 --group=0 --numeric-owner`"),
    (User, &[AR], "use the deterministic mode: `ar D`"),
    (User, &[ZIP], "use `zip -X`"),
    (User, &[Program(&["cpio"])], "use `cpio --owner=+0:+0 --reproducible`"),
    (User, &[Program(&["dpkg-deb"])], "use `dpkg-deb --root-owner-group`"),
    (User, &[Looks(Class::Owner), In(Aspect::Metadata)], "the archive keeps owners; store 0 for user and group"),
    (User, &[], "leave the builder's name and ids out, or let a variable set them"),

    (Hostname, &[At(&["rpm "])], "set `%_buildhost` to a fixed name"),
    (Hostname, &[], "leave the host name out, or use a fixed one when SOURCE_DATE_EPOCH is set"),

    (Umask, &[TAR], "use `tar --mode=u+rw,go=rX`"),
    (Umask, &[PYTHON, In(Aspect::Metadata)], "set each member's mode: `ZipInfo.external_attr`, `TarInfo.mode`"),
    (Umask, &[], "set modes explicitly (`install -m`, `chmod`), or begin with `umask 022`"),

    (Kernel, &[Program(&["uname"])], "use only `uname -s` or `uname -m`; the release describes the builder"),
    (Kernel, &[], "leave the builder's kernel version out, or ask for it at run time"),

    (CpuCount, &[In(Aspect::Compression)], "threads change the compressed bytes; fix their number, as in `xz -T1`"),
    (CpuCount, &[], "count CPUs at run time, or fix the number of partitions"),

    (CpuModel, &[COMPILER], "replace `-march=native` and `-mtune=native` with a fixed target"),
    (CpuModel, &[], "build for a fixed baseline CPU, and detect features at run time"),

    (Random, &[PYTHON, Looks(Class::Order)], "a set is iterated in hash order; use `sorted()`, or set PYTHONHASHSEED=0"),
    (Random, &[At(&["pyc "])], "a frozenset is stored in hash order; compile with PYTHONHASHSEED=0"),
    (Random, &[PERL, Looks(Class::Order)], "a hash is iterated in random order; use `sort keys`"),
    (Random, &[Program(&["mktemp"])], "a temporary name reaches the output; use a fixed name"),
    (Random, &[COMPILER], "pass `-frandom-seed=` with the source file's name"),
    (Random, &[Looks(Class::Order)], "a hash table is iterated in random order; sort by a stable key"),
    (Random, &[], "derive ids from the content, or seed the generator from SOURCE_DATE_EPOCH"),

    (Pid, &[Program(&["perl", "sh", "dash", "bash"])], "`$$` expands to the process id; escape it, or use a fixed name"),
    (Pid, &[], "keep process ids out of names and output"),

    (Env, &[Program(&["git"])], "git abbreviates hashes by the size of the clone; pass `--abbrev=12`, or use the full hash"),
    (Env, &[Program(&["which", "which.debianutils"])], "a program's path follows the order of PATH; record a fixed path"),
    (Env, &[Looks(Class::Path)], "a path from HOME or PATH is recorded while building; record a fixed path, or look it up at run time"),
    (Env, &[], "do not record the environment; give the step fixed values for what it reads"),

    (Scheduling, &[Looks(Class::Order)], "parallel jobs write as they finish; give each its own file, and join them in a fixed order"),
    (Scheduling, &[], "parallel work races; add the missing dependency, or collect results in a fixed order"),

    (Filesystem, &[Program(&["cpio"])], "cpio stores inode and device numbers; use `cpio --reproducible`"),
    (Filesystem, &[Program(&["du"])], "`du` counts the builder's blocks; sum the sizes of regular files instead"),
    (Filesystem, &[TAR], "use `tar --sort=name --format=gnu`, without `--sparse`"),
    (Filesystem, &[], "do not record inode or device numbers, block counts or directory sizes; number files with a counter"),

    (Shell, &[Program(&["sh", "dash", "bash"])], "dash and bash run this differently; use `printf` for `echo` with escapes, and do not record $SHELL"),
    (Shell, &[], "do not record $SHELL or the shell that configure found; pass CONFIG_SHELL=/bin/sh"),

    (Resources, &[], "do not derive output from the builder's memory, load or limits; fix the value, or read it at run time"),
];

/// The usual remedy, in a line, for confirmed causes.
pub fn remedy(causes: FactorSet, comparison: Option<&Comparison>, step: Option<&Step>) -> Option<String> {
    let differences = comparison.map_or(&[][..], |comparison| &comparison.differences);
    let program = step.map_or("", |step| step.program.rsplit('/').next().unwrap_or_default());
    let line = |cause| {
        let mut rows = REMEDIES.iter().filter(|(factor, ..)| *factor == cause);
        let row = rows.find(|(_, signs, _)| signs.iter().all(|sign| sign.is_seen(program, differences)));
        row.map(|(.., line)| *line)
    };
    let lines: Vec<_> = causes.iter().filter_map(line).collect();
    (!lines.is_empty()).then(|| lines.join("; also, "))
}

impl Finding {
    /// The remedy for this finding. Every kind has one, with or without a confirmed cause.
    pub fn suggest_remedy(&self) -> String {
        let by_cause = remedy(self.factors, self.diff.as_ref(), self.step.as_ref());
        let text = match (self.kind, self.unseeded_input, by_cause) {
            (_, Some(UnseededInput::Timer | UnseededInput::CycleCounter), _) => {
                "the step reads a timer, as a duration or as a seed (Java's Map.of and Set.of do); leave durations out, \
                 seed with a constant, and sort before writing"
            }
            (_, Some(UnseededInput::CpuEntropy), _) => {
                "the step takes random numbers from the CPU (rdrand, std::random_device); seed with a constant"
            }
            (FindingKind::Fragile, ..) if self.first_failing_date.is_some() => {
                "something expires, or overflows, on that date; renew it, or give the failing step a fixed date"
            }
            (FindingKind::Fragile, ..) if self.factors == Umask.into() => {
                "set modes explicitly (`install -m`, `chmod`), or list your builders' masks in the key `umasks`"
            }
            (FindingKind::Fragile, ..) if self.factors == Clock.into() => {
                "the build depends on the times of its source files; regenerate what is out of date, or set \
                 `source_times = \"fixed\"` for a release tarball"
            }
            (FindingKind::Fragile, ..) if !self.factors.is_empty() => {
                let option = self.factors.to_string().replace(' ', "");
                return format!(
                    "give the failing step a fixed value, or use --hold {option} if your builders all have one"
                );
            }
            (FindingKind::Agent, ..) => "drain the last of these agents, and check its hardware and its system files",
            (.., Some(by_cause)) => return by_cause,
            (FindingKind::Machine | FindingKind::Fragile, ..) => {
                "the build depends on its host; compare the two systems, or build in a clean root with --root"
            }
            (FindingKind::Mismatch, ..) => {
                "build with the release's source, dependencies and options; the diff shows what differs"
            }
            (FindingKind::Divergent, ..) => {
                "fix the code or the toolchain for these cells, or exclude them with `pins`"
            }
            (FindingKind::Flaky, ..) => "make the check repeatable: fix its seeds, and remove its races and timeouts",
            (FindingKind::Failing, ..) => "run the check by hand, and fix it or the package",
            (FindingKind::Unstable, ..) => match self.diff.as_ref().and_then(Comparison::advice) {
                Some(advice) => return advice,
                None => {
                    "keep both versions with --keep, compare them with `samebits diff`, and repeat with --budget 10m"
                }
            },
        };
        text.to_owned()
    }
}

impl Comparison {
    /// The usual cause and remedy of the most telling difference, where its class has one, with no experiment run.
    pub fn advice(&self) -> Option<String> {
        let first = self.differences.first()?;
        let is_clear = first.class <= Class::KernelVersion || first.class == Class::Address;
        let cause = *first.suspects().first().filter(|_| is_clear || first.aspect == Aspect::Order)?;
        let alone = Self { differences: vec![first.clone()], ..Self::default() };
        Some(format!("{}; {}", cause.meaning(), remedy(cause.into(), Some(&alone), None)?))
    }
}

impl Sign {
    fn is_seen(&self, program: &str, differences: &[Difference]) -> bool {
        let mut differences = differences.iter();
        match self {
            Program(names) => names.iter().any(|name| is_called(program, name)),
            At(starts) => differences
                .flat_map(|difference| difference.path.last().into_iter().chain([&difference.place]))
                .any(|name| starts.iter().any(|start| name.starts_with(start))),
            Looks(class) => differences.any(|difference| difference.class == *class),
            In(aspect) => differences.any(|difference| difference.aspect == *aspect),
        }
    }
}

/// `python3.11` is called `python`, and `x86_64-linux-gnu-gcc-12` is called `gcc`.
fn is_called(program: &str, name: &str) -> bool {
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
    [program, unversioned]
        .iter()
        .filter_map(|word| word.strip_suffix(name))
        .any(|rest| rest.is_empty() || rest.ends_with('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(program: &str, causes: &[Factor], class: Class) -> String {
        let comparison =
            Comparison { differences: vec![Difference { class, ..Default::default() }], ..Default::default() };
        let step = Step { program: program.into(), ..Step::default() };
        remedy(FactorSet::of(causes), Some(&comparison), Some(&step)).unwrap()
    }

    #[test]
    fn every_factor_has_a_general_remedy() {
        for factor in Factor::ALL {
            assert!(remedy(factor.into(), None, None).is_some(), "{factor}");
        }
        assert_eq!(remedy(FactorSet::NONE, None, None), None);
    }

    #[test]
    fn the_remedy_fits_the_cause_the_class_and_the_program() {
        assert!(after("/bin/tar", &[FileOrder], Class::Order).contains("--sort=name"));
        assert!(after("/bin/tar", &[User], Class::Owner).contains("--owner=0"));
        assert!(after("x86_64-linux-gnu-gcc-12", &[BuildPath], Class::Path).contains("-ffile-prefix-map"));
        assert!(after("python3.11", &[Random], Class::Order).contains("PYTHONHASHSEED"));
        assert!(!after("python3.11", &[Random], Class::Noise).contains("PYTHONHASHSEED"));
        assert!(!after("guitar", &[FileOrder], Class::Order).contains("--sort=name"));
    }

    #[test]
    fn each_of_several_causes_gets_its_remedy() {
        let line = after("date", &[Timezone, Locale], Class::Timestamp);
        assert!(line.contains("date -u") && line.contains("LC_ALL=C"), "{line}");
    }
}
