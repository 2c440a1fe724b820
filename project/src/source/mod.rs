//! Which files of a folder are its source.

mod git;
pub mod leftovers;
mod own_output;
mod stamp;
pub mod tree;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::shown;
use crate::globs::Patterns;
use crate::{Error, Options};
use git::Checkout;
use own_output::is_own_output;
use tree::Tree;

/// These hold remotes and credentials. Git's is replaced by one that does not.
const VERSION_CONTROL: [&str; 5] = [".git", ".hg", ".svn", ".bzr", ".jj"];

pub struct Listing {
    pub tree: Tree,
    /// What was left out as the work of earlier builds.
    pub left_out: Vec<PathBuf>,
    /// The top's checkout, if it has one, then those of submodules and other repositories inside it.
    checkouts: Vec<(PathBuf, Checkout)>,
    tracked: HashSet<PathBuf>,
    include: Patterns,
}

impl Listing {
    /// `options` names the paths that samebits writes in. `cleans_itself` is for builds that start by cleaning the tree.
    pub fn of(folder: &Path, include: &[String], options: &Options, cleans_itself: bool) -> Result<Self, Error> {
        let checkouts = checkouts(folder)?;
        let (mut tracked, mut untracked) = (HashSet::new(), HashSet::new());
        for (place, checkout) in &checkouts {
            checkout.tracked.iter().for_each(|file| insert_with_folders(&mut tracked, &place.join(&file.path)));
            checkout.untracked.iter().for_each(|path| insert_with_folders(&mut untracked, &place.join(path)));
        }
        let resolve =
            |paths: &[PathBuf]| paths.iter().filter_map(|path| fs::canonicalize(path).ok()).collect::<Vec<_>>();
        let (own_paths, output_directories) = (resolve(&options.own_folders), resolve(&options.output_directories));
        let is_own = |path: PathBuf| {
            own_paths.contains(&path) || output_directories.iter().any(|directory| is_own_output(directory, &path))
        };
        let patterns = Patterns::new(include)?;
        let (mut left_out, mut searched) = (Vec::new(), HashSet::new());
        let mut tree = Tree::walk(folder, |path, is_folder| {
            if VERSION_CONTROL.iter().any(|name| path.ends_with(name)) {
                return false;
            } else if tracked.contains(path) {
                return true;
            } else if is_own(folder.join(path)) {
                return false;
            } else if patterns.covers(path) {
                return true;
            }
            let ignored = !checkouts.is_empty() && !untracked.contains(path)
                || path.parent().is_some_and(|parent| searched.contains(parent));
            let built = !ignored && is_folder && !cleans_itself && leftovers::belongs_to_a_tool(&folder.join(path));
            left_out.extend(built.then(|| path.join("")));
            !(ignored || built) || (is_folder && patterns.may_match_inside(path) && searched.insert(path.to_owned()))
        })?;
        // A folder that was entered only to look for included files stays only if it has some.
        let mut needed = HashSet::new();
        tree.0.keys().filter(|path| patterns.covers(path)).for_each(|path| insert_with_folders(&mut needed, path));
        tree.0.retain(|path, _| !searched.contains(path) || needed.contains(path));

        for pattern in include {
            let one = Patterns::new([pattern])?;
            if !needed.iter().any(|path| one.matches(path)) {
                return Err(Error::Recipe(format!("include: nothing in {} matches {pattern:?}", shown(folder))));
            }
        }
        Ok(Self { tree, left_out, checkouts, tracked, include: patterns })
    }

    pub fn is_from_git(&self) -> bool {
        !self.checkouts.is_empty()
    }

    pub fn commit_time(&self) -> Option<i64> {
        self.checkouts.first()?.1.head.as_ref().map(|head| head.time)
    }

    pub fn is_included(&self, path: &Path) -> bool {
        self.include.covers(path)
    }

    /// Leaves out objects and artifacts that nobody vouched for. Returns whether a build has run in the folder.
    pub fn sweep(&mut self, artifacts: &[String]) -> Result<bool, Error> {
        let is_source = |path: &Path| self.tracked.contains(path) || self.include.covers(path);
        let sweep = leftovers::sweep(&mut self.tree, artifacts, is_source)?;
        self.left_out.extend(sweep.removed);
        Ok(sweep.built_in)
    }

    /// Adds a `.git` for each checkout. Their files lie in `scratch` until the tree is stored.
    pub fn add_repositories(&self, tree: &mut Tree, scratch: &Path) -> Result<(), Error> {
        for (number, (place, checkout)) in self.checkouts.iter().enumerate() {
            if number == 0 || tree.has(place) {
                let folder = scratch.join(format!("git-{number}"));
                stamp::make(checkout, &folder)?;
                let repository = Tree::walk(&folder, |_, _| true)?;
                tree.0.extend(repository.0.into_iter().map(|(path, entry)| (place.join(path), entry)));
            }
        }
        Ok(())
    }
}

fn checkouts(folder: &Path) -> Result<Vec<(PathBuf, Checkout)>, Error> {
    let (mut found, mut places) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(place) = places.pop() {
        let top: PathBuf = folder.join(&place).components().collect();
        let Some(checkout) = Checkout::find(&top)? else { continue };
        let submodules = checkout.tracked.iter().filter(|file| file.is_submodule()).map(|file| &file.path);
        let inner = submodules.chain(&checkout.untracked).filter(|path| {
            let inner = top.join(path);
            // Never through a link, which could lead to any repository of the caller's.
            inner.join(".git").exists() && fs::canonicalize(&inner).is_ok_and(|real| real == inner && real != top)
        });
        places.extend(inner.map(|path| place.join(path)));
        found.push((place, checkout));
    }
    Ok(found)
}

fn insert_with_folders(set: &mut HashSet<PathBuf>, path: &Path) {
    for part in path.ancestors() {
        if !set.insert(part.to_owned()) {
            break;
        }
    }
}
