//! Supports on seams, edges, points and moved nodes.
