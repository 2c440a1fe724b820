//! The table of host inputs is complete, and the manual prints it.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use samebits_model::{Factor, Setting};
use samebits_sandbox::host_inputs::{Class, FILES, PROCESS_ATTRIBUTES, Row, SYSTEM_CALLS, classify, classify_file};

use crate::bench::Bench;

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/host-inputs.md");
const TABLES_START: &str = "## System calls\n";

fn vary_all() -> Setting {
    Factor::ALL.into_iter().fold(Setting::BASELINE, |setting, factor| setting.with(factor, Setting::FIRST))
}

#[test]
fn every_file_and_variable_in_the_sandbox_is_classified() {
    for setting in [Setting::BASELINE, vary_all()] {
        let bench = Bench::with(setting);
        let paths = bench.output(
            "find /proc /proc/self/ /sys /dev /etc -path '/proc/[0-9]*' -prune -o ! -type d -print 2>/dev/null || true",
        );
        let is_known = |path: &&str| {
            let is_from_root = path.starts_with("/etc/") && bench.sandbox.shows(Path::new(path));
            let is_process = ["/proc/self", "/proc/thread-self", "/proc/mounts", "/proc/net"].contains(path);
            // The host's own directories in /etc may hold links that lead out of the sandbox.
            let is_root_link =
                path.starts_with("/etc/") && Path::new(path).is_symlink() && path.matches('/').count() > 2;
            is_from_root || is_process || is_root_link || classify_file(path).is_some()
        };
        assert!(paths.lines().count() > 100, "{paths}");
        assert_eq!(paths.lines().filter(|path| !is_known(path)).collect::<Vec<_>>(), [""; 0]);

        let variables = bench.conditions.env.keys().filter(|name| classify(PROCESS_ATTRIBUTES, name).is_none());
        assert_eq!(variables.collect::<Vec<_>>(), [""; 0]);
    }
}

#[test]
fn every_file_that_a_factor_decides_changes_with_it() {
    let names = FILES.iter().flat_map(|(directory, rows)| {
        rows.iter().flat_map(move |(names, class)| {
            names.split_whitespace().map(move |name| (format!("{directory}/{name}"), *class))
        })
    });
    let mut checked_count = 0;
    for (path, class) in names {
        let (Class::Varied(factor) | Class::Rewritten(factor, _)) = class else { continue };
        // Some are directories or devices, or are missing from this kernel.
        let read = |setting| Bench::with(setting).output(&format!("head -c 4096 {path} 2>/dev/null | od -c"));
        let held = read(Setting::BASELINE);
        if held != "0000000" {
            assert_ne!(held, read(Setting::BASELINE.with(factor, Setting::FIRST)), "{path} under {factor}");
            checked_count += 1;
        }
    }
    assert!(checked_count >= 30, "{checked_count}");
}

#[test]
fn absent_file_cannot_be_opened() {
    assert_eq!(Bench::new().output("cat /proc/kallsyms /proc/self/loginuid 2>/dev/null | wc -c"), "0");
}

#[test]
fn random_device_accepts_a_seek() {
    let script = r#"python3 -c 'import os; print(os.lseek(os.open("/dev/urandom", os.O_RDONLY), 0, os.SEEK_CUR))'"#;
    assert_eq!(Bench::new().output(script), "0");
}

#[test]
fn varied_layout_changes_the_upper_half_of_every_address() {
    let source = r#"#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
int main(void) {
  int local;
  void *addresses[] = {&local, malloc(1), malloc(1 << 20), main, stdin, (void *)getauxval(AT_BASE)};
  for (int i = 0; i < 6; i++) printf("%lx ", (unsigned long)addresses[i] >> 32);
}"#;
    let run = |seed| {
        let bench = Bench::with(Setting::BASELINE.with(Factor::Aslr, seed));
        fs::write(bench.source("a.c"), source).unwrap();
        bench.output("cc a.c; ulimit -v 500000; ./a.out")
    };
    let held = run(Setting::HELD);
    for seed in 1..=3 {
        let varied = run(seed);
        assert!(held.split(' ').zip(varied.split(' ')).all(|(held, varied)| held != varied), "{held}\n{varied}");
    }
}

#[test]
fn inode_numbers_agree_between_listings_links_and_renames() {
    let script = r#"mkdir d; touch d/a; ln d/a b; before=$(stat -c %i d/a); mv d e; touch d
python3 -c 'import os; print(*{next(os.scandir("e")).inode(), os.stat("b").st_ino, os.fstat(os.open("e/a", 0)).st_ino})' >numbers
echo $before | cmp - numbers; [ $(stat -c %i d) != $(stat -c %i e) ]; cat numbers"#;
    let run = |value| Bench::with(Setting::BASELINE.with(Factor::Filesystem, value)).output(script);
    assert_eq!(run(Setting::HELD), run(Setting::HELD));
    assert_ne!(run(Setting::HELD), run(Setting::FIRST));
}

fn format_table(title: &str, rows: &[Row]) -> String {
    let mut table = format!("## {title}\n\n| input | class |\n|---|---|\n");
    for (names, class) in rows {
        let class = match class {
            Class::Recipe => "recipe".to_owned(),
            Class::Varied(factor) | Class::Rewritten(factor, _) => format!("`{factor}`"),
            Class::Unseeded(input) => format!("unseeded, attributed to `{}`", input.get_factor()),
            Class::Sandbox => "sandbox".to_owned(),
            Class::Absent => "absent".to_owned(),
        };
        let names: Vec<String> = names.split_whitespace().map(|name| format!("`{name}`")).collect();
        writeln!(table, "| {} | {class} |", names.join(", ")).unwrap();
    }
    table
}

/// `UPDATE_MANUAL=1` rewrites the page.
#[test]
fn manual_prints_the_table() {
    let files = FILES.iter().map(|(directory, rows)| format_table(&format!("Files in {directory}"), rows));
    let others =
        [format_table("System calls", SYSTEM_CALLS), format_table("Variables and process state", PROCESS_ATTRIBUTES)];
    let manual = fs::read_to_string(MANUAL).unwrap();
    let expected = manual.split(TABLES_START).next().unwrap().to_owned()
        + &others.into_iter().chain(files).collect::<Vec<_>>().join("\n");
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        fs::write(MANUAL, &expected).unwrap();
    }
    assert_eq!(fs::read_to_string(MANUAL).unwrap(), expected);
}
