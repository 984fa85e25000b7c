//! Makes one CUDA kernel of each module of parallel loops, and the Rust that launches them.
//!
//! A loop is a struct with a method `at(&self, item: usize)`; see `src/backend/kernel/loops.rs`.

use std::error::Error;
use std::path::Path;

use syn::{ImplItem, ImplItemFn, Item, ItemStruct};

use crate::translate;

/// Each kernel's name and files. The files' module includes `<name>.rs` from the output folder.
const KERNELS: [(&str, &[&str]); 3] = [
    ("space_loops", &["src/space/loops.rs"]),
    ("operator_loops", &["src/operator/loops.rs"]),
    (
        "multigrid_loops",
        &[
            "src/solver/multigrid/loops/matrix.rs",
            "src/solver/multigrid/loops/aggregates.rs",
            "src/solver/multigrid/loops/prolongation.rs",
            "src/solver/multigrid/loops/permutation.rs",
        ],
    ),
];

pub fn generate(out_dir: &Path) -> Result<(), Box<dyn Error>> {
    for (name, paths) in KERNELS {
        let mut items = Vec::new();
        for path in paths {
            println!("cargo::rerun-if-changed={path}");
            items.extend(syn::parse_file(&std::fs::read_to_string(path)?)?.items);
        }
        let (cuda, loops) = translate_items(&items);
        let rust = launchers(name, &(cuda + &dispatch(&loops)), &loops);
        std::fs::write(out_dir.join(name).with_extension("rs"), rust)?;
    }
    Ok(())
}

/// The CUDA text, and the names of the loops. As in C++, an item must come before its uses.
fn translate_items(items: &[Item]) -> (String, Vec<String>) {
    let mut cuda = String::new();
    let mut loops = Vec::new();
    for item in items {
        match item {
            Item::Const(constant) => cuda += &translate::constant(constant),
            Item::Fn(function) => cuda += &translate::function(&function.sig, &function.block),
            Item::Struct(definition) => {
                let methods = methods_of(items, definition);
                cuda += &translate::structure(definition, &methods);
                if methods.iter().any(|method| method.sig.ident == "at") {
                    loops.push(definition.ident.to_string());
                }
            }
            _ => (),
        }
    }
    (cuda, loops)
}

fn methods_of<'a>(items: &'a [Item], definition: &ItemStruct) -> Vec<&'a ImplItemFn> {
    let members = items.iter().flat_map(|item| match item {
        Item::Impl(block) if definition.ident == translate::type_name(&block.self_ty) => {
            &block.items[..]
        }
        _ => &[],
    });
    members
        .filter_map(|member| if let ImplItem::Fn(method) = member { Some(method) } else { None })
        .collect()
}

fn dispatch(loops: &[String]) -> String {
    let case = |(number, name): (usize, &String)| {
        format!("    case {number}: return static_cast<const {name}*>(fields)->at(item);\n")
    };
    let cases: String = loops.iter().enumerate().map(case).collect();
    format!(
        "INLINE void run_loop(u64 number, const void* fields, u64 item) {{\n  \
         switch (number) {{\n{cases}  }}\n}}\n"
    )
}

fn launchers(file: &str, cuda: &str, loops: &[String]) -> String {
    let launcher = |(number, name): (usize, &String)| {
        format!(
            "impl crate::backend::Loop for {name}<'_> {{
                const SOURCE: &'static crate::backend::LoopSource = &SOURCE;
                const NUMBER: usize = {number};
                fn on_host(&self, items: std::ops::Range<usize>) {{
                    for item in items {{ self.at(item) }}
                }}
            }}\n"
        )
    };
    format!(
        "pub const SOURCE: crate::backend::LoopSource =
            crate::backend::LoopSource {{ name: {file:?}, cuda: {cuda:?} }};\n{}",
        loops.iter().enumerate().map(launcher).collect::<String>()
    )
}
