//! Keeps two jobs from doing the same work at once.
//!
//! Nothing's safety rests on it, since many cluster file systems ignore locks: every job writes its
//! own files, and a row that was computed twice counts once.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use super::Shard;
use crate::{Error, Watcher, folder};

/// Shards share the folder and each holds its own name. A whole run holds the folder alone.
pub(super) fn acquire(out: &Path, shard: Option<Shard>, watcher: &dyn Watcher) -> Result<Vec<File>, Error> {
    let locks = out.join(".locks");
    folder::create(&locks)?;
    let take = |name: &str, attempt: fn(&File) -> Result<(), TryLockError>| {
        let file = File::options().read(true).append(true).create(true).open(locks.join(name))?;
        let mut told = false;
        while let Err(TryLockError::WouldBlock) = attempt(&file) {
            if !std::mem::replace(&mut told, true) {
                watcher.note(&format!("waiting for another job that is working in {}", out.display()));
            }
            watcher.check()?;
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok::<_, Error>(file)
    };
    match shard {
        None => Ok(vec![take("all", File::try_lock)?]),
        Some(shard) => Ok(vec![take("all", File::try_lock_shared)?, take(&shard.prefix(), File::try_lock)?]),
    }
}
