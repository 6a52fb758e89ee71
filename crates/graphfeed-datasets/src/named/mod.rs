//! Published data sets by name: downloaded once, checked, and kept as a store in the cache.

mod catalogue;
mod download;
#[cfg(test)]
mod tests;

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use catalogue::Published;
use graphfeed_graph::{
    Dataset,
    files::{Existing, PARTIAL_PREFIX, PartialFolder, cache_dir, clear_partials},
    store::{self, Precision},
};

use crate::{
    Error, Result,
    file_names::extension,
    formats::{self, stored},
    reading::Reading,
};

pub(crate) fn store_folder(name: &str) -> Result<PathBuf> {
    Ok(Place::new(&cache_dir()?, catalogue::find(name)?).store)
}

/// What to say of a missing `path` that is named like a published data set.
pub(crate) fn advice(path: &Path) -> Option<String> {
    let name = catalogue::find(path.file_name()?.to_str()?).ok()?.name;
    Some(format!(
        "to download the published data set, use a config with `dataset.name = \"{name}\"` \
         in place of this path"
    ))
}

pub(crate) fn open(
    name: &str,
    mirror: Option<&str>,
    reading: &mut Reading,
) -> Result<(Dataset, String)> {
    open_in(&cache_dir()?, catalogue::find(name)?, mirror, reading)
}

/// A data set's folders in the cache.
struct Place {
    downloads: PathBuf,
    store: PathBuf,
}

impl Place {
    fn new(cache: &Path, published: &Published) -> Self {
        let folder = cache.join("datasets").join(published.name);
        Self { downloads: folder.join("downloads"), store: folder.join("store") }
    }
}

fn open_in(
    cache: &Path,
    published: &Published,
    mirror: Option<&str>,
    reading: &mut Reading,
) -> Result<(Dataset, String)> {
    let place = Place::new(cache, published);
    let is_sound = || store::Store::open(&place.store).is_ok();
    let dataset = match stored::read(&place.store, reading) {
        Ok((dataset, _)) => dataset,
        Err(_) => {
            fs::create_dir_all(&place.downloads).map_err(Error::io(&place.downloads))?;
            // Of several processes, such as the ranks of one job, one does the work.
            let lock = place.downloads.with_file_name("lock");
            let _held = File::create(&lock)
                .and_then(|file| file.lock().map(|()| file))
                .map_err(Error::io(lock))?;
            if !is_sound() {
                build(&place, published, mirror)?;
            }
            stored::read(&place.store, reading)?.0
        }
    };
    // A process may have been killed between writing the store and tidying up.
    clear_partials(&place.downloads);
    reading.note_if_directed(&dataset);
    reading.is_checked = true;
    Ok((dataset, format!("{} ({})", published.name, published.credit)))
}

fn build(place: &Place, published: &Published, mirror: Option<&str>) -> Result<()> {
    clear_partials(&place.downloads);
    let (files, mut fetched) = (published.files(), Vec::new());
    for file in files.iter().filter(|file| !place.downloads.join(file).exists()) {
        let address = |base: &str, file: &str| format!("{}/{file}", base.trim_end_matches('/'));
        let (path, from) =
            (place.downloads.join(file), address(mirror.unwrap_or(published.address), file));
        download::fetch(&from, &path).map_err(|cause| {
            let missing = files.iter().filter(|file| !place.downloads.join(file).exists());
            let missing =
                Vec::from_iter(missing.map(|file| address(published.address, file))).join(" ");
            let folder = place.downloads.display();
            Error::Invalid(format!(
                "could not download {from} ({cause}); to work offline, put into {folder}: {missing}"
            ))
        })?;
        fetched.push(path);
    }
    let unpacked = PartialFolder::new_in(&place.downloads)?;
    let mut reading = Reading { scratch: Some(unpacked.path()), ..Reading::default() };
    let dataset = read(place, published, unpacked.path(), &mut reading).map_err(|error| match error {
        Error::Io { ref cause, .. } if cause.kind() == std::io::ErrorKind::StorageFull => error,
        _ => {
            // Files that the user put there stay.
            fetched.iter().for_each(|path| _ = fs::remove_file(path));
            let (name, folder) = (published.name, place.downloads.display());
            Error::Invalid(format!("the files are not those of {name} ({error}); remove any left in {folder}, and try again"))
        }
    })?;
    // They name temporary files, or a default that the config may change.
    reading
        .notes
        .retain(|note| !note.contains(PARTIAL_PREFIX) && !note.contains("dataset.undirected"));
    // Under the lock, whatever stands there is a store of ours that does not open.
    _ = fs::remove_file(place.store.join(store::FILE_NAME));
    stored::write(
        &dataset,
        published.name,
        &reading,
        &place.store,
        (Precision::F32, Existing::Replace),
    )
}

fn read(
    place: &Place,
    published: &Published,
    unpacked: &Path,
    reading: &mut Reading,
) -> Result<Dataset> {
    let first = place.downloads.join(&published.files()[0]);
    let is_archive = extension(&first) == "zip";
    if is_archive {
        download::unpack(&first, unpacked)?;
    }
    let folder = if is_archive { unpacked } else { &place.downloads };
    let found = formats::read_whole(folder, reading)?;
    let (dataset, _) = found.ok_or_else(|| Error::content(first, "it holds no data set"))?;
    published.check(&dataset)?;
    Ok(dataset)
}
