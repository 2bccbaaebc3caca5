//! Looks up everything that a proposed spec names. What is not found is left for admission to report.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::try_join;
use spotkeeper_core::cloud::{
    ChosenTypes, DnsName, Existing, ImageFacts, Progress, SecurityGroup, Snapshot, Subnet,
};
use spotkeeper_core::ids::{ImageId, InstanceId, SnapshotId, SubnetId};
use spotkeeper_core::observed::{Lookup, Observed};
use spotkeeper_core::record::Record;
use spotkeeper_core::spec::{DataVolume, Ebs, GroupSpec, ImageQuery, Launch, Product, Spec};
use spotkeeper_core::tags::Tags;
use spotkeeper_core::{Time, admit, kinds};

use crate::Observer;
use crate::ec2::{by_id, filter, template_facts, template_profile, template_snapshots};
use crate::errors::within;
use crate::errors::{Error, unless};
use crate::observer::found_among;

/// For services other than EC2. The same pass must also plan for the resource.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

impl Observer {
    pub async fn lookup(&self, record: &Record, spec: &Spec, now: Time) -> Result<Lookup, Error> {
        let aws = &self.aws;
        let existing = self.to_adopt(record, spec).await?;
        let reads = kinds::proposal_reads(record, spec, existing.as_ref().map(|existing| &existing.instance));
        let named = Box::pin(self.observe_all(&reads)).await?;
        let existing = existing.map(|existing| with_volumes(existing, &named));
        if spec.launch().is_none() {
            return Ok(Lookup { named, ..Lookup::default() });
        }
        let launch = record.proposed_launch(spec, existing.as_ref());
        let version = match &launch.launch_template {
            Some(reference) => aws.describe_template(reference).await?,
            None => None,
        };
        let template = version.as_ref().and_then(template_facts);
        let data = version.as_ref().and_then(|version| version.launch_template_data());
        let mapped = data.map(template_snapshots).unwrap_or_default();
        let reference =
            launch.image_id.as_ref().or(template.as_ref().and_then(|template| template.image.as_ref()));
        let image = match &existing {
            Some(existing) => Some(ImageQuery::Id(existing.instance.image.id.clone())),
            None => reference.filter(|_| record.needs_image(spec)).map(|reference| reference.query()),
        };
        let implied_subnet = (existing.as_ref().and_then(|existing| existing.instance.subnet.as_ref()))
            .or(template.as_ref().and_then(|template| template.subnet.as_ref()));
        let snapshots = launch.volumes.iter().filter_map(|volume| volume.snapshot_id.as_ref());
        let snapshots = snapshots.chain(mapped.values());
        let balancers = spec.service().map(|service| service.balancers()).unwrap_or_default();
        let names = dns_names(spec);

        let (image, subnets, offerings, types, snapshots, balancer_zones, balancers, names) = try_join!(
            Box::pin(self.image(record, image)),
            Box::pin(self.subnets(spec, implied_subnet)),
            // Without them, admission takes every type to be offered, and EC2 answers at the launch.
            Box::pin(async { Ok(aws.offerings(spec.instance_types()).await.unwrap_or_default()) }),
            Box::pin(by_id("instance-type", spec.instance_types(), async |filters| aws
                .instance_types(filters)
                .await)),
            Box::pin(by_id("snapshot-id", snapshots, async |filters| aws.snapshots(None, filters).await)),
            within(PATIENCE, found_among(&balancers, async |balancer| aws.balancer_zones(balancer).await)),
            within(PATIENCE, found_among(&balancers, async |balancer| aws.balancer_tags(balancer).await)),
            within(PATIENCE, found_among(&names, async |name| aws.record_set(name).await)),
        )?;
        let group = spec.group();
        let other_image =
            group.and_then(GroupSpec::other_image).filter(|_| record.pinned_other_image(spec).is_none());
        let queues =
            group.into_iter().flat_map(GroupSpec::scaling_targets).filter_map(|it| it.queue_name.as_ref());
        let (other_image, queues) = try_join!(
            Box::pin(self.image(record, other_image.map(|(_, reference)| reference.query()))),
            within(PATIENCE, found_among(queues, async |name| aws.queue_url(name).await)),
        )?;
        let pinned = record.revision.as_ref().map(|revision| &revision.pins.image);
        let instance = existing.as_ref().map(|existing| &existing.instance);
        let chosen_types = match image.as_ref().or(instance.map(|it| &it.image)).or(pinned) {
            Some(image) => {
                let imported = instance.map(|it| it.pool.instance_type.as_str());
                Box::pin(self.choose_types(record, spec, (image, &subnets), imported, now)).await?
            }
            None => None,
        };
        let may_move = mapped.iter().filter(|_| matches!(spec, Spec::StatefulNode(_)));
        let licensed = found_among(may_move.map(|(device, _)| device), async |device| {
            Ok(aws.is_licensed(mapped[device].as_str()).await?.then(|| mapped[device].clone()))
        });
        Ok(Lookup {
            licensed_in_template: Box::pin(licensed).await?,
            security_groups: self.security_groups(spec, &launch, subnets.first()).await?,
            types: types.into_iter().chain(chosen_types.iter().flatten().flat_map(Clone::clone)).collect(),
            chosen_types,
            other_image,
            queues,
            private_snapshots: Box::pin(self.private_among(&snapshots)).await?,
            offerings,
            snapshot_sizes: snapshots.into_iter().map(|snapshot| (snapshot.id, snapshot.size)).collect(),
            readable_zones: names.into_keys().map(|name| name.zone).collect(),
            image,
            template,
            template_profile: data.and_then(template_profile),
            subnets,
            balancers,
            balancer_zones,
            existing,
            named,
            ..Lookup::default()
        })
    }

    /// What the spec's `InstanceRequirements` resolve to, if it has any, for this image and these subnets.
    pub async fn choose_types(
        &self,
        record: &Record,
        spec: &Spec,
        (image, subnets): (&ImageFacts, &[Subnet]),
        imported: Option<&str>,
        now: Time,
    ) -> Result<Option<ChosenTypes>, Error> {
        let Some(requirements) = spec.requirements().filter(|_| !subnets.is_empty()) else { return Ok(None) };
        let other = spec.group().and_then(GroupSpec::other_image).map(|(architecture, _)| architecture);
        let architectures = other.into_iter().chain([image.architecture.as_str()]).collect();
        let product =
            spec.service().and_then(|it| it.product).unwrap_or(Product::of_platform(&image.platform));
        let candidates = self.aws.candidates(requirements, &architectures, product, now).await?;
        let zones = subnets.iter().map(|subnet| subnet.zone.as_str()).collect();
        Ok(Some(admit::choose_types(record, spec, imported, &zones, candidates)))
    }

    /// The account's own snapshots count as private even if it has made them public, since IAM cannot tell.
    async fn private_among(&self, snapshots: &[Snapshot]) -> Result<BTreeMap<SnapshotId, Tags>, Error> {
        let ids = || snapshots.iter().map(|snapshot| &snapshot.id);
        let own =
            by_id("snapshot-id", ids(), async |filters| self.aws.snapshots(Some("self"), filters).await)
                .await?;
        let foreign = ids().filter(|id| own.iter().all(|snapshot| snapshot.id != **id));
        let public =
            by_id("snapshot-id", foreign, async |filters| self.aws.public_snapshots(filters).await).await?;
        let private = snapshots.iter().filter(|snapshot| !public.contains(&snapshot.id));
        Ok(private.map(|snapshot| (snapshot.id.clone(), snapshot.tags.clone())).collect())
    }

    async fn to_adopt(&self, record: &Record, spec: &Spec) -> Result<Option<Existing>, Error> {
        let id: Option<InstanceId> = match (record.to_import(spec), spec) {
            (Some(request), Spec::SpotRequest(_)) => {
                let found =
                    self.aws.spot_requests(vec![filter("spot-instance-request-id", [request])]).await?;
                found.into_iter().find_map(|request| request.instance)
            }
            (instance, _) => instance.map(Into::into),
        };
        let Some(id) = id else { return Ok(None) };
        let Some((instance, launch)) = self.aws.instance_with_settings(&id).await? else { return Ok(None) };
        let credit_specification = self.aws.credit_specification(&instance).await?;
        Ok(Some(Existing { instance, launch: Launch { credit_specification, ..launch } }))
    }

    async fn image(&self, record: &Record, query: Option<ImageQuery>) -> Result<Option<ImageFacts>, Error> {
        let id: Option<ImageId> = match query {
            Some(ImageQuery::Newest { owner, name_pattern }) => {
                return Ok(self.aws.newest_image(&owner, &name_pattern).await?.map(|image| image.facts));
            }
            Some(ImageQuery::Id(id)) => Some(id),
            Some(ImageQuery::Parameter(name)) if record.install.may_read_parameter(&name) => {
                let call = self.aws.ssm().get_parameter().name(name);
                let reply = within(PATIENCE, async { Ok(call.send().await?) }).await;
                // A public path that does not exist is refused as if it were forbidden.
                let reply = unless(&["NotFound", "AccessDenied", "ValidationException"], reply)?;
                let value = reply.and_then(|reply| reply.parameter?.value);
                value.filter(|value| value.starts_with("ami-")).map(|id| id.trim().into())
            }
            Some(ImageQuery::Parameter(_)) | None => None,
        };
        let found = by_id("image-id", id, async |filters| self.aws.images(None, filters).await).await?;
        Ok(found.into_iter().find(|image| image.progress != Progress::Failed).map(|image| image.facts))
    }

    async fn subnets(&self, spec: &Spec, implied: Option<&SubnetId>) -> Result<Vec<Subnet>, Error> {
        let named: Vec<_> = match spec {
            Spec::SpotRequest(spec) => spec.subnet_id.as_ref().or(implied).into_iter().collect(),
            _ => spec.service().into_iter().flat_map(|service| &service.subnet_ids).collect(),
        };
        let wanted =
            if named.is_empty() { filter("default-for-az", ["true"]) } else { filter("subnet-id", named) };
        self.aws.subnets(vec![wanted]).await
    }

    async fn security_groups(
        &self,
        spec: &Spec,
        launch: &Launch,
        subnet: Option<&Subnet>,
    ) -> Result<Vec<SecurityGroup>, Error> {
        let Some(subnet) = subnet else { return Ok(Vec::new()) };
        let names = filter("group-name", spec.security_group_names().into_iter().chain(["default"]));
        let ids = launch.security_group_ids.iter().flatten();
        let (by_name, by_id) = try_join!(
            self.aws.security_groups(vec![filter("vpc-id", [&subnet.vpc]), names]),
            by_id("group-id", ids, async |filters| self.aws.security_groups(filters).await),
        )?;
        Ok([by_name, by_id].concat())
    }
}

fn dns_names(spec: &Spec) -> BTreeSet<DnsName> {
    let Spec::StatefulNode(node) = spec else { return BTreeSet::new() };
    let records = node.dns_records.iter();
    records
        .map(|it| DnsName {
            zone: it.hosted_zone_id.clone(),
            name: it.name.clone(),
            record_type: it.record_type,
        })
        .collect()
}

fn with_volumes(mut existing: Existing, named: &Observed) -> Existing {
    for attached in &existing.instance.devices {
        let found = named.volumes.get(&attached.volume).map(|volume| volume.ebs.clone()).unwrap_or_default();
        let ebs = Ebs { delete_on_termination: Some(attached.delete_on_termination), ..found };
        if Some(attached) == existing.instance.root() {
            existing.launch.root_volume = ebs;
        } else {
            existing.launch.volumes.push(DataVolume {
                device: attached.device.clone(),
                ebs,
                ..DataVolume::default()
            });
        }
    }
    existing
}
