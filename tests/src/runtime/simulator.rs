//! The scheduler and the hooks, driven by entries that are written in Rust.

use std::sync::Arc;

use kdrv_runtime::sim::{self, Site, Thread};
use kdrv_runtime::{Arg, DeviceArray, LaunchRule, LaunchShape, Needs, Result, Signature};

use super::{assert_fails, floats, simulator};

fn launch(entry: sim::Entry, grid: &[i64], block: &[i64], args: &[Arg]) -> Result<()> {
    let sites = vec![Site { file: "k.py".into(), line: 7, array: "x".into(), raises: None }];
    // SAFETY: each entry below reads the parameters that its test passes, and stays inside the array.
    unsafe {
        let code = simulator().load_host(
            entry,
            Needs { sites, ..Needs::default() },
            Arc::new(()),
            &Signature::of(args),
            LaunchRule::AsWritten,
        )?;
        code.launch(LaunchShape::new(grid, block)?, args)
    }
}

/// # Safety
/// `F` is the type of the function.
unsafe fn import<F>(name: &str) -> F {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&sim::symbol(name).unwrap()) }
}

fn position(thread: &Thread) -> usize {
    let flat = |[x, y, z]: [u32; 3], [width, height, _]: [u32; 3]| x + width * (y + height * z);
    let threads: u32 = thread.block_dim.iter().product();
    (flat(thread.block_idx, thread.grid_dim) * threads + flat(thread.thread_idx, thread.block_dim)) as usize
}

#[test]
fn every_thread_runs_once() {
    unsafe extern "C" fn count(parameters: *const u64, thread: *mut Thread) {
        // SAFETY: the array has an element for each thread.
        unsafe { *(*parameters as *mut u32).add(position(&*thread)) += 1 }
    }
    let threads = (7 * 11 * 13) * (5 * 3 * 2);
    let counts = DeviceArray::from_slice(&simulator(), &vec![0u32; threads + 100]).unwrap();
    launch(count, &[7, 11, 13], &[5, 3, 2], &[(&counts).into()]).unwrap();
    assert!(counts.to_vec::<u32>().unwrap() == [vec![1; threads], vec![0; 100]].concat());
}

#[test]
fn the_first_fault_in_the_grid_is_the_one_reported() {
    unsafe extern "C" fn fault_late(_: *const u64, thread: *mut Thread) {
        // SAFETY: this is the hook's type.
        unsafe {
            let index = position(&*thread) as i64;
            if index >= 8190 {
                import::<extern "C" fn(*mut Thread, u32, u32, i64, i64)>("kdrv_sim_index_fault")(
                    thread, 0, 1, index, 9,
                );
            }
        }
    }
    for _ in 0..20 {
        assert_fails(
            launch(fault_late, &[1 << 30], &[64], &[]),
            "index 8190 is out of bounds for axis 1 with size 9, in `x` at k.py:7, in thread (62, 0, 0) of block (127, 0, 0)",
        );
    }
}

#[test]
fn an_access_must_be_aligned_and_inside_an_allocation() {
    unsafe extern "C" fn load_vector(parameters: *const u64, thread: *mut Thread) {
        // SAFETY: this is the hook's type, and the parameters are an offset and an array.
        unsafe {
            let check: extern "C" fn(*mut Thread, u32, u64, u32, u32) -> u32 = import("kdrv_sim_check_access");
            check(thread, 0, (*parameters.add(1)).wrapping_add(*parameters), 16, 16);
        }
    }
    let x = floats(&[11]);
    let load_at = |offset: i64| launch(load_vector, &[1], &[1], &[offset.into(), (&x).into()]);
    assert_eq!(load_at(16), Ok(()));
    assert_fails(load_at(8), "not aligned to 16 bytes");
    assert_fails(load_at(32), "outside the allocation");
    assert_fails(load_at(-16), "outside the allocation");
}

#[test]
fn math_functions_are_found_by_their_libdevice_names() {
    // SAFETY: these are the functions' types.
    unsafe {
        assert_eq!(import::<extern "C" fn(f64) -> f64>("__nv_tgamma")(5.0), 24.0);
        assert_eq!(import::<extern "C" fn(f32) -> f32>("__nv_erff")(-9.0), -1.0);
        assert_eq!(import::<extern "C" fn(f32, f32) -> f32>("__nv_remainderf")(7.0, 4.0), -1.0);
        assert_eq!(import::<extern "C" fn(f32) -> f32>("kdrv_sim_ex2_approx")(-130.0), 0.0);
        let divide = import::<extern "C" fn(f32, f32) -> f32>("kdrv_sim_div_approx");
        assert_eq!([divide(6.0, 3.0), divide(f32::MAX, f32::MAX), divide(1.0, 1e-40)], [2.0, 0.0, f32::INFINITY]);
    }
    assert_eq!(sim::symbol("memset"), None);
}
