//! Downloads from a server on loopback. No test names a publisher's address.

use std::{
    io::{BufRead, BufReader, Cursor, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use zip::{ZipWriter, write::SimpleFileOptions};

use super::*;

const TOY: Published = Published {
    name: "toy",
    credit: "made up",
    address: "publisher",
    archive: Some("toy.zip"),
    nodes: 3,
    edges: Some(2),
    features: 1,
    classes: 2,
    splits: [1, 1, 1],
};

fn archive(labels: &str) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in [
        ("raw/edge", "0,1\n1,2\n"),
        ("raw/num-node-list", "3\n"),
        ("raw/num-edge-list", "2\n"),
        ("raw/node-feat", "1\n2\n3\n"),
        ("raw/node-label", labels),
        ("split/time/train", "0\n"),
        ("split/time/valid", "1\n"),
        ("split/time/test", "2\n"),
    ] {
        zip.start_file(format!("toy/{name}.csv"), SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn response(status: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

fn whole() -> Vec<u8> {
    response("200 OK", &archive("0\n1\n0\n"))
}

/// Gives each response in turn. Returns its address, and the number of requests so far.
fn serve(responses: Vec<Vec<u8>>) -> (String, Arc<AtomicUsize>) {
    let (address, requests) = serve_through(|stream| stream, responses);
    (format!("http://{address}/data/"), requests)
}

fn serve_through<S: Read + Write>(
    wrap: impl Fn(TcpStream) -> S + Send + 'static,
    responses: Vec<Vec<u8>>,
) -> (SocketAddr, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, requests) = (listener.local_addr().unwrap(), Arc::<AtomicUsize>::default());
    let counted = requests.clone();
    thread::spawn(move || {
        let mut responses = responses.into_iter();
        for mut stream in listener.incoming().flatten().map(wrap) {
            let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            counted.fetch_add(1, Ordering::SeqCst);
            _ = stream.write_all(&responses.next().unwrap_or_default());
        }
    });
    (address, requests)
}

fn open_toy(cache: &Path, mirror: &str) -> Result<usize, String> {
    let opened = open_in(cache, &TOY, Some(mirror), &mut Reading::default());
    opened.map(|(dataset, _)| dataset.graph().edges()).map_err(|error| error.to_string())
}

#[test]
fn it_is_downloaded_once_even_by_several_at_a_time() {
    let (cache, (mirror, requests)) = (tempfile::tempdir().unwrap(), serve(vec![whole()]));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(open_toy(cache.path(), &mirror), Ok(2)));
        }
    });
    let store = Place::new(cache.path(), &TOY).store.join(store::FILE_NAME);
    fs::remove_file(&store).unwrap();
    fs::write(&store, "damaged").unwrap();
    assert_eq!(open_toy(cache.path(), &mirror), Ok(2));
    assert_eq!(requests.load(Ordering::SeqCst), 1);
}

#[test]
fn a_failed_download_leaves_nothing_and_the_next_one_works() {
    let failures = [
        (whole()[..300].to_vec(), "could not download"),
        (response("404 Not Found", b""), "404"),
        (response("200 OK", b"<html>Please sign in</html>"), "not those of toy"),
        (response("200 OK", &archive("0\n1\n2\n")), "3 classes, not 2"),
    ];
    for (failure, cause) in failures {
        let (cache, (mirror, _)) = (tempfile::tempdir().unwrap(), serve(vec![failure, whole()]));
        let error = open_toy(cache.path(), &mirror).unwrap_err();
        assert!(error.contains(cause), "{error}");
        let place = Place::new(cache.path(), &TOY);
        assert!(place.downloads.read_dir().unwrap().next().is_none() && !place.store.exists());
        assert_eq!(open_toy(cache.path(), &mirror), Ok(2));
    }
}

#[test]
fn offline_the_error_says_which_file_to_put_where() {
    let (cache, (mirror, requests)) = (tempfile::tempdir().unwrap(), serve(Vec::new()));
    let downloads = Place::new(cache.path(), &TOY).downloads;
    let error = open_toy(cache.path(), &mirror).unwrap_err();
    assert!(error.ends_with(&format!("{}: publisher/toy.zip", downloads.display())), "{error}");

    fs::write(downloads.join("toy.zip"), "mine").unwrap();
    open_toy(cache.path(), &mirror).unwrap_err();
    assert_eq!(fs::read(downloads.join("toy.zip")).unwrap(), b"mine");
    fs::write(downloads.join("toy.zip"), archive("0\n1\n0\n")).unwrap();
    assert_eq!(open_toy(cache.path(), &mirror), Ok(2));
    assert_eq!(requests.load(Ordering::SeqCst), 1);
}

/// Other systems keep their roots in a store that `SSL_CERT_FILE` does not replace.
#[cfg(target_os = "linux")]
#[test]
fn a_server_is_trusted_if_ssl_cert_file_holds_its_authority() {
    use std::{env, process::Command};

    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
    use rustls::{ServerConfig, ServerConnection, StreamOwned};

    let cache = tempfile::tempdir().unwrap();
    // The roots depend on the environment, so each download is this test in a process of its own.
    if let Ok(mirror) = env::var("GRAPHFEED_TEST_MIRROR") {
        return println!("{:?}", open_toy(cache.path(), &mirror));
    }
    let [own, other] = ["own", "other"].map(|name| {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, name);
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap()
    });
    for (name, text) in [("own", own.pem()), ("other", other.pem()), ("empty", String::new())] {
        fs::write(cache.path().join(name), text).unwrap();
    }

    for (host, roots, outcome) in [
        ("127.0.0.1", Some("own"), "Ok(2)"),
        ("127.0.0.1", Some("other"), "UnknownIssuer; to trust"),
        ("127.0.0.1", None, "SSL_CERT_FILE"),
        ("127.0.0.1", Some("empty"), "No CA certificates"),
        ("elsewhere.invalid", Some("own"), "not valid for name"),
    ] {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new([host.into()]).unwrap().signed_by(&key, &own);
        let config = ServerConfig::builder_with_provider(download::provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.unwrap().into()], key.into());
        let config = Arc::new(config.unwrap());
        let wrap =
            move |stream| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
        let (address, _) = serve_through(wrap, vec![whole()]);

        let mut test = Command::new(env::current_exe().unwrap());
        test.args(["--nocapture", "--exact", thread::current().name().unwrap()]);
        test.env("GRAPHFEED_TEST_MIRROR", format!("https://{address}/data"));
        test.env_remove("SSL_CERT_DIR").env_remove("SSL_CERT_FILE");
        test.envs(roots.map(|name| ("SSL_CERT_FILE", cache.path().join(name))));
        let printed = String::from_utf8(test.output().unwrap().stdout).unwrap();
        assert!(printed.contains(outcome), "{host}, {roots:?}: {printed}");
    }
}
