//! A session's objects for callers who only look, and so do not wait for a turn.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Object;
use crate::error::{Error, Result, invalid, quoted};
use crate::space::Array;

#[derive(Default)]
pub struct Catalogue {
    objects: Mutex<BTreeMap<String, Object>>,
    /// The last description of each object that running work may have locked.
    descriptions: Mutex<BTreeMap<String, Box<dyn Any + Send>>>,
}

impl Catalogue {
    pub(super) fn insert(&self, id: &str, object: Object) {
        self.objects.lock().insert(id.to_owned(), object);
    }

    pub(super) fn remove(&self, id: &str) {
        self.objects.lock().remove(id);
        self.descriptions.lock().remove(id);
    }

    pub(super) fn clear(&self) {
        self.objects.lock().clear();
        self.descriptions.lock().clear();
    }

    pub fn array(&self, id: &str) -> Result<Arc<Array>> {
        match self.objects.lock().get(id) {
            Some(Object::Array(array)) => Ok(array.clone()),
            Some(_) => Err(invalid!("{id} is no array")),
            None => Err(Error::NotFound(format!("the session has no array {}", quoted(id)).into())),
        }
    }

    /// No object is made or deleted meanwhile, so `look` must not wait for one's lock.
    pub fn for_each(&self, mut look: impl FnMut(&str, &Object)) {
        self.objects.lock().iter().for_each(|(id, object)| look(id, object));
    }

    /// Describes an object as it is, or as it last was if work has it locked.
    pub fn describe<T, D: Clone + Send + 'static>(
        &self,
        id: &str,
        object: &Mutex<T>,
        describe: impl FnOnce(&T) -> D,
    ) -> Option<D> {
        let mut descriptions = self.descriptions.lock();
        if let Some(object) = object.try_lock() {
            descriptions.insert(id.to_owned(), Box::new(describe(&object)));
        }
        descriptions.get(id)?.downcast_ref().cloned()
    }
}
