//! The pool's only `unsafe` code: closures stored without an allocation each, and a cache hint.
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
//!
//! The argument for [`Shelved`]:
//! 4. A [`Shelf`] gives out each part of a block once, aligned and inside the block, so only one
//!    `Shelved` points at it. That keeps the block alive, and nothing refers to the block's bytes as a whole.
//! 5. The value is moved out once: by `take`, which clears the pointer, or by the destructor.
#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::sync::Arc;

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
    /// A larger closure goes on `shelf` if it can, and otherwise in a box.
    #[inline]
    pub(super) fn new<F>(closure: F, shelf: Option<&mut Shelf>) -> Self
    where
        F: FnOnce(&mut A) + Send + 'static,
    {
        match shelf {
            _ if fits::<F>() => Self::in_place(closure),
            Some(shelf) if Shelf::fits::<F>() => {
                let shelved = shelf.put(closure);
                Self::in_place(move |argument| shelved.take()(argument))
            }
            _ => Self::in_place(Box::new(closure)),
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

const BLOCK_BYTES: usize = 32 * 1024;
const CACHE_LINE: usize = 64;
/// How far ahead of the closure being written or read its successors' cache lines are asked for.
const BYTES_AHEAD: usize = 1024;
/// How many references to a block are made at once, as workers that drop theirs share the count's line.
const SHARES: usize = 32;

#[repr(align(64))]
struct Block(UnsafeCell<MaybeUninit<[u8; BLOCK_BYTES]>>);

// SAFETY: no two threads reach the same bytes (4).
unsafe impl Sync for Block {}

/// Stores closures one after another in blocks. A block is freed with the last of its closures, so
/// this suits only those that leave in the order in which they came.
#[derive(Default)]
pub(super) struct Shelf {
    block: Option<Arc<Block>>,
    shares: Vec<Arc<Block>>,
    used: usize,
}

struct Shelved<F> {
    value: Option<NonNull<F>>,
    _block: Arc<Block>,
}

// SAFETY: it owns its `F` as a box would (4).
unsafe impl<F: Send> Send for Shelved<F> {}

impl Shelf {
    const fn fits<F>() -> bool {
        size_of::<F>() <= BLOCK_BYTES / 16 && align_of::<F>() <= align_of::<Block>()
    }

    #[inline]
    fn put<F>(&mut self, value: F) -> Shelved<F> {
        assert!(Self::fits::<F>());
        let mut offset = self.used.next_multiple_of(align_of::<F>());
        if offset + size_of::<F>() > BLOCK_BYTES {
            self.shares.clear();
            (self.block, offset) = (None, 0);
        }
        self.used = offset + size_of::<F>();
        let block = self.shares.pop().unwrap_or_else(|| self.share());
        // SAFETY: the place is aligned, inside the block and nobody else's (4).
        let place = unsafe {
            let place = block.0.get().byte_add(offset).cast::<F>();
            place.write(value);
            place
        };
        prefetch_successor(place);
        Shelved {
            value: NonNull::new(place),
            _block: block,
        }
    }

    #[cold]
    fn share(&mut self) -> Arc<Block> {
        // SAFETY: a block's bytes need no initialising. `Arc::new` would build it on the stack first.
        let new = || unsafe { Arc::new_uninit().assume_init() };
        let block = self.block.get_or_insert_with(new);
        self.shares.resize(SHARES, Arc::clone(block));
        Arc::clone(block)
    }
}

impl<F> Shelved<F> {
    /// Lets go of the block, so that a long task does not hold it.
    #[inline]
    fn take(mut self) -> F {
        let place = self.value.take().expect("only this clears the pointer");
        prefetch_successor(place.as_ptr());
        // SAFETY: the value is there, and the destructor will not look for it (5).
        unsafe { place.read() }
    }
}

impl<F> Drop for Shelved<F> {
    #[inline]
    fn drop(&mut self) {
        if let Some(place) = self.value {
            // SAFETY: the value is there, since `take` has not cleared the pointer (5).
            unsafe { place.drop_in_place() }
        }
    }
}

#[inline]
fn prefetch_successor<F>(place: *const F) {
    for line in 0..size_of::<F>().div_ceil(CACHE_LINE) {
        prefetch_for_write(place.addr() + BYTES_AHEAD + line * CACHE_LINE);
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
