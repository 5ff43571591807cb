//! The modules that kdrv knows without importing them, and what a kernel may use of them.

use std::f64::consts;

use kdrv_dialects::{IndexKind, MathFn};
use kdrv_runtime::{ArgType, Scalar};

use crate::object::Object;
use crate::syntax::{BinOp, Relation, UnOp};

/// A function that kernels may call.
#[derive(Clone, Copy, PartialEq)]
pub enum Intrinsic {
    /// `cuda.grid` or `cuda.gridsize`.
    Grid(IndexKind),
    Len,
    Range,
    Min,
    Max,
    Abs,
    Round,
    Divmod,
    Int,
    Float,
    Bool,
    Complex,
    Math(MathFn),
    Fabs,
    Degrees,
    Radians,
    IsNan,
    IsInf,
    IsFinite,
    Unary(UnOp),
    Binary(BinOp),
    Compare(Relation),
}

/// Those beside the functions of [`MathFn`].
const INTRINSICS: &[(&str, Intrinsic)] = &[
    ("cuda.grid", Intrinsic::Grid(IndexKind::Global)),
    ("cuda.gridsize", Intrinsic::Grid(IndexKind::GridSize)),
    ("builtins.len", Intrinsic::Len),
    ("builtins.range", Intrinsic::Range),
    ("builtins.min", Intrinsic::Min),
    ("builtins.max", Intrinsic::Max),
    ("builtins.abs", Intrinsic::Abs),
    ("builtins.round", Intrinsic::Round),
    ("builtins.divmod", Intrinsic::Divmod),
    ("builtins.pow", Intrinsic::Binary(BinOp::Pow)),
    ("builtins.int", Intrinsic::Int),
    ("builtins.float", Intrinsic::Float),
    ("builtins.bool", Intrinsic::Bool),
    ("builtins.complex", Intrinsic::Complex),
    ("math.fabs", Intrinsic::Fabs),
    ("math.degrees", Intrinsic::Degrees),
    ("math.radians", Intrinsic::Radians),
    ("math.isnan", Intrinsic::IsNan),
    ("math.isinf", Intrinsic::IsInf),
    ("math.isfinite", Intrinsic::IsFinite),
    ("operator.neg", Intrinsic::Unary(UnOp::Minus)),
    ("operator.pos", Intrinsic::Unary(UnOp::Plus)),
    ("operator.invert", Intrinsic::Unary(UnOp::Invert)),
    ("operator.not_", Intrinsic::Unary(UnOp::Not)),
    ("operator.add", Intrinsic::Binary(BinOp::Add)),
    ("operator.sub", Intrinsic::Binary(BinOp::Sub)),
    ("operator.mul", Intrinsic::Binary(BinOp::Mul)),
    ("operator.truediv", Intrinsic::Binary(BinOp::Div)),
    ("operator.floordiv", Intrinsic::Binary(BinOp::FloorDiv)),
    ("operator.mod", Intrinsic::Binary(BinOp::Mod)),
    ("operator.pow", Intrinsic::Binary(BinOp::Pow)),
    ("operator.lshift", Intrinsic::Binary(BinOp::Shl)),
    ("operator.rshift", Intrinsic::Binary(BinOp::Shr)),
    ("operator.and_", Intrinsic::Binary(BinOp::And)),
    ("operator.or_", Intrinsic::Binary(BinOp::Or)),
    ("operator.xor", Intrinsic::Binary(BinOp::Xor)),
    ("operator.eq", Intrinsic::Compare(Relation::Eq)),
    ("operator.ne", Intrinsic::Compare(Relation::Ne)),
    ("operator.lt", Intrinsic::Compare(Relation::Lt)),
    ("operator.le", Intrinsic::Compare(Relation::Le)),
    ("operator.gt", Intrinsic::Compare(Relation::Gt)),
    ("operator.ge", Intrinsic::Compare(Relation::Ge)),
];

/// The objects that have an `x`, a `y` and a `z`.
const DIMENSIONS: [(&str, IndexKind); 4] = [
    ("cuda.threadIdx", IndexKind::Thread),
    ("cuda.blockIdx", IndexKind::Block),
    ("cuda.blockDim", IndexKind::BlockDim),
    ("cuda.gridDim", IndexKind::GridDim),
];

const CONSTANTS: [(&str, f64); 5] =
    [("pi", consts::PI), ("e", consts::E), ("tau", consts::TAU), ("inf", f64::INFINITY), ("nan", f64::NAN)];

/// Other paths to one module.
const ALIASES: [(&str, &str); 7] = [
    ("kdrv", "numba"),
    ("_operator", "operator"),
    ("numba.cuda", "cuda"),
    ("numba.types", "types"),
    ("numba.core.types", "types"),
    ("cuda.types", "types"),
    ("numpy.core", "numpy"),
];

/// The top-level modules that [`import`] knows.
const PACKAGES: [&str; 8] = ["numba", "kdrv", "math", "cmath", "numpy", "operator", "_operator", "builtins"];

/// Names that exist, so that they are not taken for misspellings, although a kernel cannot use them.
const OTHER_NAMES: [(&str, &str); 3] = [
    (
        "cuda",
        "jit laneid warpsize shared local const atomic cg fp16 libdevice random syncthreads syncthreads_count \
         syncthreads_and syncthreads_or syncwarp threadfence threadfence_block threadfence_system nanosleep shfl_sync \
         shfl_up_sync shfl_down_sync shfl_xor_sync all_sync any_sync eq_sync ballot_sync match_any_sync match_all_sync \
         activemask lanemask_lt popc brev clz ffs selp fma cbrt ldca ldcg ldcs ldlu ldcv stcg stcs stwb stwt",
    ),
    ("math", "frexp ldexp modf gcd lcm isqrt factorial comb perm fsum prod dist isclose ulp"),
    (
        "builtins",
        "all any bin bytearray bytes callable chr dict enumerate eval filter format frozenset getattr hasattr hash hex \
         id input isinstance iter list map next object oct open ord print repr reversed set slice sorted str sum tuple \
         type zip",
    ),
];

/// The object at the dotted `path` of an `import`, if it lies in a package that kdrv knows.
pub fn import(path: &str) -> Option<Object> {
    PACKAGES.contains(&path.split('.').next()?).then(|| named(path))
}

/// The object with a usual path, such as `cuda.grid` or `types.float32[:]`.
pub fn named(path: &str) -> Object {
    let mut parts = path.split('.');
    let root = unaliased(parts.next().unwrap_or_default());
    parts.fold(root, |object, name| match &object {
        Object::Library(parent) => member(parent, name),
        _ => Object::unusable(format!("`{path}`, which kdrv does not know")),
    })
}

fn unaliased(path: &str) -> Object {
    Object::Library(ALIASES.iter().find(|(alias, _)| *alias == path).map_or(path, |(_, usual)| usual).into())
}

/// The attribute `name` of the library object at `parent`. A name that kdrv does not know is an error only when used.
pub fn member(parent: &str, name: &str) -> Object {
    let ty = match parent {
        "numba" | "cuda" | "types" => name.parse().ok(),
        "numpy" => numpy_type(name).map(ArgType::Scalar),
        _ => None,
    };
    let constant = CONSTANTS.iter().find(|(known, _)| *known == name);
    match (parent, ty, constant) {
        (_, Some(ty), _) => Object::Type(ty),
        ("math" | "cmath" | "numpy", _, Some((_, value))) => Object::Float(*value),
        ("numba" | "types", ..) if matches!(name, "void" | "none") => Object::Library("types.void".into()),
        _ => unaliased(&format!("{parent}.{name}")),
    }
}

fn numpy_type(name: &str) -> Option<Scalar> {
    match name {
        "byte" => Some(Scalar::I8),
        "ubyte" => Some(Scalar::U8),
        "half" => Some(Scalar::F16),
        "single" => Some(Scalar::F32),
        "bfloat16" => None,
        _ => Scalar::from_name(name).filter(|_| name.len() > 3),
    }
}

/// The builtin called `name`.
pub fn builtin(name: &str) -> Option<Object> {
    members("builtins").any(|known| known == name).then(|| member("builtins", name))
}

/// The functions and submodules of `module` that kdrv has heard of.
pub fn members(module: &str) -> impl Iterator<Item = &'static str> {
    let paths = INTRINSICS.iter().map(|row| row.0).chain(DIMENSIONS.map(|row| row.0));
    let supported = paths.filter_map(move |path| path.strip_prefix(module)?.strip_prefix('.'));
    let math = math_functions().filter(move |_| module == "math").map(MathFn::name);
    let others = OTHER_NAMES.iter().filter(move |row| row.0 == module).flat_map(|row| row.1.split_whitespace());
    supported.chain(math).chain(others)
}

/// The names that `from module import *` binds, as far as kdrv knows them.
pub fn exports(module: &str) -> Vec<&'static str> {
    let types = Scalar::ALL.iter().flat_map(|ty| ty.names()).chain(&["void"]);
    let candidates = types.copied().chain(CONSTANTS.map(|row| row.0)).filter(|name| *name != "bool");
    let known = |name: &&str| match member(module, name) {
        Object::Library(path) => *path == *"types.void",
        _ => true,
    };
    candidates.filter(known).chain(members(module)).chain((module == "numba").then_some("cuda")).collect()
}

/// Whether a kernel may mention the object at `path`.
pub fn is_supported(path: &str) -> bool {
    PACKAGES.contains(&path)
        || matches!(path, "cuda" | "types")
        || intrinsic(path).is_some()
        || dimensions(path).is_some()
}

fn math_functions() -> impl Iterator<Item = MathFn> {
    MathFn::ALL.iter().copied().filter(|function| *function != MathFn::Rint)
}

pub fn intrinsic(path: &str) -> Option<Intrinsic> {
    let math = || math_functions().find(|function| path.strip_prefix("math.") == Some(function.name()));
    INTRINSICS.iter().find(|row| row.0 == path).map(|row| row.1).or_else(|| math().map(Intrinsic::Math))
}

pub fn dimensions(path: &str) -> Option<IndexKind> {
    DIMENSIONS.iter().find(|row| row.0 == path).map(|row| row.1)
}

/// The candidate that `name` is most likely a misspelling of.
pub fn closest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let distance = |candidate: &S| strsim::osa_distance(&name.to_lowercase(), &candidate.as_ref().to_lowercase());
    let others = candidates.into_iter().filter(|candidate| candidate.as_ref() != name);
    others.filter(|candidate| distance(candidate) <= name.len() / 3).min_by_key(distance)
}
