//! The card that this process uses, and the modules that are loaded on it.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, ptr};

use cust::CudaApiVersion;
use cust::context::{Context, CurrentContext};
use cust::device::{Device, DeviceAttribute};
use cust::function::{Function, FunctionAttribute};
use cust::stream::{Stream, StreamFlags};

use crate::driver::{self, check, describe};
use crate::nvrtc::Nvrtc;
use crate::queue::{Queue, Reserve};
use crate::{PRELUDE, Result, cache};

/// From here on, a kernel's parameters may take 32 kB.
pub(crate) const LEAST_VERSION: [i32; 2] = [12, 1];
/// Older cards lack `__grid_constant__`.
const LEAST_CAPABILITY: i32 = 70;

/// Releasing the context would free every field, so the card is never dropped.
static CARD: OnceLock<Card> = OnceLock::new();

/// An open card. All its work goes through one stream, in order.
pub struct Card {
    ordinal: u32,
    name: String,
    capability: i32,
    multiprocessors: u32,
    multiprocessor: Multiprocessor,
    driver_major: i32,
    context: Context,
    stream: Stream,
    reserve: Mutex<Reserve>,
    nvrtc: OnceLock<Nvrtc>,
    modules: Mutex<HashMap<String, Module>>,
}

/// Compiled kernels, which stay loaded until the process ends.
#[derive(Clone, Copy)]
pub struct Module(&'static cust::module::Module);

/// One kernel of a module.
pub struct Kernel(pub(crate) Function<'static>);

/// What the blocks that run at once on one multiprocessor may take together.
#[derive(Clone, Copy)]
pub struct Multiprocessor {
    /// In whole warps.
    pub threads: u32,
    /// Of shared memory.
    pub shared_bytes: u32,
}

/// What a kernel takes.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Each thread's, of 32 bits.
    pub registers: u32,
    /// Each thread's stack, to which registers are spilled.
    pub local_bytes: u32,
    /// Each block's.
    pub shared_bytes: u32,
}

impl Card {
    /// The card in use. The first call opens the one that `STENCIL_DEVICE` names, or card 0.
    pub fn get() -> Result<&'static Self> {
        if let Some(card) = CARD.get() {
            return Ok(card);
        }
        let ordinal = env::var_os("STENCIL_DEVICE").map_or(Ok(0), |text| {
            let number = text.to_str().and_then(|text| text.parse().ok());
            number.ok_or(format!("`STENCIL_DEVICE` is {text:?}, and must be a card's number"))
        })?;
        Self::get_or_open(ordinal)
    }

    /// Makes this the card in use, unless another one is.
    pub fn select(ordinal: usize) -> Result<()> {
        match Self::get_or_open(ordinal)?.ordinal as usize {
            used if used == ordinal => Ok(()),
            used => Err(format!(
                "cannot use card {ordinal}: this process already uses card {used}; \
                 select a card before any field goes to one"
            )),
        }
    }

    /// The number of cards that the driver shows.
    pub fn count() -> Result<usize> {
        const NO_DEVICE: u32 = 100;
        match driver::cuInit(0) {
            NO_DEVICE => return Ok(0),
            code => check(code, "start CUDA")?,
        }
        let count = Device::num_devices().map_err(|error| describe(error, "count the cards"))?;
        Ok(count as usize)
    }

    fn get_or_open(ordinal: usize) -> Result<&'static Self> {
        static OPENING: Mutex<()> = Mutex::new(());
        let _alone = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
        match CARD.get() {
            Some(card) => Ok(card),
            None => Self::open(ordinal).map(|card| CARD.get_or_init(|| card)),
        }
    }

    fn open(ordinal: usize) -> Result<Self> {
        match Self::count()? {
            0 => return Err(driver::NO_CARD.into()),
            count if ordinal >= count => {
                let last = count - 1;
                return Err(format!("there is no card {ordinal}; choose one of 0 to {last}"));
            }
            _ => {}
        }
        let action = format!("open card {ordinal}");
        let failed = |error| describe(error, &action);
        let version = CudaApiVersion::get().map_err(failed)?;
        let ([major, minor], [least, point]) = ([version.major(), version.minor()], LEAST_VERSION);
        if [major, minor] < LEAST_VERSION {
            return Err(format!(
                "the NVIDIA driver is too old: it serves CUDA {major}.{minor}; \
                 update it to one for CUDA {least}.{point} or later"
            ));
        }
        let device = Device::get_device(ordinal as u32).map_err(failed)?;
        let attribute = |attribute| device.get_attribute(attribute).map_err(failed);
        let name = device.name().map_err(failed)?;
        let capability = 10 * attribute(DeviceAttribute::ComputeCapabilityMajor)?
            + attribute(DeviceAttribute::ComputeCapabilityMinor)?;
        if capability < LEAST_CAPABILITY {
            return Err(format!(
                "card {ordinal}, {name}, is too old: it is sm_{capability}; \
                 choose one of sm_{LEAST_CAPABILITY} or later"
            ));
        }
        // SAFETY: the device exists, and the driver writes one handle.
        let code =
            unsafe { driver::cuDevicePrimaryCtxRetain(&mut ptr::null_mut(), device.as_raw()) };
        check(code, &action)?;
        Ok(Self {
            ordinal: ordinal as u32,
            name,
            capability,
            multiprocessors: attribute(DeviceAttribute::MultiprocessorCount)? as u32,
            multiprocessor: Multiprocessor {
                threads: attribute(DeviceAttribute::MaxThreadsPerMultiprocessor)? as u32,
                shared_bytes: attribute(DeviceAttribute::MaxSharedMemoryPerMultiprocessor)? as u32,
            },
            driver_major: major,
            context: Context::new(device).map_err(failed)?,
            stream: Stream::new(StreamFlags::DEFAULT, None).map_err(failed)?,
            reserve: Mutex::default(),
            nvrtc: OnceLock::new(),
            modules: Mutex::default(),
        })
    }

    /// As the driver gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// They are all alike.
    pub fn multiprocessor(&self) -> Multiprocessor {
        self.multiprocessor
    }

    pub(crate) fn resident_threads(&self) -> u64 {
        u64::from(self.multiprocessors * self.multiprocessor.threads)
    }

    /// Takes the stream and scratch memory of the card in use from other threads, for a run of work.
    pub fn queue_in_use() -> Result<Queue> {
        let card = Self::get()?;
        card.enter()?;
        Ok(Queue::new(card, card.reserve.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Makes the card's context that of this thread.
    pub(crate) fn enter(&self) -> Result<()> {
        CurrentContext::set_current(&self.context).map_err(|error| describe(error, "use the card"))
    }

    pub(crate) fn stream(&self) -> &Stream {
        &self.stream
    }

    pub(crate) fn wait(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        let code = unsafe { driver::cuStreamSynchronize(self.stream.as_inner()) };
        check(code, "finish the card's work")
    }

    /// Compiles and loads `text`. The prelude's constants come from `settings`.
    pub fn module(&self, settings: &str, text: &str) -> Result<Module> {
        let modules = || self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        let key = [settings, text].concat();
        if let Some(&module) = modules().get(&key) {
            return Ok(module);
        }
        let cubin = self.cubin(&[PRELUDE[0], settings, PRELUDE[1], text].concat())?;
        self.enter()?;
        let module = cust::module::Module::from_cubin(cubin, &[]);
        let module = module.map_err(|error| describe(error, "load the kernels"))?;
        let leak = || Module(Box::leak(Box::new(module)));
        Ok(*modules().entry(key).or_insert_with(leak))
    }

    fn cubin(&self, source: &str) -> Result<Vec<u8>> {
        let nvrtc = match self.nvrtc.get() {
            Some(nvrtc) => nvrtc,
            None => Nvrtc::find(self.driver_major).map(|found| self.nvrtc.get_or_init(|| found))?,
        };
        let options = [
            format!("--gpu-architecture=sm_{}", self.capability),
            "--std=c++17".into(),
            "--fmad=false".into(),
        ];
        let key = [&nvrtc.identity, &options.join(" "), source];
        cache::remember(cache::folder().as_deref(), &key, || nvrtc.compile(source, &options))
    }
}

impl Module {
    /// No other module has the same.
    pub fn number(self) -> usize {
        ptr::from_ref(self.0).addr()
    }

    /// The kernel of this name.
    pub fn kernel(self, name: &str) -> Result<Kernel> {
        Card::get()?.enter()?;
        let function = self.0.get_function(name);
        function.map(Kernel).map_err(|error| describe(error, "load a kernel"))
    }
}

impl Kernel {
    /// As the driver gives it.
    pub fn usage(&self) -> Result<Usage> {
        let attribute = |attribute| match self.0.get_attribute(attribute) {
            Ok(value) => Ok(value as u32),
            Err(error) => Err(describe(error, "inspect a kernel")),
        };
        Ok(Usage {
            registers: attribute(FunctionAttribute::NumRegisters)?,
            local_bytes: attribute(FunctionAttribute::LocalSizeBytes)?,
            shared_bytes: attribute(FunctionAttribute::SharedMemorySizeBytes)?,
        })
    }
}
