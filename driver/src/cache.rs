//! A folder of compiled code, shared by processes.
//!
//! An entry is named by the hash of its key, appears by a rename, and starts with a hash of its name and contents. So
//! no lock is needed, and whatever goes wrong with the folder is only a miss.

use std::{
    env, fs,
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use sha2::{Digest, Sha256};

use crate::{Error, ErrorKind};

const DEFAULT_MEGABYTES: u64 = 256;
const SUFFIX: &str = ".kdrv";
const UNFINISHED: &str = ".kdrv-unfinished-";
/// It grows by a byte for each block that is stored, so that the folder is listed only once in many stores.
const LEDGER: &str = "kdrv-ledger";
const BLOCK_BYTES: u64 = 4096;
const HASH_BYTES: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct Cache {
    folder: PathBuf,
    most_blocks: u64,
}

/// The name of an entry.
pub(crate) struct Key(String);

impl Key {
    pub(crate) fn of(parts: &[&str]) -> Key {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Key(format!("{:x}{SUFFIX}", hash.finalize()))
    }

    fn seal(&self, contents: &[u8]) -> [u8; HASH_BYTES] {
        Sha256::new_with_prefix(&self.0).chain_update(contents).finalize().into()
    }
}

impl Cache {
    /// The cache that the environment names, unless it is turned off or there is no home for it.
    pub(crate) fn from_env() -> Result<Option<Cache>, Error> {
        let read = |name| env::var_os(name).filter(|value| !value.is_empty());
        let megabytes = read("KDRV_CACHE_MB").map_or(Ok(DEFAULT_MEGABYTES), |given| {
            given.to_str().and_then(|text| text.trim().parse().ok()).ok_or_else(|| {
                Error::new(ErrorKind::Usage, format!("KDRV_CACHE_MB is `{}`, which is not a size", given.display()))
                    .with_help("give a whole number of megabytes, or 0 for no cache")
            })
        })?;
        let usual = || {
            let chosen = read("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
            Some(chosen.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("kdrv"))
        };
        let folder = read("KDRV_CACHE_DIR").and_then(|path| std::path::absolute(path).ok()).or_else(usual);
        let most_blocks = megabytes.saturating_mul((1 << 20) / BLOCK_BYTES);
        Ok(folder.filter(|_| megabytes > 0).map(|folder| Cache { folder, most_blocks }))
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn megabytes(&self) -> u64 {
        self.most_blocks / ((1 << 20) / BLOCK_BYTES)
    }

    pub(crate) fn try_writing(&self) -> io::Result<()> {
        self.create_folder().and_then(|()| tempfile::tempfile_in(&self.folder)).map(drop)
    }

    fn create_folder(&self) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let path = self.folder.join(&key.0);
        // Opening anything else could wait for ever.
        fs::metadata(&path).ok().filter(|found| found.is_file() && blocks(found.len()) <= self.most_blocks)?;
        let mut bytes = fs::read(&path).ok().filter(|bytes| bytes.len() >= HASH_BYTES)?;
        let contents = bytes.split_off(HASH_BYTES);
        // The entries that were used last are the last to go.
        let _ = fs::File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        (bytes == key.seal(&contents)).then_some(contents)
    }

    pub(crate) fn put(&self, key: &Key, contents: &[u8]) {
        let _ = self.try_put(key, contents);
    }

    /// A sweep leaves three quarters of the limit, and the next comes before another quarter has been stored.
    fn try_put(&self, key: &Key, contents: &[u8]) -> io::Result<()> {
        let size = blocks((HASH_BYTES + contents.len()) as u64);
        if size > self.most_blocks / 4 {
            return Ok(());
        }
        self.create_folder()?;
        let mut ledger = fs::File::options().create(true).append(true).open(self.folder.join(LEDGER))?;
        if ledger.metadata()?.len() + size > self.most_blocks / 4 {
            ledger.set_len(0)?;
            self.sweep()?;
        }
        ledger.write_all(&vec![b'.'; size as usize])?;

        let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(&self.folder)?;
        file.write_all(&[&key.seal(contents), contents].concat())?;
        file.persist(self.folder.join(&key.0)).map(drop).map_err(|failure| failure.error)
    }

    /// Touches no file but those that it names itself.
    fn sweep(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for found in fs::read_dir(&self.folder)?.flatten() {
            let (Ok(name), Ok(metadata)) = (found.file_name().into_string(), found.metadata()) else { continue };
            let used = metadata.modified()?;
            let is_hash = |stem: &str| stem.len() == 2 * HASH_BYTES && stem.bytes().all(|c| c.is_ascii_hexdigit());
            if name.strip_suffix(SUFFIX).is_some_and(is_hash) {
                entries.push((used, blocks(metadata.len()), found.path()));
            } else if name.starts_with(UNFINISHED) && used.elapsed().is_ok_and(|age| age > Duration::from_secs(3600)) {
                let _ = fs::remove_file(found.path());
            }
        }
        entries.sort();
        let mut kept = 0;
        for (_, size, path) in entries.into_iter().rev() {
            kept += size;
            if kept > self.most_blocks / 4 * 3 {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn blocks(bytes: u64) -> u64 {
    bytes.div_ceil(BLOCK_BYTES)
}
