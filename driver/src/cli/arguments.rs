//! The arguments of `kdrv run`.

use std::path::{Path, PathBuf};

use crate::{
    Error, ErrorKind, Kernel,
    runtime::{Arg, ArgType, Device, Number, Scalar},
};

use super::{files, npy::NpyArray};

pub struct Arguments {
    /// A file that is named twice is here once, so that the kernel sees one array.
    pub files: Vec<NpyArray>,
    values: Vec<Value>,
}

enum Value {
    Literal(Literal, String),
    File(usize),
}

#[derive(Clone, Copy)]
enum Literal {
    Bool(bool),
    Int(i128),
    Float(f64),
}

impl Arguments {
    pub fn load(words: &[PathBuf], device: &Device) -> Result<Self, Error> {
        let mut arguments = Self { files: Vec::new(), values: Vec::new() };
        for word in words {
            let text = word.to_string_lossy();
            let value = match Literal::parse(&text) {
                Some(literal) => Value::Literal(literal, text.into()),
                None if text.ends_with(".npy") || word.exists() => Value::File(arguments.open(word, device)?),
                None => {
                    return Err(Error::new(ErrorKind::Usage, format!("`{text}` is neither a number nor a .npy file")));
                }
            };
            arguments.values.push(value);
        }
        Ok(arguments)
    }

    fn open(&mut self, path: &Path, device: &Device) -> Result<usize, Error> {
        if let Some(index) = self.files.iter().position(|file| files::are_same(&file.path, path)) {
            return Ok(index);
        }
        self.files.push(NpyArray::load(path, device)?);
        Ok(self.files.len() - 1)
    }

    /// Numbers have the types that Python's would.
    pub fn as_args(&self) -> Vec<Arg<'_>> {
        let arg = |value: &Value| match *value {
            Value::Literal(literal, _) => Arg::Scalar(literal.number()),
            Value::File(index) => Arg::Array(&self.files[index].array),
        };
        self.values.iter().map(arg).collect()
    }

    /// A launch would convert 300 to a `uint8` of 44. On a command line that is a slip.
    pub fn require_exact(&self, kernel: &Kernel) -> Result<(), Error> {
        let parameters = kernel.parameter_names().iter().zip(&kernel.signature().args);
        for (value, (name, declared)) in self.values.iter().zip(parameters) {
            if let (Value::Literal(literal, text), &ArgType::Scalar(scalar)) = (value, declared)
                && !literal.fits(scalar)
            {
                let message = format!("`{}` takes `{name}` as {scalar}, which cannot hold {text}", kernel.name());
                return Err(Error::new(ErrorKind::Launch, message));
            }
        }
        Ok(())
    }
}

impl Literal {
    fn parse(text: &str) -> Option<Self> {
        if let Ok(truth) = text.to_ascii_lowercase().parse() {
            return Some(Self::Bool(truth));
        }
        let whole = text.parse().ok().filter(|value| (i128::from(i64::MIN)..=u64::MAX.into()).contains(value));
        whole.map(Self::Int).or_else(|| text.parse().ok().map(Self::Float))
    }

    fn number(self) -> Number {
        match self {
            Self::Bool(value) => Number::from_int(Scalar::Bool, value.into()),
            Self::Int(value) => {
                Number::from_int(if value > i64::MAX.into() { Scalar::U64 } else { Scalar::I64 }, value)
            }
            Self::Float(value) => Number::from_float(Scalar::F64, value),
        }
    }

    /// A float type rounds; any other must hold the value.
    fn fits(self, scalar: Scalar) -> bool {
        let Self::Int(value) = self else { return true };
        match scalar {
            Scalar::Bool => (0..2).contains(&value),
            _ if scalar.is_signed() => (-(1 << (scalar.bits() - 1))..1 << (scalar.bits() - 1)).contains(&value),
            _ if scalar.is_unsigned() => (0..1 << scalar.bits()).contains(&value),
            _ => true,
        }
    }
}
