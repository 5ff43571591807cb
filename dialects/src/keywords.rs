//! The closed sets of names in the dialects. Those that an op stores are in the order of their `Keywords` in `ods/`.

macro_rules! keywords {
    ($(#[$doc:meta])* $set:ident { $($case:ident = $name:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $set { $($case),* }

        impl $set {
            pub const ALL: &[$set] = &[$($set::$case),*];

            pub fn name(self) -> &'static str {
                match self { $($set::$case => $name),* }
            }

            pub fn from_name(name: &str) -> Option<$set> {
                match name { $($name => Some($set::$case),)* _ => None }
            }
        }
    };
}

keywords! {
    /// The `num` ops of one operand.
    UnaryOp { Neg = "num.neg", Abs = "num.abs", Not = "num.not" }
}

keywords! {
    /// The `num` ops of two operands of one type.
    BinaryOp {
        Add = "num.add", Sub = "num.sub", Mul = "num.mul", Div = "num.div", FloorDiv = "num.floordiv", Mod = "num.mod",
        Min = "num.min", Max = "num.max", And = "num.and", Or = "num.or", Xor = "num.xor", Shl = "num.shl",
        Shr = "num.shr",
    }
}

keywords! {
    /// What `num.cmp` tests.
    Predicate { Eq = "eq", Ne = "ne", Lt = "lt", Le = "le", Gt = "gt", Ge = "ge" }
}

keywords! {
    /// What `num.math` computes.
    MathFn {
        Sqrt = "sqrt", Cbrt = "cbrt", Exp = "exp", Exp2 = "exp2", Expm1 = "expm1", Log = "log", Log2 = "log2",
        Log10 = "log10", Log1p = "log1p", Sin = "sin", Cos = "cos", Tan = "tan", Asin = "asin", Acos = "acos",
        Atan = "atan", Sinh = "sinh", Cosh = "cosh", Tanh = "tanh", Asinh = "asinh", Acosh = "acosh", Atanh = "atanh",
        Erf = "erf", Erfc = "erfc", Gamma = "gamma", Lgamma = "lgamma", Floor = "floor", Ceil = "ceil",
        Trunc = "trunc", Rint = "rint", Pow = "pow", Atan2 = "atan2", Hypot = "hypot", Fmod = "fmod",
        Remainder = "remainder", Copysign = "copysign", Nextafter = "nextafter",
    }
}

keywords! {
    /// What `simt.index` reads.
    IndexKind {
        Thread = "thread", Block = "block", BlockDim = "block_dim", GridDim = "grid_dim", Global = "global",
        GridSize = "grid_size",
    }
}

keywords! {
    /// What `num.bits` computes.
    BitsFn { Popc = "popc", Brev = "brev", Clz = "clz", Ffs = "ffs" }
}

keywords! {
    /// Where a `simt.alloc` lies.
    Space { Shared = "shared", Dynamic = "dynamic", Local = "local", Constant = "constant" }
}

keywords! {
    AtomicKind {
        Add = "add", Sub = "sub", And = "and", Or = "or", Xor = "xor", Exch = "exch", Inc = "inc", Dec = "dec",
        Max = "max", Min = "min", NanMax = "nanmax", NanMin = "nanmin", Cas = "cas",
    }
}

keywords! {
    /// PTX's cache operators.
    CacheHint { Ca = "ca", Cg = "cg", Cs = "cs", Lu = "lu", Cv = "cv", Wb = "wb", Wt = "wt" }
}

keywords! {
    BarrierKind { Sync = "sync", Count = "count", And = "and", Or = "or" }
}

keywords! {
    ShuffleKind { Index = "index", Up = "up", Down = "down", Xor = "xor" }
}

keywords! {
    VoteKind { All = "all", Any = "any", Eq = "eq", Ballot = "ballot" }
}

keywords! {
    MatchKind { Any = "any", All = "all" }
}

keywords! {
    /// The threads for which a fence orders accesses.
    Scope { Block = "block", Device = "device", System = "system" }
}

keywords! {
    /// What `array.reduce` and `array.scan` take.
    Aggregate {
        Sum = "sum", Prod = "prod", Min = "min", Max = "max", Argmin = "argmin", Argmax = "argmax",
        Deviance = "deviance", Custom = "custom",
    }
}

impl Predicate {
    /// The predicate that holds of the operands in the other order.
    pub fn swapped(self) -> Predicate {
        use Predicate::*;
        [Eq, Ne, Gt, Ge, Lt, Le][self as usize]
    }

    /// The predicate that holds of two integers exactly when this one does not.
    pub fn negated(self) -> Predicate {
        use Predicate::*;
        [Ne, Eq, Ge, Gt, Le, Lt][self as usize]
    }

    pub fn holds<T: PartialOrd>(self, lhs: T, rhs: T) -> bool {
        [lhs == rhs, lhs != rhs, lhs < rhs, lhs <= rhs, lhs > rhs, lhs >= rhs][self as usize]
    }
}

impl MathFn {
    pub fn arity(self) -> usize {
        if self >= MathFn::Pow { 2 } else { 1 }
    }
}
