//! Each factor moves what it says, and nothing else.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::Offset;
use samebits_model::setting::mix;
use samebits_model::{Digest, Factor, Setting};
use samebits_sandbox::{Conditions, Launch, Sandbox, Supervision};

use crate::bench::{Bench, EPOCH, moved};

/// A command that shows each factor with ordinary tools.
const SIGHTS: [(Factor, &str); 14] = [
    (Factor::Pid, "echo $$"),
    (Factor::Aslr, "grep -m1 -F /libc /proc/self/maps | cut -d- -f1"),
    (Factor::Clock, "date -u +%F"),
    (Factor::Timezone, "env -i date -d @0 +%z"),
    (Factor::Locale, "printf 'B\\na\\n' | sort"),
    (Factor::BuildPath, "pwd"),
    (Factor::FileOrder, "touch a b c d e f; ls -U"),
    (Factor::User, "LC_ALL=C id; echo $USER $LOGNAME"),
    (Factor::Hostname, "uname -n; cat /etc/hostname /etc/hosts"),
    (Factor::Umask, "umask"),
    (Factor::Kernel, "uname -rv; cat /proc/version /proc/sys/kernel/osrelease"),
    (Factor::CpuCount, "nproc"),
    (Factor::Random, "od -An -N8 -tx8 /dev/urandom"),
    (Factor::Env, "echo $HOME $PATH"),
];

fn sights(setting: Setting) -> BTreeMap<Factor, String> {
    let output = Bench::with(setting).output(&SIGHTS.map(|(_, command)| command).join("; echo ===; "));
    SIGHTS.iter().zip(output.split("===")).map(|((factor, _), text)| (*factor, text.to_owned())).collect()
}

#[test]
fn moving_one_factor_changes_that_factor_alone() {
    let baseline = sights(Setting::BASELINE);
    assert_eq!(sights(Setting::BASELINE), baseline);
    for (factor, _) in SIGHTS {
        for value in [Setting::FIRST, 7919] {
            let seen = sights(Setting::BASELINE.with(factor, value));
            let changed: Vec<_> = seen.keys().filter(|factor| seen[factor] != baseline[factor]).collect();
            assert_eq!(changed, [&factor], "{factor} = {value}: {seen:#?}\nagainst {baseline:#?}");
        }
    }
}

#[test]
fn every_factor_is_proved_once_and_remembered() {
    let cache = tempfile::tempdir().unwrap();
    let proofs = || {
        let entries = std::fs::read_dir(cache.path().join("sandbox")).unwrap().flatten();
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("proofs-")).count()
    };
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let unavailable = Sandbox::open(cache.path()).unwrap().unavailable(Digest::of(b"root")).unwrap();
                assert_eq!(unavailable, BTreeMap::new());
            });
        }
    });
    assert_eq!(proofs(), 1);
}

#[test]
fn without_the_supervisor_three_factors_use_the_kernels_own_means() {
    let see = |setting, script| {
        let bench = Bench::with(setting);
        bench.output_of(&Launch { supervision: Supervision::Off, ..bench.launch(script) })
    };
    let layout = "grep -F '[stack]' /proc/self/maps";
    assert_eq!(see(Setting::BASELINE, layout), see(Setting::BASELINE, layout));
    assert_ne!(see(Setting::BASELINE, layout), see(moved(Factor::Aslr), layout));
    assert!(see(moved(Factor::Kernel), "uname -r").starts_with("2.6."));
    let real: usize = see(Setting::BASELINE, "nproc").parse().unwrap();
    assert_eq!(see(moved(Factor::CpuCount), "nproc"), (real / 2).max(1).to_string());
}

#[test]
fn every_seed_gives_other_conditions_than_the_baseline() {
    let baseline = Conditions::new(Setting::BASELINE, EPOCH);
    for value in (1..300).chain([u32::MAX]) {
        let setting = Factor::ALL.into_iter().fold(Setting::BASELINE, |setting, factor| setting.with(factor, value));
        let conditions = Conditions::new(setting, EPOCH);
        assert_ne!(conditions.umask, baseline.umask);
        assert_ne!(conditions.places.source.len(), baseline.places.source.len());
        assert!(conditions.telltales().iter().all(|telltale| !baseline.telltales().contains(telltale)));
    }
}

#[test]
fn a_moved_clock_differs_in_every_field() {
    let fields = |seconds| {
        let at = Offset::UTC.to_datetime(Timestamp::from_second(seconds).unwrap());
        (at.year(), [at.month(), at.day(), at.weekday() as i8, at.hour(), at.minute(), at.second()])
    };
    for case in 1..3000 {
        let (epoch, value) = ((mix(case, 0) % 4_000_000_000) as i64, if case % 2 == 0 { 1 } else { case as u32 });
        let later = Conditions::new(Setting::BASELINE.with(Factor::Clock, value), epoch).clock;
        let (before, after) = (fields(epoch), fields(later));
        assert!(later - epoch > 366 * 86_400 && before.0 != after.0);
        assert!(before.1.iter().zip(after.1).all(|(a, b)| *a != b), "{before:?} {after:?}");
    }
}

#[test]
fn every_moved_locale_works_like_a_real_one() {
    let with = |name: &str| {
        let settings = (1..).map(|value| Setting::BASELINE.with(Factor::Locale, value));
        Bench::with(settings.into_iter().find(|setting| Conditions::new(*setting, 0).env["LANG"] == name).unwrap())
    };
    let script = r"printf 'B\n_z\nb\né\nf\nt\n日\n本\n' | sort -u | xargs; date -d 2024-03-09 '+%x %B'; /usr/bin/printf '%.1f\n' 2
        printf 'a\nB\nu\n' | grep -c '[a-z]'; perl -e 1; echo É | sed 's/.*/\L&/'";
    assert_eq!(with("de_DE.UTF-8").output(script), "b B é f t _z 日 本\n09.03.2024 März\n2,0\n2\né");
    assert_eq!(with("fr_FR.UTF-8").output(script), "b B é f t _z 日 本\n09/03/2024 mars\n2,0\n2\né");
    assert_eq!(with("et_EE.UTF-8").output(script), "b B é f _z t 日 本\n09.03.2024 märts\n2,0\n1\né");
}

#[test]
fn a_build_can_still_ask_for_the_baselines_locale() {
    let script = "export LC_ALL=C.UTF-8; locale charmap; printf 'a\\nB\\n' | sort";
    assert_eq!(Bench::with(moved(Factor::Locale)).output(script), "UTF-8\nB\na");
}

#[test]
fn latin1_locale_classifies_characters_like_a_real_one() {
    let bench = Bench::with(Setting::BASELINE.with(Factor::Locale, Setting::LATIN1_LOCALE));
    let script = r"locale charmap; printf 'a-Z. 1\344\n' | grep -cx '[[:print:]]*'
printf 'a\344-\n' | tr '[:lower:]' '[:upper:]' | tr -d '[:punct:]' | od -An -tx1";
    assert_eq!(bench.output(script), "ISO-8859-1\n1\n 41 c4 0a");
}
