//! What placement needs to know, kept in the table so that all resources share it: prices, pool memory,
//! claims on commitments, and the lifetimes that savings are estimated from.
//!
//! | `pk` | `sk` | Holds |
//! |---|---|---|
//! | `market#<type>` | `facts#<product>` | Prices and offerings |
//! | `market#<type>` | `memory#<zone>` | Sightings |
//! | `commitments` | `ledger`, `plans` | Claims, and Cost Explorer's last answer |
//! | `lifetimes` | `<resource>#<instance>` | One instance |

mod commitments;
mod facts;
mod kept;
mod savings_plans;

use std::time::Duration;

use aws_config::SdkConfig;
use aws_smithy_types::error::display::DisplayErrorContext;
use aws_smithy_types::retry::RetryConfig;
use aws_smithy_types::timeout::TimeoutConfig;
use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use spotkeeper_core::placement::{Market, Pool, PoolMemory, Sighting};
use spotkeeper_core::savings::Lifetime;

pub(crate) use self::commitments::reservation;
pub(crate) use self::facts::{listed_price, pricing_region};
use crate::table::{Item, Key, Table};
use crate::{Error, Store};

/// How long a call for something that a launch can do without may hold it up.
const OPTIONAL_CALL_TIMEOUT: Duration = Duration::from_secs(3);
const MEMORY_KEPT: TimeDelta = TimeDelta::days(30);
const LIFETIME_KEPT: TimeDelta = TimeDelta::days(400);
const LIFETIMES: &str = "lifetimes";

/// Only a failure of the table fails a call. Other data is left out when it cannot be read.
#[derive(Clone, Debug)]
pub struct Markets {
    /// Each client is built where it is used, so that a function links only the services it calls.
    config: SdkConfig,
    table: Table,
}

impl Markets {
    /// Shares the store's connections.
    pub fn new(config: &SdkConfig, store: &Store) -> Self {
        Self { config: config.clone(), table: store.table.clone() }
    }

    /// The market in some pools. What cannot be fetched is stale or missing.
    pub async fn load(&self, pools: &[Pool], product: &str, now: DateTime<Utc>) -> Result<Market, Error> {
        let types = pools.iter().map(|pool| pool.instance_type.as_str()).unique().collect_vec();
        let facts_key = |name: &str| Key::new(format!("market#{name}"), format!("facts#{product}"));
        let keys = pools.iter().map(memory_key).chain(types.iter().map(|name| facts_key(name)));
        let items = self.table.get_many(keys.collect()).await?;

        let mut market = Market::default();
        for pool in pools {
            if let Some(item) = items.get(&memory_key(pool)) {
                market.memory.insert(pool.clone(), item.read()?);
            }
        }
        let cached =
            types.iter().map(|name| facts::Cached::among(name, facts_key(name), &items)).try_collect()?;
        self.add_facts(&mut market, cached, product, now).await;
        Ok(market)
    }

    /// Adds to pool memory. A repeat changes nothing.
    ///
    /// A sighting that keeps losing the race is dropped: the other writers record the same, and a launch is waiting.
    pub async fn record(&self, sightings: &[Sighting]) -> Result<(), Error> {
        let pools = sightings.iter().map(|sighting| &sighting.pool).unique();
        let writes = pools.map(|pool| {
            let own = sightings.iter().filter(move |sighting| sighting.pool == *pool);
            let expires = own.clone().map(|sighting| sighting.at + MEMORY_KEPT).max();
            self.table.update(memory_key(pool), move |memory: Option<PoolMemory>| {
                let mut memory = memory.unwrap_or_default();
                own.clone().for_each(|sighting| memory.record(sighting.at, sighting.seen));
                (Some((memory, expires)), ())
            })
        });
        let outcomes = futures::future::join_all(writes.collect_vec()).await;
        outcomes.into_iter().filter(|outcome| !matches!(outcome, Err(Error::Contended(_)))).collect()
    }

    /// Adds to what is known of some instances. A repeat changes nothing.
    ///
    /// The writes are unconditional, so only the holder of the resource's lease may call this.
    pub async fn record_lifetimes(&self, lifetimes: &[Lifetime]) -> Result<(), Error> {
        let key = |it: &Lifetime| Key::new(LIFETIMES, format!("{}#{}", it.resource, it.instance_id));
        let stored = self.table.get_many(lifetimes.iter().map(key).collect()).await?;
        let mut changed = Vec::new();
        for (key, looks) in
            lifetimes.iter().into_group_map_by(|it| key(it)).into_iter().sorted_by(|a, b| a.0.cmp(&b.0))
        {
            let known: Option<Lifetime> = stored.get(&key).map(Item::read).transpose()?;
            let first = known.clone().unwrap_or_else(|| looks[0].clone());
            let merged = looks.into_iter().fold(first, Lifetime::merge);
            if known.as_ref() != Some(&merged) {
                let expires = merged.ended.map(|end| end + LIFETIME_KEPT);
                changed.push((key, (merged, expires)));
            }
        }
        self.table.overwrite_many(changed).await
    }

    /// The recorded instances of one resource, or of all.
    pub async fn lifetimes(&self, resource: Option<&str>) -> Result<Vec<Lifetime>, Error> {
        let prefix = resource.map(|id| format!("{id}#")).unwrap_or_default();
        self.table.list(LIFETIMES.into(), &prefix).await?.iter().map(Item::read).collect()
    }

    /// Settings for calls that a pass can do without: one attempt, and a short timeout.
    fn impatient(&self) -> SdkConfig {
        let timeouts = TimeoutConfig::builder().operation_timeout(OPTIONAL_CALL_TIMEOUT).build();
        self.config.to_builder().retry_config(RetryConfig::disabled()).timeout_config(timeouts).build()
    }

    fn region(&self) -> &str {
        self.config.region().map_or("", |region| region.as_ref())
    }
}

fn memory_key(pool: &Pool) -> Key {
    Key::new(format!("market#{}", pool.instance_type), format!("memory#{}", pool.zone))
}

/// Logs a failure that placement can do without.
fn optional<T>(what: &str, outcome: Result<T, impl std::error::Error>) -> Option<T> {
    outcome
        .map_err(|error| tracing::warn!(error = %DisplayErrorContext(error), "going on without {what}"))
        .ok()
}
