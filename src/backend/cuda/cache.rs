//! Compiled kernels, kept in memory and on disk. The disk is only ever a short cut: whatever is
//! wrong with it, the kernel is compiled again.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;
use std::{fs, io};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::backend::Counters;
use crate::error::Result;

const EXTENSION: &str = "kernel";

/// Locked while its kernel is built, so that equal requests wait for one compilation.
type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;

struct Entry<T> {
    slot: Slot<T>,
    bytes: u64,
    last_used: Instant,
}

pub struct KernelCache<T> {
    entries: Mutex<HashMap<String, Entry<T>>>,
    dir: Option<PathBuf>,
    max_bytes: u64,
}

impl<T> KernelCache<T> {
    pub fn new(dir: Option<PathBuf>, max_bytes: u64) -> Self {
        Self { entries: Mutex::default(), dir, max_bytes }
    }

    pub fn get(
        &self,
        key: &str,
        counters: &Counters,
        compile: impl FnOnce() -> Result<Vec<u8>>,
        load: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Arc<T>> {
        let slot = self.touch(key, |entry| entry.slot.clone());
        let mut slot = slot.lock();
        if let Some(kernel) = &*slot {
            counters.memory_cache_hits.fetch_add(1, Relaxed);
            return Ok(kernel.clone());
        }
        let path = self.dir.as_ref().map(|dir| dir.join(key).with_extension(EXTENSION));
        let image = if let Some(image) = path.as_deref().and_then(read_checked) {
            counters.disk_cache_hits.fetch_add(1, Relaxed);
            image
        } else {
            counters.compilations.fetch_add(1, Relaxed);
            let image = compile()?;
            if let Some(Err(error)) = path.map(|path| write_checked(&path, &image, self.max_bytes))
            {
                tracing::warn!(%error, "a compiled kernel could not be kept on disk");
            }
            image
        };
        let kernel = slot.insert(Arc::new(load(&image)?)).clone();
        self.touch(key, |entry| entry.bytes = image.len() as u64);
        drop(self.evict());
        Ok(kernel)
    }

    pub fn has_loaded(&self, key: &str) -> bool {
        self.entries.lock().get(key).is_some_and(|entry| entry.bytes > 0)
    }

    fn touch<R>(&self, key: &str, visit: impl FnOnce(&mut Entry<T>) -> R) -> R {
        let mut entries = self.entries.lock();
        let empty = || Entry { slot: Slot::default(), bytes: 0, last_used: Instant::now() };
        let entry = entries.entry(key.to_owned()).or_insert_with(empty);
        entry.last_used = Instant::now();
        visit(entry)
    }

    /// Returns the entries that must go, so that they are unloaded outside the lock.
    fn evict(&self) -> Vec<Entry<T>> {
        let mut entries = self.entries.lock();
        let ages = entries.iter().map(|(key, entry)| (entry.last_used, entry.bytes, key.clone()));
        let surplus = oldest_over(ages.collect(), self.max_bytes);
        surplus.filter_map(|key| entries.remove(&key)).collect()
    }
}

/// Of `(time, bytes, key)` items, the keys of those that do not fit beside the newer ones.
fn oldest_over<Time: Ord, Key>(
    mut items: Vec<(Time, u64, Key)>,
    max_bytes: u64,
) -> impl Iterator<Item = Key> {
    items.sort_by(|a, b| b.0.cmp(&a.0));
    let mut total = 0;
    items.into_iter().filter_map(move |(_, bytes, key)| {
        total += bytes;
        (total > max_bytes).then_some(key)
    })
}

/// A file is the image's SHA-256 and then the image, as the driver trusts what it is given.
fn read_checked(path: &Path) -> Option<Vec<u8>> {
    let contents = fs::read(path).ok()?;
    let (digest, image) = contents.split_first_chunk::<32>()?;
    (Sha256::digest(image)[..] == digest[..]).then(|| image.to_vec())
}

fn write_checked(path: &Path, image: &[u8], max_bytes: u64) -> io::Result<()> {
    let dir = path.parent().expect("a file in the cache's folder");
    fs::create_dir_all(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(&Sha256::digest(image))?;
    file.write_all(image)?;
    file.persist(path)?;

    let age = |file: fs::DirEntry| {
        let (path, metadata) = (file.path(), file.metadata().ok()?);
        (path.extension()? == EXTENSION).then_some((
            metadata.modified().ok()?,
            metadata.len(),
            path,
        ))
    };
    let files = fs::read_dir(dir)?.flatten().filter_map(age).collect();
    // Another server that shares the folder may have removed a file first.
    oldest_over(files, max_bytes).for_each(|path| drop(fs::remove_file(path)));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks for a 100-byte kernel, and returns the compilations so far.
    fn fetch(cache: &KernelCache<Vec<u8>>, key: &str, counters: &Counters) -> u64 {
        let compile = || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            Ok(vec![7; 100])
        };
        assert_eq!(
            *cache.get(key, counters, compile, |image| Ok(image.to_vec())).unwrap(),
            [7; 100]
        );
        counters.compilations.load(Relaxed)
    }

    #[test]
    fn equal_requests_at_once_compile_once() {
        let (cache, counters) = (KernelCache::new(None, 1000), Counters::default());
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_eq!(fetch(&cache, "a", &counters), 1));
            }
        });
    }

    #[test]
    fn a_kept_file_is_used_and_a_truncated_one_replaced() {
        let (dir, counters) = (tempfile::tempdir().unwrap(), Counters::default());
        let after_restart =
            || fetch(&KernelCache::new(Some(dir.path().into()), 1000), "a", &counters);
        assert_eq!([after_restart(), after_restart()], [1, 1]);
        let file = fs::File::options().write(true).open(dir.path().join("a.kernel")).unwrap();
        file.set_len(80).unwrap();
        assert_eq!([after_restart(), after_restart()], [2, 2]);
    }

    #[test]
    fn a_folder_that_cannot_be_written_is_no_obstacle() {
        // Below a file, since permissions do not stop root.
        let file = tempfile::NamedTempFile::new().unwrap();
        let (cache, counters) =
            (KernelCache::new(Some(file.path().join("cache")), 1000), Counters::default());
        assert_eq!([fetch(&cache, "a", &counters), fetch(&cache, "a", &counters)], [1, 1]);
    }

    #[test]
    fn the_oldest_kernels_make_room() {
        let (dir, counters) = (tempfile::tempdir().unwrap(), Counters::default());
        let cache = KernelCache::new(Some(dir.path().into()), 280);
        let counts = ["a", "b", "c", "c", "b", "a"].map(|key| fetch(&cache, key, &counters));
        assert_eq!(counts, [1, 2, 3, 3, 3, 4]);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
    }
}
