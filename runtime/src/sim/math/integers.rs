//! libdevice's functions of integers and of the bits of floats.

pub(super) fn symbol(name: &str) -> Option<*const ()> {
    Some(match name {
        "abs" => c_function!(i32, |x| x.wrapping_abs()),
        "llabs" => c_function!(i64, |x| x.wrapping_abs()),
        "min" => c_function!(i32, |x, y| x.min(y)),
        "max" => c_function!(i32, |x, y| x.max(y)),
        "umin" => c_function!(u32, |x, y| x.min(y)),
        "umax" => c_function!(u32, |x, y| x.max(y)),
        "llmin" => c_function!(i64, |x, y| x.min(y)),
        "llmax" => c_function!(i64, |x, y| x.max(y)),
        "ullmin" => c_function!(u64, |x, y| x.min(y)),
        "ullmax" => c_function!(u64, |x, y| x.max(y)),

        "hadd" => c_function!(i32, |x, y| (x & y) + ((x ^ y) >> 1)),
        "uhadd" => c_function!(u32, |x, y| (x & y) + ((x ^ y) >> 1)),
        "rhadd" => c_function!(i32, |x, y| (x | y) - ((x ^ y) >> 1)),
        "urhadd" => c_function!(u32, |x, y| (x | y) - ((x ^ y) >> 1)),
        "sad" => c_function!(i32, |x, y, z| z.wrapping_add_unsigned(x.abs_diff(y))),
        "usad" => c_function!(u32, |x, y, z| z.wrapping_add(x.abs_diff(y))),
        "mul24" => c_function!(i32, |x, y| (x << 8 >> 8).wrapping_mul(y << 8 >> 8)),
        "umul24" => c_function!(u32, |x, y| (x << 8 >> 8).wrapping_mul(y << 8 >> 8)),
        "mulhi" => c_function!(i32, |x, y| ((i64::from(x) * i64::from(y)) >> 32) as i32),
        "umulhi" => c_function!(u32, |x, y| ((u64::from(x) * u64::from(y)) >> 32) as u32),
        "mul64hi" => c_function!(i64, |x, y| ((i128::from(x) * i128::from(y)) >> 64) as i64),
        "umul64hi" => c_function!(u64, |x, y| ((u128::from(x) * u128::from(y)) >> 64) as u64),

        "brev" => c_function!(u32, |x| x.reverse_bits()),
        "brevll" => c_function!(u64, |x| x.reverse_bits()),
        "popc" => c_function!(u32, |x| x.count_ones()),
        "popcll" => c_function!(|x: u64| -> u32 { x.count_ones() }),
        "clz" => c_function!(u32, |x| x.leading_zeros()),
        "clzll" => c_function!(|x: u64| -> u32 { x.leading_zeros() }),
        "ffs" => c_function!(u32, |x| (x.trailing_zeros() + 1) % 33),
        "ffsll" => c_function!(|x: u64| -> u32 { (x.trailing_zeros() + 1) % 65 }),
        "byte_perm" => c_function!(u32, |low, high, selector| {
            let bytes = joined(high, low).to_le_bytes();
            u32::from_le_bytes([0, 4, 8, 12].map(|shift| bytes[(selector >> shift & 7) as usize]))
        }),

        "float_as_int" => c_function!(|x: f32| -> u32 { x.to_bits() }),
        "int_as_float" => c_function!(|x: u32| -> f32 { f32::from_bits(x) }),
        "double_as_longlong" => c_function!(|x: f64| -> u64 { x.to_bits() }),
        "longlong_as_double" => c_function!(|x: u64| -> f64 { f64::from_bits(x) }),
        "double2hiint" => c_function!(|x: f64| -> u32 { (x.to_bits() >> 32) as u32 }),
        "double2loint" => c_function!(|x: f64| -> u32 { x.to_bits() as u32 }),
        "hiloint2double" => c_function!(|high: u32, low: u32| -> f64 { f64::from_bits(joined(high, low)) }),
        // The caller leaves the upper half of the register undefined.
        "half2float" => c_function!(|x: u32| -> f32 { half::f16::from_bits(x as u16).to_f32() }),
        "float2half_rn" => c_function!(|x: f32| -> u16 { half::f16::from_f32(x).to_bits() }),
        _ => return None,
    })
}

fn joined(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
