//! Naming devices.

use std::fmt;

/// A way to reach devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Api {
    /// NVIDIA's driver. It needs no toolkit.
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

/// A device that a driver reports. It prints as its name and API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    api: Api,
    name: String,
    is_gpu: bool,
    multiprocessors: Option<u32>,
}

impl Device {
    pub(crate) fn new(api: Api, name: &str, is_gpu: bool, multiprocessors: Option<u32>) -> Self {
        let name = name.replace(char::is_control, " ").trim().into();
        Self { api, name, is_gpu, multiprocessors }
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

    /// Its multiprocessors or compute units, if the driver tells.
    #[doc(hidden)]
    pub fn multiprocessors(&self) -> Option<u32> {
        self.multiprocessors
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.api)
    }
}
