//! The arrays of a NetCDF file, each paid for before it is read.

use foldhash::HashMap;
use netcdf_reader::{NcFile, NcOpenOptions, NcVariable};

use crate::error::{Result, invalid, require};
use crate::formats::budget::ReadBudget;
use crate::formats::hdf5::{self, damaged};
use crate::formats::scanner::padded_text;

pub(super) struct Arrays {
    file: NcFile,
    variables: HashMap<String, NcVariable>,
}

impl Arrays {
    pub fn new(bytes: &[u8], budget: &mut ReadBudget) -> Result<Self> {
        // The library keeps a copy.
        budget.take(bytes.len(), 1, "file")?;
        let limits = hdf5::options(bytes);
        let options = NcOpenOptions {
            chunk_cache_bytes: limits.chunk_cache_bytes,
            max_chunk_bytes: limits.max_chunk_bytes,
            max_object_header_bytes: limits.max_object_header_bytes,
            ..NcOpenOptions::default()
        };
        let file = NcFile::from_bytes_with_options(bytes, options).map_err(damaged)?;
        let variables = file.variables().map_err(damaged)?;
        budget.grow::<[NcVariable; 4]>(variables.len(), "arrays")?;
        let variables = variables.iter().map(|array| (array.name.clone(), array.clone())).collect();
        Ok(Self { file, variables })
    }

    /// Exodus leaves out those that are zero.
    pub fn dimension(&self, name: &str) -> usize {
        self.file.dimension(name).map_or(0, |dimension| dimension.size as usize)
    }

    pub fn title(&self) -> String {
        let title = self.file.global_attribute("title").ok();
        title.and_then(|title| title.value.as_string()).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    pub fn attribute(&self, array: &str, name: &str) -> Option<String> {
        let text = self.variables.get(array)?.attribute(name)?.value.as_string()?;
        Some(padded_text(text.as_bytes()))
    }

    /// Zero for an array that is no table.
    pub fn row_length(&self, name: &str) -> usize {
        match self.variables.get(name).map(NcVariable::dimensions) {
            Some([_, row]) => row.size as usize,
            _ => 0,
        }
    }

    fn pay(&self, name: &str, bytes_each: usize, budget: &mut ReadBudget) -> Result<()> {
        let array = self.variables.get(name).ok_or_else(|| invalid!("the file lacks {name}"))?;
        budget.take(array.num_elements().map_err(damaged)? as usize, bytes_each, "arrays")
    }

    pub fn reals(&self, name: &str, budget: &mut ReadBudget) -> Result<Vec<f64>> {
        // As stored, as doubles, and in the caller's form.
        self.pay(name, 3 * size_of::<f64>(), budget)?;
        Ok(self.file.read_variable_as_f64(name).map_err(damaged)?.into_raw_vec_and_offset().0)
    }

    /// Doubles hold every number that could be in range.
    pub fn integers(&self, name: &str, budget: &mut ReadBudget) -> Result<Vec<i64>> {
        let reals = self.reals(name, budget)?;
        require!(reals.iter().all(|&x| x as i64 as f64 == x), "{name} is not of whole numbers");
        Ok(reals.into_iter().map(|x| x as i64).collect())
    }

    pub fn optional_integers(&self, name: &str, budget: &mut ReadBudget) -> Result<Vec<i64>> {
        if self.has(name) { self.integers(name, budget) } else { Ok(Vec::new()) }
    }

    /// None if the array is absent.
    pub fn names(&self, name: &str, budget: &mut ReadBudget) -> Result<Vec<String>> {
        let width @ 1.. = self.row_length(name) else { return Ok(Vec::new()) };
        self.pay(name, 4 + size_of::<String>().div_ceil(width), budget)?;
        let names = self.file.read_variable_as_strings(name).map_err(damaged)?;
        Ok(names.iter().map(|name| padded_text(name.as_bytes())).collect())
    }
}
