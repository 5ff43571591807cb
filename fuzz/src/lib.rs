//! Fuzzers of everything that kdrv reads.

pub mod check;
pub mod findings;
pub mod mutate;
pub mod seeds;

/// Declares the target whose check, seeds and dictionary all go by this name.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        const DICTIONARY: &str = include_str!(concat!("../dictionaries/", stringify!($name), ".txt"));

        libfuzzer_sys::fuzz_target!(
            init: $crate::seeds::write_if_asked($crate::seeds::$name),
            |input: &[u8]| -> libfuzzer_sys::Corpus { $crate::findings::run($crate::check::$name, input) }
        );

        libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], size: usize, most: usize, seed: u32| {
            match $crate::mutate::mutate(&input[..size], DICTIONARY, seed) {
                Some(text) if text.len() <= most => $crate::mutate::put(&text, input),
                _ => libfuzzer_sys::fuzzer_mutate(input, size, most),
            }
        });

        libfuzzer_sys::fuzz_crossover!(|input: &[u8], other: &[u8], out: &mut [u8], seed: u32| {
            $crate::mutate::cross(input, other, seed).map_or(0, |text| $crate::mutate::put(&text, out))
        });
    };
}
