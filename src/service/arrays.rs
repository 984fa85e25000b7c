//! Arrays between their forms on the wire and on the device.

use std::sync::Arc;

use super::proto;
use crate::backend::{Buffer, ElementType, Queue};
use crate::error::{Result, invalid, require};
use crate::session::{Object, Objects};
use crate::space::Array;

impl From<ElementType> for proto::ElementType {
    fn from(element: ElementType) -> Self {
        match element {
            ElementType::F64 => Self::Float64,
            ElementType::F32 => Self::Float32,
            ElementType::U32 => Self::Uint32,
            ElementType::Byte => Self::Byte,
        }
    }
}

/// Reads an enum field, where prost would take a number that it does not know as the default.
pub fn known<E: TryFrom<i32>>(field: &str, number: i32) -> Result<E> {
    E::try_from(number)
        .map_err(|_| invalid!("{field} is {number}, which this server does not know"))
}

/// The type that a field names, if it names one.
pub fn element_type(field: &str, number: i32) -> Result<Option<ElementType>> {
    Ok(match known(field, number)? {
        proto::ElementType::Unspecified => None,
        proto::ElementType::Float64 => Some(ElementType::F64),
        proto::ElementType::Float32 => Some(ElementType::F32),
        proto::ElementType::Uint32 => Some(ElementType::U32),
        proto::ElementType::Byte => Some(ElementType::Byte),
    })
}

/// Numbers as the bytes of a type, which must be able to hold them.
pub fn encode(values: &[f64], element: ElementType) -> Result<Vec<u8>> {
    let fits = |value: f64| match element {
        ElementType::F64 => true,
        ElementType::F32 => !value.is_finite() || (value as f32).is_finite(),
        ElementType::U32 => f64::from(value as u32) == value,
        ElementType::Byte => f64::from(value as u8) == value,
    };
    if let Some(index) = values.iter().position(|&value| !fits(value)) {
        return Err(invalid!("values[{index}] is {}, which {element} cannot hold", values[index]));
    }
    Ok(match element {
        ElementType::F64 => bytemuck::cast_slice(values).to_vec(),
        ElementType::Byte => values.iter().map(|&value| value as u8).collect(),
        ElementType::F32 => values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect(),
        ElementType::U32 => values.iter().flat_map(|&value| (value as u32).to_le_bytes()).collect(),
    })
}

/// The whole entries in some bytes, which need not be aligned.
pub fn decode(bytes: &[u8], element: ElementType) -> Vec<f64> {
    let words = bytes.as_chunks::<4>().0.iter();
    match element {
        ElementType::F64 => {
            bytes.as_chunks().0.iter().map(|&word| f64::from_le_bytes(word)).collect()
        }
        ElementType::Byte => bytes.iter().copied().map(f64::from).collect(),
        ElementType::F32 => words.map(|&word| f32::from_le_bytes(word).into()).collect(),
        ElementType::U32 => words.map(|&word| u32::from_le_bytes(word).into()).collect(),
    }
}

pub fn describe(id: &str, array: &Array) -> proto::ArrayInfo {
    let r#type = proto::ElementType::from(array.element()).into();
    proto::ArrayInfo { id: id.to_owned(), length: array.length() as u64, r#type }
}

pub fn create(
    queue: &Queue,
    objects: &Objects,
    request: &proto::CreateArrayRequest,
) -> Result<Object> {
    let element = element_type("type", request.r#type)?.unwrap_or(ElementType::F64);
    let length = match (request.values.len(), request.length as usize, request.setup.as_str()) {
        (0, 0, "") => return Err(invalid!("give one of values, length and setup")),
        (0, 0, setup) => objects.setup(setup)?.layout.n_entries(),
        (length, 0, "") | (0, length, "") => length,
        _ => return Err(invalid!("give only one of values, length and setup")),
    };
    let buffer = queue.zeros(length, element)?;
    queue.write(&buffer, 0, &encode(&request.values, element)?)?;
    let array = Array::new(buffer);
    array.set_space(objects.setup(&request.setup).ok().map(|setup| setup.space.clone()));
    Ok(Object::Array(array))
}

/// Reads the fields that hold numbers inline or name a resident array.
#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub queue: &'a Queue,
    pub objects: &'a Objects,
}

/// A `Reals` or an `Indices`.
pub trait Numbers: Default {
    type Value: Clone;

    fn parts(&self) -> (&[Self::Value], &str);

    fn download(queue: &Queue, buffer: &Buffer) -> Result<Vec<Self::Value>>;
}

impl Numbers for proto::Reals {
    type Value = f64;

    fn parts(&self) -> (&[f64], &str) {
        (&self.values, &self.array)
    }

    fn download(queue: &Queue, buffer: &Buffer) -> Result<Vec<f64>> {
        match buffer.element() {
            ElementType::F64 => queue.download(buffer),
            ElementType::F32 => {
                Ok(queue.download::<f32>(buffer)?.into_iter().map(f64::from).collect())
            }
            other => other.require_real("the array").map(|()| Vec::new()),
        }
    }
}

impl Numbers for proto::Indices {
    type Value = u32;

    fn parts(&self) -> (&[u32], &str) {
        (&self.values, &self.array)
    }

    fn download(queue: &Queue, buffer: &Buffer) -> Result<Vec<u32>> {
        let element = buffer.element();
        require!(element == ElementType::U32, "the array holds {element}; it must hold uint32");
        queue.download(buffer)
    }
}

impl<'a> Resolver<'a> {
    fn resident(self, field: &str, numbers: &impl Numbers) -> Result<Option<&'a Arc<Array>>> {
        let (values, id) = numbers.parts();
        require!(
            values.is_empty() || id.is_empty(),
            "{field} has both values and an array; give one"
        );
        (!id.is_empty())
            .then(|| self.objects.array(id).map_err(|error| error.in_field(field)))
            .transpose()
    }

    pub fn length(self, field: &str, numbers: &Option<impl Numbers>) -> Result<usize> {
        let Some(numbers) = numbers else { return Ok(0) };
        Ok(self.resident(field, numbers)?.map_or(numbers.parts().0.len(), |array| array.length()))
    }

    /// A copy on the host, which no later upload can change.
    pub fn on_host<N: Numbers>(self, field: &str, numbers: &Option<N>) -> Result<Vec<N::Value>> {
        let Some(numbers) = numbers else { return Ok(Vec::new()) };
        match self.resident(field, numbers)? {
            Some(array) => {
                N::download(self.queue, &array.read()).map_err(|error| error.in_field(field))
            }
            None => Ok(numbers.parts().0.to_vec()),
        }
    }

    /// The resident array itself, or a new one with the inline values.
    pub fn on_device(self, field: &str, reals: &proto::Reals) -> Result<Arc<Array>> {
        match self.resident(field, reals)? {
            Some(array) => Ok(array.clone()),
            None => Ok(Array::new(self.queue.upload(&reals.values)?)),
        }
    }
}
