//! Mesh files, meshes and result writers, without a server.

mod checks;
mod containers;
mod damaged;
mod decks;
mod dialects;
mod known_answers;
mod large;
mod numbering;
mod poisson;
mod refinement;
mod refusals;
mod results;
mod sampling;
mod shapes;
mod supports;
mod tangled;
mod unread;
mod writing;
