//! A script's arrays, which live on the host between launches, and views of them.

use std::{cell::RefCell, rc::Rc};

use kdrv_runtime::Scalar;

use super::{Outcome, number::Number};

#[derive(Debug)]
pub struct Buffer {
    pub now: RefCell<Vec<u8>>,
    /// The bytes before the last launch.
    pub before: RefCell<Vec<u8>>,
}

/// Which of a buffer's two states to read.
#[derive(Clone, Copy)]
pub enum Moment {
    Now,
    BeforeLaunch,
}

#[derive(Clone, Debug)]
pub struct View {
    pub buffer: Rc<Buffer>,
    pub element: Scalar,
    /// In bytes, as are the strides.
    pub offset: isize,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
}

impl View {
    /// A new array in C order.
    pub fn new(element: Scalar, shape: Vec<usize>, values: &[Number]) -> Outcome<Self> {
        let bytes = values.iter().map(|value| value.encode(element)).collect::<Outcome<Vec<_>>>()?.concat();
        let stride = |axis: usize| (shape[axis + 1..].iter().product::<usize>() * element.bytes()) as isize;
        let strides = (0..shape.len()).map(stride).collect();
        let buffer = Rc::new(Buffer { before: bytes.clone().into(), now: bytes.into() });
        Ok(Self { buffer, element, offset: 0, shape, strides })
    }

    /// Where each element starts in the buffer, in C order.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        indices(&self.shape).map(|index| {
            let steps = index.iter().zip(&self.strides).map(|(&i, stride)| i as isize * stride);
            (self.offset + steps.sum::<isize>()) as usize
        })
    }

    pub fn values(&self, moment: Moment) -> Vec<Number> {
        let bytes = match moment {
            Moment::Now => self.buffer.now.borrow(),
            Moment::BeforeLaunch => self.buffer.before.borrow(),
        };
        self.offsets().map(|offset| Number::decode(&bytes[offset..], self.element)).collect()
    }

    /// Fixes one axis, which the view loses.
    pub fn index(&mut self, axis: usize, index: i128) -> Outcome {
        let position = position(index, self.extent(axis)?)?;
        self.shape.remove(axis);
        self.offset += position as isize * self.strides.remove(axis);
        Ok(())
    }

    pub fn slice(&mut self, axis: usize, bounds: [Option<i128>; 3]) -> Outcome {
        let (start, length, step) = slice(bounds, self.extent(axis)?)?;
        self.offset += start as isize * self.strides[axis];
        self.shape[axis] = length;
        self.strides[axis] *= step;
        Ok(())
    }

    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    /// The same bytes as elements of another type.
    pub fn reinterpreted(self, element: Scalar) -> Outcome<Self> {
        let (old, new) = (self.element.bytes(), element.bytes());
        if self.strides != [old as isize] || !(self.shape[0] * old).is_multiple_of(new) {
            return Err("`view` needs one contiguous axis that holds whole elements of the new type".into());
        }
        Ok(Self { element, shape: vec![self.shape[0] * old / new], strides: vec![new as isize], ..self })
    }

    fn extent(&self, axis: usize) -> Outcome<usize> {
        self.shape.get(axis).copied().ok_or_else(|| "too many indices".into())
    }
}

/// Every index of an array of this shape, in C order.
pub fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(|mut flat: usize| {
        let mut index = shape.to_vec();
        for extent in index.iter_mut().rev() {
            (flat, *extent) = (flat / *extent, flat % *extent);
        }
        index
    })
}

/// Python's index into a sequence.
pub fn position(index: i128, length: usize) -> Outcome<usize> {
    let wrapped = if index < 0 { index + length as i128 } else { index };
    usize::try_from(wrapped)
        .ok()
        .filter(|&at| at < length)
        .ok_or_else(|| format!("index {index} is not below {length}"))
}

/// Python's slice of a sequence: its first position, length and step.
pub fn slice([start, stop, step]: [Option<i128>; 3], length: usize) -> Outcome<(usize, usize, isize)> {
    let (step, length) = (step.unwrap_or(1), length as i128);
    let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let clamp = |bound: i128| (if bound < 0 { bound + length } else { bound }).clamp(low, high);
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let (start, stop) = (start.map_or(first, clamp), stop.map_or(last, clamp));
    let count = range_length(start, stop, step)?;
    Ok((if count == 0 { 0 } else { start as usize }, count, step as isize))
}

pub fn range_length(start: i128, stop: i128, step: i128) -> Outcome<usize> {
    if step == 0 {
        return Err("a step cannot be 0".into());
    }
    Ok(((stop - start + step - step.signum()) / step).max(0) as usize)
}
