//! Reads the account's reservations and what uses them, and keeps the ledger of claims.

use aws_sdk_ec2::types::{Filter, Instance, ReservedInstances, Scope};
use chrono::{DateTime, Utc};
use itertools::Itertools;
use spotkeeper_core::commitments::{Account, Claim, Claims, Reservation, Usage, Want};
use spotkeeper_core::placement::{Market, Pool};

use super::{Markets, optional};
use crate::Error;
use crate::clients::client;
use crate::table::Key;

pub(super) const COMMITMENTS: &str = "commitments";
const RESOURCE_TAG: &str = "spotkeeper:resource";

impl Markets {
    /// Takes or renews a resource's claim. If EC2 cannot be read, or others keep writing the ledger first, the
    /// claim it had stands until it lapses: a launch may be waiting.
    pub async fn claim(&self, want: &Want, market: &Market, now: DateTime<Utc>) -> Result<Claim, Error> {
        let plan_usage = if want.savings_plans { self.plan_usage(now).await? } else { None };
        let account =
            if want.reserved_instances { self.reservations().await } else { Some(Account::default()) };
        let account = account.map(|account| Account { plan_usage, ..account });
        let settle = |ledger: Option<Claims>| {
            let mut ledger = ledger.unwrap_or_default();
            let Some(account) = &account else { return (None, ledger.standing(&want.resource, now)) };
            let claim = ledger.claim(want, account, market, now);
            (Some((ledger, None)), claim)
        };
        match self.table.update(ledger_key(), settle).await {
            Err(Error::Contended(_)) => {
                let ledger =
                    self.table.get(&ledger_key()).await?.map(|item| item.read::<Claims>()).transpose()?;
                Ok(ledger.unwrap_or_default().standing(&want.resource, now))
            }
            settled => settled,
        }
    }

    pub async fn release(&self, resource: &str, now: DateTime<Utc>) -> Result<(), Error> {
        let release = |ledger: Option<Claims>| {
            let Some(mut ledger) = ledger.filter(|ledger| ledger.has(resource)) else { return (None, ()) };
            ledger.release(resource, now);
            (Some((ledger, None)), ())
        };
        self.table.update(ledger_key(), release).await
    }

    /// The active reservations, and every On-Demand instance of their families, whoever owns it.
    async fn reservations(&self) -> Option<Account> {
        let client = client!(aws_sdk_ec2, &self.config);
        let filter =
            |name: &str, values: Vec<String>| Filter::builder().name(name).set_values(Some(values)).build();

        let reply =
            client.describe_reserved_instances().filters(filter("state", vec!["active".into()])).send().await;
        let reply = optional("Reserved Instances", reply)?;
        let reservations = reply.reserved_instances().iter().filter_map(reservation).collect_vec();
        if reservations.is_empty() {
            return Some(Account::default());
        }

        let families =
            reservations.iter().filter_map(|it| Some(format!("{}.*", it.instance_type.split_once('.')?.0)));
        let request = client
            .describe_instances()
            .filters(filter("instance-type", families.unique().collect()))
            .filters(filter("instance-state-name", vec!["pending".into(), "running".into()]))
            .max_results(1000);
        let launches =
            optional("the account's instances", request.into_paginator().items().send().try_collect().await)?;
        let instances = launches.iter().flat_map(|launch| launch.instances()).filter_map(usage).collect();
        Some(Account { reservations, instances, plan_usage: None })
    }
}

fn ledger_key() -> Key {
    Key::new(COMMITMENTS, "ledger")
}

pub(crate) fn reservation(reserved: &ReservedInstances) -> Option<Reservation> {
    Some(Reservation {
        instance_type: reserved.instance_type()?.as_str().to_owned(),
        zone: reserved.availability_zone.clone().filter(|_| reserved.scope != Some(Scope::Regional)),
        platform: reserved.product_description()?.as_str().trim_end_matches(" (Amazon VPC)").to_owned(),
        tenancy: reserved.instance_tenancy().map_or("default", |tenancy| tenancy.as_str()).to_owned(),
        count: reserved.instance_count?.try_into().ok()?,
        ends: DateTime::from_timestamp(reserved.end?.secs(), 0)?,
    })
}

/// Nothing for Spot and the other lifecycles, which no reservation covers.
fn usage(instance: &Instance) -> Option<(Usage, Option<String>)> {
    let placement = instance.placement().filter(|_| instance.instance_lifecycle.is_none())?;
    let usage = Usage {
        pool: Pool::new(instance.instance_type()?.as_str(), placement.availability_zone()?),
        platform: instance.platform_details().unwrap_or("Linux/UNIX").to_owned(),
        tenancy: placement.tenancy().map_or("default", |tenancy| tenancy.as_str()).to_owned(),
    };
    let owner = instance.tags().iter().find(|tag| tag.key() == Some(RESOURCE_TAG));
    Some((usage, owner.and_then(|tag| tag.value.clone())))
}
