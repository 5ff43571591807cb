//! Moves a `.npy` file's array to a device and back.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    Error, ErrorKind,
    runtime::{Device, DeviceArray, Layout, Scalar},
};
use npyz::{DType, Endianness, NpyHeader, Order};

pub struct NpyArray {
    pub path: PathBuf,
    pub array: DeviceArray,
    /// The file as it was read. Its header is kept, so the type, order and format version never change.
    original: Vec<u8>,
    data_start: usize,
    layout: Layout,
    big_endian: bool,
}

impl NpyArray {
    pub fn load(path: &Path, device: &Device) -> Result<Self, Error> {
        let unreadable = |why: String| Error::new(ErrorKind::Input, format!("cannot read `{}`: {why}", path.display()));
        let original = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        if !original.starts_with(b"\x93NUMPY") {
            return Err(unreadable("it is not a .npy file".into()).with_help("save the array with `numpy.save`"));
        }
        let mut data = &original[..];
        let header =
            NpyHeader::from_reader(&mut data).map_err(|error| unreadable(format!("its header is wrong: {error}")))?;
        let (element, big_endian) = element_type(&header.dtype()).ok_or_else(|| {
            unreadable(format!("its elements are {}, and a kernel takes numbers", header.dtype().descr()))
        })?;
        let shape: Vec<_> = header.shape().iter().map(|&extent| extent as usize).collect();
        if shape.iter().try_fold(element.bytes(), |bytes, &extent| bytes.checked_mul(extent)) != Some(data.len()) {
            return Err(unreadable(format!("its {} bytes of data are not a {shape:?} array of {element}", data.len())));
        }
        let layout = if header.order() == Order::Fortran { Layout::F } else { Layout::C };
        let array =
            DeviceArray::from_bytes(device, element, &shape, layout, &swapped(data.into(), element, big_endian))?;
        Ok(Self { path: path.into(), array, data_start: original.len() - data.len(), original, layout, big_endian })
    }

    /// The file that the device's array now makes, unless it is the one that was read.
    pub fn changed_file(&self) -> Result<Option<Vec<u8>>, Error> {
        let data = swapped(self.array.to_bytes(self.layout)?, self.array.element(), self.big_endian);
        let (header, old) = self.original.split_at(self.data_start);
        Ok((data != old).then(|| [header, &data].concat()))
    }
}

/// A new file, in C order.
pub fn file_of(array: &DeviceArray) -> Result<Vec<u8>, Error> {
    let element = array.element();
    let kind = match element {
        Scalar::BF16 => return Err(Error::new(ErrorKind::Input, "a .npy file cannot hold bfloat16")),
        Scalar::Bool => 'b',
        _ => element.name().chars().next().unwrap_or('f'),
    };
    let shape: String = array.shape().iter().map(|extent| format!("{extent}, ")).collect();
    let header = format!("{{'descr': '<{kind}{}', 'fortran_order': False, 'shape': ({shape})}}", element.bytes());
    // The data start at a multiple of 64 bytes, after ten of magic, version and length.
    let width = (header.len() + 11).next_multiple_of(64) - 11;
    let header = format!("{header:width$}\n");
    Ok([
        &b"\x93NUMPY\x01\x00"[..],
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        &array.to_bytes(Layout::C)?,
    ]
    .concat())
}

/// The type, and whether it is big-endian.
fn element_type(dtype: &DType) -> Option<(Scalar, bool)> {
    let DType::Plain(plain) = dtype else { return None };
    let element = Scalar::from_name(&format!("{}{}", plain.type_char().to_str(), plain.size_field()))?;
    Some((element, plain.endianness() == Endianness::Big))
}

fn swapped(mut data: Vec<u8>, element: Scalar, big_endian: bool) -> Vec<u8> {
    if big_endian {
        data.chunks_mut(element.alignment()).for_each(<[u8]>::reverse);
    }
    data
}
