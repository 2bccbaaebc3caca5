//! What an instance relies on, and would lose at its first move unless its template and the install knew of it.

use aws_sdk_elasticloadbalancingv2::types::TargetTypeEnum;
use spotkeeper_core::cloud::TargetState;
use spotkeeper_core::scan::{Dependencies, Inventory};
use spotkeeper_core::spec::{Balancer, CpuCredits};

use super::Scanner;
use crate::Error;
use crate::ec2::{paged, understood};

impl Scanner<'_> {
    pub(super) async fn dependencies(&self, inventory: &Inventory) -> Result<Dependencies, Error> {
        let (clients, mut found) = (&self.clients, Dependencies::default());
        (self.progress)("Reading volumes and instance profiles");
        let volumes = clients.volumes(Vec::new()).await?.into_iter();
        found.volumes = volumes.map(|volume| (volume.id.clone(), volume)).collect();
        // With no ids, EC2 lists the instances that are not on standard credits.
        let listed = paged!(clients.ec2().describe_instance_credit_specifications().max_results(1000));
        let burstable = inventory.instances.iter().map(|it| &it.instance).filter(|instance| {
            inventory.types.get(&instance.pool.instance_type).is_some_and(|it| it.is_burstable)
        });
        found.cpu_credits = burstable.map(|instance| (instance.id.clone(), CpuCredits::Standard)).collect();
        for it in listed {
            let known = it.instance_id().and_then(|id| found.cpu_credits.get_mut(&id.into()));
            if let Some((known, credits)) = known.zip(understood(it.cpu_credits())) {
                *known = credits;
            }
        }
        for profile in paged!(aws_sdk_iam::Client::new(&self.config).list_instance_profiles().max_items(1000))
        {
            found.roles.extend(
                profile.roles.into_iter().map(|role| (profile.instance_profile_name.clone(), role.arn)),
            );
        }

        let mut register = |id, balancer: &Balancer, port| {
            let known = found.registrations.entry(id).or_default().entry(balancer.clone()).or_default();
            *known = Option::or(port, *known);
        };
        for classic in paged!(clients.classic().describe_load_balancers()) {
            let balancer = Balancer::Classic(classic.load_balancer_name().unwrap_or_default().into());
            let ids = classic.instances().iter().filter_map(|instance| instance.instance_id());
            ids.for_each(|id| register(id.into(), &balancer, None));
        }
        let mut groups = paged!(clients.elbv2().describe_target_groups());
        groups.retain(|group| group.target_type == Some(TargetTypeEnum::Instance));
        for (done, group) in groups.iter().enumerate() {
            (self.progress)(&format!("Reading target groups: {done} of {}", groups.len()));
            let balancer = Balancer::TargetGroup(group.target_group_arn().unwrap_or_default().into());
            for (id, port, state) in clients.targets(&balancer).await?.unwrap_or_default() {
                if state != TargetState::Draining {
                    register(id, &balancer, port.filter(|port| group.port != Some(i32::from(*port))));
                }
            }
        }
        Ok(found)
    }
}
