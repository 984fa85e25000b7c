//! The service as its clients see it, on the back end that `SUMFAC_BACKEND` picks.

mod access;
mod algebra;
mod arrays;
mod bad_input;
mod coefficients;
mod command_line;
mod constraints;
mod contractions;
mod faults;
mod forms;
mod geometry;
mod limits;
mod load;
mod multigrid;
mod nvrtc;
mod observability;
mod operators;
mod points;
mod problem_files;
mod problems;
mod random_requests;
mod sessions;
mod sizes;
mod solvers;
mod streams;
mod support;
