//! Each class of host input is blamed on its own factor, and no other factor stands in for it.

use serde_json::{Value, json};

use crate::package::{Package, program};

fn list_factors(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    let mut factors: Vec<&str> =
        findings.flat_map(|it| it["factors"].as_array().unwrap()).map(|it| it.as_str().unwrap()).collect();
    factors.sort_unstable();
    factors.dedup();
    factors
}

#[test]
fn each_input_is_blamed_on_its_factor() {
    for (script, factor) in [
        ("date +%N >out/a", "clock"),
        ("stat -c %i build.sh >out/a", "filesystem"),
        ("stat -c %a build.sh >out/a", "umask"),
        ("grep MemTotal /proc/meminfo >out/a", "resources"),
        ("echo $SHELL >out/a", "shell"),
        ("cat /proc/cmdline >out/a", "kernel"),
        ("tput cols >out/a 2>/dev/null || true", "env"),
    ] {
        assert_eq!(list_factors(&Package::new(script).report(&[])), [factor], "{script}");
    }
}

#[test]
fn echo_with_an_escape_depends_on_the_shell() {
    // Debian's /bin/sh is dash, which expands the escape.
    let finding = Package::new(r"echo 'a\nb' >out/a").finding(&[]);
    assert_eq!((&finding["factors"], program(&finding)), (&json!(["shell"]), "sh"));
}

#[test]
fn alternate_values_are_tried_without_a_budget() {
    for (script, factor) in [
        ("locale charmap | grep -c ISO >out/a || true", "locale"),
        ("locale charmap | grep -c ANSI >out/a || true", "locale"),
        // The date is the same in UTC and at +14:00.
        ("date -d @3600 +%F >out/a", "timezone"),
    ] {
        let package = Package::new(&format!("perl -e '$sum += $_ for 1..3e6'\n{script}"));
        let report = package.report(&["--budget", "0s", "--vary", factor]);
        assert_eq!((&report["verdict"], list_factors(&report)), (&json!("unstable"), vec![factor]), "{script}");
    }
}

#[test]
fn second_trial_removes_a_permission_and_adds_one() {
    for mode in ["go-w", "a+rX"] {
        let tar = format!("mkdir d; tar -cf out/a --mtime=@0 --owner=0 --group=0 --numeric-owner --mode={mode} d");
        assert_eq!(list_factors(&Package::new(&tar).report(&["--hold", "cpu-model"])), ["umask"], "{mode}");
    }
}

#[test]
fn umasks_key_limits_the_masks() {
    let package = Package::new("touch f; stat -c %a f | cut -c3 >out/a").file("samebits.toml", "umasks = '002'");
    assert_eq!(package.report(&["--trials", "5"])["verdict"], "reproducible");
}

#[test]
fn failure_in_the_future_names_its_first_date() {
    let package = Package::new("[ $(date -u +%Y%m%d) -lt 20990304 ]; echo a >out/a");
    let finding = package.file("samebits.toml", "clock_ahead = '90y'").finding(&["--vary", "clock"]);
    assert_eq!((&finding["kind"], &finding["first_failing_date"]), (&json!("fragile"), &json!("2099-03-04")));
}

#[test]
fn seed_material_is_not_a_cause_beside_random() {
    let mixer = r#"#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>
int main(void) { unsigned id; getrandom(&id, 4, 0); printf("id %08x\n", id ^ getpid() ^ getuid()); }"#;
    let report = Package::new("cc -o mixer mixer.c; ./mixer >out/a").file("mixer.c", mixer).report(&[]);
    assert_eq!(list_factors(&report), ["random"]);
}

#[test]
fn seed_from_the_wall_clock_is_blamed_on_clock_alone() {
    let seeded = r#"#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
int main(void) { struct timeval now; gettimeofday(&now, 0); srand(now.tv_usec); printf("%d\n", rand()); }"#;
    let report = Package::new("cc -o seeded seeded.c; ./seeded >out/a").file("seeded.c", seeded).report(&[]);
    assert_eq!(list_factors(&report), ["clock"]);
}

#[test]
fn noise_is_attributed_to_what_the_step_read() {
    for (statement, input, factor) in [
        ("struct timespec now; clock_gettime(CLOCK_MONOTONIC, &now); value = now.tv_nsec;", "timer", "clock"),
        ("__builtin_ia32_rdrand32_step(&value);", "cpu-entropy", "random"),
    ] {
        let source = format!(
            "#include <stdio.h>\n#include <time.h>\nint main(void) {{ unsigned value; {statement} printf(\"%u\", value); }}"
        );
        let package = Package::new("cc -mrdrnd -o noise noise.c; ./noise >out/a").file("noise.c", &source);
        let finding = package.finding(&["--hold", "cpu-model"]);
        assert_eq!((&finding["unseeded_input"], &finding["factors"]), (&json!(input), &json!([factor])));
        assert_eq!(program(&finding), "noise");
    }
}

#[test]
fn fault_behind_a_random_step_is_found() {
    // The emulator takes some of the first step's random numbers, so its output differs in every later trial.
    let script = r#"cc -o first first.c; ./first >id; touch file; perl -pe '$_ .= (stat "file")[2]' id >out/a"#;
    let first = r#"#include <stdio.h>
#include <sys/random.h>
int main(void) { unsigned id; getrandom(&id, 4, 0); printf("%08x\n", id); }"#;
    assert_eq!(list_factors(&Package::new(script).file("first.c", first).report(&[])), ["random", "umask"]);
}
