//! The GPU, its memory, and launches of our own kernels.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUmemPool_attribute, CUmemoryPool, CUresult};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DriverError, LaunchConfig,
    PushKernelArg, result,
};
use cudarc::nvrtc::Ptx;

use crate::{Error, Result};

const THREADS_PER_BLOCK: usize = 256;

/// The first visible GPU, with the kernels loaded.
pub struct Device {
    /// Stands for the stream of whichever thread uses it, as in PhantomFHE.
    pub(crate) stream: Arc<CudaStream>,
    pub(crate) kernels: Kernels,
}

/// Those of `cuda/kernels.cu`.
pub(crate) struct Kernels {
    pub scatter: CudaFunction,
    pub lift: CudaFunction,
    pub multiply_accumulate: CudaFunction,
    pub add_scaled: CudaFunction,
    pub copy_last: CudaFunction,
    pub multiply_by_key: CudaFunction,
    pub add_switched: CudaFunction,
}

/// Words in device memory. They are freed in the order of the dropping thread's stream.
pub(crate) struct Buffer(pub CudaSlice<u64>);

impl Device {
    /// Finds the device.
    pub fn open() -> Result<Self> {
        // SAFETY: this only loads the driver's library. Without one, cudarc's other calls panic.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoDriver);
        }
        let context = match CudaContext::new(0) {
            Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => return Err(Error::NoDriver),
            Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => return Err(Error::NoDevice),
            context => context?,
        };
        // SAFETY: a buffer reaches another thread only after its own stream has been waited for,
        // and a `Job` waits before what it borrows can be freed.
        unsafe { context.disable_event_tracking() };

        let image = include_bytes!(concat!(env!("OUT_DIR"), "/kernels.fatbin"));
        let module = context.load_module(Ptx::from_binary(image.to_vec()))?;
        let kernels = Kernels {
            scatter: module.load_function("scatter")?,
            lift: module.load_function("lift")?,
            multiply_accumulate: module.load_function("multiply_accumulate")?,
            add_scaled: module.load_function("add_scaled")?,
            copy_last: module.load_function("copy_last")?,
            multiply_by_key: module.load_function("multiply_by_key")?,
            add_switched: module.load_function("add_switched")?,
        };
        let device = Self { stream: context.per_thread_stream(), kernels };

        // By default every wait gives freed memory back to the system, which is slow to undo.
        let mut keep = u64::MAX;
        let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the pool is the device's, and this attribute is a `u64`.
        unsafe {
            result::mem_pool::set_attribute(device.pool()?, threshold, (&raw mut keep).cast())?
        };
        Ok(device)
    }

    /// Fails unless this many bytes are free.
    pub fn require(&self, needed: usize) -> Result<()> {
        self.stream.context().synchronize()?;
        // SAFETY: the pool is the device's. Memory in use is not touched.
        unsafe { result::mem_pool::trim_to(self.pool()?, 0)? };
        let (free, _) = self.stream.context().mem_get_info()?;
        if needed <= free { Ok(()) } else { Err(Error::Memory { needed, free }) }
    }

    /// Words with leftover contents, which the caller overwrites.
    pub(crate) fn scratch(&self, words: usize) -> Result<Buffer> {
        // SAFETY: any bits are a `u64`. The driver refuses an empty allocation.
        Ok(Buffer(unsafe { self.stream.alloc(words.max(1))? }))
    }

    pub(crate) fn zeros(&self, words: usize) -> Result<Buffer> {
        Ok(Buffer(self.stream.alloc_zeros(words.max(1))?))
    }

    pub(crate) fn upload(&self, words: &[u64]) -> Result<Buffer> {
        let mut buffer = self.scratch(words.len())?;
        if !words.is_empty() {
            self.stream.memcpy_htod(words, &mut buffer.0)?;
        }
        Ok(buffer)
    }

    /// Runs a kernel with a thread for each residue of some components.
    ///
    /// # Safety
    ///
    /// The arguments are the kernel's, and all that it reaches through them is allocated.
    pub(crate) unsafe fn launch(
        &self,
        kernel: &CudaFunction,
        (components, degree): (usize, usize),
        arguments: &[usize],
    ) -> Result<()> {
        if components == 0 {
            return Ok(());
        }
        let mut launch = self.stream.launch_builder(kernel);
        for argument in arguments {
            launch.arg(argument);
        }
        let components = u32::try_from(components).expect("no device holds so many components");
        let grid = LaunchConfig {
            grid_dim: (components, (degree / THREADS_PER_BLOCK) as u32, 1),
            block_dim: (THREADS_PER_BLOCK as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the caller's promise.
        unsafe { launch.launch(grid)? };
        Ok(())
    }

    fn pool(&self) -> Result<CUmemoryPool> {
        // SAFETY: the handle is that of a live context's device.
        Ok(unsafe { result::device::get_default_mem_pool(self.stream.context().cu_device())? })
    }
}

impl Buffer {
    /// The device's address of the first word.
    pub fn address(&self) -> usize {
        self.0.device_ptr(self.0.stream()).0 as usize
    }

    /// That of the first of some words, which must all be there.
    pub fn address_of(&self, words: Range<usize>) -> usize {
        assert!(words.start <= words.end && words.end <= self.0.len(), "outside the buffer");
        self.address() + words.start * size_of::<u64>()
    }
}

impl Drop for Buffer {
    /// cudarc frees without making the context current, and this thread may never have had it.
    fn drop(&mut self) {
        let context = self.0.context();
        context.record_err(context.bind_to_thread());
    }
}
