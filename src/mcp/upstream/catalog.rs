//! The tools that the server lists. The gate asks by itself, since a client need not list them before it calls one.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Connection, Error};
use crate::mcp::{message, tool::canonical};

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_PAGES: usize = 100;

pub struct Tool {
    listed: Value,
    /// A digest of all that a model reads of the tool: its title, description, schemas and annotations.
    pub definition: String,
}

pub type Tools = Arc<HashMap<String, Arc<Tool>>>;

#[derive(Default)]
pub struct Catalog {
    known: Mutex<Known>,
}

#[derive(Clone, Default)]
struct Known {
    tools: Option<Tools>,
    /// Counts the calls of `forget`, so that a listing which began before one of them is not kept.
    generation: u64,
}

impl Catalog {
    pub fn forget(&self) {
        let mut known = self.known.lock();
        known.tools = None;
        known.generation += 1;
    }

    pub fn get(&self, name: &str) -> Option<Arc<Tool>> {
        self.known.lock().tools.as_ref()?.get(name).cloned()
    }
}

impl Tool {
    /// The tools on one page of the list, by name.
    pub fn all_in(page: &Value) -> impl Iterator<Item = (String, Arc<Self>)> {
        page["tools"].as_array().into_iter().flatten().filter_map(|listed| {
            let read = ["title", "description", "inputSchema", "outputSchema", "annotations"]
                .map(|it| canonical(&listed[it]));
            let definition = blake3::hash(json!(read).to_string().as_bytes()).to_hex()[..32].into();
            Some((listed["name"].as_str()?.into(), Self { listed: listed.clone(), definition }.into()))
        })
    }

    pub fn says_it_reads(&self) -> bool {
        self.listed["annotations"]["readOnlyHint"] == true
    }

    pub fn output_schema(&self) -> Option<&Value> {
        self.listed.get("outputSchema").filter(|schema| schema.is_object())
    }

    /// The arguments that its schema marks with `x-mcp-header`, as headers.
    pub(super) fn headers(&self, arguments: &Value) -> Vec<(String, String)> {
        let (mut headers, mut unseen) = (Vec::new(), vec![(&self.listed["inputSchema"], arguments)]);
        while let Some((schema, value)) = unseen.pop() {
            let text = match canonical(value) {
                Value::String(text) => Some(text),
                plain => (plain.is_boolean() || plain.is_number()).then(|| plain.to_string()),
            };
            if let Some((name, text)) = schema["x-mcp-header"].as_str().zip(text) {
                headers.push((format!("mcp-param-{name}"), message::in_header(&text).into()));
            }
            let properties = schema["properties"].as_object().into_iter().flatten();
            unseen.extend(properties.filter_map(|(name, schema)| Some((schema, value.get(name)?))));
        }
        headers
    }
}

impl Connection {
    /// The next call of [`Self::tools`] asks the server.
    pub fn forget_tools(&self) {
        self.catalog.forget();
    }

    /// Also says whether they have just been listed. A server that answers with an error has none.
    pub async fn tools(self: &Arc<Self>) -> Result<(Tools, bool), Error> {
        let Known { tools, generation } = self.catalog.known.lock().clone();
        if let Some(tools) = tools {
            return Ok((tools, false));
        }
        let late = |_| Error::Unsent(format!("it did not list its tools within {} s", PATIENCE.as_secs()));
        let tools = match tokio::time::timeout(PATIENCE, self.list_tools()).await.map_err(late)? {
            Err(Error::Answered(_)) => Tools::default(),
            listed => listed?,
        };
        let mut known = self.catalog.known.lock();
        if known.generation == generation {
            known.tools = Some(tools.clone());
        }
        Ok((tools, true))
    }

    async fn list_tools(self: &Arc<Self>) -> Result<Tools, Error> {
        let (mut tools, mut params) = (HashMap::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let page = self.request_own("tools/list", params).await?;
            tools.extend(Tool::all_in(&page));
            let Some(cursor) = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) else { break };
            params = json!({"cursor": cursor});
        }
        Ok(tools.into())
    }
}
