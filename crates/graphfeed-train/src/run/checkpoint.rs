//! All that a run needs to go on, in one zip file, so that its parts always belong together.

use std::io::{self, BufReader, Cursor, Read, Seek, Write};

use graphfeed_loader::LoaderState;
use serde::{Deserialize, Serialize};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{
    History, LossSum,
    files::{FORMAT_VERSION, parse_versioned},
};
use crate::{Error, Result};

const STATE: &str = "state.json";
const RECORDS: [&str; 3] = ["model.bpk", "optimizer.bpk", "best.bpk"];

#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub loader: LoaderState,
    pub ranks: usize,
    pub losses: LossSum,
    pub history: History,
    #[serde(skip)]
    pub weights: Vec<u8>,
    #[serde(skip)]
    pub optimizer: Vec<u8>,
    #[serde(skip)]
    pub best: Vec<u8>,
}

fn unsendable(cause: io::Error) -> Error {
    Error::Invalid(format!("rank 0 could not pass its state on: {cause}"))
}

impl Checkpoint {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(Cursor::new(&mut bytes)).map_err(unsendable)?;
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(Cursor::new(bytes)).map_err(unsendable)
    }

    pub(super) fn write(&self, out: impl Write + Seek) -> io::Result<()> {
        let mut state = serde_json::to_value(self)?;
        state["version"] = FORMAT_VERSION.into();
        let state = serde_json::to_vec(&state)?;
        let records = RECORDS.into_iter().zip([&self.weights, &self.optimizer, &self.best]);
        let mut zip = ZipWriter::new(out);
        for (name, bytes) in [(STATE, &state)].into_iter().chain(records) {
            let options = SimpleFileOptions::default()
                .compression_method(CompressionMethod::Stored)
                .large_file(bytes.len() > i32::MAX as usize);
            zip.start_file(name, options)?;
            zip.write_all(bytes)?;
        }
        zip.finish()?;
        Ok(())
    }

    pub(super) fn read(file: impl Read + Seek) -> io::Result<Self> {
        let mut zip = ZipArchive::new(BufReader::new(file))?;
        let mut entry = |name: &str| -> io::Result<Vec<u8>> {
            let mut bytes = Vec::new();
            zip.by_name(name)?.read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let state: Self = parse_versioned(&entry(STATE)?)?;
        let [weights, optimizer, best] = RECORDS.map(entry);
        Ok(Self { weights: weights?, optimizer: optimizer?, best: best?, ..state })
    }
}
