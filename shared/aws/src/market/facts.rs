//! Prices and zone offerings: read through a cache, and done without when they cannot be had.

use std::collections::{BTreeMap, BTreeSet};

use aws_config::Region;
use aws_sdk_ec2::types::{Filter, LocationType};
use aws_sdk_pricing::types::FilterType;
use chrono::{DateTime, TimeDelta, Utc};
use futures::future::join_all;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use spotkeeper_core::placement::{Market, Pool};

use super::{Markets, optional};
use crate::Error;
use crate::clients::Clients;
use crate::ec2::dollars;
use crate::table::{Item, Key, encode};

const SPOT_PRICES_STAND: TimeDelta = TimeDelta::hours(1);
const CATALOGUE_STANDS: TimeDelta = TimeDelta::days(1);
const RETRY_AFTER: TimeDelta = TimeDelta::minutes(15);
const FACTS_KEPT: TimeDelta = TimeDelta::days(30);

/// The last good answer, and when to ask again.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Fact<T> {
    value: Option<T>,
    refresh_at: DateTime<Utc>,
}

impl<T> Fact<T> {
    fn is_due(&self, now: DateTime<Utc>) -> bool {
        self.refresh_at <= now
    }

    fn learn(&mut self, answer: Option<T>, stands: TimeDelta, now: DateTime<Utc>) {
        if self.is_due(now) {
            self.refresh_at = now + if answer.is_some() { stands } else { RETRY_AFTER };
            self.value = answer.or(self.value.take());
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Facts {
    /// By zone.
    spot_prices: Fact<BTreeMap<String, f64>>,
    on_demand_price: Fact<f64>,
    zones: Fact<BTreeSet<String>>,
}

/// One instance type's facts, as the table has them.
pub(super) struct Cached {
    instance_type: String,
    key: Key,
    revision: Option<u64>,
    facts: Facts,
}

impl Cached {
    pub fn among(instance_type: &str, key: Key, items: &BTreeMap<Key, Item>) -> Result<Self, Error> {
        let item = items.get(&key);
        let facts = item.map(Item::read).transpose()?.unwrap_or_default();
        Ok(Self {
            instance_type: instance_type.to_owned(),
            key,
            revision: item.map(|item| item.version),
            facts,
        })
    }

    fn is_due(&self, now: DateTime<Utc>) -> bool {
        let Facts { spot_prices, on_demand_price, zones } = &self.facts;
        spot_prices.is_due(now) || on_demand_price.is_due(now) || zones.is_due(now)
    }
}

impl Markets {
    pub(super) async fn add_facts(
        &self,
        market: &mut Market,
        cached: Vec<Cached>,
        product: &str,
        now: DateTime<Utc>,
    ) {
        let (mut due, fresh): (Vec<_>, Vec<_>) = cached.into_iter().partition(|cached| cached.is_due(now));
        self.refresh(&mut due, product, now).await;
        for Cached { instance_type, facts, .. } in due.into_iter().chain(fresh) {
            let prices = facts.spot_prices.value.into_iter().flatten();
            market.spot_prices.extend(prices.map(|(zone, price)| (Pool::new(&instance_type, zone), price)));
            market
                .on_demand_prices
                .extend(facts.on_demand_price.value.map(|price| (instance_type.clone(), price)));
            market.offerings.extend(facts.zones.value.map(|zones| (instance_type, zones)));
        }
    }

    /// The present prices of these types, without the cache.
    pub async fn quote(&self, types: Vec<String>, product: &str, now: DateTime<Utc>) -> Market {
        let mut on_demand_prices = BTreeMap::new();
        // Pricing takes five calls a second.
        for name in &types {
            on_demand_prices.extend(self.on_demand_prices(vec![name.clone()], product).await);
        }
        let by_type = self.spot_prices(types, product, now).await;
        let pools = by_type.into_iter().flat_map(|(name, zones)| {
            zones.into_iter().map(move |(zone, price)| (Pool::new(&name, zone), price))
        });
        Market { spot_prices: pools.collect(), on_demand_prices, ..Market::default() }
    }

    async fn refresh(&self, due: &mut [Cached], product: &str, now: DateTime<Utc>) {
        let types = |is_due: fn(&Facts, DateTime<Utc>) -> bool| {
            due.iter().filter(|it| is_due(&it.facts, now)).map(|it| it.instance_type.clone()).collect_vec()
        };
        let (mut spot_prices, mut on_demand_prices, mut offerings) = futures::join!(
            self.spot_prices(types(|facts, now| facts.spot_prices.is_due(now)), product, now),
            self.on_demand_prices(types(|facts, now| facts.on_demand_price.is_due(now)), product),
            self.offerings(types(|facts, now| facts.zones.is_due(now))),
        );
        for Cached { instance_type, facts, .. } in due.iter_mut() {
            facts.spot_prices.learn(spot_prices.remove(instance_type), SPOT_PRICES_STAND, now);
            facts.on_demand_price.learn(on_demand_prices.remove(instance_type), CATALOGUE_STANDS, now);
            facts.zones.learn(offerings.remove(instance_type), CATALOGUE_STANDS, now);
        }
        join_all(due.iter().map(|cached| self.store(cached, now)).collect_vec()).await;
    }

    /// Losing the race is fine: the winner has just fetched the same.
    async fn store(&self, Cached { key, revision, facts, .. }: &Cached, now: DateTime<Utc>) {
        let write =
            async { self.table.put(key, *revision, encode(key, facts)?, Some(now + FACTS_KEPT)).await };
        optional("caching prices", write.await);
    }

    /// By type, then zone.
    pub(super) async fn spot_prices(
        &self,
        types: Vec<String>,
        product: &str,
        now: DateTime<Utc>,
    ) -> BTreeMap<String, BTreeMap<String, f64>> {
        let mut prices = BTreeMap::<_, BTreeMap<_, _>>::new();
        if types.is_empty() {
            return prices;
        }
        let found = Clients::new(self.impatient()).spot_prices(&types, product, now).await;
        for (pool, price) in optional("Spot prices", found).unwrap_or_default() {
            prices.entry(pool.instance_type).or_default().insert(pool.zone, price);
        }
        prices
    }

    async fn offerings(&self, types: Vec<String>) -> BTreeMap<String, BTreeSet<String>> {
        let mut zones = BTreeMap::<_, BTreeSet<_>>::new();
        if types.is_empty() {
            return zones;
        }
        let request = aws_sdk_ec2::Client::new(&self.impatient())
            .describe_instance_type_offerings()
            .location_type(LocationType::AvailabilityZone)
            .filters(Filter::builder().name("instance-type").set_values(Some(types)).build());
        let rows = request.into_paginator().items().send().try_collect().await;
        for row in optional("zone offerings", rows).unwrap_or_default() {
            if let (Some(name), Some(zone)) = (row.instance_type, row.location) {
                zones.entry(name.as_str().to_owned()).or_default().insert(zone);
            }
        }
        zones
    }

    pub(super) async fn on_demand_prices(&self, types: Vec<String>, product: &str) -> BTreeMap<String, f64> {
        if types.is_empty() {
            return BTreeMap::new();
        }
        let client = self.pricing();
        let lookups = types.iter().map(|name| self.on_demand_price(&client, name, product)).collect_vec();
        let prices = join_all(lookups).await;
        types.into_iter().zip(prices).filter_map(|(name, price)| Some((name, price?))).collect()
    }

    pub(super) fn pricing(&self) -> aws_sdk_pricing::Client {
        aws_sdk_pricing::Client::new(
            &self.impatient().into_builder().region(pricing_region(self.region())).build(),
        )
    }

    async fn on_demand_price(
        &self,
        client: &aws_sdk_pricing::Client,
        instance_type: &str,
        product: &str,
    ) -> Option<f64> {
        let system = match product {
            "Windows" => "Windows",
            "Red Hat Enterprise Linux" => "RHEL",
            "SUSE Linux" => "SUSE",
            _ => "Linux",
        };
        let mut request = client.get_products().service_code("AmazonEC2");
        for (field, value) in [
            ("instanceType", instance_type),
            ("regionCode", self.region()),
            ("operatingSystem", system),
            ("tenancy", "Shared"),
            ("preInstalledSw", "NA"),
            ("licenseModel", "No License required"),
            ("capacitystatus", "Used"),
            ("marketoption", "OnDemand"),
        ] {
            let filter = aws_sdk_pricing::types::Filter::builder().r#type(FilterType::TermMatch);
            request = request.filters(filter.field(field).value(value).build().ok()?);
        }
        optional("an On-Demand price", request.send().await)?
            .price_list()
            .iter()
            .find_map(|entry| listed_price(&serde_json::from_str(entry).ok()?).map(|(price, _)| price))
    }
}

/// The Pricing API is served from a few Regions only, and knows them all.
pub(crate) fn pricing_region(region: &str) -> Region {
    Region::from_static(match region.split('-').next() {
        Some("ap") => "ap-south-1",
        Some("eu") => "eu-central-1",
        _ => "us-east-1",
    })
}

/// The price in one entry of a price list, and its unit.
pub(crate) fn listed_price(entry: &Value) -> Option<(f64, &str)> {
    let terms = entry["terms"]["OnDemand"].as_object()?.values();
    let mut dimensions =
        terms.filter_map(|term| term["priceDimensions"].as_object()).flat_map(|it| it.values());
    dimensions.find_map(|it| {
        Some((dollars(it["pricePerUnit"]["USD"].as_str()?)?, it["unit"].as_str().unwrap_or_default()))
    })
}
