//! The loader's pipeline: `cargo bench --bench loader [-- overlap statistics cold soak]`.
//!
//! These measure shares of time and ratios between interleaved runs, and print them. `soak` takes
//! ten minutes, and runs only when named.

#[cfg(target_os = "linux")]
mod cold;
mod overlap;
#[cfg(target_os = "linux")]
mod soak;
mod statistics;

use std::env;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Benchmark = fn() -> anyhow::Result<()>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("overlap", overlap::run),
    ("statistics", statistics::run),
    #[cfg(target_os = "linux")]
    ("cold", cold::run),
    #[cfg(target_os = "linux")]
    ("soak", soak::run),
];

fn main() -> anyhow::Result<()> {
    let (flags, names): (Vec<_>, Vec<_>) =
        env::args().skip(1).partition(|arg| arg.starts_with('-'));
    // `cargo test --all-targets` passes no `--bench`.
    let runs_all = names.is_empty() && flags.iter().any(|flag| flag == "--bench");
    for (name, run) in BENCHMARKS {
        if names.iter().any(|named| named == name) || (runs_all && *name != "soak") {
            println!("{name}");
            run()?;
        }
    }
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
