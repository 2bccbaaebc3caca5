"""Makes a stack's EC2 and load balancer resources in the simulator, through the calls that CloudFormation uses.

No traffic flows there, so gateways, routes and security group rules get an id and do nothing.
"""

import json
import os
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.request import Request, urlopen

from ministack.services.cloudformation import provisioners, stacks

Properties = dict[str, Any]
Created = tuple[str, Properties]

PATIENCE_SECONDS = 30
# What CloudFormation waits out when it deletes something whose last user is still going.
IN_USE = ("DependencyViolation", "InvalidIPAddress.InUse", "ResourceInUse")
INERT = {
    "EgressOnlyInternetGateway": "eigw",
    "FlowLog": "fl",
    "InternetGateway": "igw",
    "NatGateway": "nat",
    "NetworkAcl": "acl",
    "NetworkAclEntry": "aclentry",
    "Route": "route",
    "RouteTable": "rtb",
    "SecurityGroupEgress": "sgr",
    "SecurityGroupIngress": "sgr",
    "SubnetNetworkAclAssociation": "aclassoc",
    "SubnetRouteTableAssociation": "rtbassoc",
    "VPCEndpoint": "vpce",
    "VPCGatewayAttachment": "igwattach",
}


@cache
def client(service: str) -> Any:
    import boto3  # It takes a second to load, and most stacks need none of it.

    return boto3.Session().client(service)


def typed(value: Any, shape: Any) -> Any:
    """A template may give a number or a boolean as text, and the reverse."""
    if shape.type_name == "structure":
        return {k: typed(v, shape.members[k]) if k in shape.members else v for k, v in value.items()}
    if shape.type_name == "list":
        return [typed(item, shape.member) for item in value]
    if shape.type_name == "boolean":
        return str(value).lower() == "true"
    return {"integer": int, "long": int, "string": str}.get(shape.type_name, lambda it: it)(value)


def call(service: str, action: str, **parameters: Any) -> Any:
    shape = client(service).meta.service_model.operation_model(action).input_shape
    return client(service)._make_api_call(action, typed(parameters, shape))


def only(properties: Properties, names: str) -> Properties:
    return {name: properties[name] for name in names.split() if name in properties}


def wait_for(what: str, is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}")
        time.sleep(0.2)


def create_vpc(properties: Properties, _name: str) -> Created:
    vpc = call("ec2", "CreateVpc", **only(properties, "CidrBlock"))["Vpc"]
    [group] = call("ec2", "DescribeSecurityGroups", Filters=[{"Name": "vpc-id", "Values": [vpc["VpcId"]]}])[
        "SecurityGroups"
    ]
    return vpc["VpcId"], only(vpc, "VpcId CidrBlock") | {"DefaultSecurityGroup": group["GroupId"]}


def create_subnet(properties: Properties, _name: str) -> Created:
    subnet = call("ec2", "CreateSubnet", **only(properties, "VpcId CidrBlock AvailabilityZone"))["Subnet"]
    attributes = only(subnet, "SubnetId VpcId CidrBlock AvailabilityZone AvailabilityZoneId")
    return subnet["SubnetId"], attributes | update_subnet(subnet["SubnetId"], properties)


def update_subnet(subnet: str, properties: Properties) -> Properties:
    is_public = {"Value": properties.get("MapPublicIpOnLaunch", False)}
    call("ec2", "ModifySubnetAttribute", SubnetId=subnet, MapPublicIpOnLaunch=is_public)
    return {}


def create_group(properties: Properties, name: str) -> Created:
    given = {"GroupName": name, "Description": properties["GroupDescription"]}
    group = call("ec2", "CreateSecurityGroup", **given | only(properties, "GroupName VpcId"))["GroupId"]
    [found] = call("ec2", "DescribeSecurityGroups", GroupIds=[group])["SecurityGroups"]
    return group if "VpcId" in properties else found["GroupName"], only(found, "GroupId VpcId")


def delete_group(group: str, properties: Properties) -> None:
    """With no VpcId, a group's physical id is its name."""
    if "VpcId" not in properties:
        group = call("ec2", "DescribeSecurityGroups", GroupNames=[group])["SecurityGroups"][0]["GroupId"]
    call("ec2", "DeleteSecurityGroup", GroupId=group)


def wait_for_volume(volume: str, *states: str) -> None:
    def is_ready() -> bool:
        [found] = call("ec2", "DescribeVolumes", VolumeIds=[volume])["Volumes"]
        return any(it["State"] in states for it in found.get("Attachments") or [found])

    wait_for(volume, is_ready)


def create_volume(properties: Properties, _name: str) -> Created:
    names = "AvailabilityZone Size SnapshotId VolumeType Iops Throughput Encrypted KmsKeyId"
    volume = call("ec2", "CreateVolume", **only(properties, names))["VolumeId"]
    wait_for_volume(volume, "available")
    return volume, {"VolumeId": volume}


def update_volume(volume: str, properties: Properties) -> Properties:
    call("ec2", "ModifyVolume", VolumeId=volume, **only(properties, "Size VolumeType Iops Throughput"))
    return {}


def attach_volume(properties: Properties, _name: str) -> Created:
    call("ec2", "AttachVolume", **only(properties, "VolumeId InstanceId Device"))
    wait_for_volume(properties["VolumeId"], "attached")
    return f"{properties['VolumeId']}|{properties['InstanceId']}", {}


def detach_volume(_attachment: str, properties: Properties) -> None:
    call("ec2", "DetachVolume", **only(properties, "VolumeId InstanceId"))
    wait_for_volume(properties["VolumeId"], "available")


def create_address(properties: Properties, _name: str) -> Created:
    address = call("ec2", "AllocateAddress", Domain="vpc")
    if "InstanceId" in properties:
        call("ec2", "AssociateAddress", **only(address | properties, "AllocationId InstanceId"))
    return address["PublicIp"], only(address, "AllocationId PublicIp")


def delete_address(public_ip: str, _properties: Properties) -> None:
    filters = [{"Name": "public-ip", "Values": [public_ip]}]
    for address in call("ec2", "DescribeAddresses", Filters=filters)["Addresses"]:
        if "AssociationId" in address:
            call("ec2", "DisassociateAddress", **only(address, "AssociationId"))
        call("ec2", "ReleaseAddress", **only(address, "AllocationId"))


def create_template(properties: Properties, name: str) -> Created:
    given = {"LaunchTemplateName": name} | only(properties, "LaunchTemplateName LaunchTemplateData")
    template = call("ec2", "CreateLaunchTemplate", **given)["LaunchTemplate"]["LaunchTemplateId"]
    return template, {"LaunchTemplateId": template, "LatestVersionNumber": "1", "DefaultVersionNumber": "1"}


def update_template(template: str, properties: Properties) -> Properties:
    data = only(properties, "LaunchTemplateData")
    version = call("ec2", "CreateLaunchTemplateVersion", LaunchTemplateId=template, **data)
    return {"LatestVersionNumber": str(version["LaunchTemplateVersion"]["VersionNumber"])}


def instance_in(instance: str, state: str) -> Any:
    def described() -> Any:
        return call("ec2", "DescribeInstances", InstanceIds=[instance])["Reservations"][0]["Instances"][0]

    wait_for(instance, lambda: described()["State"]["Name"] == state)
    return described()


def create_instance(properties: Properties, _name: str) -> Created:
    names = "ImageId InstanceType KeyName SubnetId SecurityGroupIds BlockDeviceMappings LaunchTemplate"
    given = only(properties, f"{names} PrivateIpAddress DisableApiTermination MetadataOptions")
    given["Placement"] = only(properties, "AvailabilityZone Tenancy")
    if "IamInstanceProfile" in properties:
        given["IamInstanceProfile"] = {"Name": properties["IamInstanceProfile"]}
    [launched] = call("ec2", "RunInstances", MinCount=1, MaxCount=1, **given)["Instances"]
    found = instance_in(launched["InstanceId"], "running")
    addresses = {"PrivateIp": found["PrivateIpAddress"], "PublicIp": found.get("PublicIpAddress", "")}
    names = "InstanceId VpcId PrivateDnsName PublicDnsName AvailabilityZone"
    return found["InstanceId"], only(found | found["Placement"], names) | addresses


def delete_instance(instance: str, _properties: Properties) -> None:
    call("ec2", "TerminateInstances", InstanceIds=[instance])
    instance_in(instance, "terminated")


def create_target_group(properties: Properties, name: str) -> Created:
    given = {"Name": name} | only(properties, "Name Protocol Port VpcId TargetType")
    [group] = call("elbv2", "CreateTargetGroup", **given)["TargetGroups"]
    arn = group["TargetGroupArn"]
    return arn, only(group, "TargetGroupArn TargetGroupName") | {"TargetGroupFullName": arn.split(":")[-1]}


def create_balancer(properties: Properties, name: str) -> Created:
    given = {"Name": name, "Subnets": [it["SubnetId"] for it in properties.get("SubnetMappings", [])]}
    [made] = call("elbv2", "CreateLoadBalancer", **given | only(properties, "Name Subnets Type Scheme"))[
        "LoadBalancers"
    ]
    arn = made["LoadBalancerArn"]
    more = {"LoadBalancerFullName": arn.split("/", 1)[1], "CanonicalHostedZoneID": "Z35SXDOTRQ7X7K"}
    return arn, only(made, "LoadBalancerArn LoadBalancerName DNSName") | more


def create_listener(properties: Properties, _name: str) -> Created:
    given = only(properties, "LoadBalancerArn Protocol Port DefaultActions")
    arn = call("elbv2", "CreateListener", **given)["Listeners"][0]["ListenerArn"]
    return arn, {"ListenerArn": arn}


def create_rule(properties: Properties, _name: str) -> Created:
    given = only(properties, "ListenerArn Priority Conditions Actions")
    arn = call("elbv2", "CreateRule", **given)["Rules"][0]["RuleArn"]
    return arn, {"RuleArn": arn}


def create_classic_balancer(properties: Properties, name: str) -> Created:
    listeners = [only(it, "Protocol LoadBalancerPort InstancePort") for it in properties["Listeners"]]
    name = properties.get("LoadBalancerName", name)
    given = {"LoadBalancerName": name, "Listeners": listeners} | only(properties, "Subnets")
    return name, only(call("elb", "CreateLoadBalancer", **given), "DNSName")


def tag_in_ec2(resource: str, tags: dict[str, str], removed: list[str]) -> None:
    if removed:
        call("ec2", "DeleteTags", Resources=[resource], Tags=[{"Key": key} for key in removed])
    control = json.dumps({"ServiceTags": {"id": resource, "tags": tags}}).encode()
    address = os.environ["AWS_ENDPOINT_URL_EC2"] + "/_sandbox/control"
    urlopen(Request(address, control, {"Content-Type": "application/json"})).close()


def own(tags: dict[str, str]) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items() if not key.startswith("aws:")]


def tag_in_elbv2(arn: str, tags: dict[str, str], removed: list[str]) -> None:
    if removed:
        call("elbv2", "RemoveTags", ResourceArns=[arn], TagKeys=removed)
    if own(tags):
        call("elbv2", "AddTags", ResourceArns=[arn], Tags=own(tags))


def tag_in_elb(name: str, tags: dict[str, str], _removed: list[str]) -> None:
    if own(tags):
        call("elb", "AddTags", LoadBalancerNames=[name], Tags=own(tags))


def deleted_by(service: str, action: str, parameter: str) -> Callable[[str, Properties], None]:
    return lambda physical_id, _properties: call(service, action, **{parameter: physical_id})


@dataclass
class Provisioner:
    """One type of resource. A change to a property that is in neither list changes nothing that is modelled."""

    make: Callable[[Properties, str], Created]
    remove: Callable[[str, Properties], None]
    replaced_by: str = ""
    tag: Callable[[str, dict[str, str], list[str]], None] | None = None
    changed_by: str = ""
    change: Callable[[str, Properties], Properties] = lambda _id, _properties: {}
    # The attribute that has the id to tag, if the physical id is not it.
    tagged_as: str = ""
    # Its replacement would clash with it, so it goes first.
    is_exclusive: bool = False
    attributes: dict[str, Properties] = field(default_factory=dict)

    def set_tags(self, physical_id: str, old: Properties, new: Properties) -> None:
        before, after = (provisioners._tag_map(it.get("Tags")) for it in (old, new))
        if self.tag and before != after:
            tagged = self.attributes[physical_id].get(self.tagged_as, physical_id)
            self.tag(tagged, after, [key for key in before if key not in after])

    def create(self, logical_id: str, properties: Properties, stack: str) -> Created:
        stem = re.sub("[^A-Za-z0-9]", "", stack + logical_id)[:20]
        physical_id, attributes = self.make(properties, f"{stem}-{secrets.token_hex(5)}")
        self.attributes[physical_id] = attributes
        self.set_tags(physical_id, {}, properties)
        return physical_id, attributes

    def update(
        self, physical_id: str, old: Properties, new: Properties, stack: str, logical_id: str
    ) -> Created:
        if only(old, self.replaced_by) != only(new, self.replaced_by):
            if self.is_exclusive:
                self.delete(physical_id, old)
            return self.create(logical_id, new, stack)
        if only(old, self.changed_by) != only(new, self.changed_by):
            self.attributes[physical_id] = self.attributes[physical_id] | self.change(physical_id, new)
        self.set_tags(physical_id, old, new)
        return physical_id, self.attributes[physical_id]

    def delete(self, physical_id: str, properties: Properties) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self.remove(physical_id, properties)
            except client("ec2").exceptions.ClientError as error:
                code = error.response["Error"]["Code"]
                if "NotFound" in code:
                    return None
                if code not in IN_USE or time.monotonic() > deadline:
                    raise
            time.sleep(0.5)


def inert(kind: str, prefix: str) -> Provisioner:
    def make(_properties: Properties, _name: str) -> Created:
        physical_id = f"{prefix}-0{secrets.token_hex(8)}"
        return physical_id, {"Id": physical_id, f"{kind}Id": physical_id}

    return Provisioner(make, lambda _id, _properties: None)


PROVISIONERS = {f"AWS::EC2::{kind}": inert(kind, prefix) for kind, prefix in INERT.items()} | {
    "AWS::EC2::VPC": Provisioner(
        create_vpc, deleted_by("ec2", "DeleteVpc", "VpcId"), "CidrBlock", tag_in_ec2
    ),
    "AWS::EC2::Subnet": Provisioner(
        create_subnet,
        deleted_by("ec2", "DeleteSubnet", "SubnetId"),
        "VpcId CidrBlock AvailabilityZone",
        tag_in_ec2,
        "MapPublicIpOnLaunch",
        update_subnet,
    ),
    "AWS::EC2::SecurityGroup": Provisioner(
        create_group, delete_group, "VpcId GroupName GroupDescription", tag_in_ec2, tagged_as="GroupId"
    ),
    "AWS::EC2::Volume": Provisioner(
        create_volume,
        deleted_by("ec2", "DeleteVolume", "VolumeId"),
        "AvailabilityZone SnapshotId Encrypted KmsKeyId",
        tag_in_ec2,
        "Size VolumeType Iops Throughput",
        update_volume,
    ),
    "AWS::EC2::VolumeAttachment": Provisioner(attach_volume, detach_volume, "VolumeId InstanceId Device"),
    "AWS::EC2::EIP": Provisioner(create_address, delete_address, "", tag_in_ec2, tagged_as="AllocationId"),
    "AWS::EC2::LaunchTemplate": Provisioner(
        create_template,
        deleted_by("ec2", "DeleteLaunchTemplate", "LaunchTemplateId"),
        "LaunchTemplateName",
        changed_by="LaunchTemplateData",
        change=update_template,
    ),
    "AWS::EC2::Instance": Provisioner(
        create_instance,
        delete_instance,
        "ImageId KeyName SubnetId AvailabilityZone LaunchTemplate",
        tag_in_ec2,
    ),
    "AWS::ElasticLoadBalancingV2::TargetGroup": Provisioner(
        create_target_group,
        deleted_by("elbv2", "DeleteTargetGroup", "TargetGroupArn"),
        "Name Protocol Port VpcId",
        tag_in_elbv2,
    ),
    "AWS::ElasticLoadBalancingV2::LoadBalancer": Provisioner(
        create_balancer,
        deleted_by("elbv2", "DeleteLoadBalancer", "LoadBalancerArn"),
        "Name Type",
        tag_in_elbv2,
    ),
    "AWS::ElasticLoadBalancingV2::Listener": Provisioner(
        create_listener,
        deleted_by("elbv2", "DeleteListener", "ListenerArn"),
        "LoadBalancerArn Port DefaultActions",
        is_exclusive=True,
    ),
    "AWS::ElasticLoadBalancingV2::ListenerRule": Provisioner(
        create_rule, deleted_by("elbv2", "DeleteRule", "RuleArn"), "ListenerArn Actions"
    ),
    "AWS::ElasticLoadBalancing::LoadBalancer": Provisioner(
        create_classic_balancer,
        deleted_by("elb", "DeleteLoadBalancer", "LoadBalancerName"),
        "LoadBalancerName",
        tag_in_elb,
    ),
}


def register() -> None:
    for kind, it in PROVISIONERS.items():
        handler = {"create": it.create, "update": it.update, "delete": it.delete}
        provisioners._RESOURCE_HANDLERS[kind] = handler | {"update_with_logical_id": True}
        if it.tag:
            provisioners._STACK_TAG_PROPERTY[kind] = ("Tags", "list")
    # They wait for the simulator, which the emulator's event loop must not.
    blocks = stacks._runs_on_worker_thread
    stacks._runs_on_worker_thread = lambda kind: kind in PROVISIONERS or blocks(kind)
