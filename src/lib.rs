//! A gRPC service for matrix-free, high-order finite element operators on a GPU.
//!
//! Each module uses only those after it in this list; `docs/architecture.md` tells how they fit.

pub mod backend;
pub mod cli;
pub mod client;
pub mod element;
mod error;
pub mod form;
pub mod formats;
pub mod mesh;
pub mod operator;
pub mod physics;
pub mod service;
pub mod session;
pub mod solver;
pub mod space;
pub mod study;

pub use error::{Error, Result};
