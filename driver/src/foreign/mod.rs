//! Foreign code: what a kernel is to be linked with, and turning that into what the GPU's linker takes.

mod nvrtc;

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use kdrv_runtime::{LinkInput, LinkKind, Needs};

pub(crate) use self::nvrtc::describe as describe_nvrtc;
use crate::{Arch, Error, ErrorKind, toolkit::Toolkit};

/// `None` is CUDA C++, which must be compiled first.
const KINDS: [(&str, Option<LinkKind>); 6] = [
    ("cu", None),
    ("ptx", Some(LinkKind::Ptx)),
    ("cubin", Some(LinkKind::Cubin)),
    ("fatbin", Some(LinkKind::Fatbin)),
    ("o", Some(LinkKind::Object)),
    ("a", Some(LinkKind::Archive)),
];

/// One item of a `link=`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignCode {
    name: String,
    kind: Option<LinkKind>,
    /// `None` if they are in the file of that name, which is read only if it is linked.
    bytes: Option<Arc<[u8]>>,
}

impl ForeignCode {
    /// What a file with this extension would hold.
    pub fn new(name: String, extension: &str, bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self { kind: kind_of(&name, extension)?, name, bytes: Some(bytes.into()) })
    }

    /// A file that `source` names. It is looked for from the current folder, and then from that of `source`.
    pub(crate) fn named_in(source: &str, name: &str) -> Result<Self, Error> {
        let beside = Path::new(source).with_file_name("").join(name);
        let path = if !Path::new(name).exists() && beside.exists() { beside } else { PathBuf::from(name) };
        let kind = kind_of(name, &path.extension().unwrap_or_default().to_string_lossy())?;
        Ok(Self { name: path.display().to_string(), kind, bytes: None })
    }

    fn prepare(
        &self,
        toolkit: &Toolkit,
        arch: Arch,
        folders: &[PathBuf],
        warnings: &mut Vec<String>,
    ) -> Result<LinkInput, Error> {
        let name = self.name.clone();
        let refuse = |why: String| Error::new(ErrorKind::Input, format!("cannot link `{}`: {why}", self.name));
        let bytes = match &self.bytes {
            Some(bytes) => bytes.clone(),
            None => fs::read(&name).map_err(|error| refuse(error.to_string()))?.into(),
        };
        match self.kind {
            None => {
                let bytes = nvrtc::compile(toolkit, &name, &bytes, arch, folders, warnings)?.into();
                Ok(LinkInput { bytes, name, kind: LinkKind::Ptx })
            }
            Some(kind) if bytes.starts_with(magic(kind)) => Ok(LinkInput { name, kind, bytes }),
            Some(kind) => Err(refuse(format!("its contents are not those of a {} file", extension_of(kind)))),
        }
    }
}

fn kind_of(name: &str, extension: &str) -> Result<Option<LinkKind>, Error> {
    KINDS.iter().find(|row| row.0 == extension).map(|row| row.1).ok_or_else(|| {
        Error::new(ErrorKind::Input, format!("cannot link `{name}`: its kind is not known"))
            .with_help(format!("give a file that ends in .{}", KINDS.map(|row| row.0).join(", .")))
    })
}

fn extension_of(kind: LinkKind) -> String {
    KINDS.iter().filter(|row| row.1 == Some(kind)).map(|row| format!(".{}", row.0)).collect()
}

/// How a file of this kind starts. The driver trusts the header of a binary, so it is not given anything else.
fn magic(kind: LinkKind) -> &'static [u8] {
    match kind {
        LinkKind::Ptx => b"",
        LinkKind::Cubin | LinkKind::Object => b"\x7fELF",
        LinkKind::Fatbin => b"\x50\xed\x55\xba",
        LinkKind::Archive => b"!<arch>\n",
    }
}

/// All the foreign code of one kernel.
#[derive(Debug, Default)]
pub struct Linkage {
    code: Vec<ForeignCode>,
    /// Whether some of it synchronises the grid.
    pub cooperative: bool,
    /// Where else CUDA C++ finds its headers.
    pub header_folders: Vec<PathBuf>,
    /// So that a `.cu` file is compiled once, and not for each variant.
    prepared: Mutex<HashMap<u32, Vec<LinkInput>>>,
}

impl Linkage {
    /// Adds code, unless the same is there already: the linker would find its functions twice.
    pub fn add(&mut self, code: ForeignCode) {
        let is_same = |known: &ForeignCode| match (&known.bytes, &code.bytes) {
            (Some(known), Some(new)) => known == new,
            _ => known.name == code.name,
        };
        if !self.code.iter().any(is_same) {
            self.code.push(code);
        }
    }

    /// What to link with the kernel `name`, which has these needs.
    pub(crate) fn inputs(
        &self,
        name: &str,
        needs: &Needs,
        toolkit: &Toolkit,
        arch: Arch,
    ) -> Result<Vec<LinkInput>, Error> {
        if let ([], [function, ..]) = (&self.code[..], &needs.foreign[..]) {
            let message = format!("`{name}` calls the foreign function `{function}`, and nothing is linked with it");
            return Err(Error::new(ErrorKind::Input, message)
                .with_help("name the file that defines it with `link=`, in `cuda.declare_device` or `cuda.jit`"));
        }
        self.prepare(toolkit, arch).map(|(inputs, _)| inputs)
    }

    /// What the linker takes and, the first time, NVRTC's warnings.
    pub(crate) fn prepare(&self, toolkit: &Toolkit, arch: Arch) -> Result<(Vec<LinkInput>, Vec<String>), Error> {
        let mut warnings = Vec::new();
        let mut prepared = self.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(inputs) = prepared.get(&arch.number()) {
            return Ok((inputs.clone(), warnings));
        }
        let inputs: Vec<_> = self
            .code
            .iter()
            .map(|code| code.prepare(toolkit, arch, &self.header_folders, &mut warnings))
            .collect::<Result<_, _>>()?;
        prepared.insert(arch.number(), inputs.clone());
        Ok((inputs, warnings))
    }
}

/// Refuses a kernel that calls foreign code, since `what` cannot be done with it.
pub(crate) fn require_none(name: &str, needs: &Needs, what: &str, help: &str) -> Result<(), Error> {
    let Some(function) = needs.foreign.first() else { return Ok(()) };
    let message = format!("{what} `{name}`, as it calls the foreign function `{function}`");
    Err(Error::new(ErrorKind::Input, message).with_help(help))
}
