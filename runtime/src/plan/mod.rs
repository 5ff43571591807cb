//! The launches that compute a function of whole arrays, and the arrays between them.

mod size;

use serde::{Deserialize, Serialize};

pub use self::size::{Assumption, Example, Order, Shaped, Size, Spelt};
use crate::{
    Arg, Device, DeviceArray, Error, LaunchConfig, LaunchShape, Layout, Number, Result, Scalar, Signature, Stream,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// The function's name in the source.
    pub name: String,
    /// A sparse matrix is four arguments: its row offsets, its columns, its values and its width.
    pub signature: Signature,
    /// The name of each of those arguments.
    pub parameters: Vec<String>,
    /// The calls that it is for.
    pub assumptions: Vec<Assumption>,
    /// What any call must satisfy.
    pub checks: Vec<Check>,
    pub buffers: Vec<Buffer>,
    pub steps: Vec<Step>,
    /// A sparse matrix is four results, as it is four arguments.
    pub results: Vec<Operand>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// `place` is a file and a line.
    Equal { sizes: [Size; 2], place: String },
    /// `what` names an aggregate that has no value for no elements.
    NotEmpty { size: Size, what: String, place: String },
}

/// A contiguous array that each call allocates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Buffer {
    pub element: Scalar,
    pub shape: Vec<Size>,
    /// Whether it starts as zeros, and the steps leave it so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stays_zero: bool,
}

/// One launch, of a row of blocks. With no blocks it is skipped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// The kernel's name.
    pub kernel: String,
    pub blocks: Size,
    pub threads: u32,
    /// The bytes of dynamic shared memory.
    pub shared: Size,
    pub operands: Vec<Operand>,
    /// What it does, for `explain`.
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operand {
    /// An argument, as it is.
    Argument(usize),
    Buffer(usize),
    /// An `int64`.
    Size(Size),
    /// An array with an axis for each list, which stands for those axes in that order. They must be contiguous
    /// together. An empty list is a new axis of extent 1, and an axis that is in no list must have that extent.
    View(Box<Operand>, Vec<Vec<usize>>),
}

/// The value of an [`Operand`].
#[derive(Clone, Debug)]
pub enum Held {
    Scalar(Number),
    Array(DeviceArray),
}

impl Held {
    pub fn as_arg(&self) -> Arg<'_> {
        match self {
            Held::Scalar(number) => Arg::Scalar(*number),
            Held::Array(array) => Arg::Array(array),
        }
    }
}

/// A call that is ready: it remains to make the launches, in order.
#[derive(Debug)]
pub struct Call {
    /// The position of each step that has work, with its shape and its arguments.
    pub launches: Vec<(usize, LaunchConfig, Vec<Held>)>,
    pub results: Vec<Held>,
    zeros: Vec<DeviceArray>,
}

impl Call {
    /// Comes before the launches.
    pub fn begin(&self, stream: &Stream) -> Result<()> {
        self.zeros.iter().try_for_each(|array| array.zero_new(stream))
    }

    /// Comes after them, if none has failed.
    pub fn end(self) -> Result<Vec<Held>> {
        self.zeros.into_iter().try_for_each(DeviceArray::leave_zero)?;
        Ok(self.results)
    }
}

impl Plan {
    pub fn suits(&self, args: &[impl Shaped]) -> bool {
        self.assumptions.iter().all(|assumption| assumption.holds(args))
    }

    /// Fails as NumPy does on shapes that do not match.
    pub fn check(&self, args: &[impl Shaped]) -> Result<()> {
        let spelt = |size: &Size| match size {
            Size::Fixed(count) => count.to_string(),
            _ => format!("{} = {}", Spelt(size, &self.parameters), size.of(args)),
        };
        let failure = self.checks.iter().find_map(|check| match check {
            Check::Equal { sizes: [one, other], place } if one.of(args) != other.of(args) => Some(format!(
                "operands could not be broadcast together at {place}: {} does not match {}",
                spelt(one),
                spelt(other)
            )),
            Check::NotEmpty { size, what, place } if size.of(args) == 0 => {
                Some(format!("zero-size array to reduction operation {what}, which has no identity, at {place}"))
            }
            _ => None,
        });
        failure.map_or(Ok(()), |message| Err(Error::Value(message)))
    }

    /// Checks the arguments, which the plan must suit, and allocates the buffers.
    pub fn prepare(&self, device: &Device, args: &[Arg]) -> Result<Call> {
        self.signature.check(args)?;
        self.check(args)?;
        let allocate = |Buffer { element, shape, .. }: &Buffer| {
            let shape: Vec<_> = shape.iter().map(|size| size.of(args) as usize).collect();
            DeviceArray::new(device, *element, &shape, Layout::C).map_err(|error| match error {
                Error::OutOfMemory(message) => Error::OutOfMemory(format!(
                    "{message}; `{}` needs an array of shape {shape:?}, and `explain` shows what for",
                    self.name
                )),
                other => other,
            })
        };
        let buffers = self.buffers.iter().map(allocate).collect::<Result<Vec<_>>>()?;
        let values =
            |operands: &[Operand]| operands.iter().map(|each| each.value(args, &buffers)).collect::<Result<_>>();
        let mut launches = Vec::with_capacity(self.steps.len());
        for (position, step) in self.steps.iter().enumerate() {
            let blocks = i64::try_from(step.blocks.of(args)).unwrap_or(i64::MAX);
            if blocks > 0 {
                let shared = u32::try_from(step.shared.of(args)).unwrap_or(u32::MAX);
                let config = LaunchShape::new(&[blocks], &[step.threads.into()])?.with_shared_bytes(shared);
                launches.push((position, config, values(&step.operands)?));
            }
        }
        let zeros = self.buffers.iter().zip(&buffers).filter(|(buffer, _)| buffer.stays_zero);
        Ok(Call { launches, results: values(&self.results)?, zeros: zeros.map(|(_, array)| array.clone()).collect() })
    }
}

impl Operand {
    fn value(&self, args: &[Arg], buffers: &[DeviceArray]) -> Result<Held> {
        let missing = || Error::Value(format!("the plan names {self:?}, which does not exist"));
        Ok(match self {
            Operand::Argument(at) => match *args.get(*at).ok_or_else(missing)? {
                Arg::Scalar(number) => Held::Scalar(number),
                Arg::Array(array) => Held::Array(array.clone()),
            },
            Operand::Buffer(at) => Held::Array(buffers.get(*at).ok_or_else(missing)?.clone()),
            Operand::Size(size) => Held::Scalar((size.of(args) as i64).into()),
            Operand::View(whole, lists) => {
                let Held::Array(whole) = whole.value(args, buffers)? else { return Err(missing()) };
                if lists.iter().flatten().any(|&axis| axis >= whole.rank()) {
                    return Err(missing());
                }
                let extent =
                    |list: &Vec<usize>| list.iter().map(|&axis| whole.shape()[axis]).fold(1, usize::saturating_mul);
                let unit = whole.element().bytes() as isize;
                let stride = |list: &Vec<usize>| list.last().map_or(unit, |&axis| whole.strides()[axis]);
                let (shape, strides): (Vec<_>, Vec<_>) = lists.iter().map(|list| (extent(list), stride(list))).unzip();
                Held::Array(whole.view(0, whole.element(), &shape, &strides)?)
            }
        })
    }
}
