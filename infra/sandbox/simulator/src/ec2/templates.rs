//! Launch templates, which EC2 stores with next to no checking.

use itertools::Itertools;

use super::TagSpecification;
use super::query::{Described, Field, Query};
use super::tags::creation_tags;
use crate::launch::{LaunchSpec, TemplateReference, check_user_data, overlay};
use crate::table::Table;
use crate::wire::{Form, Outcome, Request, Xml, input, items, tag_set, xml};
use crate::{ApiError, LaunchTemplate, Simulator};

const MAX_TEMPLATES: usize = 5000;

input! {
    struct CreateTemplate {
        launch_template_name: String,
        version_description: Option<String>,
        #[serde(default)]
        tag_specification: Vec<TagSpecification>,
    }

    struct CreateVersion {
        launch_template_id: Option<String>,
        launch_template_name: Option<String>,
        source_version: Option<String>,
        version_description: Option<String>,
    }

    #[serde(default)]
    struct TemplateNames {
        launch_template_name: Vec<String>,
    }

    #[serde(default)]
    pub(super) struct DescribeVersions {
        launch_template_id: Option<String>,
        launch_template_name: Option<String>,
        launch_template_version: Vec<String>,
        max_results: Option<u32>,
    }
}

impl Described for LaunchTemplate {
    const IDS: &str = "LaunchTemplateId";
    const LIST: &str = "launchTemplates";
    const PAGE_SIZES: std::ops::RangeInclusive<usize> = 1..=200;
    const ID_FILTER: Option<&str> = None;
    const FILTERS: &[Field<Self>] = &[("launch-template-name", |_, it, values| values.has(&it.name))];

    fn table(simulator: &Simulator) -> &Table<Self> {
        &simulator.launch_templates
    }

    fn render(&self, _: &Simulator) -> Xml {
        xml! {
            "launchTemplateId" => self.id,
            "launchTemplateName" => self.name,
            "createTime" => self.created_at,
            "defaultVersionNumber" => 1,
            "latestVersionNumber" => self.versions.len(),
            "tagSet" => tag_set(&self.tags),
        }
    }
}

fn render_version(template: &LaunchTemplate, number: usize) -> Xml {
    xml! {
        "launchTemplateId" => template.id,
        "launchTemplateName" => template.name,
        "versionNumber" => number,
        "defaultVersion" => number == 1,
        "launchTemplateData" => render_data(&template.versions[number - 1], false),
    }
}

/// A reply names each parameter as the request did, with a small first letter, and `Set` after a list.
fn render_data(form: &Form, is_nested: bool) -> Xml {
    let mut data = Xml::default();
    for (name, child) in &form.children {
        let element = name[..1].to_lowercase() + &name[1..];
        match (&child.value, child.entries()) {
            (Some(value), _) => data.push(&element, value),
            (None, None) => data.push(&element, &render_data(child, true)),
            (None, Some(entries)) => {
                let is_groups = is_nested && name == "SecurityGroupId";
                let (list, item) =
                    if is_groups { ("groupSet".into(), "groupId") } else { (element + "Set", "item") };
                let mut rendered = Xml::default();
                for entry in entries {
                    match &entry.value {
                        Some(value) => rendered.push(item, value),
                        None => rendered.push(item, &render_data(entry, true)),
                    }
                }
                data.push(&list, &rendered);
            }
        }
    }
    data
}

/// Splits off a request's template data, which must hold only what the simulator models.
fn split_data<Own: serde::de::DeserializeOwned>(request: &Request) -> Outcome<(Form, Own)> {
    let mut form = request.form.clone();
    let data = form.take("LaunchTemplateData").ok_or_else(|| ApiError::missing("LaunchTemplateData"))?;
    data.read::<LaunchSpec>()?.user_data.as_deref().map(check_user_data).transpose()?;
    Ok((data, form.read()?))
}

impl Simulator {
    pub(super) fn create_launch_template(&mut self, request: &Request) -> Outcome<Xml> {
        let (data, input): (_, CreateTemplate) = split_data(request)?;
        if let Some(earlier) = self.recall(request, "")? {
            return Ok(Xml::verbatim(earlier));
        }
        let name = input.launch_template_name;
        if !(3..=128).contains(&name.len())
            || !name.chars().all(|it| it.is_ascii_alphanumeric() || "().-/_".contains(it))
        {
            let message = "A launch template name must be 3 to 128 letters, digits or any of - ( ) . / _";
            return Err(ApiError::client("InvalidLaunchTemplateName.MalformedException", message));
        }
        if self.launch_templates.iter().any(|template| template.name == name) {
            let message = "Launch template name already in use.";
            return Err(ApiError::client("InvalidLaunchTemplateName.AlreadyExistsException", message));
        }
        if self.launch_templates.iter().count() >= MAX_TEMPLATES {
            return Err(ApiError::client(
                "LaunchTemplateLimitExceeded",
                "The Region has 5000 launch templates.",
            ));
        }
        let tags = creation_tags(&input.tag_specification, "launch-template")?;
        let template =
            LaunchTemplate { id: self.new_id("lt"), name, tags, created_at: self.now, versions: vec![data] };
        let reply = xml! { "launchTemplate" => template.render(self) };
        self.launch_templates.insert(template, self.now);
        Ok(self.remember_reply(request, reply))
    }

    pub(super) fn create_launch_template_version(&mut self, request: &Request) -> Outcome<Xml> {
        let (changes, input): (_, CreateVersion) = split_data(request)?;
        if let Some(earlier) = self.recall(request, "")? {
            return Ok(Xml::verbatim(earlier));
        }
        let template =
            self.find_template(input.launch_template_id.as_deref(), input.launch_template_name.as_deref())?;
        let mut data = match &input.source_version {
            Some(version) => template.versions[template.version_number(version)? - 1].clone(),
            None => Form::default(),
        };
        overlay(&mut data, &changes);
        let template = self.launch_templates.edit(&template.id.clone(), self.now);
        template.versions.push(data);
        let reply = xml! { "launchTemplateVersion" => render_version(template, template.versions.len()) };
        Ok(self.remember_reply(request, reply))
    }

    pub(super) fn delete_launch_template(&mut self, input: TemplateReference) -> Outcome<Xml> {
        let template =
            self.find_template(input.launch_template_id.as_deref(), input.launch_template_name.as_deref())?;
        let template = self.launch_templates.remove(&template.id.clone(), self.now);
        Ok(xml! { "launchTemplate" => template.render(self) })
    }

    pub(super) fn describe_launch_templates(&self, request: &Request) -> Outcome<Xml> {
        let (mut query, names): (_, TemplateNames) = Query::of::<LaunchTemplate, _>(request)?;
        for name in &names.launch_template_name {
            query.ids.push(self.find_template(None, Some(name))?.id.clone());
        }
        self.describe_where(&query, |_: &LaunchTemplate| true)
    }

    /// With no template named, it gives the latest or the default version of each.
    pub(super) fn describe_launch_template_versions(&self, input: DescribeVersions) -> Outcome<Xml> {
        let versions = &input.launch_template_version;
        let are_aliases =
            !versions.is_empty() && versions.iter().all(|it| it == "$Latest" || it == "$Default");
        if are_aliases && input.launch_template_id.is_none() && input.launch_template_name.is_none() {
            let all = self.launch_templates.iter().flat_map(|template| {
                let numbers = versions.iter().filter_map(|it| template.version_number(it).ok()).unique();
                numbers.map(|number| render_version(template, number))
            });
            return Ok(xml! { "launchTemplateVersionSet" => items(all) });
        }
        let template =
            self.find_template(input.launch_template_id.as_deref(), input.launch_template_name.as_deref())?;
        let mut numbers: Vec<_> =
            input.launch_template_version.iter().map(|it| template.version_number(it)).try_collect()?;
        if numbers.is_empty() {
            numbers.extend((1..=template.versions.len()).rev());
        }
        Ok(
            xml! { "launchTemplateVersionSet" => items(numbers.into_iter().map(|number| render_version(template, number))) },
        )
    }
}
