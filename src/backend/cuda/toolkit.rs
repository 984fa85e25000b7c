//! Chooses, for each card, an NVRTC whose kernels the card and the driver can run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::compiler::{Compiler, Slots};
use super::nvrtc::{CudaVersion, Nvrtc};
use super::search;
use crate::backend::BackendOptions;
use crate::error::{Error, Result};

/// Kernel arguments above 4 KiB came with CUDA 12.1.
const OLDEST_DRIVER: CudaVersion = CudaVersion { major: 12, minor: 1 };
/// Earlier ones refuse the kernels' C++.
const OLDEST_NVRTC: CudaVersion = CudaVersion { major: 12, minor: 4 };
/// Volta, the first to take kernel arguments above 4 KiB.
const OLDEST_CARD: usize = 70;
const OLDEST_CARD_OF_CUDA_13: usize = 75;

pub struct Toolkit {
    driver: CudaVersion,
    named_folders: Vec<PathBuf>,
    slots: Arc<Slots>,
}

impl Toolkit {
    /// `driver` is the newest CUDA that the driver supports.
    pub fn new(driver: CudaVersion, options: &BackendOptions) -> Result<Self> {
        if driver < OLDEST_DRIVER {
            return Err(Error::Unavailable(format!(
                "the NVIDIA driver supports CUDA {driver}, and the kernels need {OLDEST_DRIVER}: \
                 upgrade the driver"
            )));
        }
        let slots = Slots::new(options.max_compilations.get());
        let named = options.nvrtc_path.iter().filter(|folder| !folder.is_empty());
        Ok(Self { driver, named_folders: named.map(PathBuf::from).collect(), slots })
    }

    /// `architecture` is 90 for a card of compute capability 9.0.
    pub fn compiler(&self, architecture: usize) -> Result<Compiler> {
        if architecture < OLDEST_CARD {
            return Err(Error::Unavailable(format!(
                "the card is sm_{architecture}, and the kernels need sm_{OLDEST_CARD} or later"
            )));
        }
        let mut passed_over = String::new();
        for path in search::candidates(&self.named_folders) {
            match Nvrtc::load(&path).map(|nvrtc| self.adopt(nvrtc, &path, architecture)) {
                Ok(Ok(nvrtc)) => {
                    let (driver, version) = (self.driver, nvrtc.version);
                    tracing::info!(%driver, nvrtc = %version, ?path, "loaded CUDA");
                    return Ok(Compiler::new(nvrtc, self.slots.clone()));
                }
                // A bare name is only a guess.
                Err(_) if path.is_relative() => (),
                Ok(Err(why)) | Err(why) => {
                    passed_over += &format!(" (not {}: {why})", path.display());
                }
            }
        }
        let major = self.wanted_major(architecture);
        Err(Error::Unavailable(format!(
            "no NVRTC was found for sm_{architecture} and a driver of CUDA {}{passed_over}. Install \
             NVRTC {major}, as `pip install 'sumfac[cuda{major}]'` does, or name its folder with \
             --nvrtc-path",
            self.driver
        )))
    }

    fn adopt(&self, mut nvrtc: Nvrtc, path: &Path, architecture: usize) -> Result<Nvrtc> {
        if let Some(why) = self.objection(&nvrtc, architecture) {
            return Err(Error::Unavailable(format!("NVRTC {} {why}", nvrtc.version)));
        }
        if let Some(folder) = path.parent().filter(|folder| folder.is_absolute()) {
            nvrtc.load_builtins(folder)?;
        }
        nvrtc.never_unload();
        Ok(nvrtc)
    }

    fn objection(&self, nvrtc: &Nvrtc, architecture: usize) -> Option<String> {
        if nvrtc.version < OLDEST_NVRTC {
            Some(format!("is older than {OLDEST_NVRTC}, so upgrade it"))
        } else if nvrtc.version.major > self.driver.major {
            Some(format!("needs a driver of CUDA {}", nvrtc.version.major))
        } else if nvrtc.architectures.contains(&architecture) {
            None
        } else if nvrtc.architectures.iter().all(|&known| known > architecture) {
            Some("is too new for the card".into())
        } else {
            Some("is too old for the card, so upgrade it".into())
        }
    }

    fn wanted_major(&self, architecture: usize) -> i32 {
        if self.driver.major >= 13 && architecture >= OLDEST_CARD_OF_CUDA_13 { 13 } else { 12 }
    }
}
