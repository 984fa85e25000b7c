//! MED, as Salome writes it, in versions 3 to 6.

mod families;
mod folder;
mod types;

use self::families::Families;
use self::folder::Folder;
use super::draft::{Draft, Group};
use super::node_sets::add_node_sets;
use crate::error::{Result, invalid, quoted, require};

pub(super) fn read(root: hdf5_reader::group::Group, draft: &mut Draft) -> Result<()> {
    let root = Folder::new(root)?;
    let version = root.folder("INFOS_GENERALES")?.number("MAJ")?;
    require!(
        (3..=6).contains(&version),
        "MED version {version} is not supported; open it in Salome, and export it as 3 to 6"
    );
    let no_mesh = || invalid!("the MED file holds no mesh");
    let meshes = root.optional_folder("ENS_MAA")?.ok_or_else(no_mesh)?;
    let name = match &meshes.folders[..] {
        [name] => name,
        [] => return Err(no_mesh()),
        [first, second, ..] => {
            let [first, second] = [first, second].map(|name| quoted(name));
            return Err(invalid!("the MED file holds the meshes {first} and {second}; export one"));
        }
    };
    let mesh = meshes.folder(name)?;
    require!(mesh.number("TYP")? == 0, "the mesh is a structured grid; export it as unstructured");
    require!(
        mesh.number("REP").unwrap_or(0) == 0,
        "the mesh has cylindrical or spherical coordinates; export it with Cartesian ones"
    );
    let step = first_step(&mesh, draft)?;
    let families = root.optional_folder("FAS")?.map(|all| all.optional_folder(name));
    let families = families.transpose()?.flatten();

    let mut node_sets = Families::read(families.as_ref(), "NOEUD", draft)?;
    read_nodes(&step.folder("NOE")?, mesh.number("ESP")?, &mut node_sets, draft)?;
    let mut groups = Families::read(families.as_ref(), "ELEME", draft)?;
    if let Some(cells) = step.optional_folder("MAI")? {
        read_elements(&cells, &mut groups, draft)?;
    }
    for (name, elements) in groups.into_groups() {
        draft.add_named_group(Group { name: Some(name), elements, ..Group::default() })?;
    }
    add_node_sets(draft, node_sets.into_groups())?;
    note_the_rest(&root, draft)
}

/// A mesh may move or change in time. The steps' names sort as their numbers do.
fn first_step(mesh: &Folder, draft: &mut Draft) -> Result<Folder> {
    if mesh.folders.len() > 1 {
        draft.warn("the mesh changes in time; its first step is read");
        draft.unread.add("the mesh's later steps");
    }
    mesh.folder(mesh.folders.first().ok_or_else(|| invalid!("the mesh is empty"))?)
}

fn read_nodes(nodes: &Folder, dim: i64, sets: &mut Families, draft: &mut Draft) -> Result<()> {
    require!((1..=3).contains(&dim), "the nodes have {dim} coordinates");
    let coordinates = nodes.reals("COO", dim as usize, &mut draft.budget)?;
    let count = coordinates.len() / dim as usize;
    draft.expect_points(count)?;
    draft.add_points_by_axis(&coordinates, count)?;
    sets.add(0, &nodes.one_for_each("FAM", count, &mut draft.budget)?, &mut draft.budget)
}

fn read_elements(cells: &Folder, groups: &mut Families, draft: &mut Draft) -> Result<()> {
    for (name, kind) in types::in_order(&cells.folders)? {
        let (block, kind) = (cells.folder(name)?, draft.add_kind(kind)?);
        require!(
            block.has_array("NOD"),
            "the cells are given by their faces; export them with nodal connectivity"
        );
        let (first, width) = (draft.elements.len(), draft.n_nodes(kind));
        let nodes = block.integers("NOD", width, &mut draft.budget)?;
        let count = nodes.len() / width;
        let labels = block.one_for_each("NUM", count, &mut draft.budget)?;
        for k in 0..count {
            let label = labels.get(k).map_or((first + k + 1) as u64, |&label| label as u64);
            draft.add_numbered_from_one(label, kind, nodes[k..].iter().copied().step_by(count))?;
        }
        let families = block.one_for_each("FAM", count, &mut draft.budget)?;
        if groups.has_names() {
            groups.add(first as u32, &families, &mut draft.budget)?;
        } else {
            number_by_family(first as u32, &families, draft)?;
        }
    }
    Ok(())
}

/// For a file that names no groups. The families of elements are negative.
fn number_by_family(first: u32, families: &[i64], draft: &mut Draft) -> Result<()> {
    for (family, element) in families.iter().zip(first..) {
        if let Ok(number @ 1..) = u32::try_from(family.unsigned_abs()) {
            draft.add_to_group(element, number)?;
        }
    }
    Ok(())
}

fn note_the_rest(root: &Folder, draft: &mut Draft) -> Result<()> {
    for name in root.optional_folder("CHA")?.map(|fields| fields.folders).unwrap_or_default() {
        draft.unread.add(format!("the field {}", quoted(&name)));
    }
    if root.optional_folder("JNT")?.is_some() {
        draft.warn("the file is one part of a partitioned mesh");
    }
    if root.optional_folder("EQS")?.is_some() {
        draft.warn("the file's equivalences, which may tie nodes together, have no effect");
        draft.unread.add("equivalences");
    }
    Ok(())
}
