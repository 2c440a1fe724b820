//! Each factor is named where it is the cause, and only there.

use serde_json::json;

use crate::package::{Package, program, text};

#[test]
fn each_factor_is_named_with_its_step() {
    let leaks = [
        ("aslr", "perl", r#"perl -e 'print \1' >out/a"#),
        ("clock", "date", "date -u +%Y >out/a"),
        ("timezone", "date", "date -d @0 +%H >out/a"),
        ("locale", "sort", r"printf 'B\na\n' | sort >out/a"),
        ("build-path", "pwd", "env pwd >out/a"),
        ("file-order", "ls", "mkdir d; touch d/1 d/2 d/3; ls -U d >out/a"),
        ("user", "id", "id -u >out/a"),
        ("hostname", "uname", "uname -n >out/a"),
        ("umask", "stat", ": >f; stat -c %a f >out/a"),
        ("kernel", "uname", "uname -r >out/a"),
        ("cpu-count", "nproc", "nproc >out/a"),
        ("cpu-model", "grep", "grep -m1 ^flags /proc/cpuinfo >out/a"),
        ("random", "head", "head -c8 /dev/urandom >out/a"),
        ("pid", "perl", "perl -e 'print $$' >out/a"),
        ("env", "printenv", "printenv HOME >out/a"),
    ];
    for (factor, step, script) in leaks {
        let finding = Package::new(&format!("{script}\necho steady >out/b")).finding(&[]);
        assert_eq!((&finding["factors"], &finding["artifacts"]), (&json!([factor]), &json!(["out/a"])), "{finding:#}");
        assert_eq!(program(&finding), step, "{factor}");
        assert!(finding["bundle"].is_string(), "{factor} was not found by replay");
    }
}

#[test]
fn jobs_that_append_to_one_file_are_a_race() {
    let jobs =
        "for n in 1 2 3 4 5 6; do perl -e 'my $x; $x += $_ for 1..200000; print qq(@ARGV\\n)' $n >>out/a & done; wait";
    let finding = Package::new(jobs).finding(&["--trials", "6"]);
    assert_eq!((&finding["factors"], program(&finding)), (&json!(["scheduling"]), "perl"));
}

#[test]
fn what_differs_outside_the_artifacts_is_no_fault() {
    let output = Package::new("{ date; pwd; id; uname -a; } >log; LC_ALL=C sort build.sh >out/a").check(&[]);
    let said = text(&output.stdout);
    assert_eq!(output.status.code(), Some(0), "{said}");
    assert!(said.starts_with("package: reproducible") && said.contains("19 of 19 factors varied"), "{said}");
    assert!(said.contains("weak evidence"), "{said}");
}

#[test]
fn a_factor_that_the_build_pins_itself_is_not_blamed() {
    let finding =
        Package::new("umask 022; TZ=UTC LC_ALL=C.UTF-8 sh -c 'echo $(date -d @0) $(umask) $USER' >out/a").finding(&[]);
    assert_eq!(finding["factors"], json!(["user"]));
}

#[test]
fn a_mode_that_only_a_strict_umask_changes_is_found_by_the_third_trial() {
    let package = Package::new(": >f; chmod g-w f; stat -c %a f >out/a");
    assert_eq!(package.finding(&["--trials", "3"])["factors"], json!(["umask"]));
}

#[test]
fn a_held_factor_is_left_alone() {
    let report = Package::new("pwd >out/a").report(&["--hold", "build-path"]);
    assert_eq!(
        (&report["verdict"], &report["factors"]["build-path"]["state"]),
        (&json!("reproducible"), &json!("held"))
    );
}

#[test]
fn a_test_that_expires_is_fragile() {
    let package = Package::new("[ $(date +%s) -lt $(cat expiry) ] || { echo expired; exit 1; }; echo a >out/a");
    let next_quarter = jiff::Timestamp::now().as_second() + 90 * 86_400;
    let finding = package.file("expiry", &next_quarter.to_string()).finding(&[]);
    assert_eq!((&finding["kind"], &finding["factors"]), (&json!("fragile"), &json!(["clock"])));
    assert_eq!(finding["failure"]["log_tail"], json!(["expired"]));
}
