//! Runs a recording under any setting.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;
use nix::fcntl::OFlag;
use samebits_model::outcome::{Manifest, Run};
use samebits_model::study::Limits;
use samebits_model::{Digest, Setting, text};
use samebits_proto::transfer;
use samebits_sandbox::{Cancel, Channel, Conditions, Emulation, Finished, Launch, Scratch};
use tempfile::TempDir;

use super::furnish::Stage;

use super::translate::translate;
use super::{Bytes, Descriptor, Mover, Recording, archive};
use crate::artifacts::{relative_name, store_file};
use crate::roots::Ready;
use crate::{Error, Store, Worker, failure, matrix};

const SMALL: i32 = 9;

pub struct Replayer<'a> {
    pub recording: Recording,
    /// As [`Launch::watches_unseeded`].
    pub(super) watches_unseeded: bool,
    worker: &'a Worker,
    recorded: Conditions,
    limits: Limits,
    contents: Store,
    root: Ready,
    _folder: TempDir,
}

pub struct Played {
    pub run: Run,
    pub finished: Finished,
    /// The end of what it printed, if it did not end as it did in the build.
    log_tail: Vec<String>,
}

impl Played {
    /// The outputs, if the step ended as it did in the build.
    pub fn into_outputs(self, recording: &Recording) -> Result<Manifest, Error> {
        if self.run.exit == recording.exit {
            Ok(self.run.outputs)
        } else {
            Err(Error::StepFailed(self.run.exit, self.log_tail.join("\n")))
        }
    }
}

impl<'a> Replayer<'a> {
    pub fn open(worker: &'a Worker, path: &Path, mut limits: Limits, cancel: &Cancel) -> Result<Self, Error> {
        let folder = worker.temporary()?;
        let contents = Store::open(folder.path().to_owned())?;
        let recording = archive::read(path, &contents)?;
        if !(0..=i64::from(u32::MAX)).contains(&recording.epoch) {
            return Err(Error::Bundle("its date is out of range".to_owned()));
        }
        // A step that waits for a part of the build which is gone would wait for ever. Emulation is some 15 times slower.
        limits.time = limits.time.min(recording.cpu.saturating_mul(60).saturating_add(Duration::from_secs(20)));
        let recorded = recording.venue.conditions(recording.recorded, recording.epoch);
        let root = recording.venue.ready(worker, cancel)?;
        Ok(Self { recording, watches_unseeded: false, worker, recorded, limits, contents, root, _folder: folder })
    }

    /// The step's inputs, and the outputs of the runs that did not keep theirs.
    pub(super) fn contents(&self) -> &Store {
        &self.contents
    }

    /// Stores the recording as a bundle that shows a difference between `settings`.
    pub fn bundle(&self, settings: &[Setting]) -> io::Result<Digest> {
        let programs = self.programs().filter_map(|(path, found)| Some((path.clone(), found?))).collect();
        let recording = Recording { settings: settings.to_vec(), programs, ..self.recording.clone() };
        self.worker.store().write(|blob| archive::write(&recording, self.contents.folder(), SMALL, blob))
    }

    /// The system's programs that the step ran, each with its hash on this machine.
    fn programs(&self) -> impl Iterator<Item = (&String, Option<Digest>)> {
        let readable =
            |path: &&Path| self.root.image().is_none() && self.worker.sandbox().shows(path) && path.is_file();
        self.recording
            .programs
            .keys()
            .map(move |path| (path, Some(Path::new(path)).filter(readable).and_then(|path| transfer::hash(path).ok())))
    }

    /// How this machine's system differs from the one on which the bundle was made.
    pub fn root_differences(&self) -> Result<Vec<String>, Error> {
        let (theirs, ours) = (&self.recording.root, self.recording.venue.platform(self.worker)?.root.clone());
        let mut differences = Vec::new();
        if theirs.release != ours.release {
            differences.push(format!("the bundle was made on {}, and this is {}", theirs.release, ours.release));
        } else if theirs.digest != ours.digest {
            differences.push(format!("this {} has other packages than the one the bundle was made on", ours.release));
        }
        for (path, found) in self.programs().filter(|(path, found)| *found != Some(self.recording.programs[*path])) {
            differences.push(format!("{path} is {} here", if found.is_some() { "another build" } else { "missing" }));
        }
        Ok(differences)
    }

    /// With `keep`, the outputs go into the worker's store.
    pub fn run(&self, setting: Setting, keep: bool, cancel: &Cancel) -> Result<Played, Error> {
        self.staged(setting, |stage, launch, folder| {
            let finished = self.worker.sandbox().run(&launch, cancel)?;
            let outputs = self.outputs(stage, folder, if keep { self.worker.store() } else { &self.contents })?;
            let log_tail =
                if finished.exit == self.recording.exit { Vec::new() } else { failure::log_tail(&launch.log)? };
            Ok(Played { run: Run { exit: finished.exit, outputs }, finished, log_tail })
        })
    }

    /// Opens a shell where the step runs, with the step's command as its arguments.
    pub fn shell(&self, setting: Setting, cancel: &Cancel) -> Result<Finished, Error> {
        self.staged(setting, |_, mut launch, _| {
            let program = std::mem::replace(&mut launch.path, "/bin/sh".into());
            launch.argv.splice(..launch.argv.len().min(1), ["sh".into(), "-s".into(), "--".into(), program]);
            launch.channels = (0..3).map(|fd| (fd, Channel::Caller)).collect();
            launch.limits.time = Duration::from_hours(24);
            Ok(self.worker.sandbox().run(&launch, cancel)?)
        })
    }

    fn staged<T>(
        &self,
        setting: Setting,
        act: impl FnOnce(&Stage, Launch, &Path) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Self { recording, worker, recorded, .. } = self;
        let conditions = recording.venue.conditions(setting, recording.epoch);
        let (scratch, folder) = (Scratch::new(worker.folder(), &conditions)?, worker.temporary()?);
        let mover = Mover::new(&recorded.places, &conditions.places);
        let stage = Stage { recorded, conditions: &conditions, scratch: &scratch, mover: &mover };
        stage.furnish(recording, &self.contents)?;

        let mut launch = Launch::shell(&conditions, &scratch, "", folder.path().join("log"));
        (launch.limits, launch.image) = (self.limits, self.root.image());
        launch.watches_unseeded = self.watches_unseeded;
        launch.mounts = worker.mounts(recording.mounts.iter())?;
        if recording.emulate_everything {
            launch.emulation = Emulation::Everything;
        }
        let equipment = &recording.venue.platform(worker)?.equipment;
        matrix::dress(&mut launch, &recording.matrix, &recording.cell, equipment, &worker.grants().offer)?;
        translate(&recording.command, recorded, &mover, &mut launch);
        for (fd, descriptor) in &recording.command.descriptors {
            launch.channels.push((*fd, self.channel(descriptor, &mover, &folder.path().join(fd.to_string()))?));
        }
        act(&stage, launch, folder.path())
    }

    /// `file` is the descriptor's own file on the host, if it needs one.
    fn channel(&self, descriptor: &Descriptor, mover: &Mover, file: &Path) -> io::Result<Channel> {
        Ok(match descriptor {
            Descriptor::Log => Channel::Log,
            Descriptor::Same(fd) => Channel::Same(*fd),
            Descriptor::Capture(_) => Channel::Capture(file.to_owned()),
            Descriptor::Feed(parts) => {
                let mut stream = File::create(file)?;
                for part in parts {
                    io::copy(&mut File::open(self.contents.path(*part))?, &mut stream)?;
                }
                Channel::Feed(file.to_owned())
            }
            Descriptor::Open { path, writable, offset } => {
                let flags = if *writable { OFlag::O_RDWR } else { OFlag::O_RDONLY };
                Channel::Inside { path: mover.text(&path.0), flags: flags.bits(), offset: *offset }
            }
        })
    }

    fn outputs(&self, stage: &Stage, folder: &Path, store: &Store) -> io::Result<Manifest> {
        let captured = self.recording.command.descriptors.iter().filter_map(|(fd, descriptor)| match descriptor {
            Descriptor::Capture(name) => Some((name.clone(), folder.join(fd.to_string()))),
            _ => None,
        });
        let source = Path::new(&self.recorded.places.source);
        let locate = |path: &Bytes| {
            let name = relative_name(&path.0.to_path_lossy(), source);
            // The step could have put a link in a folder's place, and that must not lead to the host's files.
            let host = stage
                .host_path(path)
                .filter(|host| host.parent().is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it)))?;
            Some((name.unwrap_or_else(|| text::name(path.0.trim_start_with(|c| c == '/'))), host))
        };
        let mut outputs = Manifest::new();
        for (name, path) in captured.chain(self.recording.outputs.iter().filter_map(locate)) {
            if let Some(meta) = path.symlink_metadata().ok().filter(|meta| meta.is_file() || meta.is_symlink()) {
                outputs.insert(name, store_file(store, &path, &meta)?);
            }
        }
        for (name, path) in self.recording.stamped.iter().filter_map(locate) {
            let time = path.symlink_metadata().and_then(|meta| meta.modified()).ok();
            if let Some(time) = time.and_then(|time| jiff::Timestamp::try_from(time).ok()) {
                outputs.insert(format!("the time of {name}"), store.insert(format!("{time}\n").as_bytes())?);
            }
        }
        Ok(outputs)
    }
}
