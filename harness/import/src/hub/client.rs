//! The hub's HTTP interface.

use std::io::{self, ErrorKind, Read};

use ureq::http::{HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::{Hub, RemoteFile, SHA1_DIGITS, SHA256_DIGITS, is_hex};
use crate::MAX_FILE_BYTES;

const MAX_REDIRECTS: usize = 10;

pub struct Client {
    agent: Agent,
    endpoint: String,
    origin: String,
    authorization: Option<HeaderValue>,
}

impl Client {
    pub fn new(hub: &Hub) -> io::Result<Self> {
        let not_a_url = || io::Error::other(format!("HF_ENDPOINT is {:?}, which is not a URL", hub.endpoint));
        let bearer = |token| HeaderValue::try_from(format!("Bearer {token}"));
        let authorization = hub.token.as_ref().map(bearer).transpose();
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .user_agent(concat!("icbench/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(hub.timeout))
            .timeout_per_read(Some(hub.timeout));
        Ok(Self {
            agent: config.build().new_agent(),
            origin: origin(&hub.endpoint).ok_or_else(not_a_url)?,
            endpoint: hub.endpoint.clone(),
            authorization: authorization.map_err(|_| io::Error::other("HF_TOKEN has characters that no token has"))?,
        })
    }

    /// The commit, hash and size of a file, or `None` if there is no such file.
    ///
    /// An error of kind `NotConnected` means that the hub gave no verdict.
    pub fn describe(&self, model: &str, revision: &str, file: &str) -> io::Result<Option<RemoteFile>> {
        let Some(response) = self.request(Method::HEAD, model, revision, file)? else { return Ok(None) };
        let text = |name| response.headers().get(name)?.to_str().ok();
        let hash = text("x-linked-etag").or(text("etag")).map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
        let hash = hash.filter(|hash| is_hex(hash, SHA1_DIGITS) || is_hex(hash, SHA256_DIGITS));
        let commit = text("x-repo-commit").filter(|commit| is_hex(commit, SHA1_DIGITS));
        let size = text("x-linked-size").or(text("content-length")).and_then(|size| size.parse().ok());
        match (commit, hash, size) {
            (_, _, Some(size)) if size > MAX_FILE_BYTES => {
                Err(io::Error::other(format!("the {size} bytes of {file} are over the limit of 2 GiB")))
            }
            (Some(commit), Some(hash), Some(size)) => {
                Ok(Some(RemoteFile { commit: commit.into(), hash: hash.to_lowercase(), size }))
            }
            _ => Err(io::Error::other(format!("{} gave no commit, hash and size for {file}", self.endpoint))),
        }
    }

    pub fn download(&self, model: &str, revision: &str, file: &str) -> io::Result<impl Read + use<>> {
        let response = self.request(Method::GET, model, revision, file)?;
        Ok(response.ok_or_else(|| io::Error::other("the hub no longer has it"))?.into_body().into_reader())
    }

    /// Follows redirects, sending the token to the endpoint's own scheme, host and port alone. `HEAD` stops at a
    /// redirect that leaves them, because that response is the one that describes a large file.
    fn request(&self, method: Method, model: &str, revision: &str, file: &str) -> io::Result<Option<Response<Body>>> {
        let mut url = format!("{}/{model}/resolve/{}/{file}", self.endpoint, revision.replace('/', "%2F"));
        let mut host = self.origin.clone();
        for _ in 0..MAX_REDIRECTS {
            let mut request = Request::builder().method(&method).uri(&url).header(header::ACCEPT_ENCODING, "identity");
            if let Some(authorization) = self.authorization.as_ref().filter(|_| host == self.origin) {
                request = request.header(header::AUTHORIZATION, authorization);
            }
            let response = (self.agent.run(request.body(()).map_err(io::Error::other)?))
                .map_err(|error| io::Error::new(ErrorKind::NotConnected, format!("cannot reach {host}: {error}")))?;
            let location = response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return verdict(response, &host);
            };
            url = if location.starts_with('/') { format!("{host}{location}") } else { location.into() };
            host = origin(&url).ok_or_else(|| io::Error::other(format!("{host} redirects to no valid address")))?;
            if method == Method::HEAD && host != self.origin && response.headers().contains_key("x-linked-size") {
                return Ok(Some(response));
            }
        }
        Err(io::Error::other(format!("{} redirects more than {MAX_REDIRECTS} times", self.endpoint)))
    }
}

fn verdict(response: Response<Body>, host: &str) -> io::Result<Option<Response<Body>>> {
    match response.status() {
        StatusCode::OK => Ok(Some(response)),
        StatusCode::NOT_FOUND => Ok(None),
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Err(io::Error::other(format!(
            "{host} answered {status}: check the name, and set HF_TOKEN if the model is private or gated"
        ))),
        status => Err(io::Error::new(ErrorKind::NotConnected, format!("{host} answered {status}"))),
    }
}

/// `scheme://host[:port]` of an HTTP or HTTPS address.
fn origin(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    let scheme = uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
    Some(format!("{scheme}://{}", uri.authority()?))
}
