//! A hub that is busy, hangs up or wants a token, and a cache that others share.

use std::path::PathBuf;

use super::*;

impl Mock {
    fn fail_once(&self, request: &'static str, status: &str, headers: &str) {
        self.state.lock().unwrap().faults.push_back((request, response(status, headers, b"")));
    }

    fn cached(&self, path: &str) -> PathBuf {
        self.home.path().join("hub/models--team--net").join(path)
    }

    fn leave_draft(&self, suffix: &str, contents: &[u8]) -> PathBuf {
        let path = self.cached(&format!("blobs/{}{suffix}", weights_hash()));
        fs::create_dir_all(self.cached("blobs")).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    #[track_caller]
    fn download(&self, behaviour: Behaviour) -> Checkpoint {
        let (checkpoint, _) = self.open("team/net", behaviour, "").unwrap();
        assert_eq!(checkpoint.sha256, weights_hash());
        checkpoint
    }

    /// Where each request to the storage began.
    fn offsets(&self) -> Vec<String> {
        let offset = |request: &String| {
            request.lines().find_map(|line| line.strip_prefix("range: bytes=")).unwrap_or("0-").to_owned()
        };
        self.state.lock().unwrap().storage_requests.iter().map(offset).collect()
    }
}

#[test]
fn only_the_hubs_word_that_a_file_does_not_exist_is_remembered() {
    for code in ["", "RepoNotFound", "RevisionNotFound", "EntryNotFound"] {
        let mock = Mock::new();
        mock.fail_once("model.safetensors", "404 Not Found", &format!("x-error-code: {code}\r\n"));
        mock.refusal("team/net", Behaviour::Sound, "");
        let is_remembered = code == "EntryNotFound";
        assert_eq!(mock.cached(&format!(".no_exist/{COMMIT}/model.safetensors")).exists(), is_remembered, "{code}");
        assert_eq!(mock.open("team/net", Behaviour::Sound, "").is_err(), is_remembered, "{code}");
    }
}

#[test]
fn a_fault_that_may_pass_is_tried_again_at_every_step() {
    let mock = Mock::new();
    for request in ["HEAD /team/net/resolve/main", "GET /small", "model.safetensors", "GET /team"] {
        for status in ["408 Timeout", "429 Slow Down", "500 Oops", "504 Gateway"] {
            mock.fail_once(request, status, "retry-after: 0\r\n");
        }
    }
    mock.state.lock().unwrap().faults.push_back(("GET /team", Vec::new()));
    mock.download(Behaviour::Sound);
    assert!(mock.state.lock().unwrap().faults.is_empty());
}

#[test]
fn retries_are_bounded_in_number_and_in_length() {
    let mock = Mock::new();
    mock.refusal("team/net", Behaviour::Down, "");
    assert_eq!(mock.requests(), (6, 0));
    for header in ["retry-after: 3600\r\n", "ratelimit: \"resolvers\";r=0;t=3600\r\n"] {
        mock.fail_once("", "429 Slow Down", header);
        assert!(mock.refusal("team/net", Behaviour::Sound, "").ends_with("try again in 3600 s"));
    }
    mock.refusal("team/net", Behaviour::Gated, "");
    assert_eq!(mock.requests(), (9, 0));
}

#[test]
fn a_download_goes_on_where_it_broke_off() {
    let mock = Mock::new();
    mock.download(Behaviour::Trickle);
    assert_eq!(mock.offsets(), ["0-", "5-", "10-", "15-"]);
}

#[test]
fn the_longest_leftover_is_resumed_unless_it_is_damaged() {
    for (leftover, behaviour, offsets) in [
        (&WEIGHTS[..12], Behaviour::Trickle, &["12-"][..]),
        (&WEIGHTS[..12], Behaviour::Sound, &["12-"]),
        (WEIGHTS, Behaviour::Sound, &[]),
        (b"not the start", Behaviour::Sound, &["13-", "0-"]),
        (&[7; 99], Behaviour::Sound, &["0-"]),
    ] {
        let mock = Mock::new();
        mock.leave_draft(".incomplete", &WEIGHTS[..3]);
        mock.leave_draft(".1a2b3c4d.incomplete", leftover);
        mock.download(behaviour);
        assert_eq!(mock.offsets(), offsets);
        assert_eq!(mock.cached("blobs").read_dir().unwrap().count(), 2);
    }
}

#[test]
fn the_draft_of_a_running_download_is_left_alone() {
    let mock = Mock::new();
    let theirs = mock.leave_draft(".incomplete", &WEIGHTS[..3]);
    let hub = Hub::from_variables(|name| match name {
        "HF_HOME" => Some(mock.home.path().into()),
        "HF_ENDPOINT" => Some(mock.endpoint.clone().into()),
        _ => None,
    });
    let checkpoint = Checkpoint::from_hub(&hub, "team/net", &mut |step| {
        if step.file == "model.safetensors" {
            fs::write(&theirs, "their bytes").unwrap();
        }
    });
    assert_eq!(checkpoint.unwrap().sha256, weights_hash());
    assert_eq!(fs::read(theirs).unwrap(), b"their bytes");
}

#[test]
fn the_token_of_a_login_goes_to_the_hub_alone() {
    let elsewhere = tempfile::NamedTempFile::new().unwrap();
    fs::write(&elsewhere, "\u{feff}moved\r\n").unwrap();
    for (variable, value, expected) in [
        ("HF_TOKEN", "", Some("stored")),
        ("HF_TOKEN", "typed", Some("typed")),
        ("HUGGING_FACE_HUB_TOKEN", "older", Some("older")),
        ("HF_TOKEN_PATH", elsewhere.path().to_str().unwrap(), Some("moved")),
        ("HF_TOKEN_PATH", "no such file", None),
        ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", None),
    ] {
        let mock = Mock { variables: vec![(variable, value.into())], ..Mock::new() };
        fs::write(mock.home.path().join("token"), "stored\n").unwrap();
        mock.download(Behaviour::Sound);
        let state = mock.state.lock().unwrap();
        for request in &state.hub_requests {
            assert_eq!(request.lines().find_map(|line| line.strip_prefix("authorization: Bearer ")), expected);
        }
        assert!(matches!(&state.storage_requests[..], [request] if !request.contains("authorization")));
    }
}

#[test]
fn a_full_cache_serves_at_once_whatever_keeps_the_hub_from_answering() {
    let mock = Mock::new();
    mock.download(Behaviour::Sound);
    for status in ["401 Unauthorized", "403 Forbidden", "404 Not Found", "429 Slow Down", "200 A Login Page"] {
        let (before, _) = mock.requests();
        mock.fail_once("", status, "");
        assert_eq!(mock.download(Behaviour::Sound).description.notices[0].code, "hub_unreachable", "{status}");
        assert_eq!(mock.requests().0, before + 1);
    }
    mock.fail_once("", "404 Not Found", "x-error-code: RevisionNotFound\r\n");
    assert!(mock.refusal("team/net", Behaviour::Sound, "").contains("no such model or revision"));

    fs::remove_file(mock.cached(&format!("blobs/{}", weights_hash()))).unwrap();
    assert!(mock.refusal("team/net", Behaviour::Gated, "").contains("answered 401"));
    (0..2).for_each(|_| mock.fail_once("", "503 Busy", "retry-after: 0\r\n"));
    mock.download(Behaviour::Sound);
}

#[cfg(unix)]
#[test]
fn a_lock_file_can_be_written_by_the_group() {
    use std::os::unix::fs::PermissionsExt;
    let mock = Mock::new();
    mock.download(Behaviour::Sound);
    let lock = mock.home.path().join(format!("hub/.locks/models--team--net/{}.lock", weights_hash()));
    assert_eq!(lock.metadata().unwrap().permissions().mode() & 0o777, 0o664);
}

#[test]
fn concurrent_downloads_all_succeed() {
    let mock = Mock::new();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| mock.download(Behaviour::Trickle));
        }
    });
    assert_eq!(fs::read(mock.cached(&format!("snapshots/{COMMIT}/model.safetensors"))).unwrap(), WEIGHTS);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_system_needs_no_locks_and_no_links() {
    use std::process::Command;
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("no_flock.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/import/hub/no_flock.c");
    assert!(Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&library).status().unwrap().success());
    let mut test = Command::new(std::env::current_exe().unwrap());
    let output = test.arg("concurrent_downloads_all_succeed").env("LD_PRELOAD", library).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}
