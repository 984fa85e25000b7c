//! Bodies that their supports leave free, or nearly so.

mod balance;
mod free;
mod search;

pub use self::balance::Balance;
pub use self::free::{FreeMotions, Freedom};
pub use self::search::{EXPECTED, expect_motions, free_motions};
