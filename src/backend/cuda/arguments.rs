//! Each kernel's arguments, declared once for the host and the device.

use bytemuck::{Pod, Zeroable};

/// Declares a struct of 8-byte fields, each with its CUDA type, and the same struct's CUDA text.
/// Arrays follow `then`, with the kernel's constants for their lengths.
macro_rules! arguments {
    ($(#[$about:meta])* $name:ident as $c_name:literal {
        $($(#[$doc:meta])* $field:ident: $rust:ty as $c:literal,)*
    } $(then { $($array:ident: $element:literal [$length:ident],)* })?) => {
        $(#[$about])*
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name {
            $($(#[$doc])* pub $field: $rust,)*
        }

        impl $name {
            pub const DECLARATION: &str = concat!(
                "struct ", $c_name, " {\n",
                $("  ", $c, " ", stringify!($field), ";\n",)*
                $($("  ", $element, " ", stringify!($array),
                    "[at_least_one(", stringify!($length), ")];\n",)*)?
                "};\n"
            );

            $(
                /// The struct and its arrays. As in C, an array has a word even if it is empty.
                pub fn with_arrays(&self, $($array: impl IntoIterator<Item = u64>),*) -> Vec<u64> {
                    let mut words = bytemuck::cast_slice(std::slice::from_ref(self)).to_vec();
                    $(
                        let start = words.len();
                        words.extend($array);
                        words.resize(words.len().max(start + 1), 0);
                    )*
                    words
                }
            )?
        }
    };
}

arguments! {
    FieldView as "FieldView" {
        values: u64 as "void*",
        /// `[item][node]`; null where each item has a block of nodes of its own.
        table: u64 as "const u32*",
        /// The block of each item; null where they are in order.
        order: u64 as "const u32*",
        /// From one node's entry to the next.
        node_bytes: u64 as "alignas(8) u32",
        component_bytes: u64 as "u64",
    }
}

arguments! {
    /// For apply.cu, diagonal.cu and the dense kernels.
    CellLaunch as "Launch" {
        first_item: u64 as "u64",
        n_items: u64 as "u64",
        /// The target's nodes that this launch zeroes for the next.
        clear_from: u64 as "u64",
        clear_to: u64 as "u64",
        /// Over all launches.
        end_of_items: u64 as "u64",
        /// The cell of each item; null where the items are the cells.
        cell_list: u64 as "const u32*",
        /// The client's number for each cell.
        client_cells: u64 as "const u32*",
        /// `[cell][corner]`
        corners: u64 as "const u32*",
        /// `[axis][vertex]`
        vertices: u64 as "const double*",
        n_vertices: u64 as "u64",
        source: FieldView as "FieldView",
        target: FieldView as "FieldView",
        scratch: u64 as "Real*",
        /// The rule and the matrices, for dense_tiles.cu.
        numbers: u64 as "const Real*",
        scale: f64 as "double",
    } then {
        arrays: "const void*" [N_ARRAYS],
        uniforms: "double" [N_UNIFORMS],
    }
}

arguments! {
    MapLaunch as "Launch" {
        n_entries: u64 as "u64",
        finished_blocks: u64 as "u32*",
        /// `[reduction][block]`
        partials: u64 as "double*",
        results: u64 as "double*",
        scalars: u64 as "const double*",
    } then {
        inputs: "const void*" [N_INPUTS],
        written: "void*" [N_WRITTEN],
        uniforms: "double" [N_UNIFORMS],
    }
}

arguments! {
    RowLaunch as "Launch" {
        n_rows: u64 as "u64",
        /// A power of two, up to a warp.
        threads_per_row: u64 as "u64",
        /// For each row its first column, first weight and length; null if all are empty.
        spans: u64 as "const u32*",
        rows: u64 as "const u32*",
        columns: u64 as "const u32*",
        weights: u64 as "const double*",
        x: u64 as "Real*",
        y: u64 as "Real*",
        /// One for each row. The second is null where y is zero.
        kept_x: u64 as "Real*",
        kept_y: u64 as "Real*",
        /// One for each row, or null.
        constants: u64 as "const double*",
        scale: f64 as "double",
        action: u64 as "u64",
    }
}

/// What the row kernel does, as `RowAction` describes it.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    Fill,
    Assign,
    Add,
    AddSquared,
    BeforeApply,
    AfterApply,
}

impl Action {
    pub fn declaration() -> String {
        let all = [
            Self::Fill,
            Self::Assign,
            Self::Add,
            Self::AddSquared,
            Self::BeforeApply,
            Self::AfterApply,
        ];
        let constants = all.map(|action| format!("{action:?} = {}", action as u64));
        format!("struct Action {{ enum {{ {} }}; }};\n", constants.join(", "))
    }
}

arguments! {
    /// For matrix.cu.
    MatrixLaunch as "Launch" {
        first_row: u64 as "u64",
        n_rows: u64 as "u64",
        /// Of a block.
        height: u64 as "u64",
        width: u64 as "u64",
        threads_per_row: u64 as "u64",
        offsets: u64 as "const u32*",
        columns: u64 as "const u32*",
        values: u64 as "const Real*",
        x: u64 as "const Real*",
        x_node_stride: u64 as "u64",
        x_component_stride: u64 as "u64",
        /// From the node that the first row writes.
        y: u64 as "Real*",
        y_node_stride: u64 as "u64",
        y_component_stride: u64 as "u64",
        scale: f64 as "double",
        keep: u64 as "u64",
    }
}

arguments! {
    /// For pattern.cu.
    PatternLaunch as "Launch" {
        first_row: u64 as "u64",
        end_of_rows: u64 as "u64",
        /// The lengths of the rows that this launch takes.
        shortest_row: u64 as "u64",
        longest_row: u64 as "u64",
        /// Of each row's list or table: a power of two.
        slots: u64 as "u64",
        /// Null where they are in shared memory.
        tables: u64 as "u32*",
        is_unfinished: u64 as "u32*",
        left_offsets: u64 as "const u32*",
        left_columns: u64 as "const u32*",
        mask: u64 as "const unsigned char*",
        right_offsets: u64 as "const u32*",
        right_columns: u64 as "const u32*",
        /// With null for the columns, the rows' lengths are written here.
        offsets: u64 as "u32*",
        columns: u64 as "u32*",
    }
}

arguments! {
    /// For product.cu.
    EntryLaunch as "Launch" {
        first_entry: u64 as "u64",
        end_of_entries: u64 as "u64",
        n_rows: u64 as "u64",
        offsets: u64 as "const u32*",
        columns: u64 as "const u32*",
        /// Null for a product.
        sorted: u64 as "u32*",
        values: u64 as "double*",
        /// A block on the left is `height` by `inner`, and one on the right `inner` by `width`.
        height: u64 as "u64",
        inner: u64 as "u64",
        width: u64 as "u64",
        left_offsets: u64 as "const u32*",
        left_columns: u64 as "const u32*",
        left_values: u64 as "const double*",
        right_offsets: u64 as "const u32*",
        right_columns: u64 as "const u32*",
        right_values: u64 as "const double*",
    }
}

arguments! {
    /// For loops.cuh.
    LoopLaunch as "Launch" {
        first_item: u64 as "u64",
        end_of_items: u64 as "u64",
        number: u64 as "u64",
    } then {
        fields: "u64" [N_WORDS],
    }
}

arguments! {
    /// For contract.cu.
    TileLaunch as "Launch" {
        other_rows: u64 as "const Real*",
        input: u64 as "const Real*",
        output: u64 as "Real*",
        n_tiles: u64 as "u64",
        /// Between the directions of a gradient or a divergence.
        direction_stride: u64 as "u64",
    }
}

arguments! {
    /// For contract_any.cu.
    SweepLaunch as "Launch" {
        matrix: u64 as "const Real*",
        input: u64 as "const Real*",
        output: u64 as "Real*",
        /// Of the results; below 2^32.
        count: u64 as "u64",
        rows: u64 as "u64",
        columns: u64 as "u64",
        inner: u64 as "u64",
        /// Whether to add to the output.
        add: u64 as "u64",
    }
}
