//! Where an NVRTC may lie. pip and conda put it in folders that the system's loader does not search.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

/// The newest first.
const NAMES: [&str; 3] = ["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"];
/// Within a folder of Python packages.
const WHEEL_FOLDERS: [&str; 2] = ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"];

/// Libraries to try, the most wanted first: files, and last the bare names for the system's loader.
pub fn candidates(named: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let mut seen = HashSet::new();
    places(named)
        .into_iter()
        .flat_map(|place| library_folders(&place))
        .flat_map(|folder| NAMES.map(|name| folder.join(name)))
        .filter_map(|file| file.canonicalize().ok())
        .filter(move |file| seen.insert(file.clone()))
        .chain(NAMES.map(PathBuf::from))
}

/// Folders of libraries, folders of Python packages, and the roots of installations.
fn places(named: &[PathBuf]) -> Vec<PathBuf> {
    let mut places = named.to_vec();
    places.extend(listed_in("LD_LIBRARY_PATH"));
    // This is the file itself, also where pipx or uv has put a link to it on the PATH.
    if let Some(own) = env::current_exe().ok().and_then(root_of_program) {
        // A virtual environment may share the packages of the Python that it was made from.
        let base = own.join("bin/python3").canonicalize().ok().and_then(root_of_program);
        places.push(own);
        places.extend(base);
    }
    let roots = ["PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE", "CUDA_HOME"];
    places.extend(roots.into_iter().flat_map(listed_in));
    places.extend(dirs::home_dir().map(|home| home.join(".local")));
    places.extend(listed_in("PATH").iter().filter_map(|bin| Some(bin.parent()?.to_owned())));
    places.push("/usr/local/cuda".into());
    places
}

/// Relative entries are left out, so that no library is loaded from wherever the user happens to be.
fn listed_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|path| path.is_absolute()).collect()
}

/// `ROOT` of `ROOT/bin/program`.
fn root_of_program(program: PathBuf) -> Option<PathBuf> {
    Some(program.parent()?.parent()?.to_owned())
}

fn library_folders(place: &Path) -> Vec<PathBuf> {
    let libraries = ["lib", "lib64"].map(|name| place.join(name));
    let pythons = libraries.iter().flat_map(|folder| pythons_in(folder));
    let packages =
        pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    let wheels = packages
        .chain([place.to_owned()])
        .flat_map(|folder| WHEEL_FOLDERS.map(|wheel| folder.join(wheel)));
    wheels.chain([place.to_owned()]).chain(libraries.clone()).collect()
}

/// Such as `lib/python3.12`.
fn pythons_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut pythons: Vec<_> = entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"))
        .map(|entry| entry.path())
        .collect();
    pythons.sort();
    pythons
}
