//! The binary arrays of VTU: raw or base64, behind a header, and perhaps compressed in blocks.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use crate::error::{Result, invalid, require};
use crate::formats::budget::ReadBudget;
use crate::formats::unsigned;

const TRUNCATED: &str = "its data ends early";

#[derive(Clone, Copy, Default)]
pub(super) struct Encoding {
    pub is_big_endian: bool,
    pub has_wide_headers: bool,
    pub is_compressed: bool,
}

/// Gives out bytes as they are asked for, since only its header says where an array ends.
pub(super) struct EncodedBytes<'a> {
    rest: &'a [u8],
    is_base64: bool,
    /// Decoded, but not asked for yet.
    spare: Vec<u8>,
}

impl<'a> EncodedBytes<'a> {
    pub fn new(rest: &'a [u8], is_base64: bool) -> Self {
        Self { rest, is_base64, spare: Vec::new() }
    }

    /// Writers encode the header apart from the data, with padding between, or both together.
    fn take(&mut self, length: usize, budget: &mut ReadBudget) -> Result<Vec<u8>> {
        budget.take(length, if self.is_base64 { 3 } else { 1 }, "arrays")?;
        require!(length <= self.rest.len() + self.spare.len(), "{TRUNCATED}");
        if !self.is_base64 {
            return Ok(self.rest.split_off(..length).unwrap_or_default().to_vec());
        }
        let mut bytes = std::mem::take(&mut self.spare);
        let n_letters = length.saturating_sub(bytes.len()).div_ceil(3) * 4;
        let mut letters = Vec::with_capacity(n_letters);
        let before = self.rest.len();
        while let Some(&letter) =
            (letters.len() < n_letters).then(|| self.rest.split_off_first()).flatten()
        {
            letters.extend((!letter.is_ascii_whitespace()).then_some(letter));
        }
        // Many arrays could start at one long stretch of white space.
        budget.take(before - self.rest.len() - letters.len(), 1, "arrays")?;
        STANDARD
            .decode_vec(letters, &mut bytes)
            .map_err(|error| invalid!("bad base64: {error}"))?;
        require!(bytes.len() >= length, "{TRUNCATED}");
        self.spare = bytes.split_off(length);
        Ok(bytes)
    }
}

impl Encoding {
    pub fn read(self, mut source: EncodedBytes, budget: &mut ReadBudget) -> Result<Vec<u8>> {
        if !self.is_compressed {
            let length = self.header(&mut source, 1, budget)?[0];
            return source.take(length, budget);
        }
        let header = self.header(&mut source, 3, budget)?;
        let (n_blocks, full, last) = (header[0], header[1], header[2]);
        let mut bytes = Vec::new();
        for (block, length) in self.header(&mut source, n_blocks, budget)?.into_iter().enumerate() {
            let expected = if block + 1 == n_blocks && last > 0 { last } else { full };
            budget.grow::<u8>(expected, "decompressed arrays")?;
            let inflated =
                decompress_to_vec_zlib_with_limit(&source.take(length, budget)?, expected);
            bytes.extend(inflated.map_err(|error| invalid!("block {block} is damaged: {error}"))?);
        }
        Ok(bytes)
    }

    fn header(
        self,
        source: &mut EncodedBytes,
        count: usize,
        budget: &mut ReadBudget,
    ) -> Result<Vec<usize>> {
        let width = if self.has_wide_headers { 8 } else { 4 };
        budget.take(count, size_of::<usize>(), "arrays")?;
        let bytes = source.take(count.saturating_mul(width), budget)?;
        Ok(bytes.chunks(width).map(|word| unsigned(word, self.is_big_endian) as usize).collect())
    }
}
