//! NVIDIA's run-time compiler, loaded when it is first needed.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::PathBuf;
use std::{env, ptr};

use libloading::Library;

use crate::Result;
use crate::card::LEAST_VERSION;

type Program = *mut c_void;
type Texts = *const *const c_char;
type Create =
    unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Contents = unsafe extern "C" fn(Program, *mut u8) -> c_int;

const INVALID_OPTION: c_int = 5;

pub struct Nvrtc {
    /// The library's name and version.
    pub identity: String,
    create: Create,
    compile: unsafe extern "C" fn(Program, c_int, Texts) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: (Size, Contents),
    cubin: (Size, Contents),
    _library: Library,
}

impl Nvrtc {
    /// Finds one whose code a driver of this major version can load.
    pub fn find(driver: i32) -> Result<Self> {
        let mut problems = Vec::new();
        for path in candidates(driver) {
            // SAFETY: the user vouches for a library of this name.
            match unsafe { Self::open(&path) } {
                Ok((nvrtc, version)) if version >= LEAST_VERSION && version[0] <= driver => {
                    return Ok(nvrtc);
                }
                Ok((nvrtc, _)) => problems.push(format!("{} does not suit", nvrtc.identity)),
                Err(_) => problems.push(format!("{} does not load", path.display())),
            }
        }
        let [major, minor] = LEAST_VERSION;
        Err(format!(
            "cannot find NVRTC, which compiles the kernels: install it from CUDA {major}.{minor} \
             to {driver}.x (the toolkit, or the package `cuda-nvrtc`), and put it on the library \
             path or name its file in `STENCIL_NVRTC` ({})",
            problems.join("; ")
        ))
    }

    /// # Safety
    /// The library is NVRTC.
    unsafe fn open(path: &PathBuf) -> std::result::Result<(Self, [i32; 2]), libloading::Error> {
        // SAFETY: these are the signatures of `nvrtc.h`, and the library outlives the pointers.
        unsafe {
            let library = Library::new(path)?;
            let (mut major, mut minor) = (0, 0);
            type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
            library.get::<Version>("nvrtcVersion")?(&mut major, &mut minor);
            let nvrtc = Self {
                identity: format!("{} (version {major}.{minor})", path.display()),
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                _library: library,
            };
            Ok((nvrtc, [major, minor]))
        }
    }

    /// Gives a cubin.
    pub fn compile(&self, source: &str, options: &[String]) -> Result<Vec<u8>> {
        let text = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let source = text(source)?;
        let options = options.iter().map(|option| text(option));
        let options = options.collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (mut program, name, none) = (ptr::null_mut(), c"stencil.cu", ptr::null());
        // SAFETY: the strings outlive the program, and each buffer has the size that NVRTC gave.
        let (code, bytes) = unsafe {
            let code = (self.create)(&mut program, source.as_ptr(), name.as_ptr(), 0, none, none);
            if code != 0 {
                return Err(format!("NVRTC fails to start, with the code {code}"));
            }
            let code = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let (size, contents) = if code == 0 { self.cubin } else { self.log };
            let mut len = 0;
            size(program, &mut len);
            let mut bytes = vec![0; len];
            if len > 0 {
                contents(program, bytes.as_mut_ptr());
            }
            (self.destroy)(&mut program);
            (code, bytes)
        };
        let log = || CStr::from_bytes_until_nul(&bytes).map(CStr::to_string_lossy);
        let advice = match code {
            0 => return Ok(bytes),
            INVALID_OPTION => "does not know this card; install a version that does",
            _ => "cannot compile the kernels",
        };
        let log = log().unwrap_or_default();
        Err(format!("{} {advice}:\n{}", self.identity, log.trim_end()))
    }
}

/// The newest comes first.
fn candidates(driver: i32) -> Vec<PathBuf> {
    if let Some(path) = env::var_os("STENCIL_NVRTC") {
        return vec![path.into()];
    }
    let toolkit = PathBuf::from(env::var_os("CUDA_PATH").unwrap_or("/usr/local/cuda".into()));
    let in_version = |major| {
        let (folder, file) = match cfg!(windows) {
            true => ("bin", format!("nvrtc64_{major}0_0.dll")),
            false => ("lib64", format!("libnvrtc.so.{major}")),
        };
        [PathBuf::from(&file), toolkit.join(folder).join(file)]
    };
    let majors = (LEAST_VERSION[0]..=driver).rev();
    majors.flat_map(in_version).collect()
}
