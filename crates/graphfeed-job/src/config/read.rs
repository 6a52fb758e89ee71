//! From a file and `--set` pairs to a checked [`Config`].

use std::{
    env,
    io::Read,
    path::{self, Path},
};

use encoding_rs_io::DecodeReaderBytes;
use graphfeed_graph::{Error as FileError, files::open_input};
use toml::{Table, Value};

use super::{Config, DatasetConfig, RUN_CONFIG, RUN_DESCRIPTION, earlier, spelling};
use crate::{Error, Result, ensure, tasks};

/// Far above any config, so that a data file named `.toml` is refused at once.
const MOST_BYTES: u64 = 1 << 20;

impl Config {
    /// Reads `source`, which is a `.toml` file or a run's folder, or else stands for `dataset.path`, then applies each
    /// `KEY=VALUE` of `settings`.
    ///
    /// All paths come out absolute. Those in the file count from its folder, the others from the
    /// working directory.
    pub fn read(source: impl AsRef<Path>, settings: &[impl AsRef<str>]) -> Result<Self> {
        Self::at(source)?.with(settings)
    }

    /// The first half of [`read`](Self::read): the values' ranges are not yet checked.
    pub fn at(source: impl AsRef<Path>) -> Result<Self> {
        match source.as_ref() {
            run if is_run(run) => Self::from_file(&run.join(RUN_CONFIG)),
            file if Self::is_file(file) => Self::from_file(file),
            file if ends_in(file, "yaml") || ends_in(file, "yml") => {
                Err(FileError::content(file, "a config must be TOML, and end in .toml").into())
            }
            data => Ok(Self { dataset: DatasetConfig::at(data), ..Self::default() }),
        }
    }

    /// Whether `source` names a config or a run, and not data.
    pub fn is_file(source: &Path) -> bool {
        ends_in(source, "toml") || is_run(source)
    }

    /// The same job on other data. Its features are normalised alike, and it is read and split alike
    /// unless `data` says how; see [`DatasetConfig::read_like`].
    pub fn with_data(self, data: DatasetConfig) -> Self {
        Self { dataset: data.read_like(&self.dataset), ..self }
    }

    /// Applies each `KEY=VALUE`, where the key is dotted and the value is TOML or a bare word.
    pub fn with(&self, settings: &[impl AsRef<str>]) -> Result<Self> {
        let mut config = self.clone();
        for setting in settings.iter().map(AsRef::as_ref) {
            let in_setting = |problem| Error::Invalid(format!("--set {setting}: {problem}"));
            let changed = set(config.to_table()?, setting).map_err(in_setting)?;
            let (key, value) = setting.split_once('=').unwrap_or_default();
            config.written.add(key, &value.trim().parse().unwrap_or(Value::Boolean(true)));
            config = Self { written: config.written, ..changed };
        }
        config.sampler.kind = config.sampler.kind.or(tasks::of(&config).default_sampler());
        config.anchor(Path::new(""))?;
        config.check()?;
        Ok(config)
    }

    fn from_file(path: &Path) -> Result<Self> {
        let mut text = String::new();
        let mut file = DecodeReaderBytes::new(open_input(path)?).take(MOST_BYTES);
        file.read_to_string(&mut text).map_err(FileError::io(path))?;
        ensure!(
            (text.len() as u64) < MOST_BYTES,
            "{}: a config must be under 1 MiB",
            path.display()
        );
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let index = before.iter().filter(|&&byte| byte == b'\n').count();
            let line = text.lines().nth(index).unwrap_or("").chars().take(100);
            let line: String = line.map(|c| if c.is_control() { ' ' } else { c }).collect();
            let problem = format!("{}, in `{}`", error.message(), line.trim());
            FileError::at_line(path, index as u64 + 1, problem)
        })?;
        let mut config =
            spelling::parse(table.clone()).map_err(|cause| FileError::content(path, cause))?;
        table.iter().for_each(|(name, keys)| config.written.add(name, keys));
        config.anchor(path.parent().unwrap_or(path))?;
        earlier::migrate(&mut config, path);
        Ok(config)
    }

    /// The config as TOML.
    pub fn to_table(&self) -> Result<Table> {
        Table::try_from(self).map_err(|cause| Error::Invalid(format!("the config: {cause}")))
    }

    fn anchor(&mut self, folder: &Path) -> Result<()> {
        let mut paths = self.dataset.paths_mut();
        paths.extend(
            self.links.paths_mut().chain(&mut self.partition.file).chain(&mut self.train.out),
        );
        for path in paths {
            ensure!(!path.as_os_str().is_empty(), "a path in the config is empty");
            // A shell does not expand the `~` in `--set train.out=~/run`.
            let in_home =
                path.strip_prefix("~").ok().and_then(|rest| Some(env::home_dir()?.join(rest)));
            let named = in_home.unwrap_or_else(|| folder.join(&*path));
            *path = path::absolute(named).map_err(FileError::io(&*path))?;
        }
        Ok(())
    }
}

fn is_run(folder: &Path) -> bool {
    [RUN_CONFIG, RUN_DESCRIPTION].iter().all(|name| folder.join(name).is_file())
}

fn ends_in(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case(extension))
}

fn set(table: Table, setting: &str) -> Result<Config, String> {
    let Some((key, text)) = setting.split_once('=') else {
        return Err("expected KEY=VALUE, such as train.epochs=10".into());
    };
    let (key, text) = (spelling::usual(key.trim()), text.trim());
    let with_value = |value| {
        let mut table = table.clone();
        *slot(&mut table, &key)? = value;
        spelling::parse(table)
    };
    let as_word = || with_value(Value::String(text.into()));
    // As Python writes them, `True` and `.01` are not TOML.
    let as_in_python = || {
        let flag = text.to_lowercase().parse().map(Value::Boolean).ok();
        flag.or(text.parse().map(Value::Float).ok())
    };
    let parsed = text.parse::<Value>();
    if let Err(error) = &parsed
        && text.trim_start_matches(['[', ' ']).starts_with('{')
        && text.contains('=')
    {
        let (cause, example) = (error.message().trim(), r#"{path="edges.csv", weight=2}"#);
        return Err(format!("this is no table as TOML writes one, such as {example}: {cause}"));
    }
    match parsed.ok().or_else(as_in_python) {
        Some(value @ (Value::Table(_) | Value::Array(_))) => with_value(value),
        // A path or a name may look like a number or a date.
        Some(value) => with_value(value).or_else(|problem| as_word().map_err(|_| problem)),
        None => as_word(),
    }
}

fn slot<'a>(table: &'a mut Table, key: &str) -> Result<&'a mut Value, String> {
    let (first, rest) =
        key.split_once('.').map_or((key, None), |(first, rest)| (first, Some(rest)));
    let value = table.entry(first).or_insert_with(|| Table::new().into());
    let Some(rest) = rest else { return Ok(value) };
    // A list's items are named by their places, as in `dataset.edges.1.header`.
    let (place, rest) = match rest.split_once('.').map(|(place, key)| (place.parse::<usize>(), key))
    {
        Some((Ok(place), key)) if value.is_array() => (Some(place), key),
        _ => (None, rest),
    };
    let inner = match value {
        Value::Array(items) => match (place, &mut items[..]) {
            (None, [only]) => only.as_table_mut(),
            (place, items) => {
                let count = items.len();
                let item = place.and_then(|place| items.get_mut(place));
                if item.is_none() && count > 1 {
                    return Err(format!(
                        "`{first}` is a list of {count}, so it has no key `{rest}`; name an item, as in `{first}.0.{rest}`"
                    ));
                }
                item.and_then(Value::as_table_mut)
            }
        },
        value => value.as_table_mut(),
    };
    slot(inner.ok_or_else(|| format!("`{first}` is not a table, so it has no key `{rest}`"))?, rest)
}
