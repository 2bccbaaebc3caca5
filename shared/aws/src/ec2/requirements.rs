//! Asks EC2 which instance types meet a spec's `InstanceRequirements`.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types as sdk;
use futures::future::try_join_all;
use futures::try_join;
use spotkeeper_core::Time;
use spotkeeper_core::cloud::Candidates;
use spotkeeper_core::placement::Pool;
use spotkeeper_core::spec::{InstanceRequirements, Product, TypePattern, WholeRange};

use super::{PAGE, VALUES_PER_FILTER, by_id, paged, signed, spelt};
use crate::Error;
use crate::clients::Clients;

impl Clients {
    pub(crate) async fn candidates(
        &self,
        requirements: &InstanceRequirements,
        architectures: &BTreeSet<&str>,
        product: Product,
        now: Time,
    ) -> Result<Candidates, Error> {
        let names = self.types_meeting(requirements, architectures).await?;
        if names.is_empty() {
            for (name, so_far) in requirements.one_by_one() {
                if self.types_meeting(&so_far, architectures).await?.is_empty() {
                    return Ok(Candidates::NoneWith(name));
                }
            }
        }
        let prices =
            names.chunks(VALUES_PER_FILTER).map(|names| self.spot_prices(names, product.platform(), now));
        let (facts, prices) = try_join!(
            Box::pin(by_id("instance-type", &names, async |filters| self.instance_types(filters).await)),
            try_join_all(prices),
        )?;
        Ok(Candidates::Found {
            facts: facts.into_iter().collect(),
            spot_prices: prices.into_iter().flatten().collect(),
        })
    }

    async fn types_meeting(
        &self,
        requirements: &InstanceRequirements,
        architectures: &BTreeSet<&str>,
    ) -> Result<Vec<String>, Error> {
        let call = (self.ec2().get_instance_types_from_instance_requirements())
            .set_architecture_types(Some(architectures.iter().map(|name| (*name).into()).collect()))
            .virtualization_types(sdk::VirtualizationType::Hvm)
            .instance_requirements(request(requirements))
            .max_results(PAGE);
        Ok(paged!(call).into_iter().filter_map(|found| found.instance_type).collect())
    }

    /// Dollars an hour. History that starts now is the last change in each pool.
    pub(crate) async fn spot_prices(
        &self,
        types: &[String],
        product: &str,
        now: Time,
    ) -> Result<BTreeMap<Pool, f64>, Error> {
        let call = (self.ec2().describe_spot_price_history())
            .set_instance_types(Some(types.iter().map(|name| name.as_str().into()).collect()))
            .product_descriptions(product)
            .start_time(aws_smithy_types::DateTime::from_secs(now.timestamp()));
        let mut rows = paged!(call);
        rows.sort_by_key(|row| row.timestamp);
        let priced = |row: &sdk::SpotPrice| {
            Some((
                Pool::new(row.instance_type()?.as_str(), row.availability_zone()?),
                super::dollars(row.spot_price()?)?,
            ))
        };
        Ok(rows.iter().filter_map(priced).collect())
    }
}

fn request(requirements: &InstanceRequirements) -> sdk::InstanceRequirementsRequest {
    let InstanceRequirements {
        v_cpu_count,
        memory_mib,
        memory_gib_per_v_cpu,
        cpu_manufacturers,
        instance_generations,
        allowed_instance_types,
        excluded_instance_types,
        bare_metal,
        burstable_performance,
        local_storage,
        total_local_storage_gb,
        network_interface_count,
        network_bandwidth_gbps,
        baseline_ebs_bandwidth_mbps,
        accelerator_types,
        accelerator_count,
        accelerator_total_memory_mib,
        // This call does not take it, so admission applies it.
        spot_max_price_percentage_over_lowest_price: _,
    } = requirements.clone();
    macro_rules! range {
        ($shape:ident, $range:expr, $number:expr) => {
            $range.map(|it| sdk::$shape::builder().set_min($number(it.min)).set_max($number(it.max)).build())
        };
    }
    // EC2 requires these two.
    let from_zero = |range: Option<WholeRange>| {
        let range = range.unwrap_or_default();
        Some(WholeRange { min: range.min.or(Some(0)), ..range })
    };
    let patterns =
        |list: Option<Vec<TypePattern>>| list.map(|list| list.into_iter().map(|it| it.0).collect());
    let same = std::convert::identity;
    sdk::InstanceRequirementsRequest::builder()
        .set_v_cpu_count(range!(VCpuCountRangeRequest, from_zero(v_cpu_count), signed))
        .set_memory_mib(range!(MemoryMiBRequest, from_zero(memory_mib), signed))
        .set_memory_gib_per_v_cpu(range!(MemoryGiBPerVCpuRequest, memory_gib_per_v_cpu, same))
        .set_cpu_manufacturers(all_spelt(cpu_manufacturers))
        .set_instance_generations(all_spelt(instance_generations))
        .set_allowed_instance_types(patterns(allowed_instance_types))
        .set_excluded_instance_types(patterns(excluded_instance_types))
        .set_bare_metal(spelt(bare_metal))
        .set_burstable_performance(spelt(burstable_performance))
        .set_local_storage(spelt(local_storage))
        .set_total_local_storage_gb(range!(TotalLocalStorageGbRequest, total_local_storage_gb, same))
        .set_network_interface_count(range!(NetworkInterfaceCountRequest, network_interface_count, signed))
        .set_network_bandwidth_gbps(range!(NetworkBandwidthGbpsRequest, network_bandwidth_gbps, same))
        .set_baseline_ebs_bandwidth_mbps(range!(
            BaselineEbsBandwidthMbpsRequest,
            baseline_ebs_bandwidth_mbps,
            signed
        ))
        .set_accelerator_types(all_spelt(accelerator_types))
        .set_accelerator_count(range!(AcceleratorCountRequest, accelerator_count, signed))
        .set_accelerator_total_memory_mib(range!(
            AcceleratorTotalMemoryMiBRequest,
            accelerator_total_memory_mib,
            signed
        ))
        .build()
}

fn all_spelt<Theirs: for<'a> From<&'a str>>(
    ours: Option<BTreeSet<impl std::fmt::Display>>,
) -> Option<Vec<Theirs>> {
    ours?.into_iter().map(|value| spelt(Some(value))).collect()
}
