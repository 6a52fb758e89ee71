use crate::Result;

/// Collective operations: each returns once every rank has called it.
pub(super) trait World: Send + Sync {
    fn host(&self) -> Result<String>;
    fn sum_f32(&self, values: &mut [f32]) -> Result<()>;
    fn sum_f64(&self, values: &mut [f64]) -> Result<()>;
    fn broadcast(&self, from: usize, bytes: &mut [u8]) -> Result<()>;
    fn leave(&self);
}
