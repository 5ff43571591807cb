//! Views: other arrays in the same memory.

use super::{DeviceArray, PerAxis, check_size, checked_span};
use crate::{Error, Result, Scalar};

impl DeviceArray {
    /// Any array inside this one's allocation, `offset` bytes from this one's address. `strides` are in bytes.
    pub fn view(&self, offset: isize, element: Scalar, shape: &[usize], strides: &[isize]) -> Result<DeviceArray> {
        check_size(element, shape)?;
        let address = self.address.wrapping_add_signed(offset as i64);
        let span = checked_span(address, element, shape, strides)?;
        let allocation = &self.memory.range;
        if !span.is_empty() && (span.start < allocation.start || span.end > allocation.end) {
            return Err(Error::Index(format!(
                "a view with shape {shape:?} and strides {strides:?}, {offset} bytes in, leaves its allocation of {} bytes",
                allocation.end - allocation.start
            )));
        }
        let address = if span.is_empty() { self.address } else { address };
        Ok(DeviceArray { memory: self.memory.clone(), address, element, shape: shape.into(), strides: strides.into() })
    }

    /// The `count` positions `start`, `start + step`, ... of one axis.
    pub fn slice(&self, axis: usize, start: usize, count: usize, step: isize) -> Result<DeviceArray> {
        let (extent, stride) = self.axis(axis)?;
        let last = start as i128 + (count as i128 - 1) * step as i128;
        if count > 0 && (start >= extent || !(0..extent as i128).contains(&last)) {
            return Err(Error::Index(format!(
                "positions {start} to {last} are not all in axis {axis} of size {extent}"
            )));
        }
        let (mut shape, mut strides) = (self.shape.clone(), self.strides.clone());
        shape[axis] = count;
        // The products can overflow only where no element is reached through them.
        strides[axis] = stride.checked_mul(step).unwrap_or(stride);
        self.view(stride.wrapping_mul(start as isize), self.element, &shape, &strides)
    }

    /// One position of an axis, which the result lacks. A negative `index` counts from the end.
    pub fn index(&self, axis: usize, index: isize) -> Result<DeviceArray> {
        let (extent, _) = self.axis(axis)?;
        let position = if index < 0 { extent.checked_add_signed(index) } else { Some(index as usize) };
        let position = position.filter(|&position| position < extent).ok_or_else(|| {
            Error::Index(format!("index {index} is out of bounds for axis {axis} with size {extent}"))
        })?;
        let mut view = self.slice(axis, position, 1, 1)?;
        view.shape.remove(axis);
        view.strides.remove(axis);
        Ok(view)
    }

    /// The view whose axis `n` is this array's axis `axes[n]`.
    pub fn permuted(&self, axes: &[usize]) -> Result<DeviceArray> {
        if axes.len() != self.rank() || !(0..self.rank()).all(|axis| axes.contains(&axis)) {
            return Err(Error::Value(format!("{axes:?} is not an order of the array's {} axes", self.rank())));
        }
        let (shape, strides): (PerAxis<_>, PerAxis<_>) =
            axes.iter().map(|&axis| (self.shape[axis], self.strides[axis])).unzip();
        Ok(DeviceArray { shape, strides, ..self.clone() })
    }

    fn axis(&self, axis: usize) -> Result<(usize, isize)> {
        self.axes()
            .nth(axis)
            .ok_or_else(|| Error::Index(format!("an array of rank {} has no axis {axis}", self.rank())))
    }
}
