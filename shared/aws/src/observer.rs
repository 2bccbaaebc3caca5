//! Reads what a pass or a sweep needs to see.

use std::collections::BTreeMap;
use std::fmt::Display;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_sdk_ec2::types::Filter;
use futures::future::try_join_all;
use futures::try_join;
use itertools::Itertools;
use spotkeeper_core::cloud::{Instance, Interface, SpotRequest, Volume};
use spotkeeper_core::control::sweep::AccountScan;
use spotkeeper_core::ids::InstanceId;
use spotkeeper_core::observed::{Observed, Reads, Selection, Unread};
use spotkeeper_core::record::Source;
use spotkeeper_core::tags::{self, Install, Tags};

use crate::Error;
use crate::clients::Clients;
use crate::ec2::{by_id, filter, pattern, tagged};
use crate::errors::within;

pub struct Observer {
    pub(crate) aws: Clients,
    /// Makes each call once, for what a pass can do without.
    pub(crate) impatient: Clients,
}

/// Reads by ownership tag, and then by id whatever that did not show.
async fn select<Id: Ord + Clone + Display, Thing>(
    (selection, ownership): (&Selection<Id>, &Tags),
    id_filter: &str,
    id_of: fn(&Thing) -> &Id,
    describe: impl AsyncFn(Vec<Filter>) -> Result<Vec<Thing>, Error>,
) -> Result<BTreeMap<Id, Thing>, Error> {
    let keyed = |things: Vec<Thing>| things.into_iter().map(|thing| (id_of(&thing).clone(), thing));
    let owned = if selection.tagged { describe(tagged(ownership)).await? } else { Vec::new() };
    let mut found: BTreeMap<_, _> = keyed(owned).collect();
    let others =
        by_id(id_filter, selection.ids.iter().filter(|id| !found.contains_key(*id)), describe).await?;
    found.extend(keyed(others));
    Ok(found)
}

impl Observer {
    pub fn new(config: &SdkConfig) -> Self {
        let once = config.to_builder().retry_config(RetryConfig::disabled()).build();
        Self { aws: Clients::new(config.clone()), impatient: Clients::new(once) }
    }

    /// Requests come before instances, so that an instance launched in between is not missed.
    pub async fn observe_instances(&self, reads: &Reads) -> Result<Observed, Error> {
        let (aws, ownership) = (&self.aws, &reads.ownership);
        let describe = async |filters| aws.spot_requests(filters).await;
        let spot_requests = select(
            (&reads.spot_requests, ownership),
            "spot-instance-request-id",
            |it: &SpotRequest| &it.id,
            describe,
        )
        .await?;
        let mut wanted = reads.instances.clone();
        let followed = spot_requests
            .values()
            .filter(|it| it.state.is_live() || reads.spot_requests.ids.contains(&it.id));
        wanted.ids.extend(followed.filter_map(|request| request.instance.clone()));
        let describe = async |filters| aws.instances(filters).await;
        let mut seen = Observed { spot_requests, ..Observed::default() };
        let unread = if reads.limits.skipped.contains(&Source::InstanceList) {
            Unread::Skipped
        } else {
            match select((&wanted, ownership), "instance-id", |it: &Instance| &it.id, describe).await {
                Ok(instances) => return Ok(Observed { instances, ..seen }),
                Err(Error::Unknown(cause)) => Unread::Slow(cause),
                Err(error) => return Err(error),
            }
        };
        seen.unread.insert(Source::InstanceList, unread);
        seen.instances = Box::pin(self.instances_by_zone(reads, &wanted.ids)).await;
        Ok(seen)
    }

    /// For a decision that cannot be made on a part of it.
    pub async fn observe_all(&self, reads: &Reads) -> Result<Observed, Error> {
        let seen = self.observe(reads).await?;
        match seen.unread.values().next() {
            Some(Unread::Failed(cause) | Unread::Slow(cause)) => Err(Error::Unknown(cause.clone())),
            Some(Unread::Skipped) | None => Ok(seen),
        }
    }

    /// Parts come after instances, so that what an instance left behind is never older than its end.
    pub async fn observe(&self, reads: &Reads) -> Result<Observed, Error> {
        let mut seen = self.observe_instances(reads).await?;
        let (aws, ownership) = (&self.aws, &reads.ownership);
        let running = seen
            .instances
            .values()
            .filter(|it| reads.checks && it.is_running())
            .map(|it| &it.id)
            .collect_vec();
        let copies = async {
            if !reads.snapshots_and_images {
                return Ok((Vec::new(), Vec::new()));
            }
            try_join!(
                aws.snapshots(Some("self"), tagged(ownership)),
                aws.images(Some("self"), tagged(ownership))
            )
        };
        let templates =
            async { if reads.templates { aws.templates(tagged(ownership)).await } else { Ok(Vec::new()) } };
        let mut volumes = reads.volumes.clone();
        let roots = seen.instances.values().filter(|_| reads.roots).filter_map(Instance::root);
        volumes.ids.extend(roots.map(|root| root.volume.clone()));
        let describe_addresses = async |filters| aws.addresses(filters).await;
        let addresses = async {
            let named = by_id("allocation-id", &reads.addresses, describe_addresses).await?;
            Ok([named, by_id("instance-id", &reads.addresses_of, describe_addresses).await?].concat())
        };
        let (
            checks,
            protected,
            volumes,
            interfaces,
            (snapshots, images),
            templates,
            addresses,
            root_tasks,
            licensed,
            optional,
        ) = try_join!(
            Box::pin(aws.checks(&running)),
            Box::pin(found_among(&reads.protection, async |id| Ok(aws
                .is_protected(id)
                .await?
                .then_some(())))),
            Box::pin(select(
                (&volumes, ownership),
                "volume-id",
                |it: &Volume| &it.id,
                async |filters| aws.volumes(filters).await
            )),
            Box::pin(select(
                (&reads.interfaces, ownership),
                "network-interface-id",
                |it: &Interface| &it.id,
                async |filters| aws.interfaces(filters).await
            )),
            Box::pin(copies),
            Box::pin(templates),
            Box::pin(addresses),
            found_among(&reads.root_task, async |id| aws.root_task(id).await),
            Box::pin(found_among(&reads.licences, async |id| Ok(aws.is_licensed(id).await?.then_some(())))),
            Box::pin(async { Ok(self.observe_optional(reads).await) }),
        )?;
        let Observed {
            targets, target_ports, dns, ended_commands, mount_reports, probe_image, unread, ..
        } = optional;
        seen.unread.extend(unread);
        if seen.instances.values().any(Instance::lacked_key) {
            // It only words a failure, so the pass goes on without it.
            seen.default_key =
                within(reads.limits.limit, self.impatient.default_key()).await.unwrap_or_default();
        }
        seen.licensed = licensed.into_keys().collect();
        seen.snapshots = snapshots.into_iter().map(|snapshot| (snapshot.id.clone(), snapshot)).collect();
        seen.images = images.into_iter().map(|image| (image.facts.id.clone(), image)).collect();
        seen.addresses = addresses.into_iter().map(|address| (address.id.clone(), address)).collect();
        seen.protected = protected.into_keys().collect();
        seen.templates = templates.into_iter().collect();
        Ok(Observed {
            checks,
            volumes,
            interfaces,
            root_tasks,
            targets,
            target_ports,
            dns,
            ended_commands,
            mount_reports,
            probe_image,
            ..seen
        })
    }

    /// The instances that fail their status checks or are to be retired.
    pub async fn troubled_instances(&self) -> Result<Vec<InstanceId>, Error> {
        self.aws.troubled_instances().await
    }

    /// One look at everything of an install's. Its calls grow with pages, not with resources.
    pub async fn scan(
        &self,
        install: &Install,
        troubled: Vec<InstanceId>,
        with_volumes: bool,
    ) -> Result<AccountScan, Error> {
        let aws = &self.aws;
        let ours = pattern(&format!("tag:{}", tags::INSTALL), [format!("{}/*", install.name)]);
        let mut scan = AccountScan::new(troubled);
        let live = filter("state", ["open", "active", "disabled"]);
        for request in aws.spot_requests(vec![ours.clone(), live]).await? {
            scan.add_request(install, &request);
        }
        let unended =
            filter("instance-state-name", ["pending", "running", "stopping", "stopped", "shutting-down"]);
        aws.each_instance(vec![ours, unended], |instance| scan.add_instance(install, &instance)).await?;
        if with_volumes {
            let allowed = filter(&format!("tag:{}", tags::ALLOW), [&install.name]);
            aws.volumes(vec![allowed]).await?.iter().for_each(|volume| scan.add_volume(volume));
        }
        Ok(scan)
    }
}

/// Looks each key up at the same time, and keeps those that were found.
pub(crate) async fn found_among<'a, Key: Ord + Clone + 'a, Found>(
    keys: impl IntoIterator<Item = &'a Key>,
    look_up: impl AsyncFn(&'a Key) -> Result<Option<Found>, Error>,
) -> Result<BTreeMap<Key, Found>, Error> {
    let look_up = &look_up;
    let looks = keys
        .into_iter()
        .map(async |key| Ok::<_, Error>(look_up(key).await?.map(|found| (key.clone(), found))));
    Ok(try_join_all(looks).await?.into_iter().flatten().collect())
}
