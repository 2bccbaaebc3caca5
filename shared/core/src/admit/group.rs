//! Pins what only a group names: an image for another architecture, and queues.

use std::collections::BTreeMap;

use super::findings::Findings;
use super::{guest, volumes};
use crate::record::{OtherImage, Pins};
use crate::spec::{GroupSpec, Product, Spec};

pub fn pin(findings: &mut Findings, spec: &Spec, group: &GroupSpec, pins: &mut Pins) {
    pins.queues = queues(findings, group);
    let mistakes = findings.mistakes.0.len();
    pins.other_image = other_image(findings, spec, group, pins);
    // Most mistakes of the launch settings hold for both images, and are reported once.
    let (earlier, later) = findings.mistakes.0.split_at(mistakes);
    let fresh: Vec<_> = later.iter().filter(|mistake| !earlier.contains(mistake)).cloned().collect();
    findings.mistakes.0.splice(mistakes.., fresh);
}

fn queues(findings: &mut Findings, group: &GroupSpec) -> BTreeMap<String, String> {
    for (index, target) in group.scaling_targets().iter().enumerate() {
        if let Some(name) =
            target.queue_name.as_ref().filter(|name| !findings.lookup.queues.contains_key(*name))
        {
            findings.missing(format!("Scaling.Targets[{index}].QueueName"), format!("the queue {name}"));
        }
    }
    findings.lookup.queues.clone()
}

fn other_image(findings: &mut Findings, spec: &Spec, group: &GroupSpec, pins: &Pins) -> Option<OtherImage> {
    let (architecture, reference) = group.other_image()?;
    let path = format!("Images.{architecture}");
    let Some(image) =
        findings.record.pinned_other_image(spec).or(findings.lookup.other_image.as_ref()).cloned()
    else {
        findings.missing(path, format!("the image {reference}"));
        return None;
    };
    let platform = |platform: &str| Product::of_platform(platform).platform();
    let fault = match &pins.image {
        _ if image.architecture != architecture => Some(format!("{} is {}", image.id, image.architecture)),
        own if own.architecture == architecture => {
            Some(format!("ImageId is {architecture} already; remove one of the two"))
        }
        own if !own.platform.is_empty() && own.platform != image.platform => Some(format!(
            "{} is {}, and ImageId is {}",
            image.id,
            platform(&image.platform),
            platform(&own.platform)
        )),
        _ => image
            .root_size
            .is_none()
            .then(|| format!("{} does not boot from EBS; use an image that does", image.id)),
    };
    fault.into_iter().for_each(|message| findings.refuse(&path, message));
    let pins = Pins { image: image.clone(), ..pins.clone() };
    guest::check(findings, spec, &pins);
    volumes::check_template(findings, spec, &pins);
    Some(OtherImage { mapped_volumes: volumes::mapped(findings, spec, &pins), image })
}
