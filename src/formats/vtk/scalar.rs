//! The number types of VTK's arrays.

use rayon::prelude::*;

use crate::error::{Result, invalid, quoted};
use crate::formats::unsigned;

#[derive(Clone, Copy)]
pub(super) enum NumberType {
    Signed(usize),
    Unsigned(usize),
    Single,
    Double,
}

impl NumberType {
    /// Takes the names of both formats.
    pub fn named(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        Ok(match lower.strip_prefix("vtktype").unwrap_or(&lower) {
            "int8" | "char" | "signed_char" => Self::Signed(1),
            "int16" | "short" => Self::Signed(2),
            "int32" | "int" | "vtkidtype" => Self::Signed(4),
            "int64" | "long" => Self::Signed(8),
            "uint8" | "unsigned_char" => Self::Unsigned(1),
            "uint16" | "unsigned_short" => Self::Unsigned(2),
            "uint32" | "unsigned_int" => Self::Unsigned(4),
            "uint64" | "unsigned_long" => Self::Unsigned(8),
            "float32" | "float" => Self::Single,
            "float64" | "double" => Self::Double,
            _ => return Err(invalid!("{} is not a type of number", quoted(name))),
        })
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Signed(_) | Self::Unsigned(_))
    }

    pub fn width(self) -> usize {
        match self {
            Self::Signed(width) | Self::Unsigned(width) => width,
            Self::Single => 4,
            Self::Double => 8,
        }
    }

    pub fn decode(self, bytes: &[u8], is_big_endian: bool) -> Vec<f64> {
        let spare_bits = 64 - 8 * self.width();
        let value = |bits: u64| match self {
            Self::Signed(_) => ((bits << spare_bits) as i64 >> spare_bits) as f64,
            Self::Unsigned(_) => bits as f64,
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits),
        };
        bytes
            .par_chunks_exact(self.width())
            .map(|bytes| value(unsigned(bytes, is_big_endian)))
            .collect()
    }
}
