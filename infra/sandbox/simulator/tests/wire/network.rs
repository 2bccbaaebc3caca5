use spotkeeper_simulator::known::*;

use crate::{Aws, run};

fn public_ip(aws: &Aws, instance: &str) -> Option<String> {
    aws.primary_interface(instance).unwrap().public_ip.clone()
}

#[test]
fn a_kept_interface_serves_one_instance_at_a_time() {
    let mut aws = Aws::new();
    let interface = aws.get("networkInterfaceId", &format!("CreateNetworkInterface SubnetId={SUBNET_B}"));
    let on_it = format!("NetworkInterface.1.DeviceIndex=0 NetworkInterface.1.NetworkInterfaceId={interface}");
    for setting in ["AssociatePublicIpAddress", "DeleteOnTermination"] {
        assert_eq!(
            aws.refusal(&run(&format!("{on_it} NetworkInterface.1.{setting}=true"))),
            "InvalidParameterCombination"
        );
    }
    let first = aws.running(&on_it);
    let attachment = aws.get("attachmentId", "DescribeNetworkInterfaces");
    assert_eq!(
        aws.refusal(&format!("DetachNetworkInterface AttachmentId={attachment}")),
        "OperationNotPermitted"
    );

    aws.ok(&format!("TerminateInstances InstanceId.1={first}"));
    assert_eq!(aws.refusal(&run(&on_it)), "InvalidNetworkInterface.InUse");
    aws.settle();
    aws.ok(&format!(
        "ModifyNetworkInterfaceAttribute NetworkInterfaceId={interface} AssociatePublicIpAddress=false"
    ));
    let second = aws.running(&on_it);
    assert_eq!(aws.instance(&second).unwrap().private_ip, aws.instance(&first).unwrap().private_ip);
    assert_eq!(public_ip(&aws, &second), None);
}

#[test]
fn a_second_interface_comes_and_goes() {
    let mut aws = Aws::new();
    let instance = aws.running("");
    let interface = aws.get("networkInterfaceId", &format!("CreateNetworkInterface SubnetId={SUBNET_A}"));
    let attach =
        format!("AttachNetworkInterface NetworkInterfaceId={interface} InstanceId={instance} DeviceIndex=1");
    let attachment = aws.get("attachmentId", &attach);
    aws.settle();
    let delete = format!("DeleteNetworkInterface NetworkInterfaceId={interface}");
    aws.ok(&format!("DetachNetworkInterface AttachmentId={attachment}"));
    assert_eq!(aws.refusal(&delete), "InvalidNetworkInterface.InUse");
    aws.settle();
    aws.ok(&delete);
}

#[test]
fn a_subnet_runs_out_of_addresses_and_gets_them_back() {
    let mut aws = Aws::new();
    let subnet = aws.add_subnet(ZONES[0], 28).unwrap();
    assert_eq!(aws.ok(&run(&format!("SubnetId={subnet} MaxCount=20"))).texts("instanceType").len(), 11);
    assert_eq!(aws.refusal(&run(&format!("SubnetId={subnet}"))), "InsufficientFreeAddressesInSubnet");

    let first = aws.instances().next().unwrap().clone();
    let fixed = run(&format!("SubnetId={subnet} PrivateIpAddress={}", first.private_ip));
    assert_eq!(aws.refusal(&fixed), "InvalidIPAddress.InUse");
    aws.terminate(&first.id);
    aws.ok(&fixed);
}

#[test]
fn an_elastic_ip_is_stolen_unless_reassociation_is_forbidden() {
    let mut aws = Aws::new();
    let allocation = aws.get("allocationId", "AllocateAddress");
    let address = Some(aws.address(&allocation).unwrap().public_ip.clone());
    let associate =
        |instance: &str| format!("AssociateAddress AllocationId={allocation} InstanceId={instance}");
    let (first, second) = (aws.running(""), aws.get("instanceId", &run("")));
    assert_eq!(aws.refusal(&associate(&second)), "IncorrectInstanceState");
    aws.settle();

    assert_eq!(aws.get("associationId", &associate(&first)), aws.get("associationId", &associate(&first)));
    assert_eq!(
        aws.refusal(&(associate(&second) + " AllowReassociation=false")),
        "Resource.AlreadyAssociated"
    );
    aws.ok(&associate(&second));
    assert_eq!((public_ip(&aws, &second) == address, public_ip(&aws, &first) == address), (true, false));

    let release = format!("ReleaseAddress AllocationId={allocation}");
    assert_eq!(aws.refusal(&release), "InvalidIPAddress.InUse");
    aws.terminate(&second);
    aws.ok(&release);
}

#[test]
fn a_vpc_keeps_its_groups_to_itself_and_nothing_in_use_can_be_deleted() {
    let mut aws = Aws::new();
    let vpc = aws.get("vpcId", "CreateVpc CidrBlock=10.0.0.0/16");
    let create =
        |cidr: &str| format!("CreateSubnet VpcId={vpc} CidrBlock={cidr} AvailabilityZone=us-east-1b");
    let subnet = aws.get("subnetId", &create("10.0.1.0/24"));
    assert_eq!(aws.refusal(&create("10.0.0.0/20")), "InvalidSubnet.Conflict");
    assert_eq!(aws.refusal(&create("10.1.0.0/24")), "InvalidSubnet.Range");
    let group =
        aws.get("groupId", &format!("CreateSecurityGroup VpcId={vpc} GroupName=web GroupDescription=x"));

    let foreign = format!("SubnetId={subnet} SecurityGroupId.1={}", SECURITY_GROUP_WEB);
    assert_eq!(aws.refusal(&run(&foreign)), "InvalidParameter");
    let instance = aws.running(&format!("SubnetId={subnet} SecurityGroupId.1={group}"));
    let described = aws.ok(&format!("DescribeInstances InstanceId.1={instance}"));
    assert_eq!(described.text("vpcId").as_ref(), Some(&vpc));
    assert_eq!(described.text("privateIpAddress").as_deref(), Some("10.0.1.4"));

    let deletes = [
        format!("DeleteSecurityGroup GroupId={group}"),
        format!("DeleteSubnet SubnetId={subnet}"),
        format!("DeleteVpc VpcId={vpc}"),
    ];
    deletes.iter().for_each(|call| assert_eq!(aws.refusal(call), "DependencyViolation"));
    aws.terminate(&instance);
    deletes.iter().for_each(|call| _ = aws.ok(call));
    assert_eq!(aws.refusal(&format!("DescribeVpcs VpcId.1={vpc}")), "InvalidVpcID.NotFound");
}
