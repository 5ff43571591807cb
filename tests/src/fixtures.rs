//! Two tests for each file below `fixtures/`, which `build.rs` lists.

macro_rules! fixture {
    ($module:ident, $name:literal) => {
        mod $module {
            use crate::harness::Fixture;

            #[test]
            fn stages() {
                Fixture::read($name).check_stages();
            }

            #[test]
            fn launches() {
                Fixture::read($name).check_launches();
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/fixtures.rs"));
