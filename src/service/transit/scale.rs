//! Weighs a message's decoded form from its bytes as they come, without keeping any.
//!
//! Two bytes can stand for an empty struct of hundreds, so the length alone says little. Only keys
//! and lengths are read: a chunk or a list of numbers is stepped over at once.

use super::MAX_DECODED_BYTES;
use super::schema::{Field, MessageKind};
use crate::error::{Error, Result, invalid};

/// What the next varint is.
#[derive(Clone, Copy)]
enum NextVarint {
    Key,
    Value,
    Length(Field),
}

pub struct Scale {
    request: &'static MessageKind,
    /// The messages that the next byte is in, outermost first, and where each ends.
    open: Vec<(&'static MessageKind, usize)>,
    position: usize,
    /// The bytes before this position are stepped over.
    resume_at: usize,
    expected: NextVarint,
    varint: u64,
    shift: u32,
    weight: usize,
}

fn malformed() -> Error {
    invalid!("the request cannot be decoded: it is not protobuf of this method's type")
}

impl Scale {
    pub(super) fn new(request: &'static MessageKind) -> Self {
        Self {
            request,
            open: Vec::new(),
            position: 0,
            resume_at: 0,
            expected: NextVarint::Key,
            varint: 0,
            shift: 0,
            weight: 0,
        }
    }

    pub fn begin(&mut self, length: usize) {
        let mut open = std::mem::take(&mut self.open);
        open.clear();
        open.push((self.request, length));
        *self = Self { open, weight: length, ..Self::new(self.request) };
    }

    /// Takes the message's next bytes, and returns its weight so far.
    pub fn add(&mut self, bytes: &[u8]) -> Result<usize> {
        let start = self.position;
        self.position = self.resume_at.max(start);
        while let Some(&byte) = bytes.get(self.position - start) {
            self.position += 1;
            self.varint |= u64::from(byte & 0x7f).checked_shl(self.shift).ok_or_else(malformed)?;
            self.shift += 7;
            if byte < 0x80 {
                self.shift = 0;
                let varint = std::mem::take(&mut self.varint);
                self.expected = self.take(varint)?;
            }
        }
        self.resume_at = self.position;
        self.position = start + bytes.len();
        if self.weight > MAX_DECODED_BYTES {
            return Err(Error::TooLarge(format!(
                "the request has so many parts that it would take more than the {MAX_DECODED_BYTES} bytes allowed once decoded"
            )));
        }
        Ok(self.weight)
    }

    fn take(&mut self, varint: u64) -> Result<NextVarint> {
        match self.expected {
            NextVarint::Value => (),
            NextVarint::Key => {
                while self.open.pop_if(|&mut (_, end)| end < self.position).is_some() {}
                let field = self.open.last().ok_or_else(malformed)?.0.field(varint >> 3);
                self.weight += field.bytes_each;
                // The wire types. A group's fields are weighed as its message's, which is too much.
                match varint & 7 {
                    0 => return Ok(NextVarint::Value),
                    1 => self.position += 8,
                    2 => return Ok(NextVarint::Length(field)),
                    3 | 4 => (),
                    5 => self.position += 4,
                    _ => return Err(malformed()),
                }
            }
            NextVarint::Length(field) => {
                let length = u32::try_from(varint).map_err(|_| malformed())? as usize;
                self.require_within(self.position + length)?;
                self.weight += field.bytes_per_byte * length;
                match field.message {
                    Some(kind) => self.open.push((kind, self.position + length)),
                    None => self.position += length,
                }
            }
        }
        self.require_within(self.position)?;
        Ok(NextVarint::Key)
    }

    /// The decoder would read a field that runs past its message before it complained.
    fn require_within(&self, position: usize) -> Result<()> {
        self.open.last().filter(|&&(_, end)| position <= end).map(drop).ok_or_else(malformed)
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::service::proto::{self, compute_request::Step};
    use crate::service::transit::Rpc;

    /// The weight, which does not depend on where the frames end.
    fn weigh(method: &str, bytes: &[u8]) -> Result<usize> {
        let method = Rpc::at(&format!("/sumfac.v1.SumfacService/{method}")).unwrap();
        let mut scale = Scale::new(method.request);
        let weights = [bytes.len(), 1, 7].map(|frame| {
            scale.begin(bytes.len());
            bytes.chunks(frame).try_fold(0, |_, frame| scale.add(frame))
        });
        assert!(weights.iter().all(|weight| weight.as_ref().ok() == weights[0].as_ref().ok()));
        weights[0].clone()
    }

    #[test]
    fn a_message_weighs_a_little_more_than_its_decoded_form() {
        let assert_weighs = |method, bytes: Vec<u8>, decoded: usize| {
            let weight = weigh(method, &bytes).unwrap();
            assert!((decoded..4 * decoded).contains(&weight), "{method}: {weight} for {decoded}");
        };
        let chunk = proto::ComputeRequest { chunk: vec![0x12; 9000].into(), ..Default::default() };
        assert_weighs("Compute", chunk.encode_to_vec(), 9000);
        let array = proto::CreateArrayRequest { values: vec![0.1; 1000], ..Default::default() };
        assert_weighs("CreateArray", array.encode_to_vec(), 8000);
        let mesh = proto::BoxMesh { cells: vec![1; 1000], ..Default::default() };
        assert_weighs("CreateSetup", proto::CreateSetupRequest::new(mesh, 1).encode_to_vec(), 4000);

        let boundary = vec![proto::BoundaryTerm::default(); 1000];
        let decoded = size_of_val(&boundary[..]);
        let load = Some(proto::Load { boundary, ..Default::default() });
        let step = Some(Step::Solve(proto::SolveStep { load, ..Default::default() }));
        assert_weighs(
            "Compute",
            proto::ComputeRequest { step, ..Default::default() }.encode_to_vec(),
            decoded,
        );

        let coefficients = (0..1000).map(|k| (k.to_string(), Default::default())).collect();
        let update = proto::UpdateOperatorRequest { coefficients, ..Default::default() };
        assert_weighs(
            "UpdateOperator",
            update.encode_to_vec(),
            1000 * size_of::<(String, proto::Coefficient)>(),
        );
    }

    #[test]
    fn unknown_fields_pass_and_fields_that_overrun_do_not() {
        let unknown = [0xf8, 0x07, 1, 0xfa, 0x07, 2, 0xff, 0xff, 0xfb, 0x07, 0xfc, 0x07];
        proto::CreateOperatorRequest::decode(&unknown[..]).unwrap();
        assert_eq!(weigh("CreateOperator", &unknown).unwrap(), unknown.len());
        // A boundary term of two bytes, with a name of three.
        let overrun = [0x4a, 2, 0x0a, 3, b'a', b'b', b'c'];
        for bytes in [&overrun[..], &[0x0a, 9, 0], &[0xff; 12], &[0x0f]] {
            assert!(matches!(weigh("CreateOperator", bytes), Err(Error::Invalid(_))), "{bytes:?}");
        }
    }
}
