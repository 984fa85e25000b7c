//! Exodus II, as Cubit writes it, in any kind of NetCDF file.

mod arrays;
mod sets;
mod types;

use self::arrays::Arrays;
use self::sets::SetClass;
use super::draft::{Draft, Group, unsupported};
use crate::error::{Result, quoted, require, require_length};

/// The elements from `first` up to the next block's.
struct ElementBlock {
    first: u32,
    is_shell: bool,
}

struct ExodusReader<'a, 'r> {
    arrays: Arrays,
    draft: &'a mut Draft<'r>,
    n_coordinates: usize,
    blocks: Vec<ElementBlock>,
}

pub(super) fn is_netcdf(bytes: &[u8]) -> bool {
    matches!(bytes, [b'C', b'D', b'F', 1 | 2 | 5, ..])
}

pub(super) fn read(bytes: &[u8], draft: &mut Draft) -> Result<()> {
    let arrays = Arrays::new(bytes, &mut draft.budget)?;
    let n_coordinates = arrays.dimension("num_dim");
    require!(
        (1..=3).contains(&n_coordinates),
        "the file is NetCDF, but holds no Exodus mesh; {}",
        super::CONVERSION
    );
    let mut reader = ExodusReader { arrays, draft, n_coordinates, blocks: Vec::new() };
    reader.read_nodes()?;
    reader.read_blocks()?;
    reader.read_sets()?;
    reader.note_the_rest()
}

impl ExodusReader<'_, '_> {
    fn read_nodes(&mut self) -> Result<()> {
        let (arrays, draft) = (&self.arrays, &mut *self.draft);
        let count = arrays.dimension("num_nodes");
        draft.expect_points(count)?;
        // Older files have all coordinates in one array.
        let names = if arrays.has("coord") {
            &["coord"]
        } else {
            &["coordx", "coordy", "coordz"][..self.n_coordinates]
        };
        let mut coordinates = Vec::new();
        for name in names {
            coordinates.extend(arrays.reals(name, &mut draft.budget)?);
        }
        let expected = count * self.n_coordinates;
        require_length("the coordinates", coordinates.len(), expected, "by the number of nodes")?;
        draft.add_points_by_axis(&coordinates, count)
    }

    fn read_blocks(&mut self) -> Result<()> {
        let labels = self.arrays.optional_integers("elem_num_map", &mut self.draft.budget)?;
        let mut groups = Vec::new();
        for title in self.titles(SetClass::BLOCKS)? {
            let first = self.draft.elements.len() as u32;
            self.read_block(&format!("connect{}", title.place), &labels)
                .map_err(|error| error.in_field(&format!("block {}", title.id)))?;
            let elements = first..self.draft.elements.len() as u32;
            self.draft.budget.grow::<u32>(elements.len(), "groups")?;
            groups.push((title, elements));
        }
        let (n_read, n_declared) = (self.draft.elements.len(), self.arrays.dimension("num_elem"));
        require!(
            n_read == n_declared,
            "the blocks have {n_read} of the file's {n_declared} elements"
        );
        let dim = self.draft.dim();
        for (title, elements) in groups.into_iter().filter(|(_, elements)| !elements.is_empty()) {
            // The numbers of boundaries are those of the side sets.
            let are_cells = self.draft.dim_of(elements.start) == dim;
            let group = if are_cells { title.numbered() } else { title.named() };
            self.draft.add_named_group(Group { elements: elements.collect(), ..group })?;
        }
        Ok(())
    }

    /// An empty block has no array.
    fn read_block(&mut self, array: &str, labels: &[i64]) -> Result<()> {
        let (arrays, draft) = (&self.arrays, &mut *self.draft);
        let Some(type_name) = arrays.attribute(array, "elem_type") else {
            if arrays.has(&array.replace("connect", "facconn")) {
                return Err(unsupported("polyhedra"));
            }
            require!(!arrays.has(array), "its elements have no type");
            return Ok(());
        };
        let type_name = type_name.to_ascii_uppercase();
        let n_nodes = arrays.row_length(array);
        require!(
            !(n_nodes >= 15 && arrays.title().starts_with("Created by meshio")),
            "meshio lists the nodes of quadratic prisms and hexahedra in an order that is not \
             Exodus's; have it write .vtu"
        );
        let kind = draft.add_kind(types::kind(&type_name, n_nodes, self.n_coordinates)?)?;
        let first = draft.elements.len();
        self.blocks
            .push(ElementBlock { first: first as u32, is_shell: type_name.contains("SHELL") });
        let numbers = arrays.integers(array, &mut draft.budget)?;
        for (place, numbers) in (first..).zip(numbers.chunks_exact(draft.n_nodes(kind))) {
            let label = labels.get(place).map_or(place as u64 + 1, |&label| label as u64);
            draft.add_numbered_from_one(label, kind, numbers.iter().copied())?;
        }
        Ok(())
    }

    fn note_the_rest(&mut self) -> Result<()> {
        let (arrays, draft) = (&self.arrays, &mut *self.draft);
        for names in ["name_glo_var", "name_nod_var", "name_elem_var"] {
            for name in arrays.names(names, &mut draft.budget)? {
                draft.unread.add(format!("the result {}", quoted(&name)));
            }
        }
        for (dimension, what) in [
            ("num_ed_blk", "edge blocks"),
            ("num_fa_blk", "face blocks"),
            ("num_edge_sets", "edge sets"),
            ("num_face_sets", "face sets"),
            ("num_assembly", "assemblies"),
        ] {
            if arrays.dimension(dimension) > 0 {
                draft.unread.add(what);
            }
        }
        if let n_parts @ 2.. = arrays.dimension("num_processors") {
            draft.warn(&format!("the file is one of a mesh's {n_parts} parts; epu joins them"));
        }
        Ok(())
    }
}
