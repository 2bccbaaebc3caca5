//! Snake case, or the name that `aws_spot_instance_request` or `aws_volume_attachment` has for the same thing.

use heck::ToSnakeCase;
use spotkeeper_core::ids::Kind;

use crate::property::in_words;

/// Of a property at the top level.
pub fn variable(kind: Kind, name: &str) -> String {
    match name {
        "ImageId" => "ami".into(),
        "InterruptionBehavior" => "instance_interruption_behavior".into(),
        "PlacementGroupName" => "placement_group".into(),
        "PrivateIpAddress" => "private_ip".into(),
        "RootVolume" => "root_block_device".into(),
        "SecurityGroupIds" => "vpc_security_group_ids".into(),
        "Type" if kind == Kind::SpotRequest => "spot_type".into(),
        "UserData" => "user_data_base64".into(),
        "Volumes" => "ebs_block_device".into(),
        _ => member(name),
    }
}

/// Of a property in a block.
pub fn member(name: &str) -> String {
    if name == "Device" { "device_name".into() } else { in_words(name).to_snake_case() }
}

pub fn outputs(kind: Kind, attribute: &str) -> Vec<String> {
    match attribute {
        // Unlike an instance's, these can change, and are unknown in a plan that updates the stack. Under the usual
        // names, a volume would be placed by them, and Terraform would replace it.
        "AvailabilityZone" | "SubnetId" => vec![format!("current_{}", attribute.to_snake_case())],
        "ImageId" => vec!["ami".into()],
        "InstanceId" if kind == Kind::SpotRequest => vec!["instance_id".into(), "spot_instance_id".into()],
        "NetworkInterfaceId" => vec!["primary_network_interface_id".into()],
        "PrivateDnsName" => vec!["private_dns".into()],
        "PublicDnsName" => vec!["public_dns".into()],
        _ => vec![attribute.to_snake_case()],
    }
}
