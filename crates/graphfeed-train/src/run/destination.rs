//! Chooses a run's folder, so that no earlier run is overwritten.

use std::{
    fs, io,
    path::{self, Path, PathBuf},
};

use graphfeed_graph::{Error as FileError, files::PARTIAL_PREFIX};
use graphfeed_loader::InputSource;

use super::{
    RunFolder, SavedRun,
    description::Description,
    files::{CONFIG, DESCRIPTION, LOCK, ROW_IDS, SPLIT},
    settings::{DataKeys, Settings},
};
use crate::{Config, Error, Job, Result, ensure};

const DEFAULT_PARENT: &str = "runs";

pub(crate) enum Destination {
    /// The first free name after this one.
    Numbered(PathBuf),
    Fresh(PathBuf),
    Resumed(Box<SavedRun>),
}

impl Destination {
    pub fn fresh(config: &Config) -> Result<Self> {
        let Some(out) = &config.train.out else { return Ok(Self::Numbered(default_stem(config)?)) };
        check_unused(out)?;
        Ok(Self::Fresh(out.clone()))
    }

    /// A folder that no run has started in yet is taken afresh, so a job script can always resume.
    pub fn resumed(config: &Config) -> Result<Self> {
        let path = config.train.out.clone().or(latest(&default_stem(config)?));
        let Some(path) = path.filter(|path| path.join(DESCRIPTION).exists()) else {
            tracing::warn!("there is no run to resume, so a new one starts");
            return Self::fresh(config);
        };
        let run = SavedRun::open(&path)?;
        check_settings(&run, &config.clone().continuing(run.config()))?;
        Ok(Self::Resumed(Box::new(run)))
    }

    /// The config of the run that goes on.
    pub fn earlier(&self) -> Option<&Config> {
        if let Self::Resumed(run) = self { Some(run.config()) } else { None }
    }

    /// Locks the folder for `job`, whose model reads `input` and whose best epoch `metric` chooses.
    pub fn claim(self, job: &Job, metric: &str, input: &InputSource) -> Result<RunFolder> {
        let mut config = job.config().resolved();
        config.train.metric = Some(metric.into());
        // What scaling does shows in the features, which are compared.
        self.earlier().inspect(|earlier| config.dataset.normalize = earlier.dataset.normalize);
        let description = Description::of(job, &config, input)?;
        match self {
            Self::Numbered(stem) => RunFolder::lock(create_next(&stem)?, config, description),
            Self::Fresh(path) => {
                fs::create_dir_all(&path).map_err(FileError::io(&path))?;
                let folder = RunFolder::lock(path, config, description)?;
                check_unused(folder.path())?;
                Ok(folder)
            }
            Self::Resumed(run) => {
                check_settings(&run, &config)?;
                match run.description.change(&description, job.dataset())? {
                    Some(change) => Err(Error::CannotResume { run: run.path, change }),
                    None => RunFolder::lock(run.path, config, description),
                }
            }
        }
    }
}

fn check_settings(run: &SavedRun, now: &Config) -> Result<()> {
    let change =
        Settings::of(run.config(), DataKeys::Preparing)?.first_change(now, DataKeys::Preparing)?;
    change.map_or(Ok(()), |change| Err(Error::CannotResume { run: run.path.clone(), change }))
}

fn default_stem(config: &Config) -> Result<PathBuf> {
    let stem = Path::new(DEFAULT_PARENT).join(config.model_kind().name());
    Ok(path::absolute(&stem).map_err(FileError::io(stem))?)
}

fn numbered(stem: &Path, number: u64) -> PathBuf {
    let mut name = stem.as_os_str().to_owned();
    name.extend((number > 1).then(|| format!("-{number}")).as_deref().map(std::ffi::OsStr::new));
    name.into()
}

fn highest_number(stem: &Path) -> Option<u64> {
    let name = stem.file_name()?.to_str()?;
    let number = |entry: io::Result<fs::DirEntry>| match entry
        .ok()?
        .file_name()
        .to_str()?
        .strip_prefix(name)?
    {
        "" => Some(1),
        suffix => suffix.strip_prefix('-')?.parse::<u32>().ok().map(u64::from),
    };
    fs::read_dir(stem.parent()?).ok()?.filter_map(number).max()
}

fn latest(stem: &Path) -> Option<PathBuf> {
    Some(numbered(stem, highest_number(stem)?))
}

fn create_next(stem: &Path) -> Result<PathBuf> {
    let parent = stem.parent().unwrap_or(stem);
    fs::create_dir_all(parent).map_err(FileError::io(parent))?;
    let mut number = highest_number(stem).unwrap_or(0);
    loop {
        number += 1;
        let path = numbered(stem, number);
        match fs::create_dir(&path) {
            Ok(()) => return Ok(path),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
            Err(cause) => return Err(FileError::io(path)(cause).into()),
        }
    }
}

fn check_unused(path: &Path) -> Result<()> {
    let entries = match fs::read_dir(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries.map_err(FileError::io(path))?,
    };
    let names: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
    if names.iter().any(|name| name == DESCRIPTION) {
        return Err(Error::RunExists(path.into()));
    }
    // A run that was killed before it described itself leaves only these.
    let was_locked = names.iter().any(|name| name == LOCK);
    let is_ours = |name: &str| {
        [LOCK, CONFIG, SPLIT, ROW_IDS].contains(&name) || name.starts_with(PARTIAL_PREFIX)
    };
    ensure!(
        names.iter().all(|name| was_locked && is_ours(&name.to_string_lossy())),
        "{} is not empty: set `train.out` to a new or empty folder",
        path.display()
    );
    Ok(())
}
