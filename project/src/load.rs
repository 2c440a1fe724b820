//! From a path and options to a study.

use std::fs;
use std::path::{Path, PathBuf};

use samebits_distro::debian;
use samebits_model::Factor;
use samebits_model::study::{Source, Study, Toolchain};
use samebits_sandbox::{Cancel, Sandbox};

use crate::against::Released;
use crate::error::shown;
use crate::recipe::file::{RecipeFile, SourceTimes};
use crate::recipe::{self, Plan};
use crate::source::tree::{Times, Tree};
use crate::source::{Listing, leftovers};
use crate::toolchain::{Needs, Search};
use crate::{Caller, Error, Inferred, Options, RECIPE_FILE, fetch};

pub struct Loaded {
    pub study: Study,
    /// The folders that the caller granted: each `--mount`, and the toolchains that were found.
    pub granted: Vec<PathBuf>,
}

/// What loading works with. The fields are those of [`load`].
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub blobs: &'a Path,
    pub scratch: &'a Path,
    pub sandbox: &'a Sandbox,
    pub cancel: &'a Cancel,
    pub say: &'a dyn Fn(&str),
    pub caller: &'a Caller,
}

/// Leaves the study's blobs in the folder `blobs`, named by their hashes. `scratch` is for temporary folders.
/// `say` gets what the caller should know, a line at a time: the inferred recipe, the toolchains, the fetch.
pub fn load(
    options: &Options,
    blobs: &Path,
    scratch: &Path,
    sandbox: &Sandbox,
    cancel: &Cancel,
    say: &dyn Fn(&str),
) -> Result<Loaded, Error> {
    load_in(options, Context { blobs, scratch, sandbox, cancel, say, caller: &Caller::of_this_process() })
}

/// [`load`], for a caller whose environment is not this process's.
pub fn load_in(options: &Options, context: Context) -> Result<Loaded, Error> {
    let Context { blobs, cancel, say, caller, .. } = context;
    let temporary = tempfile::tempdir_in(context.scratch).map_err(Error::writing(context.scratch))?;
    let mut options = options.clone();
    options.own_folders.extend([blobs, context.scratch, temporary.path()].map(Path::to_owned));
    let context = Context { scratch: temporary.path(), ..context };

    let (folder, file) = open(options.path.as_deref().unwrap_or(Path::new(".")), context.scratch)?;
    let mut plan = Plan::new(&folder, file, &options, caller, say)?;
    let releases = options.against.iter().map(|file| Released::store(file, blobs)).collect::<Result<Vec<_>, _>>()?;
    options.root.apply(&mut plan.recipe, plan.is_debian.then_some(&folder), blobs)?;
    if plan.is_debian && options.root.is_host() {
        debian::check_build_dependencies(&folder)?;
    }
    let remedy = plan.start_afresh()?;
    say_left_out(&plan.listing.left_out, remedy, say);
    let toolchains = toolchains(&plan, &folder, &context)?;
    let granted = plan.recipe.mounts.iter().chain(toolchains.iter().map(|toolchain| &toolchain.folder));
    let granted: Vec<_> = granted.map(|folder| fs::canonicalize(folder).unwrap_or_else(|_| folder.into())).collect();

    let Plan { recipe, mut listing, limits, .. } = plan;
    let mut tree = std::mem::take(&mut listing.tree);
    releases.iter().try_for_each(|released| released.refuse_inside(&granted))?;
    hide(&releases, &mut tree, |path| listing.is_included(path), say)?;
    listing.add_repositories(&mut tree, context.scratch)?;
    let from_git = listing.is_from_git();
    // dpkg keeps the times of files older than the changelog, so they are part of what a package is built from.
    let times = if plan.is_debian && !from_git { Times::AtMost(plan.time) } else { Times::Fixed(plan.time) };
    let is_package = plan.is_debian || recipe.packed.is_some();
    let from_git = from_git && recipe.packed.is_none();
    let mut study = Study {
        recipe,
        source: Source {
            is_checkout: plan.source_times.map_or(from_git || !is_package, |times| times == SourceTimes::Checkout),
            has_recent_times: plan.is_debian,
            ..Source::new(tree.store(times, blobs, cancel)?)
        },
        dependencies: None,
        toolchains,
        against: releases.iter().map(|released| released.release.clone()).collect(),
        emulate_everything: options.vary.contains(&Factor::CpuModel),
        effort: options.effort(),
        limits,
        seed: options.seed.unwrap_or_else(|| fastrand::u64(1..1_000_000)),
        epoch: epoch(jiff::Timestamp::now().as_second()),
        earlier: Vec::new(),
    };

    if let Some(script) = &plan.fetch {
        let mut fetched = fetch::run(script, &study, &options.fetch_env, &context)?;
        let artifacts = leftovers::sure_artifacts(&study.recipe.artifacts)?;
        fetched.source.0.retain(|path, entry| tree.has(path) || entry.metadata.is_dir() || !artifacts.matches(path));
        hide(&releases, &mut fetched.source, |path| tree.has(path), say)?;
        hide(&releases, &mut fetched.dependencies, |_| false, say)?;
        study.source.tree = fetched.source.store(times, blobs, cancel)?;
        if fetched.dependencies.files().next().is_some() {
            study.dependencies = Some(fetched.dependencies.store(Times::Fixed(plan.time), blobs, cancel)?);
        }
        fetched.env.into_iter().for_each(|variable| fetch::add_variable(&mut study.recipe.env, variable));
    }
    Ok(Loaded { study, granted })
}

/// The recipe that a bare `check` would use for a folder that has none.
pub fn infer(folder: &Path) -> Result<Inferred, Error> {
    let folder = fs::canonicalize(folder).map_err(Error::reading(folder))?;
    if debian::is_source_tree(&folder) {
        return Err(Error::Call("a Debian source tree needs no recipe; run `samebits check`".to_owned()));
    }
    recipe::inferred(&folder, &Listing::of(&folder, &[], &Options::default(), false)?)
}

/// The folder of source that a path stands for, and its recipe file.
fn open(path: &Path, scratch: &Path) -> Result<(PathBuf, RecipeFile), Error> {
    let real = |path: &Path| fs::canonicalize(path).map_err(Error::reading(path));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if real(path)?.is_dir() {
        let file = path.join(RECIPE_FILE);
        let recipe = file.symlink_metadata().is_ok().then(|| RecipeFile::read(&file)).transpose()?;
        Ok((real(path)?, recipe.unwrap_or_default()))
    } else if name.ends_with(".dsc") {
        let tree = scratch.join("source");
        debian::unpack(path, &tree)?;
        Ok((real(&tree)?, RecipeFile::default()))
    } else if name.ends_with(".src.rpm") {
        let folder = scratch.join("source");
        fs::create_dir(&folder).map_err(Error::writing(scratch))?;
        fs::copy(path, folder.join(&*name)).map_err(Error::reading(path))?;
        Ok((real(&folder)?, RecipeFile::default()))
    } else if name.ends_with(".toml") && !["Cargo.toml", "pyproject.toml"].contains(&&*name) {
        Ok((real(&Path::new(".").join(path).with_file_name("."))?, RecipeFile::read(path)?))
    } else {
        Err(Error::Call(format!(
            "{} is not a folder, a recipe (.toml), a .dsc or a .src.rpm; name the project's folder",
            shown(path)
        )))
    }
}

fn toolchains(plan: &Plan, folder: &Path, context: &Context) -> Result<Vec<Toolchain>, Error> {
    if plan.system_tools {
        return Ok(Vec::new());
    }
    let checks = plan.recipe.matrix.checks.iter().map(|check| &check.run);
    let commands = [&plan.recipe.build].into_iter().chain(&plan.fetch).chain(checks).chain(plan.recipe.env.values());
    let needs = Needs::new(&plan.listing.tree, &commands.cloned().collect::<Vec<_>>().join("\n"));
    Search { folder, caller: context.caller, sandbox: context.sandbox, say: context.say }.toolchains(&needs)
}

fn hide(
    releases: &[Released],
    tree: &mut Tree,
    is_source: impl Fn(&Path) -> bool,
    say: &dyn Fn(&str),
) -> Result<(), Error> {
    for released in releases {
        for path in released.remove_from(tree, &is_source)? {
            say(&format!("left out {}, which is the released file that the build must make", shown(&path)));
        }
    }
    Ok(())
}

fn say_left_out(paths: &[PathBuf], remedy: Option<&str>, say: &dyn Fn(&str)) {
    const NAMED: usize = 4;
    if !paths.is_empty() {
        let names = paths.iter().take(NAMED).map(|path| shown(path)).collect::<Vec<_>>().join(", ");
        let more = if paths.len() > NAMED { format!(" and {} more", paths.len() - NAMED) } else { String::new() };
        say(&format!("left out as the work of earlier builds (--include keeps one): {names}{more}"));
    }
    if let Some(remedy) = remedy {
        say(&format!("this folder has been built in, so {remedy}"));
    }
}

/// 12:34:56 UTC of the next day: later than any file or commit, far from midnight, and the same for a whole day.
fn epoch(now: i64) -> i64 {
    const DAY: i64 = 24 * 3600;
    (now / DAY + 1) * DAY + 12 * 3600 + 34 * 60 + 56
}
