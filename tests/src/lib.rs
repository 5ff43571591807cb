//! The one Rust test binary of the workspace.
