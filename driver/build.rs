//! Names this build of the compiler by its sources, so that no other build takes its code from the cache.

use std::{fs, io, path::Path};

use sha2::{Digest, Sha256};

const INPUTS: &[&str] =
    &["src", "../dialects/cpp", "../dialects/ods", "../dialects/src", "../passes/src", "../runtime/src"];

fn main() -> io::Result<()> {
    let mut hash = Sha256::new();
    for input in INPUTS {
        println!("cargo:rerun-if-changed={input}");
        absorb(&mut hash, Path::new(input))?;
    }
    println!("cargo:rustc-env=KDRV_SOURCES={:x}", hash.finalize());
    Ok(())
}

fn absorb(hash: &mut Sha256, path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        hash.update(fs::read(path)?);
        return Ok(());
    }
    let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| absorb(hash, child))
}
