//! Random streams that depend only on a seed and a position, never on a thread or a clock.

pub use graphfeed_kernels::value_at;
use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The generator behind every stream. Its algorithm is fixed, unlike that of `rand`'s `SmallRng`.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// Hashes a seed, what the numbers are for, and a position such as `[epoch, step]`.
///
/// They are hashed, not added, so seed 1 at epoch 0 is unrelated to seed 0 at epoch 1.
pub fn key(seed: u64, purpose: &str, position: &[u64]) -> u64 {
    let start = xxh3_64_with_seed(purpose.as_bytes(), seed);
    position.iter().fold(start, |key, index| xxh3_64_with_seed(&index.to_le_bytes(), key))
}

/// The stream of [`key`].
pub fn stream(seed: u64, purpose: &str, position: &[u64]) -> Rng {
    Rng::seed_from_u64(key(seed, purpose, position))
}

/// A hash of an array's content, to recognise it again.
pub fn digest<T: bytemuck::Pod>(values: &[T]) -> u64 {
    xxh3_64_with_seed(bytemuck::cast_slice(values), 0)
}
