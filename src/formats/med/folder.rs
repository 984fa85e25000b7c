//! An HDF5 group, whose arrays are paid for before they are read.

use hdf5_reader::group::Group;
use hdf5_reader::{Dataset, Datatype, H5Type};

use crate::error::{Result, invalid, quoted, require, require_length};
use crate::formats::budget::ReadBudget;
use crate::formats::hdf5::damaged;
use crate::formats::scanner::padded_text;

/// The width of a group's name.
const NAME_BYTES: usize = 80;

pub(super) struct Folder {
    group: Group,
    /// The names of those in it, ascending.
    pub folders: Vec<String>,
    arrays: Vec<String>,
}

fn widened<T: H5Type + Into<U>, U>(array: &Dataset) -> Result<Vec<U>> {
    let values = array.read_array::<T>().map_err(damaged)?.into_raw_vec_and_offset().0;
    Ok(values.into_iter().map(T::into).collect())
}

/// Newer versions may store a table by rows, and then say so.
fn by_columns<T: Copy>(array: &Dataset, values: Vec<T>, width: usize) -> Result<Vec<T>> {
    let name = quoted(array.name());
    require!(values.len().is_multiple_of(width), "the array {name} ends within a row");
    let order = array.attributes().into_iter().find(|attribute| attribute.name == "ILC");
    match order.map(|order| order.read_as_f64()).transpose().map_err(damaged)? {
        None | Some(1.0) => Ok(values),
        Some(0.0) => {
            let column = |first| values.iter().copied().skip(first).step_by(width);
            Ok((0..width).flat_map(column).collect())
        }
        Some(_) => Err(invalid!("the array {name} is stored in an unknown order")),
    }
}

impl Folder {
    pub fn new(group: Group) -> Result<Self> {
        let (mut folders, arrays) = group.member_names().map_err(damaged)?;
        folders.sort_unstable();
        Ok(Self { group, folders, arrays })
    }

    /// Those in it, opened at once, since finding each by its name would read them all again.
    pub fn children(&self) -> Result<impl Iterator<Item = Result<Self>>> {
        Ok(self.group.groups().map_err(damaged)?.into_iter().map(Self::new))
    }

    pub fn optional_folder(&self, name: &str) -> Result<Option<Self>> {
        if !self.folders.iter().any(|own| own == name) {
            return Ok(None);
        }
        Self::new(self.group.group(name).map_err(damaged)?).map(Some)
    }

    pub fn folder(&self, name: &str) -> Result<Self> {
        self.optional_folder(name)?.ok_or_else(|| invalid!("the MED file lacks {}", quoted(name)))
    }

    pub fn number(&self, attribute: &str) -> Result<i64> {
        let value = self.group.attribute(attribute).and_then(|value| value.read_as_f64());
        Ok(value.map_err(damaged)? as i64)
    }

    pub fn has_array(&self, name: &str) -> bool {
        self.arrays.iter().any(|own| own == name)
    }

    fn array(&self, name: &str, budget: &mut ReadBudget) -> Result<Dataset> {
        let array = self.group.dataset(name).map_err(damaged)?;
        // As stored and as decoded, and then twice as wide in two orders.
        budget.take(array.raw_byte_len().map_err(damaged)?, 6, "arrays")?;
        Ok(array)
    }

    /// A table of `width` columns, one after another. Likewise `integers`.
    pub fn reals(&self, name: &str, width: usize, budget: &mut ReadBudget) -> Result<Vec<f64>> {
        let array = self.array(name, budget)?;
        let values = match array.dtype() {
            Datatype::FloatingPoint { size: 4, .. } => widened::<f32, _>(&array),
            _ => widened::<f64, _>(&array),
        };
        by_columns(&array, values?, width)
    }

    pub fn integers(&self, name: &str, width: usize, budget: &mut ReadBudget) -> Result<Vec<i64>> {
        let array = self.array(name, budget)?;
        let values = match array.dtype() {
            Datatype::FixedPoint { size: 4, .. } => widened::<i32, _>(&array),
            _ => widened::<i64, _>(&array),
        };
        by_columns(&array, values?, width)
    }

    /// A number for each of `count` nodes or elements, or none if the array is absent.
    pub fn one_for_each(
        &self,
        name: &str,
        count: usize,
        budget: &mut ReadBudget,
    ) -> Result<Vec<i64>> {
        if !self.has_array(name) {
            return Ok(Vec::new());
        }
        let numbers = self.integers(name, 1, budget)?;
        require_length(name, numbers.len(), count, "one per node or element").map(|()| numbers)
    }

    pub fn names(&self, name: &str, budget: &mut ReadBudget) -> Result<Vec<String>> {
        let bytes = self.array(name, budget)?.read_raw_bytes().map_err(damaged)?;
        // Some writers end the list with one more NUL.
        require!(bytes.len() % NAME_BYTES <= 1, "the names of a family's groups are damaged");
        Ok(bytes.chunks_exact(NAME_BYTES).map(padded_text).collect())
    }
}
