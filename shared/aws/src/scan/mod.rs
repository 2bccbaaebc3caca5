//! The reads of `spotkeeper scan`. They use the user's own credentials, and none is made for a single instance.

mod auto_scaling;
mod dependencies;
mod prices;

use aws_config::SdkConfig;
use spotkeeper_core::scan::{AutoScalingGroup, Inventory};

use crate::Error;
use crate::clients::Clients;
use crate::ec2::filter;

pub struct Scanner<'a> {
    config: SdkConfig,
    clients: Clients,
    progress: &'a dyn Fn(&str),
}

impl<'a> Scanner<'a> {
    /// Tells `progress` what it is reading.
    pub fn new(config: &SdkConfig, progress: &'a dyn Fn(&str)) -> Self {
        Self { config: config.clone(), clients: Clients::new(config.clone()), progress }
    }

    /// With `for_templates`, also what only a template needs.
    pub async fn inventory(&self, for_templates: bool) -> Result<Inventory, Error> {
        let (clients, progress) = (&self.clients, self.progress);
        let instances =
            clients.running_instances(|count| progress(&format!("Reading instances: {count}"))).await?;
        progress("Reading Auto Scaling groups");
        let mut groups = auto_scaling::groups(&self.config).await?;
        if instances.is_empty() && groups.is_empty() {
            return Ok(Inventory::default());
        }
        self.add_templates(&mut groups, for_templates).await?;

        progress("Reading instance types, addresses and reservations");
        let active = vec![filter("state", ["active"])];
        let (types, subnets, addresses, spot_requests, reservations) = futures::try_join!(
            Box::pin(clients.type_profiles()),
            Box::pin(clients.subnets(Vec::new())),
            Box::pin(clients.addresses(Vec::new())),
            Box::pin(clients.spot_requests(active)),
            Box::pin(clients.active_reservations()),
        )?;
        let dependencies = Default::default();
        let mut inventory = Inventory {
            instances,
            groups,
            types,
            subnets,
            addresses,
            spot_requests,
            reservations,
            dependencies,
        };
        if for_templates {
            inventory.dependencies = self.dependencies(&inventory).await?;
        }
        Ok(inventory)
    }

    /// An older version takes a call of its own, and is read only if `older_too`.
    async fn add_templates(&self, groups: &mut [AutoScalingGroup], older_too: bool) -> Result<(), Error> {
        if groups.iter().all(|group| group.launch.launch_template.is_none()) {
            return Ok(());
        }
        let versions = self.clients.latest_and_default_versions().await?;
        for group in groups {
            let Some(reference) = &group.launch.launch_template else { continue };
            let id = reference.launch_template_id.as_ref().map(String::from).unwrap_or_default();
            group.template = match versions.get(&(id, reference.version.clone().unwrap_or("$Default".into())))
            {
                None if older_too => self.clients.template_version(reference).await?,
                known => known.cloned(),
            };
        }
        Ok(())
    }
}
