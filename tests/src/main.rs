//! The one Rust test binary of the workspace.

mod cli;
mod fixtures;
mod harness;
mod language;
mod library;
mod runtime;
mod support;
mod verifier;
