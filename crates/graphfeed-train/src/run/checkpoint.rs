//! All that a run needs to go on, in one zip file, so that its parts always belong together.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};

use burn::tensor::Bytes;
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

/// Where a run stands.
#[derive(Serialize, Deserialize)]
pub(crate) struct Standing {
    pub loader: LoaderState,
    pub ranks: usize,
    pub losses: LossSum,
    pub history: History,
}

/// What gives the weights, the optimiser's state and the best weights. They may be large, so each is
/// made when it is written.
pub(crate) type Records<'a> = [&'a dyn Fn() -> Result<Bytes>; 3];

pub(crate) struct Checkpoint {
    pub standing: Standing,
    pub weights: Vec<u8>,
    pub optimizer: Vec<u8>,
    pub best: Vec<u8>,
}

fn unsendable(cause: io::Error) -> Error {
    Error::Invalid(format!("rank 0 could not pass its state on: {cause}"))
}

impl Standing {
    /// A checkpoint's bytes.
    pub fn to_bytes(&self, records: Records) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(records, Cursor::new(&mut bytes)).map_err(unsendable)?;
        Ok(bytes)
    }

    /// A record's failure is the source of the error.
    pub(super) fn write(&self, records: Records, out: impl Write + Seek) -> io::Result<()> {
        let mut state = serde_json::to_value(self)?;
        state["version"] = FORMAT_VERSION.into();
        let mut zip = ZipWriter::new(out);
        let mut add = |name: &str, bytes: &[u8]| {
            let options = SimpleFileOptions::default()
                .compression_method(CompressionMethod::Stored)
                .large_file(bytes.len() > i32::MAX as usize);
            zip.start_file(name, options)?;
            zip.write_all(bytes)
        };
        add(STATE, &serde_json::to_vec(&state)?)?;
        for (name, record) in RECORDS.into_iter().zip(records) {
            add(name, &record().map_err(io::Error::other)?)?;
        }
        zip.finish()?;
        Ok(())
    }
}

impl Checkpoint {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(Cursor::new(bytes)).map_err(unsendable)
    }

    pub(super) fn read(mut file: impl Read + Seek) -> io::Result<Self> {
        let len = file.seek(SeekFrom::End(0))?;
        let mut zip = ZipArchive::new(BufReader::new(file))?;
        let mut entry = |name: &str| -> io::Result<Vec<u8>> {
            let mut entry = zip.by_name(name)?;
            let mut bytes = Vec::with_capacity(entry.size().min(len) as usize);
            entry.read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let standing = parse_versioned(&entry(STATE)?)?;
        let [weights, optimizer, best] = RECORDS.map(entry);
        Ok(Self { weights: weights?, optimizer: optimizer?, best: best?, standing })
    }
}
