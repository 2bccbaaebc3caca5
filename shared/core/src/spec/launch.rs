//! The launch properties that requests, nodes and groups share.

use std::collections::BTreeSet;

use super::{DataVolume, Ebs, ImageReference, UserData, choices, properties};
use crate::ids::{SecurityGroupId, TemplateId};

properties! {
    pub struct Launch {
        /// An AMI id, `resolve:ssm:<parameter>`, or `<owner>/<name pattern>` (the newest match). Resolved when
        /// this property changes, then pinned. Required unless `LaunchTemplate` or `ImportFrom` gives one.
        pub image_id: Option<ImageReference>,
        /// A base for any EC2 option that has no property here. Its version is pinned like the image.
        pub launch_template: Option<TemplateReference>,
        /// An EC2 key pair.
        #[schemars(length(min = 1, max = 255))]
        pub key_name: Option<String>,
        /// Defaults to the VPC's default group.
        #[schemars(length(min = 1, max = 16))]
        pub security_group_ids: Option<BTreeSet<SecurityGroupId>>,
        /// A name or an ARN. Its role must be under the IAM path `/<install name>/` or in `PassRoleArns`.
        #[schemars(length(min = 1, max = 2048))]
        pub iam_instance_profile: Option<String>,
        /// Base64, of at most 16 KiB together with what spotkeeper adds for mounts and moves.
        pub user_data: Option<UserData>,
        /// Detailed CloudWatch monitoring.
        pub monitoring: Option<bool>,
        /// As in EC2.
        pub ebs_optimized: Option<bool>,
        /// As in EC2. Spot does not run on dedicated hosts.
        pub tenancy: Option<Tenancy>,
        /// An existing placement group.
        #[schemars(length(min = 1, max = 255))]
        pub placement_group_name: Option<String>,
        /// Defaults to the subnet's setting.
        pub associate_public_ip_address: Option<bool>,
        /// IPv6 addresses for the primary interface.
        #[schemars(range(max = 50))]
        pub ipv6_address_count: Option<u32>,
        /// False lets the instance route traffic. Left out, the guest or a network plugin may change it.
        pub source_dest_check: Option<bool>,
        /// The instance metadata service.
        pub metadata_options: Option<MetadataOptions>,
        /// For burstable types.
        pub credit_specification: Option<CreditSpecification>,
        /// The device name comes from the image.
        #[serde(default)]
        pub root_volume: Ebs,
        /// Data volumes. Instance-store disks need no entry.
        #[serde(default)]
        #[schemars(length(max = 16))]
        pub volumes: Vec<DataVolume>,
    }
}

impl Launch {
    pub fn has_mounts(&self) -> bool {
        self.volumes.iter().any(|volume| volume.mount_point.is_some())
    }

    pub fn own_user_data(&self) -> Option<&UserData> {
        self.user_data.as_ref().filter(|data| !data.as_base64().is_empty())
    }

    /// These settings, with the gaps filled from `base`.
    pub(super) fn over(&self, base: &Self) -> Self {
        let (own, base) = (self.clone(), base.clone());
        Self {
            image_id: own.image_id,
            launch_template: own.launch_template,
            key_name: own.key_name.or(base.key_name),
            security_group_ids: own.security_group_ids.or(base.security_group_ids),
            iam_instance_profile: own.iam_instance_profile.or(base.iam_instance_profile),
            user_data: own.user_data.or(base.user_data),
            monitoring: own.monitoring.or(base.monitoring),
            ebs_optimized: own.ebs_optimized.or(base.ebs_optimized),
            tenancy: own.tenancy.or(base.tenancy),
            placement_group_name: own.placement_group_name.or(base.placement_group_name),
            associate_public_ip_address: own.associate_public_ip_address.or(base.associate_public_ip_address),
            ipv6_address_count: own.ipv6_address_count.or(base.ipv6_address_count),
            source_dest_check: own.source_dest_check.or(base.source_dest_check),
            metadata_options: own.metadata_options.or(base.metadata_options),
            credit_specification: own.credit_specification.or(base.credit_specification),
            root_volume: if own.root_volume == Ebs::default() { base.root_volume } else { own.root_volume },
            volumes: if own.volumes.is_empty() { base.volumes } else { own.volumes },
        }
    }
}

choices! {
    pub enum Tenancy { Default, Dedicated }
}

choices! {
    pub enum Switch { Enabled, Disabled }
}

choices! {
    pub enum HttpTokens { Required, Optional }
}

choices! {
    pub enum CpuCredits { Standard, Unlimited }
}

properties! {
    pub struct TemplateReference {
        /// Give this or `LaunchTemplateName`.
        pub launch_template_id: Option<TemplateId>,
        /// Give this or `LaunchTemplateId`.
        #[schemars(length(min = 3, max = 128))]
        pub launch_template_name: Option<String>,
        /// A number, `$Latest` or `$Default`, which is the default.
        #[schemars(extend("pattern" = "^([0-9]{1,5}|\\$Latest|\\$Default)$", "x-expects" = "a number, $Latest or $Default"))]
        pub version: Option<String>,
    }
}

properties! {
    pub struct MetadataOptions {
        /// Defaults to `required`, which is IMDSv2.
        pub http_tokens: Option<HttpTokens>,
        /// As in EC2.
        pub http_endpoint: Option<Switch>,
        /// Containers need 2.
        #[schemars(range(min = 1, max = 64))]
        pub http_put_response_hop_limit: Option<u32>,
        /// As in EC2.
        pub http_protocol_ipv6: Option<Switch>,
        /// Lets the guest read the instance's tags. A `MountPoint` turns it on.
        pub instance_metadata_tags: Option<Switch>,
    }
}

properties! {
    pub struct CreditSpecification {
        /// As in EC2.
        #[serde(rename = "CPUCredits")]
        pub cpu_credits: Option<CpuCredits>,
    }
}
