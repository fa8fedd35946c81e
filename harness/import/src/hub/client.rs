//! The hub's HTTP interface.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::time::Duration;

use ureq::http::{HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use ureq::tls::TlsConfig;
use ureq::{Agent, Body};

use super::backoff::Backoff;
use super::snapshot::{RemoteFile, SHA1_DIGITS};
use super::{Hub, SHA256_DIGITS, Token, is_hex, roots};
use crate::MAX_FILE_BYTES;

const MAX_REDIRECTS: usize = 10;

pub struct Client {
    agent: Agent,
    endpoint: String,
    origin: String,
    authorization: Option<Authorization>,
}

struct Authorization {
    header: HeaderValue,
    /// The variable or file that has the token.
    source: String,
}

/// What the hub knows of a file.
pub enum Lookup {
    Found(RemoteFile),
    /// The commit has no such file, which is true for good.
    NoEntry,
    NoRevision,
    /// Any other 404: a model that is hidden from us, or a mirror or proxy that does not say why.
    NotFound,
}

impl Authorization {
    /// `None` for a file that is empty, missing or another user's.
    fn read(token: &Token) -> io::Result<Option<Self>> {
        let (source, text) = match token {
            Token::Variable { name, value } => ((*name).to_owned(), value.clone()),
            Token::File(path) => (path.display().to_string(), fs::read_to_string(path).unwrap_or_default()),
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        if token.is_empty() {
            return Ok(None);
        }
        let unfit = |_| io::Error::other(format!("{source} has characters that no token has"));
        let header = HeaderValue::try_from(format!("Bearer {token}")).map_err(unfit)?;
        Ok(Some(Self { header, source }))
    }
}

impl Client {
    pub fn new(hub: &Hub) -> io::Result<Self> {
        let not_a_url = || io::Error::other(format!("HF_ENDPOINT is {:?}, which is not a URL", hub.endpoint));
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far sooner than aws-lc")]
        let tls = TlsConfig::builder()
            .root_certs(roots::of_system()?)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("icbench/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(hub.timeout))
            .timeout_per_read(Some(hub.timeout));
        Ok(Self {
            agent: config.build().new_agent(),
            origin: origin(&hub.endpoint).ok_or_else(not_a_url)?,
            endpoint: hub.endpoint.clone(),
            authorization: hub.token.as_ref().map_or(Ok(None), Authorization::read)?,
        })
    }

    pub fn describe(&self, model: &str, revision: &str, file: &str, backoff: Backoff) -> io::Result<Lookup> {
        let response = self.request(&Method::HEAD, &self.url(model, revision, file), 0, backoff)?;
        let text = |name| header_text(&response, name);
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(match text("x-error-code") {
                Some("EntryNotFound") => Lookup::NoEntry,
                Some("RevisionNotFound") => Lookup::NoRevision,
                _ => Lookup::NotFound,
            });
        }
        let hash = text("x-linked-etag").or(text("etag")).map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
        let hash = hash.filter(|hash| is_hex(hash, SHA1_DIGITS) || is_hex(hash, SHA256_DIGITS));
        let commit = text("x-repo-commit").filter(|commit| is_hex(commit, SHA1_DIGITS));
        let size = text("x-linked-size").or(text("content-length")).and_then(|size| size.parse().ok());
        match (commit, hash, size) {
            (_, _, Some(size)) if size > MAX_FILE_BYTES => {
                Err(io::Error::other(format!("the {size} bytes of {file} are over the limit of 2 GiB")))
            }
            (Some(commit), Some(hash), Some(size)) => {
                Ok(Lookup::Found(RemoteFile { commit: commit.into(), hash: hash.to_lowercase(), size }))
            }
            _ => Err(io::Error::other(format!("{} gave no commit, hash and size for {file}", self.endpoint))),
        }
    }

    /// The contents of a file from `offset` on.
    pub fn download(&self, model: &str, revision: &str, file: &str, offset: u64) -> io::Result<impl Read + use<>> {
        let response = self.request(&Method::GET, &self.url(model, revision, file), offset, Backoff::new())?;
        let unwanted = match response.status() {
            StatusCode::NOT_FOUND => return Err(io::Error::other("the hub no longer has it")),
            StatusCode::PARTIAL_CONTENT => 0,
            // The server knows no ranges.
            _ => offset,
        };
        Ok(Skipping { body: response.into_body().into_reader(), unwanted })
    }

    fn url(&self, model: &str, revision: &str, file: &str) -> String {
        format!("{}/{model}/resolve/{}/{file}", self.endpoint, revision.replace('/', "%2F"))
    }

    /// A response that has the file, or a 404. A fault that may pass is tried again.
    fn request(&self, method: &Method, url: &str, offset: u64, mut backoff: Backoff) -> io::Result<Response<Body>> {
        loop {
            let (response, host) = match self.follow(method, url, offset) {
                Err(cause) if is_dropped(&cause) && backoff.wait(None) => continue,
                answer => answer?,
            };
            let status = response.status();
            let wait = retry_after(&response);
            let advice = match status {
                StatusCode::OK | StatusCode::PARTIAL_CONTENT | StatusCode::NOT_FOUND => return Ok(response),
                _ if describes_large_file(method, &response) => return Ok(response),
                _ if is_transient(status) && backoff.wait(wait) => continue,
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => match &self.authorization {
                    Some(Authorization { source, .. }) => format!(": check the name, and the token in {source}"),
                    None => {
                        ": check the name, and set HF_TOKEN or run `hf auth login` if the model is private or gated"
                            .into()
                    }
                },
                _ => wait.map(|wait| format!(": try again in {} s", wait.as_secs())).unwrap_or_default(),
            };
            return Err(io::Error::other(format!("{host} answered {status}{advice}")));
        }
    }

    /// Follows redirects, sending the token to the endpoint's own scheme, host and port alone. Returns the last
    /// response, and who gave it.
    fn follow(&self, method: &Method, url: &str, offset: u64) -> io::Result<(Response<Body>, String)> {
        let mut url = url.to_owned();
        let mut host = self.origin.clone();
        for _ in 0..MAX_REDIRECTS {
            let mut request = Request::builder().method(method).uri(&url).header(header::ACCEPT_ENCODING, "identity");
            if offset > 0 {
                request = request.header(header::RANGE, format!("bytes={offset}-"));
            }
            if let Some(authorization) = self.authorization.as_ref().filter(|_| host == self.origin) {
                request = request.header(header::AUTHORIZATION, &authorization.header);
            }
            let response = self.agent.run(request.body(()).map_err(io::Error::other)?).map_err(|error| {
                let message = format!("cannot reach {host}: {error}");
                io::Error::new(error.into_io().kind(), message)
            })?;
            let location = header_text(&response, "location").filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok((response, host)) };
            url = if location.starts_with('/') { format!("{host}{location}") } else { location.into() };
            let next = origin(&url).ok_or_else(|| io::Error::other(format!("{host} redirects to no valid address")))?;
            if next != self.origin && describes_large_file(method, &response) {
                return Ok((response, host));
            }
            host = next;
        }
        Err(io::Error::other(format!("{} redirects more than {MAX_REDIRECTS} times", self.endpoint)))
    }
}

/// A body without its first bytes. They are skipped as it is read, so that a break among them is one like any other.
struct Skipping<R> {
    body: R,
    unwanted: u64,
}

impl<R: Read> Read for Skipping<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.unwanted -= io::copy(&mut self.body.by_ref().take(self.unwanted), &mut io::sink())?;
        self.body.read(buffer)
    }
}

/// The hub gives a large file's hash and size with the redirect to its storage.
fn describes_large_file(method: &Method, response: &Response<Body>) -> bool {
    method == Method::HEAD && response.status().is_redirection() && response.headers().contains_key("x-linked-size")
}

fn is_transient(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

/// Whether a server was there, and hung up.
fn is_dropped(cause: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(cause.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
}

/// The seconds in `Retry-After`, or in the hub's `RateLimit: "resolvers";r=0;t=SECONDS` once no request remains.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let limit = || header_text(response, "ratelimit").into_iter().flat_map(|limit| limit.split(';')).map(str::trim);
    let reset = limit().find_map(|part| part.strip_prefix("t=")).filter(|_| limit().any(|part| part == "r=0"));
    header_text(response, "retry-after").or(reset)?.trim().parse().ok().map(Duration::from_secs)
}

fn header_text<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// `scheme://host[:port]` of an HTTP or HTTPS address.
fn origin(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    let scheme = uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
    Some(format!("{scheme}://{}", uri.authority()?))
}
