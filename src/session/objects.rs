//! The objects of one session, by id.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use uuid::Uuid;

use super::Catalogue;
use crate::backend::{Budget, Budgets, Charged, Queue, Reservation};
use crate::error::{Error, Result, invalid, quoted, require};
use crate::mesh::Mesh;
use crate::operator::{Operator, Setup};
use crate::solver::Solver;
use crate::space::Array;

pub type SharedOperator = Arc<Mutex<Operator>>;

#[derive(Clone)]
pub enum Object {
    Array(Arc<Array>),
    Mesh(Arc<Charged<Mesh>>),
    Setup(Arc<Setup>),
    Solver(Arc<Mutex<Solver>>),
    /// With the id of its set-up.
    Operator(SharedOperator, String),
}

impl Object {
    fn kind(&self) -> &'static str {
        match self {
            Self::Array(_) => "array",
            Self::Mesh(_) => "mesh",
            Self::Solver(_) => "solver",
            Self::Setup(_) => "setup",
            Self::Operator(..) => "operator",
        }
    }

    /// What its graph, tables and handles take on the host, at a generous guess.
    fn host_bytes(&self) -> u128 {
        match self {
            Self::Array(_) => 512,
            Self::Mesh(_) | Self::Setup(_) => 16 << 10,
            Self::Solver(_) => 4 << 20,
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
    /// From a create's request id to its digest and the id of what it made.
    requests: HashMap<String, (u64, String)>,
    created: u64,
    /// Ends every id, so that none names an object of another session, server or run.
    tag: u64,
    catalogue: Arc<Catalogue>,
    count: Budgets,
    queue: Queue,
}

/// What tells a repeated create from a new one.
#[derive(Default)]
pub struct Retry {
    pub request_id: String,
    /// Of the whole request.
    pub digest: u64,
}

impl Objects {
    pub fn new(max_objects: u64, queue: Queue, catalogue: Arc<Catalogue>) -> Self {
        let count = Budgets(vec![Budget::new("objects in a session", max_objects)]);
        // Each half has a few fixed bits, in different places.
        let (high, low) = Uuid::new_v4().as_u64_pair();
        Self {
            entries: BTreeMap::new(),
            requests: HashMap::new(),
            created: 0,
            tag: high ^ low,
            catalogue,
            count,
            queue,
        }
    }

    /// Makes an object and returns its id, unless an earlier try with this request id made it.
    pub fn create(
        &mut self,
        Retry { request_id, digest }: Retry,
        make: impl FnOnce(&Self) -> Result<Object>,
    ) -> Result<String> {
        require!(
            request_id.len() <= 128,
            "request_id has {} bytes; allowed are 128",
            request_id.len()
        );
        if let Some((earlier, id)) = self.requests.get(&request_id) {
            require!(
                *earlier == digest,
                "request_id has been used for a different request, which made {id}"
            );
            return Ok(id.clone());
        }
        let entry = self.new_entry(make)?;
        self.created += 1;
        let id = format!("{}-{}-{:016x}", entry.object.kind(), self.created, self.tag);
        if !request_id.is_empty() {
            self.requests.insert(request_id.clone(), (digest, id.clone()));
        }
        self.insert(&id, Entry { request_id, ..entry });
        Ok(id)
    }

    /// Makes an object under an id of the client's, which none of the server's own can equal.
    pub fn create_named(&mut self, id: &str, make: impl FnOnce() -> Result<Object>) -> Result<()> {
        let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        require!(
            id.starts_with("named-") && id.len() <= 64 && is_plain,
            "the new id is {}; allowed are \"named-\" and up to 58 letters, digits and hyphens",
            quoted(id)
        );
        let entry = self.new_entry(|_| make())?;
        self.insert(id, entry);
        Ok(())
    }

    fn new_entry(&self, make: impl FnOnce(&Self) -> Result<Object>) -> Result<Entry> {
        let place = self.count.reserve(1)?;
        let object = make(self)?;
        // Nobody would learn of it.
        self.queue.check_wanted()?;
        let _reservations = [place, self.queue.host_bytes.reserve(object.host_bytes())?];
        Ok(Entry { object, request_id: String::new(), _reservations })
    }

    fn insert(&mut self, id: &str, entry: Entry) {
        self.catalogue.insert(id, entry.object.clone());
        self.entries.insert(id.into(), entry);
    }

    pub fn delete(&mut self, id: &str) -> Result<()> {
        let entry = self.entries.remove(id).ok_or_else(|| not_found("object", id))?;
        self.catalogue.remove(id);
        self.requests.remove(&entry.request_id);
        Ok(())
    }

    pub(super) fn clear(&mut self) {
        self.catalogue.clear();
        self.entries.clear();
        self.requests.clear();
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

    pub fn mesh(&self, id: &str) -> Result<&Arc<Charged<Mesh>>> {
        self.get(
            "mesh",
            id,
            |object| if let Object::Mesh(mesh) = object { Some(mesh) } else { None },
        )
    }

    pub fn solver(&self, id: &str) -> Result<&Arc<Mutex<Solver>>> {
        self.get("solver", id, |object| {
            if let Object::Solver(solver) = object { Some(solver) } else { None }
        })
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
    Error::NotFound(format!("the session has no {kind} {}", quoted(id)).into())
}
