//! Owners of the shim's objects.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::Arc;

use cudarc::driver::CudaContext;

use crate::{Device, Error, Result};

pub mod ffi {
    include!(concat!(env!("OUT_DIR"), "/shim.rs"));
}

/// An object of the shim, which is constant once it is made.
pub struct Owned<T> {
    object: *mut T,
    free: unsafe extern "C" fn(*mut T),
    context: Arc<CudaContext>,
}

// SAFETY: the shim only reads its objects, and has waited for their device memory to be written.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Owned<T> {}

impl Owned<ffi::SwTransform> {
    pub fn transform(device: &Device, degree: usize, cycle: &[u64]) -> Result<Self> {
        Self::new(device, ffi::sw_transform_free, |made| {
            // SAFETY: the length is the slice's.
            unsafe { ffi::sw_transform_new(degree, cycle.as_ptr(), cycle.len(), made) }
        })
    }
}

impl Owned<ffi::SwMultiplier> {
    pub fn multiplier(device: &Device, degree: usize, primes: &[u64], plain: u64) -> Result<Self> {
        Self::new(device, ffi::sw_multiplier_free, |made| {
            // SAFETY: the length is the slice's.
            unsafe { ffi::sw_multiplier_new(degree, primes.as_ptr(), primes.len(), plain, made) }
        })
    }
}

impl<T> Owned<T> {
    /// Runs a function of the shim on the object.
    pub fn call(&self, function: impl FnOnce(*const T) -> *const c_char) -> Result<()> {
        checked(&self.context, || function(self.object))
    }

    fn new(
        device: &Device,
        free: unsafe extern "C" fn(*mut T),
        make: impl FnOnce(*mut *mut T) -> *const c_char,
    ) -> Result<Self> {
        let (context, mut object) = (device.stream.context().clone(), ptr::null_mut());
        checked(&context, || make(&raw mut object))?;
        Ok(Self { object, free, context })
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        self.context.record_err(self.context.bind_to_thread());
        // SAFETY: the shim made the object, and no job borrows it any more.
        unsafe { (self.free)(self.object) }
    }
}

/// The CUDA runtime, and so PhantomFHE, works in the thread's current context.
fn checked(context: &CudaContext, call: impl FnOnce() -> *const c_char) -> Result<()> {
    context.bind_to_thread()?;
    let message = call();
    if message.is_null() {
        return Ok(());
    }
    // SAFETY: the shim's text is terminated, and lasts until this thread calls it again.
    Err(Error::Phantom(unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned()))
}
