//! Resources and prompts, passed on from the servers that the operator names.

use std::collections::{BTreeMap, VecDeque};

use futures_util::future::join_all;
use rmcp::model::{ErrorCode, ErrorData};
use serde_json::{Map, Value, json};
use stepgate_core::{Json, ToolError};
use stepgate_mcp::{List, Offer, Server, ServerError, ToolResult};

use crate::caller::Host;
use crate::record::Passage;
use crate::{News, Proxy};

/// How many of the links in the latest results can be followed.
const MAX_LINKS: usize = 1024;
const MAX_URI_BYTES: usize = 4096;

pub(crate) type Found = Result<ToolResult, ErrorData>;

/// The name of the server that each resource came from.
#[derive(Default)]
pub(crate) struct Owners {
    listed: BTreeMap<String, String>,
    /// By the part of a template before its first variable.
    templates: BTreeMap<String, String>,
    linked: VecDeque<(String, String)>,
}

impl Owners {
    pub(crate) fn note_links(&mut self, server: &str, uris: Vec<String>) {
        for uri in uris.into_iter().filter(|uri| uri.len() <= MAX_URI_BYTES) {
            self.linked.push_front((uri, server.to_owned()));
        }
        self.linked.truncate(MAX_LINKS);
    }

    fn linking(&self, uri: &str) -> Option<&String> {
        let link = self.linked.iter().find(|(linked, _)| linked == uri);
        link.map(|(_, server)| server)
    }

    fn listing(&self, uri: &str) -> Option<&String> {
        let fitting = || {
            self.templates
                .iter()
                .rfind(|(start, _)| uri.starts_with(*start))
        };
        self.listed.get(uri).or_else(|| Some(fitting()?.1))
    }
}

impl Proxy {
    /// The resources, or their templates. If two servers list the same one, it is the first's.
    pub(crate) async fn resources(&self, list: List, offer: Offer) -> Vec<Value> {
        let listed = self
            .gather(&self.setup.settings.with_resources, list, offer)
            .await;
        let owner = |(server, item): &(&Server, Value)| {
            let template = || item["uriTemplate"].as_str()?.split('{').next();
            let uri = item["uri"].as_str().or_else(template)?;
            Some((uri.to_owned(), server.name().to_owned()))
        };
        let found = listed.iter().rev().filter_map(owner).collect();
        let mut owners = self.shared.resource_owners.lock();
        match list {
            List::Resources => owners.listed = found,
            _ => owners.templates = found,
        }
        listed.into_iter().map(|(_, item)| item).collect()
    }

    /// Reads a resource from the server that it came from, or else from the first server that has it.
    pub(crate) async fn read_resource(&self, uri: String, mut host: Host) -> Found {
        let servers = &self.setup.settings.with_resources;
        let mut owner = self.owner_of(&uri);
        if owner.is_none() && servers.len() > 1 {
            let lists = [List::Resources, List::ResourceTemplates];
            join_all(lists.map(|list| self.resources(list, host.relay.offer))).await;
            owner = self.owner_of(&uri);
        }
        let args = json!({"uri": uri});
        let missing =
            ErrorData::resource_not_found("there is no such resource", Some(args.clone()));
        let mut found = Err(missing);
        for server in owner.map_or_else(|| servers.iter().collect(), |owner| vec![owner]) {
            found = self
                .fetch(server, Passage::Resource, &args, &mut host)
                .await;
            // The gate's refusal must not be got around through another server.
            if !found
                .as_ref()
                .is_err_and(|it| it.code != ErrorCode::INVALID_REQUEST)
            {
                break;
            }
        }
        found
    }

    /// A link in a result can be followed even if its server's other resources are not passed on.
    fn owner_of(&self, uri: &str) -> Option<&Server> {
        let owners = self.shared.resource_owners.lock();
        let mut passed_on = self.setup.settings.with_resources.iter();
        let listing = (owners.listing(uri)).and_then(|name| passed_on.find(|it| it.name() == name));
        let linking = || {
            self.servers()
                .find(|it| Some(it.name()) == owners.linking(uri).map(String::as_str))
        };
        listing.or_else(linking)
    }

    /// All prompts. With several servers, each name is prefixed with its server's.
    pub(crate) async fn prompts(&self, offer: Offer) -> Vec<Value> {
        let rename = |(server, mut prompt): (&Server, Value)| {
            let name = self.prefix(server) + prompt["name"].as_str()?;
            prompt["name"] = name.into();
            Some(prompt)
        };
        let listed = self
            .gather(&self.setup.settings.with_prompts, List::Prompts, offer)
            .await;
        listed.into_iter().filter_map(rename).collect()
    }

    pub(crate) async fn get_prompt(
        &self,
        name: String,
        args: Map<String, Value>,
        mut host: Host,
    ) -> Found {
        let servers = self.setup.settings.with_prompts.iter();
        let owners =
            servers.filter_map(|server| Some((server, name.strip_prefix(&self.prefix(server))?)));
        let (server, name) = (owners.min_by_key(|(_, name)| name.len()))
            .ok_or_else(|| ErrorData::invalid_params("there is no such prompt", None))?;
        let args = json!({"name": name, "arguments": args});
        self.fetch(server, Passage::Prompt, &args, &mut host).await
    }

    fn prefix(&self, server: &Server) -> String {
        match self.setup.settings.with_prompts.len() {
            1 => String::new(),
            _ => format!("{}_", server.name()),
        }
    }

    async fn fetch(&self, server: &Server, what: Passage, args: &Value, host: &mut Host) -> Found {
        let (server, relay) = (server.for_host(host.relay.clone()), host.relay.clone());
        let (spec, gone) = (what.spec(server.name()), host.gone.clone());
        let work = |args: Json| async move {
            let text = |key: &str| args.value()[key].as_str().unwrap_or_default();
            let fetching = async {
                match what {
                    Passage::Prompt => {
                        let args = args.value()["arguments"].clone();
                        server.get_prompt(text("name"), args).await
                    }
                    _ => server.read_resource(text("uri")).await,
                }
            };
            let found = match gone.run_until_cancelled(fetching).await {
                Some(found) => found.map_err(|error| forwarded(&error)),
                None => Err(ErrorData::invalid_request("the host stopped waiting", None)),
            };
            let answer = match &found {
                Ok(result) => Ok(result.to_output()),
                Err(error) => Err(ToolError::failed(error.message.clone())),
            };
            (found, answer)
        };
        let request = relay.adopt(self.setup.calls.request(spec.name(), &args.to_string()));
        let recorded = self
            .on_record(&spec, &request, relay.conversation.as_ref(), host, work)
            .await;
        recorded.map_err(|stopped| ErrorData::invalid_request(stopped.message, None))?
    }

    /// Each server's items. A server that fails is reported and skipped.
    async fn gather<'a>(
        &self,
        servers: &'a [Server],
        list: List,
        offer: Offer,
    ) -> Vec<(&'a Server, Value)> {
        let items_of = async |server: &'a Server| {
            let listed = server.offering(offer).list(list).await;
            let listed = listed.inspect_err(|error| self.report(News::Server { server, error }));
            Vec::from_iter(listed.into_iter().flatten().map(|item| (server, item)))
        };
        let all = self
            .until_stopped(join_all(servers.iter().map(items_of)))
            .await;
        all.unwrap_or_default().concat()
    }
}

fn forwarded(error: &ServerError) -> ErrorData {
    let stated = error
        .stated()
        .and_then(|it| serde_json::from_value(it).ok());
    stated.unwrap_or_else(|| ErrorData::internal_error(error.to_string(), None))
}
