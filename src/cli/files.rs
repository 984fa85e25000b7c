//! The files that commands read and write.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tempfile::NamedTempFile;
use tokio::signal::unix::{SignalKind, signal};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
const SIGXFSZ: i32 = 25;

/// A text file's contents, less the byte-order mark that some editors put first.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// In lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The one spelling of a name in a folder. If the name is that of a link, it stays so.
fn entry(path: &Path) -> anyhow::Result<PathBuf> {
    let name =
        path.file_name().filter(|name| path.as_os_str().as_bytes().ends_with(name.as_bytes()));
    let folder = match folder(path).canonicalize() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("its folder does not exist"),
        folder => folder?,
    };
    Ok(folder.join(name.context("it is a folder")?))
}

/// Whether the paths spell one name in one folder, which two links to one file do not.
pub fn is_same_name(a: &Path, b: &Path) -> bool {
    matches!((entry(a), entry(b)), (Ok(a), Ok(b)) if a == b)
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).map(|file| (file.dev(), file.ino()));
    matches!((identity(a), identity(b)), (Ok(a), Ok(b)) if a == b)
}

/// Where symbolic links lead, though no file may be there yet.
fn destination(path: &Path) -> anyhow::Result<PathBuf> {
    let mut path = entry(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(link) = fs::read_link(&path) else { return Ok(path) };
        path = entry(&folder(&path).join(link))?;
    }
    bail!("its symbolic links go round in a circle")
}

/// The file at `target`, if there is one. It must be one that may be replaced.
fn replaceable(target: &Path) -> anyhow::Result<Option<Metadata>> {
    let old = match fs::metadata(target) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        old => old?,
    };
    ensure!(!old.is_dir(), "it is a folder");
    ensure!(old.is_file(), "it is not a regular file");
    // Renaming asks nothing of the file itself.
    ensure!(!old.permissions().readonly(), "it is read-only");
    File::options().write(true).open(target)?;
    Ok(Some(old))
}

/// An empty file that can take the place of `target`, with the old one's owner and mode.
fn successor(target: &Path) -> anyhow::Result<NamedTempFile> {
    let old = replaceable(target)?;
    let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let new = tempfile::Builder::new().permissions(mode).tempfile_in(folder(target));
    let new = new.map_err(|error| std::io::Error::from(error.kind()));
    let new = new.context("no file can be made in its folder")?;
    if let Some(old) = old {
        // Only root may give a file away, and others may choose only among their own groups.
        let _ = fchown(&new, Some(old.uid()), None);
        let keeps_group = fchown(&new, None, Some(old.gid())).is_ok();
        let mode = if keeps_group { old.mode() } else { old.mode() & !0o070 };
        // Some file systems have no modes.
        let _ = new.as_file().set_permissions(Permissions::from_mode(mode));
    }
    Ok(new)
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// The files that a command will write. Each is replaced whole or not at all.
pub struct Outputs<'a> {
    paths: &'a [PathBuf],
    /// Where each leads.
    targets: Vec<PathBuf>,
}

impl<'a> Outputs<'a> {
    /// Refuses, before any work is done, what could not be written.
    pub fn new(paths: &'a [PathBuf]) -> anyhow::Result<Self> {
        let mut targets: Vec<PathBuf> = Vec::new();
        for path in paths {
            let target = destination(path).with_context(|| cannot_write(path))?;
            successor(&target).with_context(|| cannot_write(path))?;
            let twin = targets.iter().position(|t| *t == target || is_same_file(t, &target));
            if let Some(twin) = twin {
                bail!("the outputs {} and {} are one file", paths[twin].display(), path.display());
            }
            targets.push(target);
        }
        Ok(Self { paths, targets })
    }

    /// Refuses an output that is one of `inputs`.
    pub fn spare(&self, inputs: impl IntoIterator<Item: AsRef<Path>>) -> anyhow::Result<()> {
        for input in inputs {
            if let Some(path) = self.paths.iter().find(|path| is_same_file(path, input.as_ref())) {
                let input = input.as_ref().display();
                bail!("--output {} would overwrite the input {input}", path.display());
            }
        }
        Ok(())
    }

    /// Replaces none of the files until all are on the disk. This must be a command's last work,
    /// since signals stop ending the process: they would leave a partial file behind.
    pub fn write(self, contents: &[Vec<u8>]) -> anyhow::Result<()> {
        if self.paths.is_empty() {
            return Ok(());
        }
        let too_large = SignalKind::from_raw(SIGXFSZ);
        for kind in
            [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), too_large]
        {
            // Its handler stays for the rest of the process.
            drop(signal(kind)?);
        }
        let mut staged = Vec::new();
        for ((path, target), contents) in self.paths.iter().zip(&self.targets).zip(contents) {
            let stage = || {
                let new = successor(target)?;
                new.as_file().write_all(contents)?;
                new.as_file().sync_all()?;
                anyhow::Ok(new)
            };
            staged.push(stage().with_context(|| cannot_write(path))?);
        }
        for ((path, target), new) in self.paths.iter().zip(&self.targets).zip(staged) {
            new.persist(target).map_err(|error| error.error).with_context(|| cannot_write(path))?;
            // The file is in place, also where a folder cannot be synced.
            let _ = File::open(folder(target)).and_then(|folder| folder.sync_all());
        }
        Ok(())
    }
}
