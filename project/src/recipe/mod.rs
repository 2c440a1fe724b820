//! One recipe from the command line, the recipe file and what the project implies, in that order of precedence.

pub mod file;
pub mod infer;

use std::fs;
use std::path::{Path, PathBuf};

use samebits_distro::{debian, rpm};
use samebits_model::FactorSet;
use samebits_model::matrix::{Matrix, Tables};
use samebits_model::recipe::Recipe;
use samebits_model::study::Limits;
use samebits_model::text::printable;

use crate::error::shown;
use crate::options::as_name;
use crate::source::Listing;
use crate::toolchain::search_path;
use crate::{Caller, Error, Options};
use file::{RECIPE_FILE, RecipeFile, SourceDateEpoch, SourceTimes};
use infer::Inferred;

/// The time of a source that has none of its own: 27 October 2023, 10:47:38 UTC. The day cannot be taken for a month,
/// and the zones farthest from UTC have another date.
const UNDATED: i64 = 1_698_403_658;

/// A compiler cache would hand the second build the first one's objects.
const NO_CACHES: [(&str, &str); 2] = [("CCACHE_DISABLE", "1"), ("SCCACHE_RECACHE", "1")];

/// A recipe with its source, and the settings that only the caller's machine acts on.
pub struct Plan {
    pub recipe: Recipe,
    pub listing: Listing,
    pub fetch: Option<String>,
    pub limits: Limits,
    pub is_debian: bool,
    pub system_tools: bool,
    /// The time of the source's files.
    pub time: i64,
    pub source_times: Option<SourceTimes>,
}

impl Plan {
    pub fn new(
        folder: &Path,
        file: RecipeFile,
        options: &Options,
        caller: &Caller,
        say: &dyn Fn(&str),
    ) -> Result<Self, Error> {
        let build = options.build.clone().or(file.build.map(|script| script.0));
        let artifacts = match &options.artifacts[..] {
            [] => file.artifacts.into_iter().map(|pattern| pattern.0).collect(),
            given => given.to_vec(),
        };
        let hold = options.held(FactorSet::of(&file.hold)).map_err(Error::Call)?;
        if hold == FactorSet::ALL {
            say("every factor is held, so only a build that differs by itself can be found unstable");
        }
        let RecipeFile { matrix, axis, check, identical_across, pins, sample_above, .. } = file;
        let tables = Tables { matrix, axis, check, identical_across, pins, sample_above };
        let matrix = Matrix::new(tables, options.overrides()).map_err(|error| Error::Recipe(error.to_string()))?;
        let mounts = mounts(&options.mounts, &file.mounts)?;

        let by_hand = build.is_some() && !artifacts.is_empty();
        let is_debian = !by_hand && debian::is_source_tree(folder);
        let include: Vec<_> =
            file.include.into_iter().map(|pattern| pattern.0).chain(options.include.clone()).collect();
        let listing = Listing::of(folder, &include, options, is_debian)?;
        let mut fetch = options.fetch.clone().or(file.fetch.map(|script| script.0));
        let implied = if by_hand {
            Recipe::default()
        } else if is_debian {
            let recipe = debian::recipe(folder)?;
            say(
                "debian/ makes this a Debian source tree, so its packages are compared; --build with --artifact overrides that",
            );
            recipe
        } else if let Some(recipe) = rpm::recipe(folder, &options.against)? {
            recipe
        } else if build.is_some() {
            return Err(Error::Call("say which files the build makes, with --artifact GLOB or `artifacts`".to_owned()));
        } else {
            let mut inferred = inferred(folder, &listing)?;
            inferred.fetch = fetch.or(inferred.fetch);
            inferred.artifacts = if artifacts.is_empty() { inferred.artifacts } else { artifacts.clone() };
            announce(&inferred, caller, say)?;
            let Inferred { name, version, build, artifacts, .. } = inferred;
            fetch = inferred.fetch;
            Recipe { name: name.unwrap_or_default(), version, build, artifacts, ..Recipe::default() }
        };

        let time = match file.source_date_epoch {
            Some(SourceDateEpoch::At(time)) => time.into(),
            _ => implied.source_date_epoch.or(listing.commit_time()).unwrap_or(UNDATED),
        };
        let mut env = implied.env;
        env.extend(file.env.into_iter().map(|(name, value)| (name.0, value.0)));
        env.extend(options.env.clone());
        env.extend(NO_CACHES.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let name = options.name.clone().or(file.name.map(|name| name.0));
        // A packed source tells its date when it is unpacked.
        let is_dated = implied.packed.is_none() || implied.source_date_epoch.is_some();
        let recipe = Recipe {
            name: name.unwrap_or_else(|| if implied.name.is_empty() { folder_name(folder) } else { implied.name }),
            version: file.version.map(|version| version.0).or(implied.version),
            build: build.unwrap_or(implied.build),
            artifacts: if artifacts.is_empty() { implied.artifacts } else { artifacts },
            hold,
            clock_ahead: file.clock_ahead,
            umasks: file.umasks,
            env,
            mounts,
            source_date_epoch: (is_dated && !matches!(file.source_date_epoch, Some(SourceDateEpoch::Given(false))))
                .then_some(time),
            matrix,
            packed: implied.packed,
            ..Recipe::default()
        };
        if recipe.build.trim().is_empty() {
            return Err(Error::Call("the build command is empty".to_owned()));
        }
        let (asked, default) = (file.limits, Limits::default());
        let limits = Limits {
            time: options.timeout.or(asked.timeout.map(|time| time.0)).unwrap_or(default.time),
            memory: options.memory.or(asked.memory.map(|size| size.0)).unwrap_or(default.memory),
            disk: options.disk.or(asked.disk.map(|size| size.0)).unwrap_or(default.disk),
            log: options.log_size.or(asked.log_size.map(|size| size.0)).unwrap_or(default.log),
            processes: options.processes.or(asked.processes.map(Into::into)).unwrap_or(default.processes),
        };
        let system_tools = is_debian
            || recipe.packed.is_some()
            || !options.root.is_host()
            || options.system_tools
            || file.system_tools;
        let fetch = fetch.filter(|script| !script.trim().is_empty());
        Ok(Self { recipe, listing, fetch, limits, is_debian, system_tools, time, source_times: file.source_times })
    }

    /// Leaves out what earlier builds made, and has `make` make again whatever else it has a rule for.
    pub fn start_afresh(&mut self) -> Result<Option<&'static str>, Error> {
        if self.is_debian || self.recipe.packed.is_some() || !self.listing.sweep(&self.recipe.artifacts)? {
            return Ok(None);
        }
        let tree = &self.listing.tree;
        if tree.has("config.status") && tree.has("Makefile") {
            // With --always-make, every recursive make would run the autotools again.
            self.recipe.build.insert_str(0, "make clean >/dev/null\n");
            return Ok(Some("each trial starts with `make clean`"));
        }
        let is_makefile = |path: &Path| ["Makefile", "makefile", "GNUmakefile"].iter().any(|name| path.ends_with(name));
        if tree.has("Makefile.am")
            || !tree.files().any(|(path, _)| is_makefile(path) || path.extension() == Some("mk".as_ref()))
        {
            return Ok(None);
        }
        self.recipe.env.entry("GNUMAKEFLAGS".to_owned()).or_default().insert_str(0, "--always-make ");
        Ok(Some("make will remake every target"))
    }
}

pub fn inferred(folder: &Path, listing: &Listing) -> Result<Inferred, Error> {
    let mut inferred = Inferred::from(&listing.tree).ok_or_else(|| {
        Error::Call(format!(
            "{} has no recipe in a {RECIPE_FILE}, and is no project for {} or Debian\n  \
             say how to build it: samebits check --build make --artifact 'out/**'",
            shown(folder),
            Inferred::systems()
        ))
    })?;
    inferred.name.get_or_insert_with(|| folder_name(folder));
    Ok(inferred)
}

fn announce(inferred: &Inferred, caller: &Caller, say: &dyn Fn(&str)) -> Result<(), Error> {
    let Inferred { system, program, .. } = inferred;
    if search_path(caller, program).next().is_none() {
        return Err(Error::Missing(format!(
            "this is a project for {system}, but {program} is not on PATH; install it"
        )));
    }
    say(&format!("inferred a recipe for {system} (`samebits init` saves it):"));
    inferred.to_toml().lines().for_each(|line| say(&format!("  {}", printable(line))));
    Ok(())
}

fn folder_name(folder: &Path) -> String {
    as_name(&folder.file_name().unwrap_or_default().to_string_lossy())
}

/// The caller's mounts, once they are seen to cover all that the recipe asks for.
fn mounts(granted: &[PathBuf], asked: &[String]) -> Result<Vec<String>, Error> {
    let (mut mounts, mut real) = (Vec::new(), Vec::new());
    for folder in granted {
        let refuse = |reason: &str| Error::Call(format!("--mount {}: {reason}", shown(folder)));
        let resolved = fs::canonicalize(folder).map_err(|error| refuse(&error.to_string()))?;
        if resolved.parent().is_none() {
            return Err(refuse("that would hide the sandbox's own folders; name the folders that the build needs"));
        }
        // A build that names a link, such as /opt/sdk, must find the folder under that name.
        let climbs = folder.components().any(|part| part == std::path::Component::ParentDir);
        let place = if folder.is_absolute() && !climbs { folder.components().collect() } else { resolved.clone() };
        mounts.push(place.into_os_string().into_string().map_err(|_| refuse("its name is not UTF-8"))?);
        real.push(resolved);
    }
    for wanted in asked {
        let path = Path::new(wanted);
        if !path.is_absolute() {
            return Err(Error::Recipe(format!("mounts: {wanted:?} must be an absolute path")));
        }
        if !fs::canonicalize(path).is_ok_and(|resolved| real.iter().any(|granted| resolved.starts_with(granted))) {
            let hint = if path.exists() { "to let it, add" } else { "it does not exist here; make it and add" };
            return Err(Error::Call(format!("the recipe asks to read {wanted:?}; {hint} --mount {wanted:?}")));
        }
        if !mounts.iter().any(|mount| path.starts_with(mount)) {
            return Err(Error::Call(format!("the recipe asks for {wanted:?} under that name; add --mount {wanted:?}")));
        }
    }
    mounts.sort();
    mounts.dedup();
    Ok(mounts)
}
