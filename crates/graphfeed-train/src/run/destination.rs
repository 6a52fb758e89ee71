//! Chooses a run's folder, so that no earlier run is overwritten.

use std::{
    fs, io,
    path::{self, Path, PathBuf},
};

use graphfeed_graph::{Error as FileError, files::PARTIAL_PREFIX};
use toml::Value;

use super::{
    RunFolder, SavedRun,
    files::{CONFIG, DESCRIPTION, LOCK},
    saved::digest_of,
};
use crate::{Config, Error, Job, Result, ensure};

const DEFAULT_PARENT: &str = "runs";

/// Keys that do not change the weights after a given step. The data and the partition are compared
/// by their content instead, so their files may move; the checkpoint has the number of ranks.
const FREE_ON_RESUME: &[&str] = &[
    "dataset",
    "partition.file",
    "loader.rank",
    "loader.world_size",
    "loader.workers",
    "loader.prefetch",
    "loader.memory_mib",
    "train.epochs",
    "train.patience",
    "train.checkpoint_seconds",
    "train.device",
    "train.resident_features",
    "train.out",
];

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
        let (then, now) = (run.config().resolved().to_table()?, config.resolved().to_table()?);
        if let Some(change) = first_change("", Some(&then.into()), Some(&now.into())) {
            return Err(Error::CannotResume { run: path, change });
        }
        Ok(Self::Resumed(Box::new(run)))
    }

    pub fn claim(self, job: &Job) -> Result<RunFolder> {
        match self {
            Self::Numbered(stem) => RunFolder::lock(create_next(&stem)?),
            Self::Fresh(path) => {
                fs::create_dir_all(&path).map_err(FileError::io(&path))?;
                let folder = RunFolder::lock(path)?;
                check_unused(folder.path())?;
                Ok(folder)
            }
            Self::Resumed(run) => {
                if run.description.data != digest_of(job.dataset())? {
                    let change = "it was trained on other edges, features, labels or splits".into();
                    return Err(Error::CannotResume { run: run.path, change });
                }
                RunFolder::lock(run.path)
            }
        }
    }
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
    let is_ours = |name: &str| name == LOCK || name == CONFIG || name.starts_with(PARTIAL_PREFIX);
    ensure!(
        names.iter().all(|name| was_locked && is_ours(&name.to_string_lossy())),
        "{} is not empty: set `train.out` to a new or empty folder",
        path.display()
    );
    Ok(())
}

fn first_change(key: &str, then: Option<&Value>, now: Option<&Value>) -> Option<String> {
    match (then, now) {
        _ if then == now || FREE_ON_RESUME.contains(&key) => None,
        (Some(Value::Table(then)), Some(Value::Table(now))) => {
            then.keys().chain(now.keys()).find_map(|name| {
                let key = if key.is_empty() { name.clone() } else { format!("{key}.{name}") };
                first_change(&key, then.get(name), now.get(name))
            })
        }
        _ => {
            let [then, now] =
                [then, now].map(|value| value.map_or("unset".into(), Value::to_string));
            Some(format!("`{key}` was {then}, and is now {now}"))
        }
    }
}
