//! Naming and listing devices.

use std::fmt;
use std::str::FromStr;

use crate::{Error, host};

/// A way to reach devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Api {
    /// NVIDIA's driver, with NVRTC to compile the kernels.
    Cuda,
    /// Apple's, on macOS.
    Metal,
    /// Any OpenCL 1.2 platform.
    OpenCl,
}

impl Api {
    /// In order of preference.
    pub(crate) const ALL: [Self; 3] = [Self::Cuda, Self::Metal, Self::OpenCl];
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cuda => "cuda",
            Self::Metal => "metal",
            Self::OpenCl => "opencl",
        })
    }
}

/// Which devices to open. As text it is one of [`NAMES`](Self::NAMES).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Selection {
    /// `gpu`: the real GPUs of the first of CUDA, Metal and OpenCL that has a working one. Calls
    /// that are too small to gain stay on the CPU.
    Best,
    /// This API's GPUs or, if it has none, its other devices. They get calls of every size.
    Only(Api),
}

impl Selection {
    /// The names that parse.
    pub const NAMES: &[&str] = &["gpu", "cuda", "opencl", "metal"];

    pub(crate) fn apis(self) -> impl Iterator<Item = Api> {
        Api::ALL.into_iter().filter(move |&api| self == Self::Best || self == Self::Only(api))
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Best => f.pad("gpu"),
            Self::Only(api) => api.fmt(f),
        }
    }
}

impl FromStr for Selection {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let mut all = Api::ALL.into_iter().map(Self::Only).chain([Self::Best]);
        all.find(|known| known.to_string() == name).ok_or_else(|| Error::UnknownName(name.into()))
    }
}

/// A device that a driver reports. It prints as its name and API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    api: Api,
    name: String,
    is_gpu: bool,
}

impl Device {
    pub(crate) fn new(api: Api, name: &str, is_gpu: bool) -> Self {
        Self { api, name: name.replace(char::is_control, " ").trim().into(), is_gpu }
    }

    /// How it is reached. One card may be listed under several.
    pub fn api(&self) -> Api {
        self.api
    }

    /// The driver's name for it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// False for a CPU behind OpenCL.
    pub fn is_gpu(&self) -> bool {
        self.is_gpu
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.api)
    }
}

/// Every device of every driver that loads. This compiles and tests nothing.
pub fn devices() -> Vec<Device> {
    let found = Api::ALL.into_iter().flat_map(|api| host::find(api).unwrap_or_default());
    found.map(|found| found.device).collect()
}
