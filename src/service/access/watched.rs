//! Files that are read again while the server runs.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::error::{Result, invalid};

/// The contents of each file, or the index of one that could not be read, and why.
type Reading = Result<Vec<Vec<u8>>, (usize, ErrorKind)>;

pub struct Watched {
    paths: Vec<PathBuf>,
    /// A pipe gives its contents only once.
    can_change: bool,
    readings: Mutex<Readings>,
}

struct Readings {
    in_force: Reading,
    last: Reading,
}

impl Watched {
    pub fn open<T>(
        paths: &[&Path],
        parse: impl FnOnce(&[Vec<u8>]) -> Result<T>,
    ) -> Result<(Self, T)> {
        let paths: Vec<_> = paths.iter().map(PathBuf::from).collect();
        let reading = read(&paths);
        let watched = Self {
            can_change: paths.iter().all(|path| path.is_file()),
            readings: Mutex::new(Readings { in_force: reading.clone(), last: reading.clone() }),
            paths,
        };
        let value = watched.parse(&reading, parse)?;
        Ok((watched, value))
    }

    /// What the files hold, once for each change. A change counts when two looks in a row agree,
    /// since a file is empty or missing for a moment while it is saved.
    pub fn change<T>(&self, parse: impl FnOnce(&[Vec<u8>]) -> Result<T>) -> Option<Result<T>> {
        let reading = self.can_change.then(|| read(&self.paths))?;
        let mut readings = self.readings.lock();
        let last = std::mem::replace(&mut readings.last, reading.clone());
        if reading != last || reading == readings.in_force || !is_telling(&reading) {
            return None;
        }
        readings.in_force = reading;
        Some(self.parse(&readings.in_force, parse))
    }

    fn parse<T>(
        &self,
        reading: &Reading,
        parse: impl FnOnce(&[Vec<u8>]) -> Result<T>,
    ) -> Result<T> {
        let contents = reading.as_ref().map_err(|&(index, kind)| match kind {
            ErrorKind::NotFound => {
                invalid!("{}: there is no such file", self.paths[index].display())
            }
            _ => invalid!("{}: {kind}", self.paths[index].display()),
        })?;
        let file = self.paths[0].display().to_string();
        let value = parse(contents).map_err(|error| error.in_field(&file))?;
        tracing::info!(file, "loaded credentials");
        Ok(value)
    }
}

fn read(paths: &[PathBuf]) -> Reading {
    let read = |(index, path)| std::fs::read(path).map_err(|error| (index, error.kind()));
    paths.iter().enumerate().map(read).collect()
}

/// Running out of file handles says nothing of the files, and any stranger can bring it about.
fn is_telling(reading: &Reading) -> bool {
    use ErrorKind::{IsADirectory, NotADirectory, NotFound, PermissionDenied};
    matches!(reading, Ok(_) | Err((_, NotFound | PermissionDenied | IsADirectory | NotADirectory)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_being_saved_has_not_changed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let length = |files: &[Vec<u8>]| Ok(files[0].len());
        std::fs::write(&file, "old").unwrap();
        let (watched, _) = Watched::open(&[file.path()], length).unwrap();
        let looks = ["", "old", "", "newer", "newer", "newer", "", ""].map(|contents| {
            std::fs::write(&file, contents).unwrap();
            watched.change(length).map(Result::unwrap)
        });
        assert_eq!(looks, [None, None, None, None, Some(5), None, None, Some(0)]);
    }
}
