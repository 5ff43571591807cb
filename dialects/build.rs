//! Builds the TableGen dialects through the root `CMakeLists.txt`.

use std::{env, process::Command};

fn main() {
    println!("cargo:rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    for input in ["../CMakeLists.txt", "ods", "cpp"] {
        println!("cargo:rerun-if-changed={input}");
    }
    let prefix = env::var("MLIR_SYS_220_PREFIX").ok().or_else(prefix_on_path).unwrap_or_default();
    let installed = cmake::Config::new("..").generator("Ninja").define("MLIR_PREFIX", prefix).build();
    println!("cargo:rustc-link-search=native={}", installed.join("lib").display());
    println!("cargo:rustc-link-lib=static=kdrv_dialects");
}

/// Where mlir-sys looks when the variable is not set.
fn prefix_on_path() -> Option<String> {
    let output = Command::new("llvm-config").arg("--prefix").output().ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim().into())
}
