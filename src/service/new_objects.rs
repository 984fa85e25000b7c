//! The objects that one call leaves in a session: all of them, or none.

use std::sync::Arc;

use super::{MAX_MESSAGE_BYTES, arrays, meshes, proto, setups};
use crate::backend::{Buffer, Charged};
use crate::error::{Error, Result};
use crate::mesh::Mesh;
use crate::operator::Setup;
use crate::session::{Object, Objects, Retry};
use crate::space::Array;

/// Dropping it deletes them, unless they have been kept. What is added twice has one id.
pub struct NewObjects<'a> {
    objects: &'a mut Objects,
    /// Each with the address of what it holds.
    made: Vec<(usize, String)>,
}

impl<'a> NewObjects<'a> {
    pub fn new(objects: &'a mut Objects) -> Self {
        Self { objects, made: Vec::new() }
    }

    fn add<T>(&mut self, held: &Arc<T>, object: Object) -> Result<String> {
        let address = Arc::as_ptr(held).addr();
        if let Some((_, id)) = self.made.iter().find(|made| made.0 == address) {
            return Ok(id.clone());
        }
        let id = self.objects.create(Retry::default(), |_| Ok(object))?;
        self.made.push((address, id.clone()));
        Ok(id)
    }

    pub fn mesh(&mut self, mesh: &Arc<Charged<Mesh>>) -> Result<proto::MeshInfo> {
        Ok(meshes::describe(&self.add(mesh, Object::Mesh(mesh.clone()))?, mesh))
    }

    pub fn setup(&mut self, setup: &Arc<Setup>) -> Result<proto::SetupInfo> {
        Ok(setups::describe(&self.add(setup, Object::Setup(setup.clone()))?, setup))
    }

    /// With a set-up, it is a vector of that.
    pub fn array(
        &mut self,
        values: &Arc<Buffer>,
        setup: Option<&Setup>,
    ) -> Result<proto::ArrayInfo> {
        let array = Array::new(values.clone());
        array.set_space(setup.map(|setup| setup.space.clone()));
        Ok(arrays::describe(&self.add(values, Object::Array(array.clone()))?, &array))
    }

    /// They stay if the reply that names them fits in a message.
    pub fn keep_for<M: prost::Message>(mut self, reply: M) -> Result<M> {
        if reply.encoded_len() + 64 > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge(
                "the results do not fit in one message; ask for fewer".into(),
            ));
        }
        self.made.clear();
        Ok(reply)
    }
}

impl Drop for NewObjects<'_> {
    fn drop(&mut self) {
        self.made.iter().rev().for_each(|(_, id)| drop(self.objects.delete(id)));
    }
}
