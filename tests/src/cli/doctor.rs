//! `kdrv doctor`. tests/python/test_command.py tries it with a driver.

use super::Folder;

fn row<'a>(report: &'a str, name: &str) -> Vec<&'a str> {
    let mut lines = report.lines().skip_while(|line| line.split_whitespace().nth(1) != Some(name));
    lines.next().into_iter().chain(lines.take_while(|line| line.starts_with(' '))).collect()
}

#[test]
fn what_is_missing_has_a_remedy_and_is_no_failure() {
    let report = Folder::new().succeeds("KDRV_LIBDEVICE=nowhere KDRV_CACHE_MB=5 KDRV_CACHE_DIR=saxpy.py/below doctor");
    assert_eq!(row(&report, "device"), ["ok       device     KDRV_DEVICE is sim, so kernels run on sim"]);
    for (name, remedy) in [("libdevice", "libdevice.10.bc"), ("cache", "KDRV_CACHE_DIR")] {
        let [finding, help] = row(&report, name)[..] else { panic!("{report}") };
        assert!(finding.starts_with("missing") && help.contains(remedy), "{report}");
    }
}

#[test]
fn the_cache_is_measured() {
    let report = Folder::new().succeeds("KDRV_CACHE_MB=5 KDRV_CACHE_DIR=. doctor");
    assert!(row(&report, "cache")[0].ends_with(": 1 of 5 MB"), "{report}");
}

#[test]
fn a_wrong_setting_fails() {
    let finished = Folder::new().execute("KDRV_DEVICE=gpu KDRV_CACHE_MB=much doctor", "");
    assert_eq!((finished.status, &*finished.stderr), (Some(1), "error: something is broken: device, cache\n"));
    assert!(row(&finished.stdout, "device")[0].contains("`gpu` is not a device"));
}
