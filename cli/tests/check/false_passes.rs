//! Ways to come to a wrong "reproducible".

use std::process::Command;

use serde_json::json;

use crate::package::{Package, samebits, text};

#[test]
fn a_glob_that_matches_nothing_says_what_the_build_wrote() {
    let output = Package::new("echo a >out/libx.a").check(&["--artifact", "out/*.so"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(text(&output.stderr).contains(r#"no file matches "out/*.so"; the build wrote out/libx.a"#));
}

#[test]
fn files_that_lay_in_the_source_are_not_artifacts() {
    let output = Package::new("true").file("data/old.txt", "old").check(&["--artifact", "data/*"]);
    assert_eq!(output.status.code(), Some(2), "{}", text(&output.stdout));
}

#[test]
fn a_file_that_only_some_builds_make_is_a_difference() {
    let finding = Package::new("echo a >out/a; echo b >out/$(id -un)").finding(&[]);
    assert_eq!(finding["factors"], json!(["user"]));
}

#[test]
fn a_links_target_counts_and_is_never_followed() {
    let finding = Package::new("ln -s /etc/passwd out/fixed; ln -s \"$PWD\" out/moving").finding(&[]);
    assert_eq!((&finding["artifacts"], &finding["factors"]), (&json!(["out/moving"]), &json!(["build-path"])));
}

#[test]
fn a_program_that_the_supervisor_cannot_see_into_rules_out_a_pass() {
    let year = "#include <stdio.h>\n#include <time.h>\nint main(void) { printf(\"%ld\", time(0) / 31557600); }";
    let report =
        Package::new("cc -m32 -o year year.c; ./year >out/a").file("year.c", year).report(&["--hold", "cpu-model"]);
    assert_eq!(
        (&report["verdict"], &report["factors"]["clock"]["state"]),
        (&json!("inconclusive"), &json!("unavailable"))
    );
}

#[test]
fn source_times_vary_with_and_without_git_unless_declared_fixed() {
    let package = Package::new("gzip -c build.sh >out/a");
    assert_eq!(package.finding(&[])["factors"], json!(["clock"]));
    for arguments in ["init -q", "add .", "-c user.name=t -c user.email=t@example.org commit -qm first"] {
        assert!(
            Command::new("git").current_dir(package.source()).args(arguments.split(' ')).status().unwrap().success()
        );
    }
    assert_eq!(package.finding(&[])["factors"], json!(["clock"]));
    assert_eq!(package.file("samebits.toml", "source_times = 'fixed'").report(&[])["verdict"], "reproducible");
}

#[test]
fn source_file_older_than_the_commit_is_not_clamped() {
    let tar = "tar -cf out/a --owner=0 --group=0 --numeric-owner --mode=644 --mtime=@$SOURCE_DATE_EPOCH --clamp-mtime build.sh";
    assert_eq!(Package::new(tar).finding(&[])["factors"], json!(["clock"]));
}

#[test]
fn link_target_that_the_build_wrote_is_compared() {
    let script =
        "mkdir lib; id -u >lib/a.so.1; ln -s lib current; ln -s a.so.1 lib/a.so; ln -s \"../current/a.so\" out/a.so";
    assert_eq!(Package::new(script).finding(&[])["artifacts"], json!(["lib/a.so.1"]));
}

#[test]
fn executable_bit_is_compared() {
    let finding = Package::new("echo a >out/a; [ $(date +%Z) = UTC ] || chmod +x out/a").finding(&[]);
    assert_eq!((&finding["artifacts"], &finding["factors"]), (&json!(["out/a"]), &json!(["timezone"])));
}

#[test]
fn matching_file_that_was_not_rebuilt_is_a_gap() {
    for script in ["echo a >out/a", "echo a >out/a; touch out/old"] {
        let report = Package::new(script).file("out/old", "stale").report(&["--include", "out/old"]);
        assert_eq!(report["verdict"], "inconclusive", "{script}");
        assert_eq!(report["gap_details"], json!([{"kind": "artifacts-not-rebuilt", "paths": ["out/old"]}]));
    }
}

#[test]
fn rewrite_that_restores_the_time_and_size_is_compared() {
    let script = "echo a >out/a; cp -p out/old saved; umask >out/old; touch -r saved out/old";
    let finding = Package::new(script).file("out/old", "stal\n").finding(&["--include", "out/old"]);
    assert_eq!(finding["artifacts"], json!(["out/old"]));
}

#[test]
fn keep_directory_that_holds_source_stays_source() {
    let package =
        Package::new("echo a >out/a; [ ! -e ci/stamp.sh ] || sh ci/stamp.sh").file("ci/stamp.sh", "id -u >out/a");
    let mut command = samebits();
    command.current_dir(package.source()).args(["check", "--build", "sh build.sh", "--artifact", "out/a"]);
    assert_eq!(command.args(["--trials", "2", "--keep", "ci"]).output().unwrap().status.code(), Some(1));
}

#[test]
fn mount_does_not_cover_generated_files() {
    let package = Package::new("cat /etc/hostname >out/a; cat /etc/timezone >out/b; cat /etc/shells >out/c");
    let report = package.report(&["--mount", "/etc"]);
    let stability: Vec<_> = report["artifacts"].as_array().unwrap().iter().map(|it| &it["stable"]).collect();
    assert_eq!(stability, [false, false, true]);
}

#[test]
fn pass_names_its_artifacts_and_recipe() {
    let output = Package::new("echo a >out/a").check(&[]);
    assert!(text(&output.stdout).contains("Compared out/a (matching out/**), built by: sh build.sh"));
}
