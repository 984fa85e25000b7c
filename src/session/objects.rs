//! The arrays, set-ups and operators of one session, by id.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{Budget, Budgets, Reservation};
use crate::error::{Error, Result, invalid, quoted, require};
use crate::operator::{Array, Operator, Setup};

pub type SharedOperator = Arc<Mutex<Operator>>;

#[derive(Clone)]
pub enum Object {
    Array(Arc<Array>),
    Setup(Arc<Setup>),
    /// With the id of its set-up.
    Operator(SharedOperator, String),
}

impl Object {
    fn kind(&self) -> &'static str {
        match self {
            Self::Array(_) => "array",
            Self::Setup(_) => "setup",
            Self::Operator(..) => "operator",
        }
    }

    /// What its graph, tables and handles take on the host, at a generous guess.
    fn host_bytes(&self) -> u128 {
        match self {
            Self::Array(_) => 512,
            Self::Setup(_) => 16 << 10,
            Self::Operator(..) => 1 << 20,
        }
    }
}

struct Entry {
    object: Object,
    request_id: String,
    _reservations: [Reservation; 2],
}

pub struct Objects {
    entries: BTreeMap<String, Entry>,
    /// From a create's request id to the id of what it made.
    requests: HashMap<String, String>,
    created: u64,
    count: Budgets,
    host_bytes: Budgets,
}

impl Objects {
    pub(super) fn new(max_objects: u64, host_bytes: Budgets) -> Self {
        let count = Budgets(vec![Budget::new("objects in a session", max_objects)]);
        Self { entries: BTreeMap::new(), requests: HashMap::new(), created: 0, count, host_bytes }
    }

    /// Makes an object and returns its id, unless an earlier try with this request id made it.
    pub fn create(
        &mut self,
        request_id: &str,
        make: impl FnOnce(&Self) -> Result<Object>,
    ) -> Result<String> {
        require!(
            request_id.len() <= 128,
            "request_id has {} bytes; allowed are 128",
            request_id.len()
        );
        if let Some(id) = self.requests.get(request_id) {
            return Ok(id.clone());
        }
        let place = self.count.reserve(1)?;
        let object = make(self)?;
        let _reservations = [place, self.host_bytes.reserve(object.host_bytes())?];
        self.created += 1;
        let id = format!("{}-{}", object.kind(), self.created);
        if !request_id.is_empty() {
            self.requests.insert(request_id.to_owned(), id.clone());
        }
        self.entries
            .insert(id.clone(), Entry { object, request_id: request_id.to_owned(), _reservations });
        Ok(id)
    }

    pub fn delete(&mut self, id: &str) -> Result<()> {
        let entry = self.entries.remove(id).ok_or_else(|| not_found("object", id))?;
        self.requests.remove(&entry.request_id);
        Ok(())
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.requests.clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Object)> {
        self.entries.iter().map(|(id, entry)| (id.as_str(), &entry.object))
    }

    pub fn array(&self, id: &str) -> Result<&Arc<Array>> {
        self.get(
            "array",
            id,
            |object| if let Object::Array(array) = object { Some(array) } else { None },
        )
    }

    pub fn setup(&self, id: &str) -> Result<&Arc<Setup>> {
        self.get(
            "setup",
            id,
            |object| if let Object::Setup(setup) = object { Some(setup) } else { None },
        )
    }

    /// With the id of its set-up.
    pub fn operator(&self, id: &str) -> Result<(&SharedOperator, &str)> {
        self.get("operator", id, |object| match object {
            Object::Operator(operator, setup) => Some((operator, setup.as_str())),
            _ => None,
        })
    }

    fn get<'a, T>(
        &'a self,
        kind: &str,
        id: &str,
        pick: impl FnOnce(&'a Object) -> Option<T>,
    ) -> Result<T> {
        require!(!id.is_empty(), "the id of the {kind} is missing");
        let entry = self.entries.get(id).ok_or_else(|| not_found(kind, id))?;
        pick(&entry.object).ok_or_else(|| invalid!("{id} is no {kind}"))
    }
}

fn not_found(kind: &str, id: &str) -> Error {
    Error::NotFound(format!("the session has no {kind} {}", quoted(id)))
}
