//! Roots other than the host's: made by apt from a mirror, or unpacked from a tarball.

mod cache;
mod errand;
#[cfg(test)]
mod format_tests;
mod install;
mod resolve;
mod survey;
mod venue;

use std::fs;

use samebits_model::recipe::Root;
use samebits_sandbox::{Cancel, Image, Sandbox};

pub(crate) use self::cache::Cache;
use self::cache::Held;
pub(crate) use self::errand::{Errand, obstacle};
pub use self::venue::Venue;
use crate::{Error, Store};

pub(crate) struct Roots<'a> {
    pub cache: &'a Cache,
    pub sandbox: &'a Sandbox,
    pub store: &'a Store,
    pub cancel: &'a Cancel,
}

/// A root that stays in the cache for as long as this does. The host's has no layers.
#[derive(Debug, Default)]
pub struct Ready {
    image: Image,
    held: Vec<Held>,
}

impl Ready {
    fn add(&mut self, layer: Held) {
        self.image.layers.push(layer.path.clone());
        self.held.push(layer);
    }

    pub fn image(&self) -> Option<Image> {
        (!self.held.is_empty()).then(|| self.image.clone())
    }
}

impl Roots<'_> {
    /// Makes whatever the cache lacks. The store must hold the root's blob.
    pub fn ready(&self, root: &Root) -> Result<Ready, Error> {
        match root {
            Root::Host => Ok(Ready::default()),
            Root::Apt(_) => Err(obstacle("the root's versions have not been chosen".to_owned())),
            Root::Pinned(lock) => {
                self.install(&serde_json::from_slice(&fs::read(self.store.path(*lock))?).map_err(std::io::Error::from)?)
            }
            Root::Tarball(blob) => self.unpack(&blob.to_string(), || match self.store.contains(*blob) {
                true => Ok((self.store.path(*blob), ())),
                false => Err(obstacle(format!("the root is a tarball ({}); name it with --root", blob.short()))),
            }),
            Root::RemoteTarball(file) => {
                self.unpack(&file.checksum, || self.download(file).map(|held| (held.path.clone(), held)))
            }
        }
    }
}
