//! An archive's signed index, and the source packages that it lists. Every call that reads a mirror blocks.

mod entry;
pub mod mirror;
pub(crate) mod signature;

use std::io;

use samebits_model::Digest;
use samebits_model::recipe::{AptRoot, Download, Format, Mirror, Packed, Recipe, Root};
use samebits_model::study::{Effort, Limits, Source, Study, epoch};
use serde::{Deserialize, Serialize};

pub use self::entry::{Binary, Entry};
use crate::{debian, rpm};

/// None of these says anything about a package.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not on the mirror")]
    Missing(String),
    #[error("cannot download {url}: {reason}")]
    Download { url: String, reason: String },
    #[error("{0} is not the file that the signed index describes; the mirror may be in mid-update, so try again")]
    Checksum(String),
    #[error("cannot verify {url}: {reason}")]
    Signature { url: String, reason: String },
    #[error("cannot use {url}: {reason}")]
    Index { url: String, reason: String },
    #[error("cannot store a download: {0}")]
    Write(io::Error),
}

impl Error {
    pub(crate) fn index(url: &str, reason: impl ToString) -> Self {
        Self::Index { url: url.to_owned(), reason: samebits_model::text::printable(&reason.to_string()) }
    }
}

/// One suite and architecture of a distribution.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Archive {
    pub format: Format,
    pub mirror: Mirror,
    /// As the archive spells it: `amd64`, `x86_64`.
    pub architecture: String,
    /// RPM: the repository of the source packages, where that is not `mirror`.
    pub sources: Option<Mirror>,
}

/// The top of an archive, verified. The lists of packages have not been read yet.
#[derive(Clone, Debug)]
pub struct Index {
    archive: Archive,
    lists: Vec<List>,
}

/// A list of packages, in each compression that the index offers, the cheapest to read first.
#[derive(Clone, Debug, Serialize)]
pub struct List {
    pub component: String,
    pub is_of_sources: bool,
    pub forms: Vec<Download>,
}

impl Archive {
    pub fn index(&self) -> Result<Index, Error> {
        let lists = match self.format {
            Format::Debian => debian::index::Release::read(&self.mirror)?.lists(&self.architecture, true)?,
            Format::Rpm => {
                let mirrors = [&self.mirror].into_iter().chain(&self.sources);
                mirrors.enumerate().map(|(place, it)| rpm::repodata::list(it, place > 0)).collect::<Result<_, _>>()?
            }
        };
        Ok(Index { archive: self.clone(), lists })
    }

    /// What `uname -m` says on the machines that can build for this archive.
    pub fn machine_architecture(&self) -> &str {
        let known = debian::ARCHITECTURES.iter().find(|(debian, _)| *debian == self.architecture);
        known.map_or(&self.architecture, |(_, machine)| machine)
    }

    /// A clean root from this very archive. An RPM archive's is the agent's own system, unless one is given.
    pub fn root(&self) -> Root {
        match self.format {
            Format::Debian => Root::Apt(AptRoot {
                mirrors: vec![self.mirror.clone()],
                architecture: self.architecture.clone(),
                ..AptRoot::default()
            }),
            Format::Rpm => Root::Host,
        }
    }

    /// The study of an entry, with default limits and nothing held. It does no I/O and needs no blob but the root's:
    /// an agent downloads the source and the published files in the study's first job.
    pub fn study(&self, entry: &Entry, mut root: Root, seed: u64, now: i64) -> Study {
        let on = |mirror: &Mirror, file: &Download| Download { url: mirror.join(&file.url), ..file.clone() };
        let files = entry.files.iter().map(|file| on(self.sources.as_ref().unwrap_or(&self.mirror), file)).collect();
        if let Root::Apt(apt) = &mut root {
            apt.depends = debian::relations([&*apt.depends, &entry.depends]);
            apt.conflicts = debian::relations([&*apt.conflicts, &entry.conflicts]);
        }
        let (name, version) = (entry.name.clone(), entry.version.clone());
        let recipe = match self.format {
            Format::Debian => debian::recipe_of(name, version),
            Format::Rpm => rpm::recipe_of(name, version, entry.stamp.as_ref()),
        };
        let published = entry.binaries.iter().map(|binary| on(&self.mirror, &binary.file)).collect();
        Study {
            recipe: Recipe { root, packed: Some(Packed { format: self.format, files }), published, ..recipe },
            source: Source::new(entry.fingerprint()),
            dependencies: None,
            toolchains: Vec::new(),
            against: Vec::new(),
            emulate_everything: false,
            effort: Effort::Default,
            limits: Limits::default(),
            seed,
            epoch: epoch(now),
            earlier: Vec::new(),
        }
    }
}

impl Index {
    /// Equal for as long as [`Self::entries`] would be.
    pub fn fingerprint(&self) -> Digest {
        Digest::of_value(&(&self.archive, &self.lists))
    }

    /// The newest version of each source that builds on the architecture, by name.
    pub fn entries(&self) -> Result<Vec<Entry>, Error> {
        match self.archive.format {
            Format::Debian => debian::index::entries(&self.lists, &self.archive.architecture),
            Format::Rpm => rpm::repodata::entries(&self.lists, &self.archive.architecture),
        }
    }
}

impl List {
    /// An index may name forms that the mirror does not have.
    pub fn read(&self) -> Result<Vec<u8>, Error> {
        let mut last = Error::Missing(format!("the list of {}", self.component));
        for form in &self.forms {
            match mirror::read_list(form) {
                Err(missing @ Error::Missing(_)) => last = missing,
                read => return read,
            }
        }
        Err(last)
    }
}
