//! Copies past the cache. For an array that would not stay there anyway, this spares reading the
//! values that it replaces.
#![allow(unsafe_code)]

use std::marker::PhantomData;

/// Makes such copies on one thread. Dropping it orders them before whatever follows, even a panic.
pub struct Streamer(PhantomData<*const ()>);

impl Streamer {
    /// `None` if the processor cannot.
    pub fn new() -> Option<Self> {
        cfg_select! {
            target_arch = "x86_64" => is_x86_feature_detected!("avx").then(|| Self(PhantomData)),
            _ => None,
        }
    }

    /// Fills `to` from `from`, which other threads may write to meanwhile.
    ///
    /// # Safety
    /// `from` must be readable for the size of `to`, and nothing may touch `to` until this drops.
    #[inline]
    pub unsafe fn copy(&self, from: *const u8, to: &mut [u32]) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a streamer exists only with AVX, and the rest is the caller's promise.
        unsafe {
            copy_with_avx(from, to)
        };
        _ = (from, to);
    }
}

impl Drop for Streamer {
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: SSE is part of x86-64.
        unsafe {
            std::arch::x86_64::_mm_sfence()
        };
    }
}

/// In assembly, since a load in Rust must not race with a write.
///
/// # Safety
/// As for [`Streamer::copy`].
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn copy_with_avx(from: *const u8, to: &mut [u32]) {
    use std::arch::asm;

    const VECTOR: usize = 32;
    let (len, to) = (size_of_val(to), to.as_mut_ptr());
    let head = (to.addr().wrapping_neg() % VECTOR).min(len);
    let tail = head + (len - head) / VECTOR * VECTOR;
    let word = |at: usize| {
        // SAFETY: these 4 bytes are within both ranges.
        unsafe {
            asm!(
                "mov {word:e}, [{from} + {at}]",
                "movnti [{to} + {at}], {word:e}",
                word = out(reg) _, from = in(reg) from, to = in(reg) to, at = in(reg) at,
                options(nostack, preserves_flags),
            );
        }
    };
    (0..head).step_by(4).for_each(word);
    for at in (head..tail).step_by(VECTOR) {
        // SAFETY: this vector is within both ranges, and its destination is aligned.
        unsafe {
            asm!(
                "vmovdqu {vector}, [{from} + {at}]",
                "vmovntdq [{to} + {at}], {vector}",
                vector = out(ymm_reg) _, from = in(reg) from, to = in(reg) to, at = in(reg) at,
                options(nostack, preserves_flags),
            );
        }
    }
    (tail..len).step_by(4).for_each(word);
}

/// Copies `rows` end to end into `out`, past the cache where that can be done.
pub fn stream_rows<'a>(rows: impl Iterator<Item = &'a [f32]>, mut out: &mut [f32]) {
    let streamer = Streamer::new();
    for row in rows {
        let out = out.split_off_mut(..row.len()).expect("there is room for the rows");
        match &streamer {
            // SAFETY: `row` is as long as `out`, which stays borrowed until the streamer has dropped.
            Some(streamer) => unsafe {
                streamer.copy(row.as_ptr().cast(), bytemuck::cast_slice_mut(out))
            },
            None => out.copy_from_slice(row),
        }
    }
}
