//! Replaces one file of a sound data set, so that the input gets past the checks on the others.
//!
//! An input's first byte chooses the file. Archives are packed afterwards, with right checksums.

#![no_main]

#[path = "../tests/datasets/samples.rs"]
mod samples;

use std::{fs, path::Path, sync::LazyLock};

use samples::Sample;

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(samples::all);

fn all_files() -> impl Iterator<Item = (&'static Sample, usize)> {
    SAMPLES.iter().flat_map(|sample| (0..sample.files.len()).map(move |file| (sample, file)))
}

fn seed_corpus() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/readers");
    fs::create_dir_all(&corpus).unwrap();
    for (choice, (sample, file)) in (0..).zip(all_files()) {
        let input = [&[choice][..], &sample.files[file].1].concat();
        fs::write(corpus.join(format!("seed-{choice}")), input).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: seed_corpus(), |input: &[u8]| {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let Some((sample, file)) = all_files().nth(choice.into()) else { return };
    let (folder, mut files) = (tempfile::tempdir().unwrap(), sample.files.clone());
    files[file].1 = bytes.into();
    let config = samples::write(folder.path(), &files, &sample.config);
    if let Some(features) = graphfeed_datasets::load(&config, 0)
        .ok()
        .and_then(|loaded| loaded.dataset.features().cloned())
        .filter(|features| features.rows() > 0)
    {
        let mut row = vec![f32::NAN; features.width()];
        features.gather(&[features.rows() as u32 - 1], &mut row).unwrap();
        assert!(row.iter().all(|value| value.is_finite()), "{}", sample.name);
    }
});
