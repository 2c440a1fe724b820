//! Whatever differs between plain builds, or between two emulated hosts, never passes.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use samebits_model::setting::mix;

use crate::package::{Package, text};

const SEED: u64 = 1;
const READERS_PER_BUILD: usize = 3;

/// Commands that print one input of the host. Each build gets a seeded choice of them.
const READERS: &[&str] = &[
    "date +%N",
    "start=$(date +%s%N); sleep 0.01; echo $(($(date +%s%N) - start))",
    "cut -d. -f1 /proc/uptime",
    "python3 -c 'import time; print(int(time.monotonic()) // 86400)'",
    "date -d @0 +%H",
    "stat -c %Y build.sh",
    "stat -c %a build.sh",
    "ls -t data",
    "stat -c %i build.sh",
    "stat -c %d .",
    "stat -c %s data",
    "du -k data",
    "stat -f -c '%T %b' .",
    "df -P . | tail -n 1 | tr -s ' ' | cut -d' ' -f1,2",
    "grep MemTotal /proc/meminfo",
    "cd /proc && grep -c . interrupts && grep pgfault vmstat",
    "cut -d' ' -f1,5 /proc/loadavg",
    "grep ctxt /proc/stat",
    "ulimit -n",
    "ulimit -Hn",
    "ulimit -s",
    "ulimit -t",
    "nice",
    "nproc",
    "grep Cpus_allowed_list /proc/self/status",
    "cat /proc/sys/kernel/random/boot_id",
    "cat /proc/cmdline",
    "cat /proc/sys/vm/swappiness",
    "uname -r",
    "uname -n",
    "id -u",
    "echo $SHELL",
    "command -v sort",
    "echo ${COLUMNS-} ${TERM-}",
    "echo $HOME",
    "pwd",
    "umask",
    "sh -c 'echo $$'",
    "od -An -N8 -tx8 /dev/urandom",
    "grep -F '[stack]' /proc/self/maps | cut -c1-6",
    "grep -m1 -F /ld-linux /proc/self/maps | cut -c1-6",
    "grep -m1 -F /libc /proc/self/maps | cut -c1-6",
];

/// Ways in which a value reaches an artifact. `READER` and `FILE` are replaced.
const WRITERS: [&str; 3] = ["(READER) >FILE", "(READER) | cksum >FILE", "value=$(READER); echo \"$value\" >FILE"];

/// Runs the build as root of new namespaces, on a tmpfs, with other limits, variables and kernel files.
const OTHER_HOST: &str = r#"
set -e
hostname other-host; umask 027; ulimit -n 900; ulimit -s 4096; ulimit -t 9000
mkdir mounted; mount -t tmpfs other mounted; cd mounted
for file in /proc/meminfo /proc/cmdline /proc/sys/kernel/random/boot_id /proc/sys/vm/swappiness; do
  echo MemTotal 1 >"${file##*/}"; mount --bind "${file##*/}" $file
done
cp -r --no-preserve=mode ../package source; cd source; touch -d @1000 build.sh data/*; touch -d @2000 data/c
TZ=Etc/GMT-3 SHELL=/bin/other COLUMNS=77 HOME=/other PATH=/bin:/usr/bin nice taskset 1 setarch --uname-2.6 sh build.sh
cp -r out ../../other-out
"#;

fn run_script(directory: &Path, wrapper: &[&str], script: &str) {
    let command = [wrapper, &["sh", "-c", script]].concat();
    let mut process = Command::new(command[0]);
    let output = process.args(&command[1..]).current_dir(directory).env("PATH", "/usr/bin:/bin").output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
}

/// Builds the readers whose shuffled position falls to `shard` of `shard_count`.
fn check_shard(shard: usize, shard_count: usize) {
    let mut indexes: Vec<usize> = (0..READERS.len()).collect();
    indexes.sort_by_key(|index| mix(SEED, *index as u64));
    let mut differing_count = 0;
    let groups: Vec<&[usize]> = indexes.chunks(READERS_PER_BUILD).skip(shard).step_by(shard_count).collect();
    for group in &groups {
        let format_line = |index: &usize| {
            let writer = WRITERS[mix(!SEED, *index as u64) as usize % WRITERS.len()];
            writer.replace("FILE", &format!("out/{index}")).replace("READER", READERS[*index]) + "\n"
        };
        let script: String = group.iter().map(format_line).collect();
        let package =
            "abcdef".chars().fold(Package::new(&script), |package, name| package.file(&format!("data/{name}"), "x"));
        let directory = package.beside("");
        run_script(&directory, &[], "for name in first second; do cp -r package $name; (cd $name; sh build.sh); done");
        run_script(&directory, &["unshare", "--map-root-user", "--mount", "--uts"], OTHER_HOST);

        let report = package.report(&["--hold", "cpu-model", "--system-tools"]);
        let artifacts = report["artifacts"].as_array().unwrap();
        for index in *group {
            let read = |out: &str| fs::read(directory.join(out).join(index.to_string())).unwrap();
            if BTreeSet::from(["first/out", "second/out", "other-out"].map(read)).len() > 1 {
                differing_count += 1;
                let artifact = artifacts.iter().find(|artifact| artifact["path"] == format!("out/{index}"));
                assert_eq!(artifact.map(|it| &it["stable"]), Some(&false.into()), "{}\n{report:#}", READERS[*index]);
                assert_eq!(report["verdict"], "unstable", "{}", READERS[*index]);
            }
        }
        assert!(report["findings"].as_array().unwrap().iter().all(|finding| finding["remedy"].is_string()));
    }
    // A few inputs, such as the uptime in days, are equal on the emulated host.
    assert!(differing_count >= 2 * groups.len(), "only {differing_count} readers differed between plain builds");
}

#[test]
fn host_inputs_of_the_first_shard_never_pass() {
    check_shard(0, 2);
}

#[test]
fn host_inputs_of_the_second_shard_never_pass() {
    check_shard(1, 2);
}
