use std::collections::HashSet;

use kdrv_runtime::{Arg, ArrayFacts, DeviceArray, Facts, LaunchShape, Scalar, Signature};

use super::{floats, random_view};

fn observe(arrays: &[&DeviceArray], written: &[bool]) -> Vec<ArrayFacts> {
    let args: Vec<_> = [Arg::from(1f32)].into_iter().chain(arrays.iter().map(|&array| array.into())).collect();
    Facts::observe(&LaunchShape::new(&[1], &[1]).unwrap(), &args, written).arrays
}

#[test]
fn fresh_arrays_in_a_large_launch_have_the_usual_facts() {
    let (x, out) = (floats(&[1001]), floats(&[3, 8]));
    let args = [Arg::from(&x), Arg::from(&out)];
    let facts = |blocks| Facts::observe(&LaunchShape::new(&[blocks], &[256]).unwrap(), &args, &[false, true]);
    assert_eq!(facts(1024), Facts::usual(&Signature::of(&args), [256, 1, 1]));
    assert!(!facts(1023).large);
    assert!(facts(1 << 22).grid32 && !facts((1 << 22) + 1).grid32);
}

#[test]
fn overlap_counts_only_with_a_written_array() {
    let whole = floats(&[16]);
    let part = |start, count| whole.slice(0, start, count, 1).unwrap();
    let disjoint = |other: &DeviceArray, written: &[bool]| {
        observe(&[&part(0, 8), other], written).iter().map(|facts| facts.disjoint).collect::<Vec<_>>()
    };
    assert_eq!(disjoint(&part(8, 8), &[true, true]), [true, true]);
    assert_eq!(disjoint(&part(7, 8), &[false, true]), [false, false]);
    assert_eq!(disjoint(&part(7, 8), &[false, false]), [true, true]);
    assert_eq!(disjoint(&part(7, 8), &[]), [false, false]);
    assert_eq!(disjoint(&part(3, 0), &[true, true]), [true, true]);
    assert_eq!(disjoint(&whole.view(31, Scalar::U8, &[1], &[1]).unwrap(), &[true, false]), [false, false]);
}

#[test]
fn a_long_axis_rules_out_32_bit_indices() {
    let broadcast = |extent| floats(&[1]).view(0, Scalar::F32, &[extent], &[0]).unwrap();
    assert!(observe(&[&broadcast(1 << 30)], &[false])[0].index32);
    assert!(!observe(&[&broadcast((1 << 30) + 1)], &[false])[0].index32);
}

#[test]
fn what_is_claimed_of_random_views_holds_element_by_element() {
    let (whole, mut rng) = (floats(&[4096]), fastrand::Rng::with_seed(2));
    let (mut disjoint, mut aligned) = (0, 0);
    for _ in 0..2000 {
        let ((written, positions), (read, read_positions)) =
            (random_view(&mut rng, &whole), random_view(&mut rng, &whole));
        let facts = observe(&[&written, &read], &[true, false])[0];
        if positions.len() < 2 {
            continue;
        }
        if facts.disjoint {
            let distinct: HashSet<_> = positions.iter().collect();
            assert_eq!(distinct.len(), positions.len(), "{written:?}");
            assert!(!read_positions.iter().any(|position| distinct.contains(position)), "{written:?} {read:?}");
            disjoint += 1;
        }
        if facts.aligned {
            let row_starts = facts.unit_axis.map_or(written.clone(), |axis| written.index(axis, 0).unwrap());
            let mut steps = row_starts.shape().iter().zip(row_starts.strides());
            assert!(positions[0] % 4 == 0 && steps.all(|(&extent, stride)| extent == 1 || stride % 16 == 0));
            aligned += 1;
        }
        assert!(facts.unit_axis.is_none_or(|axis| written.strides()[axis] == 4), "{written:?}");
    }
    assert!(disjoint > 100 && aligned > 20, "too few cases: {disjoint} disjoint, {aligned} aligned");
}
