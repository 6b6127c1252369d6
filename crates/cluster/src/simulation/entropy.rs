//! Seeds everything random in a run.
//!
//! Hash maps, tokio's choice among ready branches, election timeouts and gossip partners all draw
//! on libc's `getrandom` in the end. Defining that symbol in the test binary takes its place.

use std::{cell::RefCell, fs::File, io::Read};

use rand::{Rng, SeedableRng, rngs::SmallRng};

thread_local!(static SEEDED: RefCell<Option<SmallRng>> = const { RefCell::new(None) });

pub fn seed_this_thread(seed: u64) {
    SEEDED.set(Some(SmallRng::seed_from_u64(seed)));
}

/// # Safety
/// `buffer` must be valid for writing `length` bytes, as for libc's function.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut u8, length: usize, _flags: u32) -> isize {
    let mut bytes = vec![0; length];
    SEEDED.with_borrow_mut(|seeded| match seeded {
        Some(seeded) => seeded.fill_bytes(&mut bytes),
        None => File::open("/dev/urandom").unwrap().read_exact(&mut bytes).unwrap(),
    });
    // SAFETY: the caller vouches for `buffer`, and `bytes` is a separate allocation.
    unsafe { buffer.copy_from_nonoverlapping(bytes.as_ptr(), length) };
    length as isize
}
