//! The instructions that multiply squares of bf16 values.
#![allow(unsafe_code)]

use std::{marker::PhantomData, sync::LazyLock};

use half::bf16;

use crate::{precision::Float, simd::arch};

pub const SIDE: usize = 32;
const PAIRS: usize = SIDE / 2;

/// Of a left operand, row after row. Of a right one, two rows at a time, with their values in turn.
pub type Square = [bf16; SIDE * SIDE];

#[repr(align(64))]
pub struct Sums(pub [[f32; SIDE]; SIDE]);

/// A way to multiply that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Engine(Kind);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Amx,
}

impl Engine {
    /// The slowest first.
    pub fn all() -> Vec<Self> {
        let kinds = [
            Some(Kind::Portable),
            #[cfg(target_arch = "x86_64")]
            is_x86_feature_detected!("avx512bf16").then_some(Kind::Avx512),
            #[cfg(target_arch = "x86_64")]
            x86::may_use_amx().then_some(Kind::Amx),
        ];
        kinds.into_iter().flatten().map(Self).collect()
    }

    pub fn fastest() -> Self {
        static FASTEST: LazyLock<Engine> =
            LazyLock::new(|| Engine::all().pop().unwrap_or(Engine(Kind::Portable)));
        *FASTEST
    }

    pub fn is_native(self) -> bool {
        self.0 != Kind::Portable
    }

    /// Sets this thread up for some products. It must not be set up twice at a time.
    pub(super) fn start(self) -> Ready {
        #[cfg(target_arch = "x86_64")]
        if self.0 == Kind::Amx {
            // SAFETY: this kind is made only where AMX may be used.
            unsafe { x86::configure_tiles() };
        }
        Ready(self.0, PhantomData)
    }
}

/// An engine on the thread that started it.
pub(super) struct Ready(Kind, PhantomData<*const ()>);

impl Ready {
    /// Sets `sums` to the sum of the products of the squares, taken in pairs.
    pub fn multiply(&self, left: &[Square], right: &[Square], sums: &mut Sums) {
        assert!(!left.is_empty() && left.len() == right.len());
        match self.0 {
            Kind::Portable => portable(left, right, sums),
            // SAFETY: this kind is made only where the processor has the instructions.
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => unsafe { x86::with_vectors(left, right, sums) },
            // SAFETY: `start` has configured this thread's tiles, and the lengths were checked.
            #[cfg(target_arch = "x86_64")]
            Kind::Amx => unsafe { x86::with_tiles(left, right, sums) },
        }
    }
}

impl Drop for Ready {
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        if self.0 == Kind::Amx {
            // SAFETY: AMX may be used. Released tiles need not be saved when threads switch.
            unsafe { std::arch::asm!("tilerelease", options(nomem, nostack, preserves_flags)) };
        }
    }
}

/// A product of two bf16 values is exact in f32, so this differs from the others only in its sums' order.
fn portable(left: &[Square], right: &[Square], Sums(sums): &mut Sums) {
    *sums = [[0.0; SIDE]; SIDE];
    arch().dispatch(
        #[inline(always)]
        || {
            for (left, right) in left.iter().zip(right) {
                let mut terms = [[0.0; SIDE]; SIDE];
                for (term, values) in terms.iter_mut().enumerate() {
                    let pairs = &right.as_chunks::<2>().0[term / 2 * SIDE..][..SIDE];
                    (0..SIDE).for_each(|at| values[at] = pairs[at][term % 2].widened());
                }
                for (out, factors) in sums.iter_mut().zip(left.as_chunks::<SIDE>().0) {
                    let mut row = *out;
                    for (values, factor) in terms.iter().zip(factors) {
                        (0..SIDE).for_each(|at| row[at] += factor.widened() * values[at]);
                    }
                    *out = row;
                }
            }
        },
    );
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::{
        arch::{asm, x86_64::*},
        mem::transmute,
    };

    use bytemuck::{cast, pod_read_unaligned};

    use super::{PAIRS, SIDE, Square, Sums};

    /// Sixteen sums hide the instruction's latency.
    const ROWS_AT_ONCE: usize = 8;

    /// Whether the processor has AMX for bf16, and the system grants this process its registers.
    pub fn may_use_amx() -> bool {
        const TILES_AND_BF16: u32 = 1 << 24 | 1 << 22;
        // AVX-512 is reported in the same leaf, which therefore exists.
        let has_amx = is_x86_feature_detected!("avx512f")
            && __cpuid_count(7, 0).edx & TILES_AND_BF16 == TILES_AND_BF16;
        cfg_select! {
            target_os = "linux" => {
                const ARCH_REQ_XCOMP_PERM: usize = 0x1023;
                const TILE_DATA: usize = 18;
                // SAFETY: the call takes two numbers, and only grants a permission.
                has_amx && unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, TILE_DATA) } == 0
            }
            _ => { _ = has_amx; false }
        }
    }

    /// Makes all eight tiles 16 rows of 64 bytes.
    ///
    /// # Safety
    /// [`may_use_amx`] must have returned true.
    pub unsafe fn configure_tiles() {
        let mut config = [0u8; 64];
        config[0] = 1;
        for tile in 0..8 {
            (config[16 + 2 * tile], config[48 + tile]) = (64, 16);
        }
        // SAFETY: the instruction reads these 64 bytes, which are a valid form of palette 1.
        unsafe {
            asm!("ldtilecfg [{}]", in(reg) &config, options(readonly, nostack, preserves_flags));
        }
    }

    /// Four tiles hold the quarters of the sums, and four the halves of a left and a right square.
    ///
    /// # Safety
    /// This thread's tiles must be [configured](configure_tiles), and the slices equally long and not empty.
    pub unsafe fn with_tiles(left: &[Square], right: &[Square], sums: &mut Sums) {
        // SAFETY: each turn reads the 2,048 bytes of one square from either slice, and the end
        // writes the 4,096 of the sums.
        unsafe {
            asm!(
                "tilezero tmm0",
                "tilezero tmm1",
                "tilezero tmm2",
                "tilezero tmm3",
                "2:",
                "tileloadd tmm4, [{left} + {half} * 1]",
                "tileloadd tmm6, [{right} + {half} * 2]",
                "tdpbf16ps tmm0, tmm4, tmm6",
                "tileloadd tmm7, [{right} + {half} * 2 + 64]",
                "tdpbf16ps tmm1, tmm4, tmm7",
                "tileloadd tmm5, [{left} + {half} * 1 + 1024]",
                "tdpbf16ps tmm2, tmm5, tmm6",
                "tdpbf16ps tmm3, tmm5, tmm7",
                "add {left}, 2048",
                "add {right}, 2048",
                "dec {count}",
                "jnz 2b",
                "tilestored [{sums} + {half} * 2], tmm0",
                "tilestored [{sums} + {half} * 2 + 64], tmm1",
                "tilestored [{sums} + {half} * 2 + 2048], tmm2",
                "tilestored [{sums} + {half} * 2 + 2112], tmm3",
                left = inout(reg) left.as_ptr() => _,
                right = inout(reg) right.as_ptr() => _,
                count = inout(reg) left.len() => _,
                sums = in(reg) &raw mut sums.0,
                half = in(reg) 64usize,
                out("tmm0") _, out("tmm1") _, out("tmm2") _, out("tmm3") _,
                out("tmm4") _, out("tmm5") _, out("tmm6") _, out("tmm7") _,
                options(nostack),
            );
        }
    }

    #[target_feature(enable = "avx512f,avx512bf16")]
    pub fn with_vectors(left: &[Square], right: &[Square], Sums(sums): &mut Sums) {
        // SAFETY: both types are 64 bytes, of which any value is valid.
        let pairs = |bits| unsafe { transmute::<__m512i, __m512bh>(bits) };
        for (group, out) in sums.as_chunks_mut::<ROWS_AT_ONCE>().0.iter_mut().enumerate() {
            let mut rows = [[_mm512_setzero_ps(); 2]; ROWS_AT_ONCE];
            for (left, right) in left.iter().zip(right) {
                let factors = &left.as_chunks::<2>().0[group * ROWS_AT_ONCE * PAIRS..];
                let factors = &factors[..ROWS_AT_ONCE * PAIRS];
                for (pair, terms) in right.as_chunks::<{ 2 * SIDE }>().0.iter().enumerate() {
                    let terms: [__m512i; 2] = pod_read_unaligned(bytemuck::cast_slice(terms));
                    for (row, sums) in rows.iter_mut().enumerate() {
                        let factor = pairs(_mm512_set1_epi32(cast(factors[row * PAIRS + pair])));
                        for (sum, terms) in sums.iter_mut().zip(terms) {
                            *sum = _mm512_dpbf16_ps(*sum, factor, pairs(terms));
                        }
                    }
                }
            }
            for (out, row) in out.iter_mut().zip(rows) {
                *out = cast(row);
            }
        }
    }
}
