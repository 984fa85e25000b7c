//! Mesh files, grids and result writers, without a server.

mod checks;
mod known_answers;
mod poisson;
mod sampling;
