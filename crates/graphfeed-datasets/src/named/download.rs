use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
    sync::Arc,
    time::Duration,
};

use graphfeed_graph::files::{Existing, write_atomically};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ureq::{
    Agent, Proxy,
    http::Uri,
    tls::{RootCerts, TlsConfig},
};
use zip::{ZipArchive, read::root_dir_common_filter};

use crate::{Error, Result};

/// How long a server may stay silent.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));
/// The most that a file may hold, packed or unpacked. The largest data set has a tenth of it.
const MAX_BYTES: u64 = 16 << 30;
const TRUST: &str = "to trust a proxy's or a mirror's own authority, add it to the system's \
    certificates, or name its PEM file in SSL_CERT_FILE";

#[allow(deprecated, reason = "it lacks post-quantum secrecy, which public files do not need")]
pub(super) fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Saves what is at `address`, all or nothing, with a progress bar on a terminal.
pub(super) fn fetch(address: &str, path: &Path) -> Result<()> {
    let failed = |cause: ureq::Error| match cause.to_string() {
        cause if cause.contains("certificate") => Error::Invalid(format!("{cause}; {TRUST}")),
        cause => Error::Invalid(cause),
    };
    let uri: Uri = address.parse().map_err(|_| Error::Invalid("that is no web address".into()))?;
    let is_local = matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    // The system's roots, since a company's proxy signs with its own.
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let agent = Agent::config_builder()
        .tls_config(tls.unversioned_rustls_crypto_provider(provider()).build())
        .proxy(Proxy::try_from_env().filter(|_| !is_local))
        .timeout_resolve(PATIENCE)
        .timeout_connect(PATIENCE)
        .timeout_per_read(PATIENCE)
        .build();
    tracing::info!("downloading {address}");
    let body = agent.new_agent().get(uri).call().map_err(failed)?.into_body();
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}");
    let bar = (body.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new))
        .with_style(style.map_err(|cause| Error::Invalid(cause.to_string()))?)
        .with_message(path.file_name().unwrap_or_default().to_string_lossy().into_owned())
        .with_finish(ProgressFinish::AndClear);
    let mut from = bar.wrap_read(body.into_reader()).take(MAX_BYTES);
    write_atomically(path, Existing::Refuse, |out| match io::copy(&mut from, out)? {
        MAX_BYTES => Err(io::Error::other("the download is larger than any known data set")),
        _ => Ok(()),
    })
}

/// Unpacks an archive into `folder`, without the one folder that may hold all its files.
pub(super) fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    let failed = |cause| match cause {
        zip::result::ZipError::Io(cause) => Error::io(archive)(cause),
        other => Error::content(archive, other),
    };
    let file = BufReader::new(File::open(archive).map_err(Error::io(archive))?);
    let mut zip = ZipArchive::new(file).map_err(failed)?;
    let sizes =
        (0..zip.len()).map(|index| zip.by_index_raw(index).map(|entry| u128::from(entry.size())));
    if sizes.sum::<Result<u128, _>>().map_err(failed)? > MAX_BYTES.into() {
        return Err(Error::content(archive, "it unpacks to more than any known data set"));
    }
    zip.extract_unwrapped_root_dir(folder, root_dir_common_filter).map_err(failed)
}
