//! A second opinion on the simulator: moto, written by others, must answer plain calls in the same way.
//!
//! moto has no client tokens, Spot states or delays, so those are left to the simulator's own tests.

mod pair;
mod server;

use anyhow::Result;
use pair::Pair;
use spotkeeper_simulator::Service::{Ec2, Elbv2};

const ERROR: &str = "Error/Code";

fn tagged(resource_type: &str) -> String {
    format!(
        "TagSpecification.1.ResourceType={resource_type} TagSpecification.1.Tag.1.Key=team TagSpecification.1.Tag.1.Value=a"
    )
}

#[tokio::test]
async fn plain_calls_get_the_same_answers_from_moto() -> Result<()> {
    let mut pair = Pair::start().await?;
    account(&mut pair).await?;
    launch(&mut pair).await?;
    tags(&mut pair).await?;
    volumes(&mut pair).await?;
    addresses(&mut pair).await?;
    balancers(&mut pair).await?;
    termination(&mut pair).await?;
    fleets(&mut pair).await?;
    println!("compared {} fields", pair.compared);
    assert!(pair.differences.is_empty(), "{}", pair.differences.join("\n"));
    Ok(())
}

async fn account(pair: &mut Pair) -> Result<()> {
    pair.check(Ec2, "DescribeVpcs", "vpcId>vpc cidrBlock isDefault state").await?;
    for (zone, name) in [("us-east-1a", "subnet"), ("us-east-1b", "other_subnet")] {
        let call = format!("DescribeSubnets Filter.1.Name=availability-zone Filter.1.Value.1={zone}");
        let fields = format!(
            "subnetId>{name} vpcId availabilityZone cidrBlock defaultForAz mapPublicIpOnLaunch availableIpAddressCount"
        );
        pair.check(Ec2, &call, &fields).await?;
    }
    pair.check(Ec2, "DescribeSecurityGroups GroupName.1=default", "groupId>group groupName vpcId").await?;
    let images = "DescribeImages Owner.1=amazon Filter.1.Name=name Filter.1.Value.1=al2023-ami-2023*-x86_64";
    pair.check(Ec2, images, "imageId>image").await?;
    pair.check(
        Ec2,
        "DescribeImages ImageId.1=$image",
        "architecture imageState virtualizationType rootDeviceType",
    )
    .await?;

    let facts = "defaultVCpus sizeInMiB supportedArchitectures/item hypervisor instanceStorageSupported \
        burstablePerformanceSupported maximumNetworkInterfaces ipv4AddressesPerInterface";
    // The figures come from moto, so a sample shows that they are rendered as it renders them.
    let virtual_types =
        spotkeeper_simulator::instance_types().iter().filter(|it| it.is_nitro() && !it.is_bare_metal());
    for kind in virtual_types.step_by(25) {
        let disks = if kind.instance_store_gb.is_some() { "totalSizeInGB" } else { "" };
        let gpus = if kind.gpus > 0 { "gpus/item/count" } else { "" };
        let call = format!("DescribeInstanceTypes InstanceType.1={}", kind.name);
        pair.check(Ec2, &call, &format!("{facts} {disks} {gpus}")).await?;
    }
    Ok(())
}

async fn launch(pair: &mut Pair) -> Result<()> {
    let call = format!(
        "RunInstances MinCount=1 MaxCount=1 ImageId=$image InstanceType=m5.large SubnetId=$subnet \
         SecurityGroupId.1=$group PrivateIpAddress=172.31.0.50 UserData=aGk= EbsOptimized=true \
         MetadataOptions.HttpTokens=required MetadataOptions.HttpPutResponseHopLimit=3 {}",
        tagged("instance")
    );
    pair.check(Ec2, &call, "instanceId>instance instanceState/name instanceState/code ownerId").await?;
    let fields = "instanceId imageId instanceType instanceState/name instanceState/code placement/availabilityZone \
        placement/tenancy subnetId vpcId privateIpAddress privateDnsName sourceDestCheck ebsOptimized architecture \
        rootDeviceType monitoring/state httpTokens httpPutResponseHopLimit groupId groupName key value ebs/deleteOnTermination \
        ebs/volumeId>root networkInterfaceId>primary attachment/deviceIndex attachment/status ipAddress>public_ip";
    pair.check(Ec2, "DescribeInstances InstanceId.1=$instance", fields).await?;
    pair.check(Ec2, "DescribeInstanceAttribute InstanceId=$instance Attribute=userData", "userData/value")
        .await?;
    pair.check(
        Ec2,
        "DescribeInstanceStatus",
        "instanceId instanceStatus/status systemStatus/status details/item/status",
    )
    .await?;
    pair.check(Ec2, "ModifyInstanceAttribute InstanceId=$instance SourceDestCheck.Value=false", "").await?;
    pair.check(Ec2, "DescribeInstanceAttribute InstanceId=$instance Attribute=sourceDestCheck", "value")
        .await?;
    pair.check(Ec2, "DescribeInstances InstanceId.1=i-0123456789abcdef0", ERROR).await
}

async fn tags(pair: &mut Pair) -> Result<()> {
    pair.check(
        Ec2,
        "CreateTags ResourceId.1=$instance ResourceId.2=$root Tag.1.Key=owner Tag.1.Value=bea",
        "",
    )
    .await?;
    pair.check(Ec2, "DescribeInstances Filter.1.Name=tag:owner Filter.1.Value.1=b*", "instanceId key value")
        .await?;
    pair.check(Ec2, "DeleteTags ResourceId.1=$instance Tag.1.Key=team Tag.2.Key=owner Tag.2.Value=other", "")
        .await?;
    pair.check(
        Ec2,
        "DescribeTags Filter.1.Name=key Filter.1.Value.1=owner Filter.1.Value.2=team",
        "resourceId resourceType key value",
    )
    .await?;
    let too_many: String =
        (1..=51).map(|number| format!(" Tag.{number}.Key=k{number} Tag.{number}.Value=v")).collect();
    pair.check(Ec2, &format!("CreateTags ResourceId.1=$instance{too_many}"), ERROR).await
}

async fn volumes(pair: &mut Pair) -> Result<()> {
    let create = format!(
        "CreateVolume AvailabilityZone=us-east-1a Size=10 VolumeType=gp3 Encrypted=true {}",
        tagged("volume")
    );
    pair.check(Ec2, &create, "volumeId>volume size volumeType iops encrypted availabilityZone key value")
        .await?;
    let (describe, at) =
        ("DescribeVolumes VolumeId.1=$volume", "VolumeId=$volume InstanceId=$instance Device=/dev/sdf");
    pair.check(Ec2, &format!("AttachVolume {at}"), "volumeId instanceId device status").await?;
    pair.check(Ec2, describe, "status instanceId device attachmentSet/item/status").await?;
    pair.check(Ec2, "DeleteVolume VolumeId=$volume", ERROR).await?;
    pair.check(Ec2, "ModifyVolume VolumeId=$volume Size=20", "originalSize targetSize").await?;
    pair.check(Ec2, &format!("DetachVolume {at}"), "volumeId instanceId device status").await?;
    pair.check(Ec2, describe, "status size").await?;

    let snapshot = format!("CreateSnapshot VolumeId=$volume Description=copy {}", tagged("snapshot"));
    pair.check(Ec2, &snapshot, "snapshotId>snapshot volumeId volumeSize description key").await?;
    pair.check(Ec2, "DescribeSnapshots SnapshotId.1=$snapshot", "status progress ownerId encrypted").await?;
    pair.check(
        Ec2,
        "CreateVolume AvailabilityZone=us-east-1b SnapshotId=$snapshot",
        "size snapshotId encrypted volumeType",
    )
    .await?;
    pair.check(Ec2, "DeleteSnapshot SnapshotId=$snapshot", "").await?;
    pair.check(Ec2, "DescribeSnapshots SnapshotId.1=$snapshot", ERROR).await?;
    pair.check(Ec2, "DeleteVolume VolumeId=$volume", "").await?;
    pair.check(Ec2, describe, ERROR).await
}

async fn addresses(pair: &mut Pair) -> Result<()> {
    let create = format!(
        "CreateNetworkInterface SubnetId=$subnet PrivateIpAddress=172.31.0.60 {}",
        tagged("network-interface")
    );
    pair.check(
        Ec2,
        &create,
        "networkInterfaceId>interface subnetId privateIpAddress availabilityZone groupId key",
    )
    .await?;
    pair.check(Ec2, "AllocateAddress Domain=vpc", "allocationId>address publicIp>elastic_ip domain").await?;
    pair.check(
        Ec2,
        "AssociateAddress AllocationId=$address NetworkInterfaceId=$interface",
        "associationId>association",
    )
    .await?;
    pair.check(Ec2, "DescribeAddresses AllocationId.1=$address", "publicIp associationId networkInterfaceId")
        .await?;
    pair.check(
        Ec2,
        "DescribeNetworkInterfaces NetworkInterfaceId.1=$interface",
        "status association/publicIp",
    )
    .await?;
    pair.check(
        Ec2,
        "AssociateAddress AllocationId=$address NetworkInterfaceId=$primary AllowReassociation=false",
        ERROR,
    )
    .await?;
    pair.check(Ec2, "DisassociateAddress AssociationId=$association", "").await?;
    pair.check(Ec2, "ReleaseAddress AllocationId=$address", "").await?;
    pair.check(Ec2, "DescribeAddresses AllocationId.1=$address", ERROR).await?;
    pair.check(Ec2, "DeleteNetworkInterface NetworkInterfaceId=$interface", "").await?;
    pair.check(Ec2, "DescribeNetworkInterfaces NetworkInterfaceId.1=$interface", ERROR).await
}

async fn balancers(pair: &mut Pair) -> Result<()> {
    let create = "CreateTargetGroup Name=web Protocol=HTTP Port=80 VpcId=$vpc Tags.member.1.Key=team Tags.member.1.Value=a";
    pair.check(Elbv2, create, "TargetGroupArn>targets TargetGroupName Protocol Port VpcId TargetType")
        .await?;
    let create = "CreateLoadBalancer Name=web Subnets.member.1=$subnet Subnets.member.2=$other_subnet";
    pair.check(Elbv2, create, "LoadBalancerArn>balancer LoadBalancerName Type VpcId").await?;
    let listen = "CreateListener LoadBalancerArn=$balancer Protocol=HTTP Port=80 DefaultActions.member.1.Type=forward \
        DefaultActions.member.1.TargetGroupArn=$targets";
    pair.check(Elbv2, listen, "LoadBalancerArn Port Protocol").await?;
    pair.check(Elbv2, "DescribeTargetGroups TargetGroupArns.member.1=$targets", "LoadBalancerArns/member")
        .await?;
    pair.check(Elbv2, "DescribeTags ResourceArns.member.1=$targets", "ResourceArn Key Value").await?;
    let target = "TargetGroupArn=$targets Targets.member.1.Id=$instance";
    pair.check(Elbv2, &format!("RegisterTargets {target}"), "").await?;
    pair.check(Elbv2, "DescribeTargetHealth TargetGroupArn=$targets", "Id Port State").await?;
    pair.check(Elbv2, "DeleteTargetGroup TargetGroupArn=$targets", ERROR).await?;
    pair.check(Elbv2, "DescribeTargetGroups Names.member.1=absent", ERROR).await
}

async fn termination(pair: &mut Pair) -> Result<()> {
    for action in ["StopInstances", "StartInstances", "TerminateInstances"] {
        let fields = "instanceId previousState/name previousState/code currentState/name currentState/code";
        pair.check(Ec2, &format!("{action} InstanceId.1=$instance"), fields).await?;
    }
    pair.check(Ec2, "DescribeInstances InstanceId.1=$instance", "instanceState/name stateReason/code")
        .await?;
    pair.check(Ec2, "DescribeVolumes VolumeId.1=$root", ERROR).await
}

async fn fleets(pair: &mut Pair) -> Result<()> {
    let create = "CreateLaunchTemplate LaunchTemplateName=web LaunchTemplateData.ImageId=$image \
        LaunchTemplateData.BlockDeviceMapping.1.DeviceName=/dev/sdf LaunchTemplateData.BlockDeviceMapping.1.Ebs.VolumeSize=5";
    pair.check(
        Ec2,
        create,
        "launchTemplateId>template launchTemplateName defaultVersionNumber latestVersionNumber",
    )
    .await?;
    pair.check(Ec2, create, ERROR).await?;
    pair.check(
        Ec2,
        "DescribeLaunchTemplateVersions LaunchTemplateId=$template",
        "versionNumber imageId deviceName volumeSize",
    )
    .await?;
    let config = "LaunchTemplateConfigs.1";
    let fleet = format!(
        "CreateFleet Type=instant TargetCapacitySpecification.TotalTargetCapacity=1 \
         TargetCapacitySpecification.DefaultTargetCapacityType=spot SpotOptions.AllocationStrategy=lowest-price \
         {config}.LaunchTemplateSpecification.LaunchTemplateId=$template {config}.LaunchTemplateSpecification.Version=1 \
         {config}.Overrides.1.InstanceType=c5.large {config}.Overrides.1.SubnetId=$other_subnet"
    );
    pair.check(Ec2, &fleet, "fleetId>fleet instanceIds/item>member instanceType lifecycle").await?;
    pair.check(
        Ec2,
        "DescribeInstances InstanceId.1=$member",
        "instanceType instanceLifecycle subnetId imageId",
    )
    .await?;
    pair.check(Ec2, "DeleteLaunchTemplate LaunchTemplateId=$template", "launchTemplateName").await
}
