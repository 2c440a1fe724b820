//! `file-order`: the order in which a folder lists its entries.

use std::fs::{self, File};
use std::io;

use super::{Definition, SUPERVISOR_REMEDY};

pub(super) struct FileOrder;

impl Definition for FileOrder {
    fn observe(&self) -> io::Result<Vec<String>> {
        fs::create_dir("/tmp/order")?;
        for name in 'a'..='l' {
            File::create(format!("/tmp/order/{name}"))?;
        }
        let names = fs::read_dir("/tmp/order")?.map(|entry| Ok(entry?.file_name().display().to_string()));
        Ok(vec![names.collect::<io::Result<String>>()?])
    }

    fn remedy(&self) -> &'static str {
        SUPERVISOR_REMEDY
    }
}
