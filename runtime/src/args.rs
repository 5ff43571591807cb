//! A launch's arguments: matching them to a signature, and packing them into kernel parameters.

use smallvec::SmallVec;

use crate::{ArgType, DeviceArray, Error, Layout, Number, Result, Scalar, Signature};

/// An argument of a launch.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Arg<'a> {
    /// A number, which is converted to the type that the kernel declares.
    Scalar(Number),
    /// An array on the device that runs the kernel.
    Array(&'a DeviceArray),
}

impl<'a> Arg<'a> {
    /// The most exact type that the argument has.
    pub fn arg_type(&self) -> ArgType {
        match self {
            Arg::Scalar(number) => ArgType::Scalar(number.scalar()),
            Arg::Array(array) => ArgType::Array(array.array_type()),
        }
    }

    pub(crate) fn array(&self) -> Option<&'a DeviceArray> {
        match *self {
            Arg::Array(array) => Some(array),
            Arg::Scalar(_) => None,
        }
    }

    fn conversion(&self, to: &ArgType) -> Option<Conversion> {
        match (self, to) {
            (Arg::Scalar(number), ArgType::Scalar(to)) => scalar_conversion(number.scalar(), *to),
            (Arg::Array(array), ArgType::Array(to)) if array.element() == to.element && array.rank() == to.rank => {
                match to.layout {
                    Layout::Any if array.array_type().layout == Layout::Any => Some(Conversion::Exact),
                    Layout::Any => Some(Conversion::ForgetsLayout),
                    layout => array.is_contiguous(layout).then_some(Conversion::Exact),
                }
            }
            _ => None,
        }
    }
}

impl<T: Into<Number>> From<T> for Arg<'_> {
    fn from(value: T) -> Self {
        Arg::Scalar(value.into())
    }
}

impl<'a> From<&'a DeviceArray> for Arg<'a> {
    fn from(array: &'a DeviceArray) -> Self {
        Arg::Array(array)
    }
}

/// How an argument becomes the declared type, from the worst way to the best.
#[derive(Clone, Copy)]
enum Conversion {
    NarrowsToOtherKind,
    Narrows,
    WidensToOtherKind,
    Widens,
    ForgetsLayout,
    Exact,
}

/// `None` where a fraction or an imaginary part would be dropped.
fn scalar_conversion(from: Scalar, to: Scalar) -> Option<Conversion> {
    if from == to {
        return Some(Conversion::Exact);
    }
    let kind = |scalar: Scalar| u8::from(scalar.is_float()) + 2 * u8::from(scalar.is_complex());
    let loses_sign = from.is_signed() && to.is_unsigned();
    let (from_part, to_part) = (from.alignment(), to.alignment());
    if kind(to) < kind(from) {
        None
    } else if kind(to) == kind(from) {
        let widens = from == Scalar::Bool || (to_part > from_part && !loses_sign);
        Some(if widens { Conversion::Widens } else { Conversion::Narrows })
    } else if to_part > from_part || to_part == 8 || (from.is_float() && to_part == from_part) {
        Some(Conversion::WidensToOtherKind)
    } else {
        Some(Conversion::NarrowsToOtherKind)
    }
}

/// One slot for each kernel parameter, with the value in its low bytes.
pub(crate) type Parameters = SmallVec<[u64; 64]>;

impl Signature {
    /// The most exact signature that these arguments fit.
    pub fn of(args: &[Arg]) -> Signature {
        Signature { args: args.iter().map(Arg::arg_type).collect() }
    }

    /// Checks that a kernel with this signature can take these arguments.
    ///
    /// An array must have the declared element type, rank and layout. A number is converted, unless that would drop
    /// a fraction or an imaginary part.
    pub fn check(&self, args: &[Arg]) -> Result<()> {
        let (wanted, given) = (self.args.len(), args.len());
        if wanted != given {
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(Error::ArgumentType(format!("`{self}` takes {wanted} argument{plural}, not {given}")));
        }
        match args.iter().zip(&self.args).position(|(arg, declared)| arg.conversion(declared).is_none()) {
            None => Ok(()),
            Some(index) => Err(Error::ArgumentType(format!(
                "argument {} is `{}`, but `{self}` needs `{}`",
                index + 1,
                args[index].arg_type(),
                self.args[index]
            ))),
        }
    }

    /// The position of the candidate that takes `args` with the least conversion; the first, if several do.
    pub fn choose<'a>(candidates: impl IntoIterator<Item = &'a Signature>, args: &[Arg]) -> Result<usize> {
        let candidates: SmallVec<[&Signature; 8]> = candidates.into_iter().collect();
        let costs = candidates.iter().enumerate().filter_map(|(index, candidate)| Some((candidate.cost(args)?, index)));
        if let Some((_, index)) = costs.min() {
            return Ok(index);
        }
        if let [only] = candidates[..] {
            only.check(args)?;
        }
        let list: String = candidates.iter().map(|candidate| format!("\n  {candidate}")).collect();
        Err(Error::ArgumentType(format!("the arguments are `{}`, which fits none of:{list}", Signature::of(args))))
    }

    /// How many arguments need each kind of conversion, worst kind first.
    fn cost(&self, args: &[Arg]) -> Option<[usize; Conversion::Exact as usize + 1]> {
        let mut counts = [0; _];
        for (arg, declared) in args.iter().zip(&self.args) {
            counts[arg.conversion(declared)? as usize] += 1;
        }
        (args.len() == self.args.len()).then_some(counts)
    }

    pub(crate) fn pack(&self, args: &[Arg]) -> Result<Parameters> {
        self.check(args)?;
        let mut parameters = Parameters::new();
        for pair in args.iter().zip(&self.args) {
            match pair {
                (Arg::Scalar(number), ArgType::Scalar(to)) => parameters.extend_from_slice(number.cast(*to).parts()),
                (Arg::Array(array), _) => {
                    parameters.push(array.location());
                    parameters.extend(array.shape().iter().map(|&extent| extent as u64));
                    parameters.extend(array.strides().iter().map(|&stride| stride as u64));
                }
                (Arg::Scalar(_), ArgType::Array(_)) => unreachable!("the types were checked"),
            }
        }
        Ok(parameters)
    }
}
