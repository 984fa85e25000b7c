//! What a solver has chosen, for its summary.

use std::fmt;

use super::krylov::Method;

#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub method: Option<Method>,
    pub preconditioner: &'static str,
    /// The length of a vector on each level, finest first.
    pub level_sizes: Vec<usize>,
    pub is_factorised: bool,
    pub is_double: bool,
    pub is_slender: bool,
    pub is_for_modes: bool,
}

impl fmt::Display for Choices {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let method = match self.method {
            _ if self.is_for_modes => "LOBPCG",
            None => return f.write_str("no linear solve was needed"),
            Some(Method::Cg) => "CG",
            Some(Method::Minres) => "MINRES",
            Some(Method::Gmres) => "GMRES",
        };
        match (self.level_sizes.len(), self.is_factorised) {
            (1, true) => write!(f, "{method} with a sparse factorisation")?,
            (1, false) => write!(f, "{method} with {}", self.preconditioner)?,
            (count, _) => write!(f, "{method} with multigrid of {count} levels")?,
        }
        if self.is_double {
            f.write_str(" in double precision")?;
        }
        if self.is_slender {
            f.write_str(", for a slender body")?;
        }
        Ok(())
    }
}
