use kdrv_runtime::{LaunchRule, LaunchShape};

use super::assert_fails;

#[test]
fn a_shape_outside_cudas_limits_names_the_limit() {
    assert_fails(LaunchShape::new(&[1], &[33, 32]), "the limit is 1024 threads per block");
    assert_fails(LaunchShape::new(&[1], &[1, 1, 65]), "65 threads along z, and the limit is 64");
    assert_fails(LaunchShape::new(&[1, 65_536], &[1]), "the limit is 65535");
    assert_fails(LaunchShape::new(&[-1], &[1]), "it needs at least 1");
    assert_fails(LaunchShape::new(&[], &[1]), "1, 2 or 3 dimensions");
}

#[test]
fn a_regrouped_shape_is_legal_and_covers_every_logical_thread() {
    let (mut rng, mut fitted) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..5000 {
        let grid = [24, 15, 6].map(|most_bits| {
            let bits = rng.u32(..=most_bits);
            rng.i64(1..=1 << bits)
        });
        let logical = LaunchShape::new(&grid, &[rng.i64(1..=64), rng.i64(1..=8), rng.i64(1..=2)]).unwrap();
        let mut axes = [0, 1, 2];
        rng.shuffle(&mut axes);
        let (lanes, spacing) = (1 << rng.u32(..=4), [1, 32][rng.usize(..2)]);
        let block = [[256, 1, 1], [64, 4, 1], [8, 8, 4]][rng.usize(..3)];
        let Some(physical) = LaunchRule::Regrouped { axes, lanes, spacing, block, most_blocks: 0 }.physical(logical)
        else {
            continue;
        };

        physical.validate().unwrap();
        assert!(physical.block.iter().product::<u32>() <= 256, "{physical:?}");
        let [x, y, z] = physical.total();
        let covered = [x / u64::from(spacing) * u64::from(spacing * lanes), y, z];
        assert!(
            (0..3).all(|axis| covered[axis] >= logical.total()[usize::from(axes[axis])]),
            "{logical:?} {physical:?}"
        );
        fitted += 1;
    }
    assert!(fitted > 2500, "only {fitted} shapes fitted");
}
