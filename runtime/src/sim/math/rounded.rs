//! libdevice's functions that name a rounding mode, as `fadd_rz` does.

use rustc_apfloat::ieee::{Double, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

const MODES: [Round; 4] = [Round::NearestTiesToEven, Round::TowardZero, Round::TowardNegative, Round::TowardPositive];

pub(super) fn symbol(name: &str) -> Option<*const ()> {
    let (operation, suffix) = name.rsplit_once('_')?;
    let position = ["rn", "rz", "rd", "ru"].iter().position(|known| *known == suffix)?;
    macro_rules! table {
        ($mode:ident; $($name:literal($($argument:ident: $ty:ty),+) -> $result:ty = $body:expr;)+) => {
            match operation {
                $($name => {
                    extern "C" fn function<const MODE: usize>($($argument: $ty),+) -> $result {
                        let $mode = MODES[MODE];
                        $body
                    }
                    Some([function::<0>, function::<1>, function::<2>, function::<3>][position] as *const ())
                })+
                _ => None,
            }
        };
    }
    table! {
        mode;
        "fadd"(x: f32, y: f32) -> f32 = fma(x, 1.0, y, mode);
        "dadd"(x: f64, y: f64) -> f64 = fma(x, 1.0, y, mode);
        "fsub"(x: f32, y: f32) -> f32 = fma(x, 1.0, -y, mode);
        "fmul"(x: f32, y: f32) -> f32 = Real::of(x.soft().mul_r(y.soft(), mode).value);
        "dmul"(x: f64, y: f64) -> f64 = Real::of(x.soft().mul_r(y.soft(), mode).value);
        "fdiv"(x: f32, y: f32) -> f32 = divide(x, y, mode);
        "ddiv"(x: f64, y: f64) -> f64 = divide(x, y, mode);
        "frcp"(x: f32) -> f32 = divide(1.0, x, mode);
        "drcp"(x: f64) -> f64 = divide(1.0, x, mode);
        "fmaf"(x: f32, y: f32, z: f32) -> f32 = fma(x, y, z, mode);
        "fma"(x: f64, y: f64, z: f64) -> f64 = fma(x, y, z, mode);
        "fsqrt"(x: f32) -> f32 = narrow(sqrt(x.into(), mode), mode);
        "dsqrt"(x: f64) -> f64 = sqrt(x, mode);
        "frsqrt"(x: f32) -> f32 = narrow(1.0 / f64::from(x).sqrt(), mode);

        "double2float"(x: f64) -> f32 = narrow(x, mode);
        "double2int"(x: f64) -> i32 = to_i32(whole(x, mode));
        "double2uint"(x: f64) -> u32 = if x.is_nan() { 1 << 31 } else { whole(x, mode) as u32 };
        "double2ll"(x: f64) -> i64 = to_i64(whole(x, mode));
        "double2ull"(x: f64) -> u64 = to_u64(whole(x, mode));
        "float2int"(x: f32) -> i32 = whole(x.into(), mode) as i32;
        "float2uint"(x: f32) -> u32 = whole(x.into(), mode) as u32;
        "float2ll"(x: f32) -> i64 = to_i64(whole(x.into(), mode));
        "float2ull"(x: f32) -> u64 = to_u64(whole(x.into(), mode));
        "int2float"(x: i32) -> f32 = from_integer(x, mode);
        "uint2float"(x: u32) -> f32 = from_integer(x, mode);
        "ll2float"(x: i64) -> f32 = from_integer(x, mode);
        "ull2float"(x: u64) -> f32 = from_integer(x, mode);
        "int2double"(x: i32) -> f64 = from_integer(x, mode);
        "uint2double"(x: u32) -> f64 = from_integer(x, mode);
        "ll2double"(x: i64) -> f64 = from_integer(x, mode);
        "ull2double"(x: u64) -> f64 = from_integer(x, mode);
    }
}

/// A float, and its twin in software, which can round in any direction.
trait Real {
    type Soft: Float;
    fn soft(self) -> Self::Soft;
    fn of(soft: Self::Soft) -> Self;
}

impl Real for f32 {
    type Soft = Single;
    fn soft(self) -> Single {
        Single::from_bits(self.to_bits().into())
    }
    fn of(soft: Single) -> f32 {
        f32::from_bits(soft.to_bits() as u32)
    }
}

impl Real for f64 {
    type Soft = Double;
    fn soft(self) -> Double {
        Double::from_bits(self.to_bits().into())
    }
    fn of(soft: Double) -> f64 {
        f64::from_bits(soft.to_bits() as u64)
    }
}

fn fma<T: Real>(x: T, y: T, z: T, mode: Round) -> T {
    T::of(x.soft().mul_add_r(y.soft(), z.soft(), mode).value)
}

fn divide<T: Real>(x: T, y: T, mode: Round) -> T {
    T::of(x.soft().div_r(y.soft(), mode).value)
}

fn narrow(x: f64, mode: Round) -> f32 {
    Real::of(x.soft().convert_r(mode, &mut false).value)
}

fn whole(x: f64, mode: Round) -> f64 {
    Real::of(x.soft().round_to_integral(mode).value)
}

fn from_integer<T: Real>(x: impl Into<i128>, mode: Round) -> T {
    T::of(T::Soft::from_i128_r(x.into(), mode).value)
}

/// The nearest root, moved a step if its exact square lies on the wrong side.
fn sqrt(x: f64, mode: Round) -> f64 {
    let wide = |value: f64| -> Quad { value.soft().convert(&mut false).value };
    let root = x.sqrt();
    let square = (wide(root) * wide(root)).value;
    match mode {
        Round::TowardZero | Round::TowardNegative if square > wide(x) => root.next_down(),
        Round::TowardPositive if square < wide(x) => root.next_up(),
        _ => root,
    }
}

/// Like the GPU, these saturate, and give only the top bit for a NaN.
pub(super) fn to_i32(x: f64) -> i32 {
    if x.is_nan() { i32::MIN } else { x as i32 }
}

pub(super) fn to_i64(x: f64) -> i64 {
    if x.is_nan() { i64::MIN } else { x as i64 }
}

fn to_u64(x: f64) -> u64 {
    if x.is_nan() { 1 << 63 } else { x as u64 }
}
