//! The keywords that are not followed: which are refused, and what is said of the others.

use super::deck::Keyword;
use crate::error::{Result, require};
use crate::formats::draft::Draft;

/// They make or move nodes and elements.
const GENERATORS: [&str; 9] = [
    "NGEN",
    "NFILL",
    "NCOPY",
    "NMAP",
    "ELGEN",
    "ELCOPY",
    "IMPORT",
    "SYMMETRICMODELGENERATION",
    "PARAMETERSHAPEVARIATION",
];
/// They may take their lines from another file.
const LISTS: [&str; 6] = ["NODE", "ELEMENT", "NSET", "ELSET", "SURFACE", "IMPERFECTION"];
/// What may follow one of those.
const LIST_PARAMETERS: [&str; 5] = ["INPUT=", "TYPE=", "NSET=", "ELSET=", "NAME="];
/// They pass forces or heat between nodes.
const JOINTS: [&str; 15] = [
    "TIE",
    "MPC",
    "EQUATION",
    "COUPLING",
    "KINEMATICCOUPLING",
    "DISTRIBUTINGCOUPLING",
    "SHELLTOSOLIDCOUPLING",
    "RIGIDBODY",
    "CONTACT",
    "CONTACTPAIR",
    "EMBEDDEDELEMENT",
    "CYCLICSYMMETRYMODEL",
    "PERIODICMEDIA",
    "FASTENER",
    "PRE-TENSIONSECTION",
];
/// They add, remove or move parts of the body during the analysis.
const CHANGES: [&str; 8] = [
    "MODELCHANGE",
    "ADJUST",
    "CLEARANCE",
    "REFINEMESH",
    "REBAR",
    "REBARLAYER",
    "MATRIXASSEMBLE",
    "ELEMENTPROGRESSIVEACTIVATION",
];
/// They say what a problem file or a form says here.
const PHYSICS: [&str; 18] = [
    "MATERIAL",
    "ORIENTATION",
    "NODALTHICKNESS",
    "TRANSFORM",
    "BOUNDARY",
    "INITIALCONDITIONS",
    "TEMPERATURE",
    "CLOAD",
    "DLOAD",
    "DSLOAD",
    "CFLUX",
    "DFLUX",
    "DSFLUX",
    "FILM",
    "SFILM",
    "RADIATE",
    "SRADIATE",
    "FOUNDATION",
];
/// Nothing is lost with these, or with those that start with END.
const FRAME: [&str; 4] = ["HEADING", "PREPRINT", "ASSEMBLY", "SYSTEM"];

/// `has_data` tells whether lines of data follow the keyword.
pub(super) fn require_supported(keyword: &Keyword, has_data: bool) -> Result<()> {
    let name = keyword.name.as_str();
    require!(
        !name.starts_with("INCLUDE") && (!LISTS.contains(&name) || keyword.get("INPUT").is_none()),
        "{keyword} refers to another file, and the server opens none; give the deck to a client \
         by its path, or put that file's lines in its place"
    );
    let is_parameter = |rest: &str| LIST_PARAMETERS.iter().any(|start| rest.starts_with(start));
    require!(
        !LISTS.iter().filter_map(|list| name.strip_prefix(list)).any(is_parameter),
        "{keyword} needs a comma before its parameter"
    );
    let is_cartesian = || keyword.get("SYSTEM").is_none_or(|name| name.eq_ignore_ascii_case("R"));
    let is_supported = match name {
        "SYSTEM" => !has_data,
        "NODE" => is_cartesian(),
        "IMPERFECTION" => is_cartesian() && keyword.get("FILE").is_none(),
        _ => !GENERATORS.contains(&name),
    };
    require!(
        is_supported,
        "this use of {keyword} is not supported; list all nodes and elements, in global Cartesian \
         coordinates"
    );
    Ok(())
}

/// The deck's keywords for materials, supports and loads, of which one warning tells.
#[derive(Default)]
pub(super) struct Ignored {
    physics: [Option<String>; PHYSICS.len()],
}

impl Ignored {
    pub fn note(&mut self, keyword: &Keyword, draft: &mut Draft) {
        let name = keyword.name.as_str();
        if FRAME.contains(&name) || name.starts_with("END") || name.is_empty() {
            return;
        }
        draft.unread.add(keyword.to_string());
        if JOINTS.contains(&name) {
            draft.warn(&format!("{keyword} is ignored; cells are joined only by shared nodes"));
        } else if CHANGES.contains(&name) {
            draft.warn(&format!("{keyword} is ignored; the body is the elements as listed"));
        } else if let Some(place) = PHYSICS.iter().position(|&known| known == name) {
            self.physics[place] = Some(keyword.to_string());
        }
    }

    pub fn warn(self, draft: &mut Draft) {
        let keywords: Vec<_> = self.physics.into_iter().flatten().collect();
        if !keywords.is_empty() {
            let list = keywords.join(", ");
            draft.warn(&format!("only the deck's mesh and sets are used, and not its {list}"));
        }
    }
}
