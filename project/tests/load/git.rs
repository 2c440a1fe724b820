//! Checkouts.

use crate::folder::{BY_HAND, Folder};

const REPOSITORY: &str =
    "git init -q -b main; mkdir sub; echo 1 >a; echo 1 >sub/b; printf '*.log\\ngen/\\n' >.gitignore
    git add .; git commit -qm one; git tag -a v1 -m v1; echo 2 >a; git commit -qam two";
const STAMPS: &str =
    "git describe --dirty; git rev-parse HEAD; git rev-parse --abbrev-ref HEAD; git log -1 --format=%ct%s
    git rev-list --count HEAD; git status --porcelain";

#[test]
fn uncommitted_work_counts_and_ignored_files_do_not() {
    let folder =
        Folder::new(&format!("{REPOSITORY}; echo 3 >a; rm sub/b; mkdir gen; touch new x.log gen/keep gen/drop"));
    let study = folder.by_hand(&[]);
    assert!(study.source.is_checkout);
    assert_eq!(study.recipe.source_date_epoch, Some(1_600_000_000));
    assert_eq!(folder.files(&study), ".gitignore a new");
    assert_eq!(folder.inside(study.source.tree, "cat a"), "3\n");
    assert_eq!(folder.files(&folder.by_hand(&["--include", "gen/keep"])), ".gitignore a gen/keep new");
}

#[test]
fn a_build_sees_the_stamps_that_it_would_see_in_the_checkout() {
    let folder = Folder::new(REPOSITORY);
    for change in ["true", "git checkout -q --detach", "echo 3 >a", "git add a", "rm sub/b; touch new"] {
        folder.sh(change);
        assert_eq!(folder.inside(folder.by_hand(&[]).source.tree, STAMPS), folder.sh(STAMPS), "after {change}");
    }
}

#[test]
fn remotes_hooks_and_other_branches_stay_behind() {
    let folder = Folder::new(&format!(
        "{REPOSITORY}; git remote add origin https://user:secret@example.org/r; echo secret >.git/hooks/pre-commit
         git checkout -qb secret; git commit -q --allow-empty -m secret; git checkout -q main"
    ));
    let search =
        "git fsck --no-dangling; git cat-file --batch-all-objects --batch >.git/all; grep -rl secret . || echo none";
    assert_eq!(folder.inside(folder.by_hand(&[]).source.tree, search), "none\n");
}

#[test]
fn the_checkout_is_not_written_to_and_its_config_runs_nothing() {
    let folder = Folder::new(&format!(
        "{REPOSITORY}; echo '* filter=x' >.gitattributes; touch a
         git config filter.x.clean 'touch ran; cat'; git config core.fsmonitor 'touch ran'"
    ));
    let state = "find . -printf '%p %T@ %s\\n' | sort";
    let before = folder.sh(state);
    folder.by_hand(&[]);
    assert_eq!(folder.sh(state), before);
}

#[test]
fn a_clone_has_the_same_hash() {
    let folder = Folder::new(&format!("{REPOSITORY}; git clone -q . ../clone"));
    assert_eq!(folder.by_hand(&[]).source, folder.try_load("clone", &BY_HAND).unwrap().source);
}

#[test]
fn worktrees_shallow_clones_and_subfolders_keep_their_stamps() {
    let folder = Folder::new(&format!(
        "{REPOSITORY}; git worktree add -q ../tree v1; git tag -a v2 -m v2; git clone -q --depth 1 file://$PWD ../shallow"
    ));
    for (path, files) in [("tree", ".gitignore a sub/b"), ("shallow", ".gitignore a sub/b"), ("project/sub", "b")] {
        let study = folder.try_load(path, &BY_HAND).unwrap();
        assert_eq!(folder.files(&study), files);
        assert_eq!(folder.inside(study.source.tree, STAMPS), folder.sh_in(&folder.path(path), STAMPS), "{path}");
    }
}

#[test]
fn a_submodule_brings_its_own_files_and_commit() {
    let folder = Folder::new(&format!(
        "(cd ../home; {REPOSITORY}); git init -q; git -c protocol.file.allow=always submodule add -q ../home lib
         git commit -qm lib; touch lib/x.log"
    ));
    let study = folder.by_hand(&[]);
    assert_eq!(folder.files(&study), ".gitmodules lib/.gitignore lib/a lib/sub/b");
    let stamps = "git status --porcelain; git -C lib describe --dirty";
    assert_eq!(folder.inside(study.source.tree, stamps), folder.sh(stamps));
}

#[test]
fn a_repository_without_commits_and_an_ignored_folder_both_load() {
    let folder = Folder::new("git init -q; echo gen/ >.gitignore; mkdir gen; touch gen/a");
    assert_eq!(folder.files(&folder.by_hand(&[])), ".gitignore");
    let ignored = folder.try_load("project/gen", &BY_HAND).unwrap();
    assert_eq!(folder.files(&ignored), "a");
}
