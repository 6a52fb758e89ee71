use crate::memory;

/// Writes the indices of `keys` to `order`, sorted stably by key. `offsets` must hold zeros, one more
/// than there are groups; it gets where each group starts, then where the last ends.
pub fn counting_sort(keys: &[u32], offsets: &mut [u32], order: &mut [u32]) {
    /// A write waits for its cache line, and holds up those after it.
    const PREFETCH: usize = 24;
    let (next, mut total) = (&mut offsets[1..], 0);
    keys.iter().for_each(|&key| next[key as usize] += 1);
    // Each entry is now where its group starts, and moves on to where it ends.
    next.iter_mut().for_each(|count| total += std::mem::replace(count, total));
    for index in 0..keys.len() {
        if let Some(&ahead) = keys.get(index.wrapping_add(PREFETCH)) {
            memory::prefetch(order, next[ahead as usize] as usize);
        }
        let slot = &mut next[keys[index] as usize];
        let taken = std::mem::replace(slot, slot.wrapping_add(1));
        order[taken as usize] = index as u32;
    }
}
