//! Builds the TableGen dialects through the root `CMakeLists.txt`.

use std::env;

fn main() {
    println!("cargo:rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    for input in ["../CMakeLists.txt", "ods", "cpp"] {
        println!("cargo:rerun-if-changed={input}");
    }
    let prefix = env::var("MLIR_SYS_220_PREFIX").unwrap_or_else(|_| "/usr/lib/llvm-22".into());
    let installed = cmake::Config::new("..").generator("Ninja").define("MLIR_PREFIX", prefix).build();
    println!("cargo:rustc-link-search=native={}", installed.join("lib").display());
    println!("cargo:rustc-link-lib=static=kdrv_dialects");
}
