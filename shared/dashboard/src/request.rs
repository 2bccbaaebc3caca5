//! The events that CloudWatch sends.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spotkeeper_core::clip;
use spotkeeper_core::ids::ResourceId;
use spotkeeper_core::spec::NAME_LIMIT;

use crate::condition::Condition;

/// CloudWatch fills a new widget's parameters from the first block of YAML.
pub const DOCUMENTATION: &str = "## spotkeeper

| `view` | Shows |
|---|---|
| `resources` | Every resource, trouble first |
| `resource` | The resource whose id is in the parameter `id` |
| `savings` | What Spot has saved in the dashboard's time range |

``` yaml
view: resources
```";

const BUTTONS: [&str; 5] = ["Pause", "Resume", "Recycle", "Roll", "Scale"];

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Documentation,
    /// A resource's live attributes, as JSON. The Terraform modules read their outputs with it.
    Attributes(ResourceId),
    View(View),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "view", rename_all = "lowercase")]
pub enum View {
    Resources(Selection),
    Resource {
        id: ResourceId,
        /// Of its instances, from 0.
        #[serde(default)]
        page: usize,
    },
    Savings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    pub(crate) condition: Option<Condition>,
    pub(crate) page: usize,
    /// It comes from the form, so that no user's text is ever inside a `cwdb-action`.
    #[serde(skip)]
    pub(crate) filter: String,
}

impl Request {
    pub fn parse(event: &Value) -> Result<Self, String> {
        if event.get("describe").is_some() {
            return Ok(Self::Documentation);
        }
        if let Some(id) = event["attributesOf"].as_str() {
            return Ok(Self::Attributes(id.into()));
        }
        let view = match event.get("view") {
            Some(_) => {
                View::deserialize(event).map_err(|error| format!("The widget's parameters: {error}."))?
            }
            None => View::Resources(Selection::default()),
        };
        let filter = clip(field(event, "filter").as_str().unwrap_or_default().trim(), NAME_LIMIT);
        Ok(Self::View(match view {
            View::Resources(selection) => View::Resources(Selection { filter, ..selection }),
            other => other,
        }))
    }
}

fn field<'a>(event: &'a Value, name: &str) -> &'a Value {
    &event["widgetContext"]["forms"]["all"][name]
}

/// The console function's action for an event that CloudWatch has sent to it.
pub fn action_of_button(event: &Value) -> Result<Value, String> {
    // CloudWatch sends a widget's own parameters at each refresh, for anyone who opens the dashboard.
    let is_widget = event["widgetContext"]["params"].get("Action").is_some();
    match event["Action"].as_str().filter(|action| BUTTONS.contains(action) && !is_widget) {
        Some("Scale") => Ok(json!({"Action": "Scale", "Id": event["Id"], "Target": field(event, "target")})),
        Some(action) => Ok(json!({"Action": action, "Id": event["Id"]})),
        None => Err(format!("A dashboard can ask only for {}, and only with a button.", BUTTONS.join(", "))),
    }
}
