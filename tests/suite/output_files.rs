//! Files that the commands replace, or must leave alone.
