use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::PathBuf,
    process::{Command, Output},
};

use graphfeed::datasets::npy;
use serde_json::Value;
use tempfile::TempDir;

/// A working directory with `job.toml`, which trains briefly on a small generated graph.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        let job = "[dataset.generate]\nnodes = 600\nfeatures = 12\nclasses = 4\n\n\
            [model]\nhidden = 16\n\n[train]\nepochs = 3\n";
        desk.write("job.toml", job);
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The rows of a CSV file without quotes, below its header, by their first cell.
    pub fn rows(&self, name: &str) -> BTreeMap<String, Vec<String>> {
        let row = |line: &str| {
            let mut cells = line.split(',').map(String::from);
            (cells.next().unwrap(), cells.collect())
        };
        self.text(name).lines().skip(1).map(row).collect()
    }

    /// Each epoch's loss.
    pub fn losses(&self, run: &str) -> Vec<f64> {
        let loss = |line: &str| line.split(',').nth(1).unwrap().parse().unwrap();
        self.text(&format!("{run}/metrics.csv")).lines().skip(1).map(loss).collect()
    }

    /// A ring of 6 nodes as arrays in the folder `name`, with the features `x`. Only the edge from
    /// 0 to 1 has its reverse, which shows that the graph is directed.
    pub fn ring(&self, name: &str, x: [f32; 6]) {
        self.integers(
            &format!("{name}/edge_index.npy"),
            &[2, 7],
            &[0, 1, 2, 3, 4, 5, 1, 1, 2, 3, 4, 5, 0, 0],
        );
        self.integers(&format!("{name}/y.npy"), &[6], &[0, 1, 0, 1, 0, 1]);
        let mut file = File::create(self.path(&format!("{name}/x.npy"))).unwrap();
        npy::write(&mut file, &[6, 1], &x).unwrap();
    }

    pub fn integers(&self, name: &str, shape: &[usize], values: &[i64]) {
        let mut bytes = Vec::new();
        npy::write(&mut bytes, shape, values).unwrap();
        self.write(name, bytes);
    }

    /// The words of `line` are the arguments.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_graphfeed"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command.env("GRAPHFEED_CACHE", self.path("cache"));
        command
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        let Output { status, stdout, stderr } = self.command(line).arg("--json").output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        serde_json::from_slice(&stdout).unwrap()
    }

    /// The command fails without a panic, and its message holds `cause`.
    #[track_caller]
    pub fn fails(&self, line: &str, cause: &str) {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let message = String::from_utf8_lossy(&stderr);
        assert!(
            matches!(status.code(), Some(1 | 2)) && stdout.is_empty(),
            "{line}: {status}, {message}"
        );
        assert!(message.contains(cause), "{line}: {message}");
    }
}

/// The command for one epoch of a config in `configs`.
#[cfg(any(feature = "mpi", feature = "vulkan"))]
pub fn shipped_job(name: &str) -> String {
    format!("train {}/../../configs/{name}.toml --set train.epochs=1", env!("CARGO_MANIFEST_DIR"))
}
