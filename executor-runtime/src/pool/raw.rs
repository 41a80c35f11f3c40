//! The pool's only `unsafe` code: a closure stored in place, and a cache hint.
//!
//! Boxing a closure costs more than the rest of a task's trip, because another thread frees it.
//! `docs/performance.md` has the measurement.
//!
//! The argument for [`InlineFn`]:
//! 1. Only `new` makes one. It writes a `G` that fits `Space` in size and alignment, beside
//!    `consume::<G, _>` for the same `G`. The fields are private and never change.
//! 2. The closure is `Send + 'static`, and moving it by copying its bytes is an ordinary Rust move.
//!    `MaybeUninit` keeps the provenance of the pointers among them.
//! 3. `consume` is called once: by `call`, which disarms the destructor first, or by the destructor.
//!    It moves the closure out before any user code runs, so a panic cannot drop it twice.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

type Space = MaybeUninit<[usize; 3]>;

/// Like `Box<dyn FnOnce(&mut A) + Send>`, with no allocation for a closure of up to three words.
pub(super) struct InlineFn<A> {
    consume: unsafe fn(*const Space, Option<&mut A>),
    space: Space,
    _not_sync: PhantomData<Cell<()>>,
}

const fn fits<G>() -> bool {
    size_of::<G>() <= size_of::<Space>() && align_of::<G>() <= align_of::<Space>()
}

/// Calls the closure with `argument` or, given none, drops it.
///
/// # Safety
/// `space` holds a `G` that is not used again.
unsafe fn consume<G: FnOnce(&mut A), A>(space: *const Space, argument: Option<&mut A>) {
    // SAFETY: the caller's promise.
    let closure = unsafe { space.cast::<G>().read() };
    if let Some(argument) = argument {
        closure(argument);
    }
}

impl<A> InlineFn<A> {
    #[inline]
    pub(super) fn new<F: FnOnce(&mut A) + Send + 'static>(closure: F) -> Self {
        if fits::<F>() {
            Self::in_place(closure)
        } else {
            Self::in_place(Box::new(closure))
        }
    }

    #[inline]
    fn in_place<G: FnOnce(&mut A) + Send + 'static>(closure: G) -> Self {
        assert!(fits::<G>());
        let mut space = Space::uninit();
        // SAFETY: it fits, as just checked (1).
        unsafe { space.as_mut_ptr().cast::<G>().write(closure) };
        Self {
            consume: consume::<G, A>,
            space,
            _not_sync: PhantomData,
        }
    }

    #[inline]
    pub(super) fn call(self, argument: &mut A) {
        let this = ManuallyDrop::new(self);
        // SAFETY: the closure is there (1), and the destructor will not run (3).
        unsafe { (this.consume)(&this.space, Some(argument)) }
    }
}

impl<A> Drop for InlineFn<A> {
    fn drop(&mut self) {
        // SAFETY: the closure is there (1), since `call` does not let this run (3).
        unsafe { (self.consume)(&self.space, None) }
    }
}

/// Starts fetching the cache line at `address` for writing. Taking a lock waits for all earlier
/// writes, so without this every task would wait for a line that another core last touched.
#[inline]
pub(super) fn prefetch_for_write(address: usize) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch changes nothing that a program can observe, and faults on no address.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(all(target_arch = "x86_64", not(miri))))]
    let _ = address;
}
