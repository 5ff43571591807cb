//! Declares two tests for each file below `fixtures/`.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

fn main() -> io::Result<()> {
    println!("cargo:rerun-if-changed=fixtures");
    let mut declarations = Vec::new();
    declare(Path::new("fixtures"), &mut declarations)?;
    declarations.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("fixtures.rs"), declarations.concat())
}

fn declare(folder: &Path, declarations: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            declare(&path, declarations)?;
        } else if let Some(stem) = path.to_string_lossy().strip_prefix("fixtures/").and_then(|p| p.strip_suffix(".py"))
        {
            let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            declarations.push(format!("fixture!(r#{name}, {stem:?});\n"));
        }
    }
    Ok(())
}
