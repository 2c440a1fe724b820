//! The one way to launch anything.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use samebits_model::{Digest, Factor};

use crate::cache::{Cache, PROOF_LIFE, PROOFS, stamp};
use crate::error::{Doing, Result};
use crate::factors::cpu_model::{self, EmulatedCpu, Emulator};
use crate::factors::{self, Stage, cpu_count};
use crate::ids::HostIds;
use crate::plan::{Plan, World};
use crate::root::Root;
use crate::{Cancel, Error, Finished, Image, Launch, grants, keeper, probe, role};

/// A factor that failed is tried again after this long, since the cause may have passed or been mended.
const FAILURE_LIFE: Duration = Duration::from_mins(5);

/// Runs commands, and keeps what was prepared for them (the locales, the emulator).
#[derive(Debug)]
pub struct Sandbox {
    pub(crate) cache: Cache,
    /// What `/proc/cpuinfo` says of the first CPU.
    pub(crate) processor: String,
    host_ids: HostIds,
}

impl Sandbox {
    /// `cache` keeps what is slow to make, such as the probes' results, between processes.
    pub fn open(cache: &Path) -> Result<Self> {
        let host_ids = HostIds::of_caller()?;
        Ok(Self { cache: Cache::open(cache)?, processor: cpu_count::first_processor()?, host_ids })
    }

    /// Blocks until every process of the run has ended. Any thread may call it, several at once.
    pub fn run(&self, launch: &Launch, cancel: &Cancel) -> Result<Finished> {
        if cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        if launch.making.is_some() {
            launch.scratch.make_layer().doing("make a layer's folder")?;
        }
        let mut root = Root::of(launch.image.as_ref());
        root.furnish(launch);
        let mut stage = Stage { sandbox: self, launch, root, world: World::default() };
        stage.world.shown.setting = launch.conditions.setting;
        for factor in Factor::ALL {
            factors::definition(factor).apply(launch.conditions.setting.get(factor), &mut stage)?;
        }
        let Stage { mut root, world, .. } = stage;
        let mut host_ids = self.host_ids.clone();
        grants::add(launch, &mut root, &mut host_ids)?;
        keeper::run(&Plan::new(launch, host_ids, root, world), cancel)
    }

    /// Proves each factor inside the sandbox, once for each root. Returns those that failed, with the way to mend them.
    pub fn unavailable(&self, root: Digest) -> Result<BTreeMap<Factor, String>> {
        self.unavailable_in(None, root)
    }

    /// [`Self::unavailable`], for the host or an image.
    pub fn unavailable_in(&self, image: Option<&Image>, root: Digest) -> Result<BTreeMap<Factor, String>> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").doing("read the boot's id")?;
        let emulator = Emulator::find().ok().and_then(|emulator| stamp(emulator.path()));
        let key = (root, boot, &self.host_ids, stamp(role::OWN_EXECUTABLE), emulator);
        let proofs = || self.cache.value(PROOFS, &key, || probe::prove(self, image));
        self.cache.expire(PROOFS, &key, PROOF_LIFE);
        let unavailable = proofs()?;
        if !unavailable.is_empty() && self.cache.expire(PROOFS, &key, FAILURE_LIFE) {
            return proofs();
        }
        Ok(unavailable)
    }

    /// Like [`Self::unavailable`], but trusts no earlier result.
    pub fn prove(&self) -> Result<BTreeMap<Factor, String>> {
        probe::prove(self, None)
    }

    /// Whether builds see this path of the host without a mount.
    pub fn shows(&self, path: &Path) -> bool {
        Root::host_has(path) && path.canonicalize().map_or(true, |target| Root::host_has(&target))
    }

    /// Whether the host has this path, and builds have neither it nor a stand-in such as their own `/etc/passwd`.
    pub fn hides(&self, path: &Path) -> bool {
        !Root::replaces(path) && !self.shows(path) && path.exists()
    }

    /// The names that [`crate::Emulation::Model`] takes, aliases included.
    pub fn cpu_models(&self) -> Result<Vec<String>> {
        Emulator::find()?.models()
    }

    /// What a program sees under [`crate::Emulation::Model`], which may be less than the real CPU of that name has.
    pub fn emulated_cpu(&self, model: &str) -> Result<EmulatedCpu> {
        Emulator::find()?.cpu(&self.cache, model)
    }

    /// The model that this value of `cpu-model` emulates, if it emulates one.
    pub fn moved_cpu(value: u32) -> Option<&'static str> {
        cpu_model::model(value).map(|model| model.name)
    }
}
