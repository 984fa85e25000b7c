//! HDF5 holds both MED files and the newer Exodus files.

use hdf5_reader::{Hdf5File, OpenOptions};

use super::draft::Draft;
use super::{CONVERSION, exodus, med};
use crate::error::{Error, Result, invalid};

pub(super) const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// The most that compression shrinks anything by.
const BEST_RATIO: usize = 1100;

pub(super) fn read(bytes: &[u8], draft: &mut Draft) -> Result<()> {
    // The library keeps a copy.
    draft.budget.take(bytes.len(), 1, "file")?;
    let file = Hdf5File::from_bytes_with_options(bytes, options(bytes)).map_err(damaged)?;
    let root = file.root_group().map_err(damaged)?;
    let (groups, datasets) = root.member_names().map_err(damaged)?;
    if groups.iter().any(|name| name == "INFOS_GENERALES") {
        med::read(root, draft)
    } else if datasets.iter().any(|name| name == "num_nodes") {
        drop((root, file));
        exodus::read(bytes, draft)
    } else {
        Err(invalid!("the file is HDF5, but neither MED nor Exodus; {CONVERSION}"))
    }
}

/// Each array is read once, so nothing is cached. By default no other file is opened.
pub(super) fn options(bytes: &[u8]) -> OpenOptions {
    let usual = OpenOptions::default();
    OpenOptions {
        chunk_cache_bytes: 0,
        max_chunk_bytes: usual.max_chunk_bytes.min(BEST_RATIO * bytes.len()),
        max_object_header_bytes: usual.max_object_header_bytes.min(bytes.len()),
        ..usual
    }
}

/// For the errors of the libraries that read HDF5 and NetCDF, which may quote the file.
pub(super) fn damaged(error: impl std::fmt::Display) -> Error {
    let cause: String = error.to_string().escape_debug().take(200).collect();
    invalid!("the file is damaged, or stored in a way that is not supported: {cause}")
}
