//! Solves whose verdict is easily fooled.
