//! Remembers that a store's features were sound, so that they are read once for each change of the file.
//!
//! A receipt lies in the cache, since the store may be read-only. It holds the time of the file's last
//! change as the system records it: unlike the time of modification, no program can set that back.

use std::{
    fs::{self, File},
    path::PathBuf,
    thread,
    time::{Duration, SystemTime},
};

/// Two changes within one tick of a file system's clock get the same time.
const TICK: Duration = Duration::from_millis(20);

/// A file's state, and the place that says whether it was checked in that state.
pub struct Receipt {
    path: PathBuf,
    state: String,
    /// From then on, any change of the file changes its state.
    settled: SystemTime,
}

impl Receipt {
    /// `None` if there is no cache folder.
    #[cfg(unix)]
    pub fn for_file(file: &File) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        /// The tick of a file system that records whole seconds.
        const COARSE_TICK: Duration = Duration::from_secs(2);
        let file = file.metadata().ok()?;
        let (seconds, nanos) = (file.ctime().try_into().ok()?, file.ctime_nsec() as u32);
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds, nanos);
        let name = format!("{:x}-{:x}", file.dev(), file.ino());
        Some(Self {
            path: crate::files::cache_dir().ok()?.join("checked").join(name),
            state: format!("{} {} {seconds}.{nanos:09}\n", file.len(), file.mtime()),
            settled: changed + if nanos == 0 { COARSE_TICK } else { TICK },
        })
    }

    /// The standard library has no time of change here.
    #[cfg(not(unix))]
    pub fn for_file(_: &File) -> Option<Self> {
        None
    }

    pub fn is_kept(&self) -> bool {
        fs::read(&self.path).is_ok_and(|kept| kept == self.state.as_bytes())
    }

    /// Whether a check that starts now holds for as long as the state stays. It may wait one tick.
    pub fn settle(&self) -> bool {
        let wait = self.settled.duration_since(SystemTime::now()).unwrap_or_default();
        (wait <= TICK).then(|| thread::sleep(wait)).is_some()
    }

    /// A receipt that is missing or torn only costs another check.
    pub fn keep(&self) {
        let folder = self.path.parent().unwrap_or(&self.path);
        _ = fs::create_dir_all(folder).and_then(|()| fs::write(&self.path, &self.state));
    }

    pub fn withdraw(&self) {
        _ = fs::remove_file(&self.path);
    }
}
