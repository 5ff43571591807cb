//! Keeps one input for each kind of panic, and goes on: starting again would mean compiling the whole corpus.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{cell::Cell, env, fs, panic};

use libfuzzer_sys::Corpus;

use crate::check::Outcome;

/// Without `KDRV_FUZZ_FINDINGS=FOLDER`, refusals are printed, and a panic aborts.
static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let folder = env::var_os("KDRV_FUZZ_FINDINGS")?;
    panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        let words = panic.payload_as_str().unwrap_or_default().chars().filter(|c| c.is_alphabetic()).take(40);
        KIND.set(crc32fast::hash(format!("{:?}{}", panic.location(), String::from_iter(words)).as_bytes()));
    }));
    Some(folder.into())
});

thread_local! {
    /// A hash of the last panic's place and first words.
    static KIND: Cell<u32> = const { Cell::new(0) };
}

/// A refused input stays out of the corpus, which would otherwise fill with texts that no edit can mend.
pub fn run(check: fn(&[u8]) -> Outcome, input: &[u8]) -> Corpus {
    let folder = FOLDER.as_ref();
    match panic::catch_unwind(|| check(input)) {
        Ok(Ok(())) => return Corpus::Keep,
        Ok(Err(report)) if folder.is_none() => eprintln!("{report}"),
        Ok(Err(_)) => {}
        Err(_) => {
            let path = folder.expect("a panic aborts otherwise").join(format!("panic-{:08x}", KIND.get()));
            if !fs::metadata(&path).is_ok_and(|known| known.len() <= input.len() as u64) {
                fs::write(path, input).expect("a finding can be written");
            }
        }
    }
    Corpus::Reject
}
