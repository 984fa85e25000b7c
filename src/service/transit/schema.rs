//! The service's methods, and what each field of their requests takes in memory once decoded.

use std::collections::HashMap;
use std::sync::LazyLock;

use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorSet};

use crate::service::proto::DESCRIPTORS;

pub struct Rpc {
    pub name: String,
    pub takes_stream: bool,
    pub(super) request: &'static MessageKind,
}

impl Rpc {
    pub fn at(path: &str) -> Option<&'static Self> {
        static METHODS: LazyLock<HashMap<String, Rpc>> = LazyLock::new(methods);
        METHODS.get(path)
    }
}

/// A kind of message.
pub(super) struct MessageKind {
    /// By their numbers.
    fields: Vec<Field>,
    /// Of its struct, or more.
    bytes: usize,
}

impl MessageKind {
    /// An unknown field is skipped, and takes nothing.
    pub fn field(&self, number: u64) -> Field {
        self.fields.get(number as usize).copied().unwrap_or_default()
    }
}

/// What a field takes beyond its length on the wire.
#[derive(Clone, Copy, Default)]
pub(super) struct Field {
    /// For each time that it occurs.
    pub bytes_each: usize,
    /// For each byte of a packed list, which may be a whole number.
    pub bytes_per_byte: usize,
    pub message: Option<&'static MessageKind>,
}

/// The messages by their full names, and the kinds that are done.
#[derive(Default)]
struct Messages<'a> {
    described: HashMap<String, &'a DescriptorProto>,
    kinds: HashMap<&'a str, &'static MessageKind>,
}

impl<'a> Messages<'a> {
    fn add(&mut self, scope: &str, messages: &'a [DescriptorProto]) {
        for message in messages {
            let name = format!("{scope}.{}", message.name());
            self.add(&name, &message.nested_type);
            self.described.insert(name, message);
        }
    }

    /// No message contains itself.
    fn kind(&mut self, name: &'a str) -> &'static MessageKind {
        if let Some(kind) = self.kinds.get(name) {
            return kind;
        }
        let mut kind = MessageKind { fields: Vec::new(), bytes: 0 };
        for described in &self.described[name].field {
            let (field, bytes) = self.field(described);
            let number = described.number() as usize;
            kind.fields.resize(kind.fields.len().max(number + 1), Field::default());
            kind.fields[number] = field;
            kind.bytes += bytes;
        }
        self.kinds.entry(name).or_insert(Box::leak(Box::new(kind)))
    }

    /// With the bytes that it takes in its message's struct.
    fn field(&mut self, field: &'a FieldDescriptorProto) -> (Field, usize) {
        const HANDLE_BYTES: usize = size_of::<bytes::Bytes>();
        let message = (field.r#type() == Type::Message).then(|| self.kind(field.type_name()));
        let (bytes, bytes_per_byte) = match field.r#type() {
            Type::Message => (message.map_or(0, |kind| kind.bytes), 0),
            Type::String | Type::Bytes => (HANDLE_BYTES, 0),
            Type::Int64 | Type::Uint64 | Type::Sint64 => (8, 7),
            Type::Int32 | Type::Uint32 | Type::Sint32 | Type::Enum => (4, 3),
            _ => (8, 0),
        };
        if field.label() == Label::Repeated {
            // Lists grow by doubling, and a map's nodes are about half full.
            (Field { bytes_each: 2 * bytes, bytes_per_byte, message }, HANDLE_BYTES)
        } else {
            (Field { message, ..Field::default() }, bytes.next_multiple_of(8))
        }
    }
}

fn methods() -> HashMap<String, Rpc> {
    let files = FileDescriptorSet::decode(DESCRIPTORS).expect("the descriptors are valid").file;
    let mut messages = Messages::default();
    for file in &files {
        messages.add(&format!(".{}", file.package()), &file.message_type);
    }
    let mut methods = HashMap::new();
    for file in &files {
        for service in &file.service {
            for method in &service.method {
                let path = format!("/{}.{}/{}", file.package(), service.name(), method.name());
                let request = messages.kind(method.input_type());
                let takes_stream = method.client_streaming();
                methods.insert(path, Rpc { name: method.name().into(), takes_stream, request });
            }
        }
    }
    methods
}
