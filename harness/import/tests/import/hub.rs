//! Downloads, from a mock hub on the loopback interface and from the real one.

mod faults;

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use icbench_import::checkpoint::Checkpoint;
use icbench_import::hub::Hub;
use icbench_import::{CropScale, Geometry};
use sha1::Sha1;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::checkpoints::logits_graph;
use crate::images::{answer, npy, ramps};
use crate::support::difference;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const CONFIG: &[u8] = br#"{"architecture": "resnet18"}"#;
/// A safetensors file without tensors: opening a checkpoint does not look for any yet.
const WEIGHTS: &[u8] = b"\x08\0\0\0\0\0\0\0{}      ";

#[derive(Clone, Copy, Default, PartialEq)]
enum Behaviour {
    #[default]
    Sound,
    CutShort,
    Corrupt,
    HashWithPath,
    Down,
    Gated,
    /// The storage knows ranges, and hangs up after five bytes.
    Trickle,
}

#[derive(Default)]
struct State {
    behaviour: Behaviour,
    /// Replies that the hub gives first, each once, to a request that contains the text beside it.
    faults: VecDeque<(&'static str, Vec<u8>)>,
    /// The heads of the requests to the hub, and to the storage that it redirects to.
    hub_requests: Vec<String>,
    storage_requests: Vec<String>,
}

struct Mock {
    endpoint: String,
    state: Arc<Mutex<State>>,
    home: TempDir,
    variables: Vec<(&'static str, String)>,
}

fn response(status: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
    [head.as_bytes(), body].concat()
}

/// Answers each request with what `respond` makes of its head, and returns the server's address.
fn serve(respond: impl Fn(String) -> Vec<u8> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let reply = respond(head.collect::<Vec<_>>().join("\n"));
            let _ = stream.write_all(&reply);
        }
    });
    address
}

impl Mock {
    /// As on the real hub, a small file is behind a relative redirect, and a large one on another server.
    fn new() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let (for_storage, for_hub) = (state.clone(), state.clone());
        let storage = serve(move |request| {
            let mut state = for_storage.lock().unwrap();
            let range = request.lines().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-'));
            let offset: usize = range.map_or(0, |offset| offset.parse().unwrap());
            state.storage_requests.push(request);
            let mut reply = response("200 OK", "", WEIGHTS);
            match state.behaviour {
                Behaviour::CutShort => reply.truncate(reply.len() - 3),
                Behaviour::Corrupt => *reply.last_mut().unwrap() = b'\n',
                Behaviour::Trickle => {
                    reply = response("206 Partial Content", "", &WEIGHTS[offset..]);
                    reply.truncate(reply.len() - WEIGHTS.len().saturating_sub(offset + 5));
                }
                _ => {}
            }
            reply
        });
        let endpoint = serve(move |request| {
            let mut state = for_hub.lock().unwrap();
            state.hub_requests.push(request.clone());
            if let Some((_, reply)) = state.faults.pop_front_if(|(part, _)| request.contains(*part)) {
                return reply;
            }
            hub_response(request.split(' ').nth(1).unwrap(), state.behaviour, &storage)
        });
        Self { endpoint, state, home: tempfile::tempdir().unwrap(), variables: vec![("HF_TOKEN", "made-up".into())] }
    }

    fn open(&self, name: &str, behaviour: Behaviour, offline: &str) -> Result<(Checkpoint, Vec<u64>), String> {
        self.state.lock().unwrap().behaviour = behaviour;
        let hub = Hub::from_variables(|name| match name {
            "HF_HOME" => Some(self.home.path().into()),
            "HF_ENDPOINT" => Some(format!("{}/", self.endpoint).into()),
            "HF_HUB_OFFLINE" => Some(offline.into()),
            _ => self.variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.into()),
        });
        let mut progress = Vec::new();
        let checkpoint =
            Checkpoint::from_hub(&hub, name, &mut |step| progress.push(step.total_bytes - step.done_bytes));
        Ok((checkpoint.map_err(|error| error.to_string())?, progress))
    }

    fn refusal(&self, name: &str, behaviour: Behaviour, offline: &str) -> String {
        self.open(name, behaviour, offline).err().expect("a refusal")
    }

    fn requests(&self) -> (usize, usize) {
        let state = self.state.lock().unwrap();
        (state.hub_requests.len(), state.storage_requests.len())
    }
}

fn hub_response(path: &str, behaviour: Behaviour, storage: &str) -> Vec<u8> {
    let commit = format!("x-repo-commit: {COMMIT}\r\n");
    let revisions = ["main", "refs%2Fpr%2F1", COMMIT];
    let file = revisions.iter().find_map(|revision| path.strip_prefix(&format!("/team/net/resolve/{revision}/")));
    match (behaviour, file) {
        (Behaviour::Down, _) => response("503 Service Unavailable", "retry-after: 0\r\n", b""),
        (Behaviour::Gated, _) => response("401 Unauthorized", "", b""),
        (_, Some("config.json")) => response("307 Temporary Redirect", "location: /small\r\n", b""),
        (_, Some("model.safetensors")) => {
            let hash = if behaviour == Behaviour::HashWithPath { "../escaped".into() } else { weights_hash() };
            let linked = format!("x-linked-etag: \"{hash}\"\r\nx-linked-size: {}\r\n", WEIGHTS.len());
            response("302 Found", &format!("{commit}{linked}location: {storage}/large\r\n"), b"")
        }
        _ if path == "/small" => {
            let hash = Sha1::new_with_prefix(format!("blob {}\0", CONFIG.len())).chain_update(CONFIG).finalize();
            response("200 OK", &format!("{commit}etag: W/\"{hash:x}\"\r\n"), CONFIG)
        }
        _ => response("404 Not Found", "", b""),
    }
}

fn weights_hash() -> String {
    format!("{:x}", Sha256::digest(WEIGHTS))
}

#[test]
fn a_download_fills_the_standard_cache_once_and_keeps_the_token_from_other_servers() {
    let mock = Mock::new();
    let (checkpoint, bytes_to_go) = mock.open("team/net", Behaviour::Sound, "").unwrap();
    assert_eq!(checkpoint.sha256, weights_hash());
    assert_eq!(bytes_to_go, [CONFIG.len() as u64, 0, WEIGHTS.len() as u64, 0]);
    let read = |path: String| fs::read(mock.home.path().join("hub/models--team--net").join(path)).unwrap();
    assert_eq!(read("refs/main".into()), COMMIT.as_bytes());
    assert_eq!(read(format!("blobs/{}", weights_hash())), WEIGHTS);
    assert_eq!(read(format!("snapshots/{COMMIT}/config.json")), CONFIG);

    assert!(mock.open("team/net@refs/pr/1", Behaviour::Sound, "0").unwrap().1.is_empty());
    let state = mock.state.lock().unwrap();
    assert!(state.hub_requests.iter().all(|request| request.contains("authorization: Bearer made-up")));
    assert!(matches!(&state.storage_requests[..], [request] if !request.contains("made-up")));
}

#[test]
fn a_bad_download_leaves_nothing_that_is_taken_for_whole() {
    for (behaviour, cause) in [
        (Behaviour::CutShort, "it stopped after 13 of 16 bytes"),
        (Behaviour::Corrupt, "not the announced"),
        (Behaviour::HashWithPath, "gave no commit, hash and size for model.safetensors"),
    ] {
        let mock = Mock::new();
        let message = mock.refusal("team/net", behaviour, "");
        assert!(message.starts_with("hf:team/net: ") && message.contains(cause), "{message}");
        assert!(mock.refusal("team/net", Behaviour::Sound, "1").contains("HF_HUB_OFFLINE is set"));
        assert!(
            mock.refusal(&format!("team/net@{COMMIT}"), Behaviour::Sound, "1").contains("model.safetensors is not in")
        );
        let blobs = mock.home.path().join("hub/models--team--net/blobs");
        let drafts = usize::from(behaviour == Behaviour::CutShort);
        assert_eq!(blobs.read_dir().unwrap().count(), 1 + drafts);

        // What a killed process leaves.
        fs::write(blobs.join(format!("{}.incomplete", weights_hash())), &WEIGHTS[..5]).unwrap();
        assert_eq!(mock.open("team/net", Behaviour::Sound, "").unwrap().0.sha256, weights_hash());
        assert_eq!(blobs.read_dir().unwrap().count(), 2);
    }
}

#[cfg(unix)]
#[test]
fn weights_damaged_in_the_cache_are_refused_until_they_are_deleted() {
    let mock = Mock::new();
    mock.open("team/net", Behaviour::Sound, "").unwrap();
    let blob = mock.home.path().join("hub/models--team--net/blobs").join(weights_hash());
    fs::write(&blob, [&WEIGHTS[..WEIGHTS.len() - 1], b"\n"].concat()).unwrap();
    let message = mock.refusal("team/net", Behaviour::Sound, "");
    assert!(message.contains("changed since its download") && message.contains(&weights_hash()), "{message}");
    fs::remove_file(blob).unwrap();
    assert_eq!(mock.open("team/net", Behaviour::Sound, "").unwrap().0.sha256, weights_hash());
}

#[test]
fn the_cache_serves_offline_and_with_a_notice_when_the_hub_is_down() {
    let mock = Mock::new();
    assert!(mock.refusal("team/net", Behaviour::Down, "").contains("answered 503 Service Unavailable"));
    mock.open("team/net", Behaviour::Sound, "").unwrap();
    let requests = mock.requests();
    assert_eq!(mock.open("team/net", Behaviour::Sound, "True").unwrap().0.description.notices, []);
    mock.open(&format!("team/net@{COMMIT}"), Behaviour::Sound, "").unwrap();
    assert_eq!(mock.requests(), requests);
    assert_eq!(mock.open("team/net", Behaviour::Down, "").unwrap().0.description.notices[0].code, "hub_unreachable");
}

#[test]
fn a_name_that_is_malformed_absent_or_gated_is_refused_with_its_cause() {
    let mut mock = Mock::new();
    for name in ["", "net", "a/b/c", "../net", "team/net@", "team/net@../../x", "team/net?x", "a--b/c"] {
        assert!(mock.refusal(name, Behaviour::Sound, "").contains("is written hf:OWNER/NAME"), "{name}");
    }
    assert_eq!(mock.requests(), (0, 0));
    assert!(mock.refusal("team/net@v2", Behaviour::Sound, "").contains("no such model or revision"));
    assert!(mock.refusal("team/net", Behaviour::Gated, "").contains("the token in HF_TOKEN"));
    mock.variables.clear();
    assert!(mock.refusal("team/net", Behaviour::Gated, "").contains("set HF_TOKEN"));
}

/// Downloads a model into an empty cache, and compares its logits with those that timm gave for `fixture`.
fn check_against_timm(name: &str, fixture: &str) -> Checkpoint {
    let cache = tempfile::tempdir().unwrap();
    let hub = Hub::from_variables(|name| match name {
        "HF_HUB_CACHE" => Some(cache.path().into()),
        _ => std::env::var_os(name),
    });
    let checkpoint = Checkpoint::from_hub(&hub, name, &mut |_| {}).unwrap();
    let expected = npy::<f32>(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/import/fixtures").join(fixture));
    let error = difference(&answer(&logits_graph(&checkpoint).unwrap(), ramps(224)), &expected);
    println!("{name}: {error}");
    assert!(error < 1e-4, "{name}: {error}");
    checkpoint
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn timms_resnet18_gives_timms_logits_needs_hub() {
    let description = check_against_timm("timm/resnet18.a1_in1k", "resnet18.a1_in1k.npy").description;
    assert!(matches!(description.stated.geometry, Some(Geometry::CentreCrop { scale: CropScale::Fraction(0.95), .. })));
}

/// Microsoft's ResNet-50 is timm's, converted to transformers' names.
#[test]
#[ignore = "needs the Hugging Face hub"]
fn resnet50_gives_timms_logits_under_either_librarys_names_needs_hub() {
    check_against_timm("timm/resnet50.a1_in1k", "resnet50.a1_in1k.npy");
    let description = check_against_timm("microsoft/resnet-50", "resnet50.a1_in1k.npy").description;
    assert!(matches!(description.stated.geometry, Some(Geometry::CentreCrop { scale: CropScale::ShortSide(256), .. })));
    assert_eq!(description.stated.class_names.unwrap()[1], "goldfish, Carassius auratus");
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn mobilenet_v4_and_deit_give_timms_logits_needs_hub() {
    for name in ["mobilenetv4_conv_small.e2400_r224_in1k", "deit_tiny_patch16_224.fb_in1k"] {
        check_against_timm(&format!("timm/{name}"), &format!("{name}.npy"));
    }
}
