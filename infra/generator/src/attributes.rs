//! What each attribute means. A template gets them all as text.

use spotkeeper_core::control::view::attribute_names;
use spotkeeper_core::ids::Kind;

#[derive(Clone, Copy)]
pub enum Form {
    Text,
    Number,
    /// Joined by commas.
    List,
}

/// Each with its name and description.
///
/// # Panics
/// If an attribute is not described here.
pub fn attributes(kind: Kind) -> Vec<(&'static str, Form, &'static str)> {
    let described = |name| {
        let (form, description) = match name {
            "AvailabilityZone" => {
                (Form::Text, "The zone that it is in now. Place no volume by it, since it can change.")
            }
            "ConnectionHost" => (Form::Text, "The public address, or else the private one."),
            "ImageId" => (Form::Text, "The image that its instance was launched from."),
            "InstanceId" => (Form::Text, "Its instance, which changes with each replacement."),
            "InstanceType" => (Form::Text, "The type of its instance."),
            "Ipv6Addresses" => (Form::List, "The IPv6 addresses of its primary interface."),
            "Lifecycle" => (Form::Text, "`spot` or `on-demand`."),
            "NetworkInterfaceId" => (Form::Text, "Its primary interface."),
            "OnDemandCount" => (Form::Number, "Its members that run On-Demand."),
            "ParameterPath" => (Form::Text, "The prefix of the SSM parameters that follow its attributes."),
            "PrivateDnsName" => (Form::Text, "Its private DNS name."),
            "PrivateIp" => (Form::Text, "Its private address."),
            "PublicDnsName" => (Form::Text, "Its public DNS name, if it has one."),
            "PublicIp" => (Form::Text, "Its public address, if it has one."),
            "RootVolumeId" => (Form::Text, "Its root volume."),
            "SpotBidStatus" => (Form::Text, "The status code of EC2's Spot request."),
            "SpotCount" => (Form::Number, "Its members that run on Spot."),
            "SpotRequestId" => (Form::Text, "The id of EC2's Spot request."),
            "SpotRequestState" => (Form::Text, "The state of EC2's Spot request."),
            "State" => (Form::Text, "Its state, as `spotkeeper status` shows it."),
            "SubnetId" => (Form::Text, "The subnet that it is in now."),
            "Target" => (Form::Number, "The capacity that it keeps."),
            "VolumeIds" => (Form::List, "Its data volumes."),
            _ => panic!("the attribute {name} needs a description"),
        };
        (name, form, description)
    };
    attribute_names(kind).into_iter().map(described).collect()
}
