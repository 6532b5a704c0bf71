//! HTTP clients: whether a request changes something with the user's credentials, and which files it uses.

use stepgate_http::client::is_loopback;
use stepgate_process::is_secret_name;
use url::Url;

use super::{Examiner, Kind};
use crate::shell::{Command, Options, Word, is_among};

const CURL_DATA: &str =
    "d F data data-raw data-binary data-urlencode data-ascii json form form-string";
const CURL_VALUES: &str = "X H u b c o T K E A e m w x r request header user cookie cookie-jar output \
    upload-file config cert key oauth2-bearer url user-agent max-time connect-timeout retry write-out \
    proxy cacert aws-sigv4 netrc-file output-dir resolve";
const WGET_VALUES: &str = "O P o header method post-data post-file body-data body-file user password \
    http-user http-password output-document directory-prefix";

/// This database is reached over HTTP, and often with no credentials.
const ELASTICSEARCH_PORT: u16 = 9200;

/// What matters of a request.
#[derive(Default)]
struct Request<'a> {
    method: Option<&'a str>,
    urls: &'a [Word],
    bodies: Vec<&'a Word>,
    headers: Vec<&'a Word>,
    has_credentials: bool,
}

impl Examiner<'_> {
    pub(super) fn web_client(&mut self, command: &Command) {
        match &*command.program {
            "curl" => self.curl(command),
            "wget" => {
                let options = command.options(WGET_VALUES);
                self.saved_to(command, &options, "O output-document", "P directory-prefix");
                for file in options.values("post-file body-file") {
                    self.read(&command.path(file));
                }
                let request = Request {
                    method: options.value("method").map(|it| &*it.text),
                    urls: &options.operands,
                    bodies: options
                        .values("post-data post-file body-data body-file")
                        .collect(),
                    headers: options.values("header").collect(),
                    has_credentials: options.has("password http-password load-cookies"),
                };
                self.request(command, &request);
            }
            "http" | "https" | "xh" => {
                let options = command.options("a A o auth auth-type output");
                let has_method = options.operand(0).chars().all(|it| it.is_ascii_uppercase());
                let (urls, items) = options
                    .from(has_method.into())
                    .split_at_checked(1)
                    .unwrap_or_default();
                let is_field = |item: &&Word| item.text.contains('=') && !item.text.contains("==");
                let request = Request {
                    method: has_method.then(|| options.operand(0)),
                    urls,
                    bodies: items.iter().filter(is_field).collect(),
                    headers: items.iter().collect(),
                    has_credentials: options.has("a auth session"),
                };
                self.request(command, &request);
            }
            "gh" | "glab" if command.args.first().is_some_and(|it| it.text == "api") => {
                let options = command.options("X f F H q t method field raw-field input header jq");
                let request = Request {
                    method: options.value("X method").map(|it| &*it.text),
                    urls: options.from(1),
                    bodies: options.values("f F field raw-field input").collect(),
                    has_credentials: true,
                    ..Request::default()
                };
                self.request(command, &request);
            }
            _ => {}
        }
    }

    fn curl(&mut self, command: &Command) {
        let options = command.options(&format!("{CURL_DATA} {CURL_VALUES}"));
        self.saved_to(command, &options, "o output", "output-dir");
        let urls = Vec::from_iter(
            options
                .operands
                .iter()
                .chain(options.values("url"))
                .cloned(),
        );
        let attached = options
            .values(CURL_DATA)
            .filter_map(|it| Some(it.split_once('@')?.1));
        let local = urls.iter().filter_map(|url| url.without("file://"));
        let uploaded = options.values("T upload-file");
        for file in attached.chain(local).chain(uploaded.cloned()) {
            let file = command.path(&file);
            if file.matches().iter().any(|path| path.exists()) || file.text.contains("/.") {
                self.read(&file);
            }
        }
        let bodies = options
            .values(CURL_DATA)
            .chain(options.values("T upload-file"));
        let stated = options.value("X request").map(|it| &*it.text);
        let request = Request {
            method: stated.or(options.has_in_full("G get").then_some("GET")),
            urls: &urls,
            bodies: bodies.collect(),
            headers: options.values("H header").collect(),
            has_credentials: options.has_in_full(
                "u n b K E user netrc netrc-file cookie config cert oauth2-bearer aws-sigv4",
            ),
        };
        self.request(command, &request);
    }

    fn saved_to(&mut self, command: &Command, options: &Options, files: &str, folders: &str) {
        for file in options.values(files).filter(|file| file.text != "-") {
            self.replace(&command.path(file), None);
        }
        for folder in options.values(folders) {
            self.fill(&command.path(folder));
        }
    }

    fn request(&mut self, command: &Command, request: &Request<'_>) {
        let usual = if request.bodies.is_empty() {
            "GET"
        } else {
            "POST"
        };
        let method = request.method.unwrap_or(usual).to_ascii_uppercase();
        if is_among(&method, "GET HEAD OPTIONS") {
            return;
        }
        let holds_a_secret = |text: &str| {
            let mut names =
                text.split(|it: char| !(it.is_alphanumeric() || matches!(it, '_' | '-')));
            names.any(is_secret_name)
        };
        let is_named = |header: &&Word| header.text.split(':').next().is_some_and(is_secret_name);
        let mut unknown = command.args.iter().filter(|arg| !arg.is_exact());
        let has_credentials = request.has_credentials
            || request.headers.iter().any(is_named)
            || request.headers.iter().any(|header| header.is_unknown())
            || unknown.any(|arg| holds_a_secret(&arg.text));
        for written in request.urls {
            let url = url_of(&written.text);
            let is_in_url = url.as_ref().is_some_and(|url| {
                !url.username().is_empty()
                    || url.query_pairs().any(|(name, _)| is_secret_name(&name))
                    || url.as_str().contains("hooks")
            });
            let is_only_a_query = written.text.ends_with("graphql")
                && request.bodies.iter().any(|it| it.text.contains('{'))
                && !request.bodies.iter().any(|it| it.text.contains("mutation"));
            let is_local = url.as_ref().is_some_and(|it| {
                is_loopback(it)
                    || it
                        .host_str()
                        .is_some_and(|host| host == "0.0.0.0" || host.ends_with(".localhost"))
            });
            if written.text.contains("/api/v1/runs/") && written.text.contains("/approvals/") {
                self.note(Kind::ChangesStepgate, "an approval");
            } else if method == "DELETE"
                && url
                    .as_ref()
                    .is_some_and(|it| it.port() == Some(ELASTICSEARCH_PORT))
            {
                self.note(
                    Kind::DestroysData,
                    format!("DELETE {}", url.as_ref().map_or("", Url::path)),
                );
            } else if (has_credentials || is_in_url) && !is_local && !is_only_a_query {
                let place = written.text.split('?').next().unwrap_or_default();
                let place = place.rsplit('@').next().unwrap_or(place);
                self.note(Kind::SendsAuthenticated, format!("{method} {place}"));
            }
        }
    }
}

/// A URL as these clients take it: the scheme may be missing, and the port may be a variable.
fn url_of(written: &str) -> Option<Url> {
    let written = written.split(":$").next().unwrap_or(written);
    match written.split_once("://") {
        Some(_) => written.parse().ok(),
        None if written.starts_with(':') => format!("http://localhost{written}").parse().ok(),
        None => format!("http://{written}").parse().ok(),
    }
}
