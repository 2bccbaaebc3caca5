//! EC2's actions. Each checks its whole request before it changes anything.

mod addresses;
mod console;
mod describe;
mod encryption;
mod fleets;
mod images;
mod instances;
mod interfaces;
mod launches;
mod query;
mod roots;
mod settings;
mod tags;
mod templates;
mod volumes;
mod vpcs;

pub(crate) use tags::{Tag, TagSpecification, checked_tags, tags_by_type};
pub(crate) use vpcs::DEFAULT_GROUP;

use crate::wire::{Outcome, Request, Xml};
use crate::{ApiError, Simulator};

impl Simulator {
    pub(crate) fn serve_ec2(&mut self, request: &Request) -> Outcome<Xml> {
        match request.action.as_str() {
            "RunInstances" => self.run_instances(request),
            "RequestSpotInstances" => self.request_spot_instances(request),
            "CancelSpotInstanceRequests" => self.cancel_spot_instance_requests(request.input()?),
            "CreateFleet" => self.create_fleet(request),
            "TerminateInstances" => self.terminate_instances(request.input()?),
            "StopInstances" => self.stop_instances(request.input()?),
            "StartInstances" => self.start_instances(request.input()?),
            "ModifyInstanceAttribute" => self.modify_instance_attribute(request),
            "MonitorInstances" => self.set_monitoring(request.input()?, true),
            "UnmonitorInstances" => self.set_monitoring(request.input()?, false),
            "ModifyInstanceMetadataOptions" => self.modify_metadata_options(request.input()?),
            "ModifyInstanceCreditSpecification" => self.modify_credit_specification(request.input()?),
            "AssociateIamInstanceProfile" => self.associate_profile(request.input()?),
            "ReplaceIamInstanceProfileAssociation" => self.replace_profile(request.input()?),
            "DisassociateIamInstanceProfile" => self.disassociate_profile(request.input()?),
            "DescribeIamInstanceProfileAssociations" => self.describe_profile_associations(request.input()?),
            "CreateTags" => self.create_tags(request.input()?),
            "DeleteTags" => self.delete_tags(request.input()?),
            "CreateLaunchTemplate" => self.create_launch_template(request),
            "CreateLaunchTemplateVersion" => self.create_launch_template_version(request),
            "DeleteLaunchTemplate" => self.delete_launch_template(request.input()?),
            "CreateVolume" => self.create_volume(request),
            "DeleteVolume" => self.delete_volume(request.input()?),
            "AttachVolume" => self.attach_volume(request.input()?),
            "DetachVolume" => self.detach_volume(request.input()?),
            "ModifyVolume" => self.modify_volume(request.input()?),
            "CreateSnapshot" => self.create_snapshot(request.input()?),
            "CreateSnapshots" => self.create_snapshots(request.input()?),
            "DescribeVolumeAttribute" | "DescribeSnapshotAttribute" => {
                self.describe_product_codes(request.input()?)
            }
            "DeleteSnapshot" => self.delete_snapshot(request.input()?),
            "RegisterImage" => self.register_image(request.input()?),
            "CreateImage" => self.create_image(request.input()?),
            "DeregisterImage" => self.deregister_image(request.input()?),
            "CreateReplaceRootVolumeTask" => self.create_root_task(request),
            "CreateNetworkInterface" => self.create_network_interface(request),
            "DeleteNetworkInterface" => self.delete_network_interface(request.input()?),
            "AttachNetworkInterface" => self.attach_network_interface(request.input()?),
            "DetachNetworkInterface" => self.detach_network_interface(request.input()?),
            "ModifyNetworkInterfaceAttribute" => self.modify_network_interface_attribute(request),
            "CreateVpc" => self.create_vpc(request.input()?),
            "DeleteVpc" => self.delete_vpc(request.input()?),
            "CreateSubnet" => self.create_subnet(request.input()?),
            "ModifySubnetAttribute" => self.modify_subnet_attribute(request.input()?),
            "DeleteSubnet" => self.delete_subnet(request.input()?),
            "CreateSecurityGroup" => self.create_security_group(request.input()?),
            "DeleteSecurityGroup" => self.delete_security_group(request.input()?),
            "AllocateAddress" => self.allocate_address(request.input()?),
            "ReleaseAddress" => self.release_address(request.input()?),
            "AssociateAddress" => self.associate_address(request.input()?),
            "DisassociateAddress" => self.disassociate_address(request.input()?),
            "ModifyEbsDefaultKmsKeyId" => self.modify_ebs_default_key(request.input()?),
            "GetEbsDefaultKmsKeyId" => self.get_ebs_default_key(),

            "GetConsoleOutput" => self.get_console_output(request.input()?),
            "DescribeInstances" => self.describe_instances(request),
            "DescribeInstanceStatus" => self.describe_instance_status(request),
            "DescribeInstanceAttribute" => self.describe_instance_attribute(request.input()?),
            "DescribeInstanceCreditSpecifications" => self.describe_credit_specifications(request),
            "DescribeSpotInstanceRequests" => self.describe::<crate::SpotRequest>(request),
            "DescribeTags" => self.describe_tags(request),
            "DescribeLaunchTemplates" => self.describe_launch_templates(request),
            "DescribeLaunchTemplateVersions" => self.describe_launch_template_versions(request.input()?),
            "DescribeVolumes" => self.describe::<crate::Volume>(request),
            "DescribeVolumesModifications" => self.describe_volumes_modifications(request),
            "DescribeSnapshots" => self.describe_snapshots(request),
            "DescribeImages" => self.describe_images(request),
            "DescribeReplaceRootVolumeTasks" => self.describe::<crate::RootTask>(request),
            "DescribeNetworkInterfaces" => self.describe::<crate::NetworkInterface>(request),
            "DescribeAddresses" => self.describe::<crate::Address>(request),
            "DescribeSubnets" => self.describe::<crate::Subnet>(request),
            "DescribeSecurityGroups" => self.describe_security_groups(request),
            "DescribeVpcs" => self.describe::<crate::Vpc>(request),
            "DescribeAvailabilityZones" => self.describe_availability_zones(request),
            "DescribeInstanceTypes" => self.describe_instance_types(request),
            "DescribeInstanceTypeOfferings" => self.describe_instance_type_offerings(request),
            "GetInstanceTypesFromInstanceRequirements" => self.get_instance_types_from_requirements(request),
            "DescribeSpotPriceHistory" => self.describe_spot_price_history(request),
            "DescribeReservedInstances" => self.describe::<crate::ReservedInstances>(request),
            action => Err(ApiError::not_modelled(format_args!("the EC2 action {action}"))),
        }
    }
}

/// The attribute calls change one attribute at a time.
fn check_one_attribute(request: &Request) -> Outcome<()> {
    match request.form.children.len() {
        0 | 1 => Err(ApiError::combination("No attributes specified.")),
        2 => Ok(()),
        _ => Err(ApiError::combination("Fields for multiple attribute types specified")),
    }
}

/// A value in the wrapper that the attribute calls put around it.
#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Attribute<T> {
    value: T,
}
