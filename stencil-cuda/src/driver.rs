//! The driver's errors, and the calls that are not made through cust.
//!
//! cust lacks some of these. The others can fail with codes that are newer than cust's enum.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use cust::error::CudaError;
use cust::sys::CUstream;

use crate::Result;

type Code = c_uint;

#[allow(clashing_extern_declarations, reason = "codes are read as integers")]
unsafe extern "C" {
    pub safe fn cuInit(flags: c_uint) -> Code;
    pub fn cuDevicePrimaryCtxRetain(context: *mut *mut c_void, device: c_int) -> Code;
    pub fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, len: usize, stream: CUstream) -> Code;
    pub fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, len: usize, stream: CUstream) -> Code;
    pub fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: usize, stream: CUstream) -> Code;
    pub fn cuMemsetD8Async(to: u64, value: u8, len: usize, stream: CUstream) -> Code;
    pub fn cuStreamSynchronize(stream: CUstream) -> Code;
    fn cuGetErrorName(code: Code, name: *mut *const c_char) -> Code;
}

pub const NO_CARD: &str = "the NVIDIA driver finds no card; check `nvidia-smi` and \
    `CUDA_VISIBLE_DEVICES`, or keep the fields on the host";

pub fn check(code: Code, action: &str) -> Result<()> {
    let advice = match code {
        0 => return Ok(()),
        2 => "the card's memory is full; drop fields, or use a smaller grid",
        34 => "`libcuda` is the toolkit's stub; take its folder out of `LD_LIBRARY_PATH`",
        35 | 222 | 804 => "the NVIDIA driver is too old; update it",
        46 => "another process has the card to itself; wait, or choose another card",
        100 => NO_CARD,
        200 | 209 => "the driver refuses NVRTC's code; use an NVRTC that is no newer than it",
        803 => "the driver's library and its kernel module differ; restart the machine",
        _ => "check `nvidia-smi`, and restart the process",
    };
    Err(format!("cannot {action}: {advice} ({})", name(code)))
}

pub fn describe(error: CudaError, action: &str) -> String {
    check(error as Code, action).err().unwrap_or_default()
}

fn name(code: Code) -> String {
    let mut name = std::ptr::null();
    // SAFETY: on success, the driver points `name` at a static C string.
    unsafe {
        match cuGetErrorName(code, &mut name) {
            0 if !name.is_null() => CStr::from_ptr(name).to_string_lossy().into_owned(),
            _ => format!("CUDA error {code}"),
        }
    }
}
