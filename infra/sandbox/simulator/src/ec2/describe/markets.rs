//! Zones, instance types, Spot prices and Reserved Instances.

use itertools::{Itertools, iproduct};

use crate::ec2::query::{Described, Field, Nothing, Query};
use crate::model::*;
use crate::table::Table;
use crate::wire::{Outcome, Request, Xml, input, items, xml};
use crate::world::Pool;
use crate::{ApiError, InstanceType, Simulator, instance_type, instance_types, known};

const PLATFORMS: [Platform; 4] = [Platform::Linux, Platform::RedHat, Platform::Suse, Platform::Windows];

input! {
    struct DescribeOfferings {
        location_type: Option<String>,
    }

    #[serde(default)]
    struct DescribePrices {
        start_time: Option<Time>,
        end_time: Option<Time>,
        availability_zone: Option<String>,
        instance_type: Vec<String>,
        product_description: Vec<String>,
    }
}

struct PriceRow {
    pool: Pool,
    platform: Platform,
    time: Time,
    price: f64,
}

/// Of the named types, or of all if none is named.
fn offered_pools(names: &[String]) -> impl Iterator<Item = Pool> {
    let named = names.iter().sorted().dedup().filter_map(|name| instance_type(name));
    let kinds = if names.is_empty() { instance_types().iter().collect_vec() } else { named.collect() };
    let pools = iproduct!(known::ZONES, kinds).map(|(zone, kind)| Pool::new(zone, kind));
    pools.filter(|pool| pool.kind.is_offered_in(pool.zone))
}

fn render_type(kind: &InstanceType) -> Xml {
    let boot_modes = match kind.architecture {
        Architecture::Arm64 => &[BootMode::Uefi][..],
        _ if kind.is_nitro() => &[BootMode::LegacyBios, BootMode::Uefi],
        _ => &[BootMode::LegacyBios],
    };
    xml! {
        "instanceType" => kind.name,
        "bareMetal" => kind.is_bare_metal(),
        "currentGeneration" => kind.is_current_generation(),
        "hypervisor" => (!kind.is_bare_metal()).then_some(if kind.is_nitro() { "nitro" } else { "xen" }),
        "supportedUsageClasses" => items([Market::OnDemand, Market::Spot]),
        "supportedRootDeviceTypes" => items(["ebs"]),
        "supportedVirtualizationTypes" => items([Virtualization::Hvm]),
        "supportedBootModes" => items(boot_modes),
        "processorInfo" => xml! { "supportedArchitectures" => items([kind.architecture]) },
        "vCpuInfo" => xml! { "defaultVCpus" => kind.vcpus },
        "memoryInfo" => xml! { "sizeInMiB" => kind.memory_mib },
        "gpuInfo" => (kind.gpus > 0).then(|| xml! { "gpus" => items([xml! { "manufacturer" => "NVIDIA", "count" => kind.gpus }]) }),
        "instanceStorageSupported" => kind.instance_store_gb.is_some(),
        "instanceStorageInfo" => kind.instance_store_gb.map(|size| xml! {
            "totalSizeInGB" => size,
            "disks" => items([xml! { "sizeInGB" => size / kind.instance_store_disks, "count" => kind.instance_store_disks, "type" => "ssd" }]),
            "nvmeSupport" => if kind.is_nitro() { "required" } else { "unsupported" },
        }),
        "networkInfo" => xml! {
            "maximumNetworkInterfaces" => kind.network_limits.0,
            "ipv4AddressesPerInterface" => kind.network_limits.1,
            "enaSupport" => if kind.is_nitro() { "required" } else { "supported" },
        },
        "hibernationSupported" => kind.can_hibernate(),
        "burstablePerformanceSupported" => kind.is_burstable(),
    }
}

impl ReservedInstances {
    fn state(&self, now: Time) -> &'static str {
        if now < self.start + self.term { "active" } else { "retired" }
    }

    fn scope(&self) -> &'static str {
        if self.zone.is_some() { "Availability Zone" } else { "Region" }
    }
}

impl Described for ReservedInstances {
    const IDS: &str = "ReservedInstancesId";
    const LIST: &str = "reservedInstancesSet";
    const ID_FILTER: Option<&str> = Some("reserved-instances-id");
    const FILTERS: &[Field<Self>] = &[
        ("state", |simulator, it, values| values.has(it.state(simulator.now))),
        ("instance-type", |_, it, values| values.has(&it.instance_type)),
        ("scope", |_, it, values| values.has(it.scope())),
        ("availability-zone", |_, it, values| values.any(&it.zone)),
    ];

    fn table(simulator: &Simulator) -> &Table<Self> {
        &simulator.reserved_instances
    }

    fn render(&self, simulator: &Simulator) -> Xml {
        xml! {
            "reservedInstancesId" => self.id,
            "state" => self.state(simulator.now),
            "instanceType" => self.instance_type,
            "instanceCount" => self.count,
            "scope" => self.scope(),
            "availabilityZone" => self.zone,
            "productDescription" => self.platform,
            "instanceTenancy" => self.tenancy,
            "offeringClass" => "standard",
            "start" => self.start,
            "end" => self.start + self.term,
            "duration" => self.term.as_secs(),
        }
    }
}

impl Simulator {
    pub(in crate::ec2) fn describe_availability_zones(&self, request: &Request) -> Outcome<Xml> {
        const FILTERS: &[Field<&str>] = &[
            ("zone-name", |_, zone, values| values.has(zone)),
            ("zone-id", |_, zone, values| values.has(known::zone_id(zone))),
            ("zone-type", |_, _, values| values.has("availability-zone")),
            ("state", |_, _, values| values.has("available")),
        ];
        let (query, Nothing {}) = Query::parse(request, "ZoneName", 5..=1000)?;
        if let Some(zone) = query.ids.iter().find(|zone| !known::ZONES.contains(&zone.as_str())) {
            return Err(ApiError::invalid(format!("Invalid availability zone: [{zone}]")));
        }
        let zones = known::ZONES
            .into_iter()
            .filter(|zone| query.names(zone))
            .filter(query.matcher(self, FILTERS, None)?);
        Ok(query.page(self, zones, |zone| *zone).reply("availabilityZoneInfo", |zone| {
            xml! {
                "zoneName" => zone,
                "zoneId" => known::zone_id(zone),
                "zoneState" => "available",
                "zoneType" => "availability-zone",
                "regionName" => known::REGION,
            }
        }))
    }

    pub(in crate::ec2) fn describe_instance_types(&self, request: &Request) -> Outcome<Xml> {
        const FILTERS: &[Field<&InstanceType>] = &[
            ("instance-type", |_, kind, values| values.has(&kind.name)),
            ("processor-info.supported-architecture", |_, kind, values| values.has(kind.architecture)),
        ];
        let (query, Nothing {}) = Query::parse(request, "InstanceType", 5..=100)?;
        let unknown = query.ids.iter().filter(|name| instance_type(name).is_none()).join(", ");
        if !unknown.is_empty() {
            let message = format!("The following supplied instance types do not exist: [{unknown}]");
            return Err(ApiError::client("InvalidInstanceType", message));
        }
        let kinds = instance_types()
            .iter()
            .filter(|kind| query.names(&kind.name))
            .filter(query.matcher(self, FILTERS, None)?);
        Ok(query.page(self, kinds, |kind| kind.name.as_str()).reply("instanceTypeSet", render_type))
    }

    pub(in crate::ec2) fn describe_instance_type_offerings(&self, request: &Request) -> Outcome<Xml> {
        const FILTERS: &[Field<(&str, &str)>] = &[
            ("instance-type", |_, (name, _), values| values.has(name)),
            ("location", |_, (_, location), values| values.has(location)),
        ];
        let (query, input): (_, DescribeOfferings) = Query::parse(request, "", 5..=1000)?;
        let location_type = input.location_type.as_deref().unwrap_or("region");
        let location: fn(Pool) -> &'static str = match location_type {
            "region" => |_| known::REGION,
            "availability-zone" => |pool| pool.zone,
            "availability-zone-id" => Pool::zone_id,
            other => return Err(ApiError::not_modelled(format_args!("the location type {other}"))),
        };
        let named = query.exact_values("instance-type");
        let offerings = offered_pools(&named).map(|pool| (pool.kind.name.as_str(), location(pool)));
        let offerings = offerings.filter(query.matcher(self, FILTERS, None)?).sorted().dedup();
        let page = query.page(self, offerings, |(name, location)| format!("{name} {location}"));
        Ok(page.reply("instanceTypeOfferingSet", |(name, location)| {
            xml! {
                "instanceType" => name, "locationType" => location_type, "location" => location,
            }
        }))
    }

    /// Newest first, down to the price that was in effect at `StartTime`. The last page's token is empty.
    pub(in crate::ec2) fn describe_spot_price_history(&self, request: &Request) -> Outcome<Xml> {
        const FILTERS: &[Field<(Pool, Platform)>] = &[
            ("instance-type", |_, (pool, _), values| values.has(&pool.kind.name)),
            ("availability-zone", |_, (pool, _), values| values.has(pool.zone)),
            ("product-description", |_, (_, platform), values| values.has(platform)),
        ];
        let (query, input): (_, DescribePrices) = Query::parse(request, "", 1..=1000)?;
        let lists = |list: &[String], name: &str| {
            list.is_empty() || list.iter().any(|it| it.trim_end_matches(" (Amazon VPC)") == name)
        };
        let pools = offered_pools(&input.instance_type)
            .filter(|pool| lists(input.availability_zone.as_slice(), pool.zone));
        let platforms =
            PLATFORMS.into_iter().filter(|platform| lists(&input.product_description, platform.as_ref()));

        let mut rows = Vec::new();
        for (pool, platform) in iproduct!(pools, platforms).filter(query.matcher(self, FILTERS, None)?) {
            let prices = self.markets.prices(pool).rev().dedup_by(|later, earlier| later.0 == earlier.0);
            let prices = prices.filter(|(time, _)| input.end_time.is_none_or(|end| *time <= end));
            let prices =
                prices.take_while_inclusive(|(time, _)| input.start_time.is_none_or(|start| start < *time));
            rows.extend(prices.map(|(time, price)| PriceRow {
                pool,
                platform,
                time,
                price: price + pool.kind.licence_price(platform),
            }));
        }
        let key = |row: &PriceRow| {
            let age = (Time::MAX_UTC - row.time).num_milliseconds();
            format!("{age:020} {} {} {}", row.pool.zone, row.pool.kind.name, row.platform)
        };
        rows.sort_by_cached_key(key);
        let mut page = query.page(self, rows.into_iter(), key);
        page.next_token.get_or_insert_default();
        Ok(page.reply("spotPriceHistorySet", |row| {
            xml! {
                "availabilityZone" => row.pool.zone,
                "availabilityZoneId" => row.pool.zone_id(),
                "instanceType" => row.pool.kind.name,
                "productDescription" => row.platform,
                "spotPrice" => format!("{:.6}", row.price),
                "timestamp" => row.time,
            }
        }))
    }
}
