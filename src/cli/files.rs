//! The files that commands read and write.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, ensure};

/// A text file's contents, less the byte-order mark that some editors put first.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn check_output_folder(path: &Path) -> anyhow::Result<()> {
    ensure!(
        folder(path).is_dir(),
        "--output {} is in a folder that does not exist",
        path.display()
    );
    Ok(())
}

/// Leaves the old file whole if writing fails, since it may be the command's own input.
pub fn replace_file(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    let write = || {
        let usual = std::fs::Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(usual).tempfile_in(folder(path))?;
        file.write_all(contents)?;
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
