//! GetInstanceTypesFromInstanceRequirements.

use wildmatch::WildMatch;

use crate::ec2::query::Query;
use crate::wire::{Outcome, Request, Xml, input, xml};
use crate::{ApiError, InstanceType, Simulator, instance_types};

input! {
    struct GetTypes {
        architecture_type: Vec<String>,
        virtualization_type: Vec<String>,
        instance_requirements: Requirements,
    }

    struct Requirements {
        v_cpu_count: RequiredRange,
        memory_mi_b: RequiredRange,
        memory_gi_b_per_v_cpu: Option<Range>,
        cpu_manufacturer: Option<Vec<String>>,
        instance_generation: Option<Vec<String>>,
        allowed_instance_type: Option<Vec<String>>,
        excluded_instance_type: Option<Vec<String>>,
        bare_metal: Option<String>,
        burstable_performance: Option<String>,
        local_storage: Option<String>,
        total_local_storage_g_b: Option<Range>,
        network_interface_count: Option<Range>,
        network_bandwidth_gbps: Option<Range>,
        baseline_ebs_bandwidth_mbps: Option<Range>,
        accelerator_type: Option<Vec<String>>,
        accelerator_count: Option<Range>,
        accelerator_total_memory_mi_b: Option<Range>,
    }

    struct RequiredRange {
        min: f64,
        max: Option<f64>,
    }

    #[derive(Copy)]
    struct Range {
        min: Option<f64>,
        max: Option<f64>,
    }
}

impl Requirements {
    fn are_met_by(&self, kind: &InstanceType) -> bool {
        let required = |it: &RequiredRange| Some(Range { min: Some(it.min), max: it.max });
        let (vcpus, memory_mib) = (f64::from(kind.vcpus), f64::from(kind.memory_mib));
        let ranges = [
            (required(&self.v_cpu_count), vcpus),
            (required(&self.memory_mi_b), memory_mib),
            (self.memory_gi_b_per_v_cpu, memory_mib / 1024.0 / vcpus),
            (self.total_local_storage_g_b, kind.instance_store_gb.unwrap_or(0).into()),
            (self.network_interface_count, kind.network_limits.0.into()),
            (self.network_bandwidth_gbps, kind.network_gbps),
            (self.baseline_ebs_bandwidth_mbps, kind.ebs_mbps.into()),
            (self.accelerator_count, kind.accelerators.map_or(0, |it| it.count.max(1)).into()),
            (self.accelerator_total_memory_mi_b, kind.accelerators.map_or(0, |it| it.memory_mib).into()),
        ];
        let inclusions = [
            (self.bare_metal.as_deref().unwrap_or("excluded"), kind.is_bare_metal()),
            (self.burstable_performance.as_deref().unwrap_or("excluded"), kind.is_burstable()),
            (self.local_storage.as_deref().unwrap_or("included"), kind.instance_store_gb.is_some()),
        ];
        let lists = [
            (&self.cpu_manufacturer, kind.cpu_manufacturer),
            (&self.instance_generation, if kind.is_current_generation() { "current" } else { "previous" }),
            (&self.accelerator_type, kind.accelerators.map_or("", |it| it.kind)),
        ];
        let is_named =
            |patterns: &Vec<String>| patterns.iter().any(|it| WildMatch::new(it).matches(&kind.name));
        let holds = |Range { min, max }, value: f64| {
            min.is_none_or(|min| min <= value) && max.is_none_or(|max| value <= max)
        };
        ranges.into_iter().all(|(range, value)| range.is_none_or(|range| holds(range, value)))
            && inclusions.into_iter().all(|(rule, has)| rule != if has { "excluded" } else { "required" })
            && lists
                .into_iter()
                .all(|(list, value)| list.as_ref().is_none_or(|list| list.iter().any(|it| it == value)))
            && self.allowed_instance_type.as_ref().is_none_or(is_named)
            && !self.excluded_instance_type.as_ref().is_some_and(is_named)
    }
}

impl Simulator {
    pub(in crate::ec2) fn get_instance_types_from_requirements(&self, request: &Request) -> Outcome<Xml> {
        let (query, input): (_, GetTypes) = Query::parse(request, "", 1..=1000)?;
        let requirements = &input.instance_requirements;
        if requirements.allowed_instance_type.is_some() && requirements.excluded_instance_type.is_some() {
            return Err(ApiError::combination(
                "AllowedInstanceTypes cannot be used with ExcludedInstanceTypes.",
            ));
        }
        let runs = |kind: &InstanceType| {
            input.architecture_type.iter().any(|name| name == kind.architecture.as_ref())
                && input.virtualization_type.iter().any(|name| name == "hvm")
        };
        let kinds = instance_types().iter().filter(|kind| runs(kind) && requirements.are_met_by(kind));
        Ok(query
            .page(self, kinds, |kind| kind.name.as_str())
            .reply("instanceTypeSet", |kind| xml! { "instanceType" => kind.name }))
    }
}
