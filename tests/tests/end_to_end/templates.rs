//! Ordinary templates, which make their own network, volumes and balancers.

use anyhow::{Context, Result};
use spotkeeper_simulator::TargetState;

use crate::support::{Account, Stack, filter, page_block};

const NETWORK: &str = "Resources:
  Vpc: {Type: 'AWS::EC2::VPC', Properties: {CidrBlock: 10.1.0.0/16}}
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, CidrBlock: 10.1.0.0/24, AvailabilityZone: us-east-1b}
";

#[tokio::test]
async fn the_manuals_attachment_runs_with_its_own_volume_and_subnet() -> Result<()> {
    let account = Account::shared().await?;
    let example = page_block("docs/volume-attachment.md", "yaml", "Custom::VolumeAttachment")?;
    let outputs = "Outputs: {Id: {Value: !Ref Worker}, Volume: {Value: !Ref Data}}";
    let body = example.replace("Resources:\n", NETWORK) + outputs;
    let mut stack = Stack::begin(&account, "manual", &body, &[]).await?;
    stack.rest("CREATE_COMPLETE").await?;
    let (id, volume) = (stack.output("Id"), stack.output("Volume"));
    let holders = account.instances_where("block-device-mapping.volume-id", &volume).await?;
    assert_eq!(Vec::from_iter(holders[0].instance_id.clone()), account.live_instances(&id).await?);
    assert!(holders[0].private_ip_address().is_some_and(|address| address.starts_with("10.1.0.")));

    stack.delete().await?;
    assert_eq!(account.leftovers(&id).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_stack_with_its_own_vpc_balancer_address_and_launch_template_runs_and_leaves_nothing() -> Result<()>
{
    let account = Account::shared().await?;
    let mut stack = Stack::begin(&account, "ordinary", include_str!("templates/ordinary.yaml"), &[]).await?;
    stack.rest("CREATE_COMPLETE").await?;
    let [node, group, vpc] = ["Node", "Group", "Vpc"].map(|name| stack.output(name));
    let instance = account.instances_where("tag:spotkeeper:resource", &node).await?.remove(0);
    assert_eq!(instance.public_ip_address, Some(stack.output("Address")));
    assert_eq!(instance.security_groups()[0].group_id, Some(stack.output("SecurityGroup")));
    for member in account.instances_where("tag:spotkeeper:resource", &group).await? {
        assert_eq!((member.vpc_id(), member.key_name()), (Some(vpc.as_str()), Some("sandbox")));
        let id = member.instance_id.context("an id")?;
        let arn = stack.output("TargetGroup");
        assert!(
            account.sandbox()?.inspect(|ec2| ec2.target_states(&arn).contains(&(&id, TargetState::Healthy)))
        );
    }
    assert_eq!(account.live_instances(&group).await?.len(), 2);
    let savings = account.json(&["savings", &node]).await?;
    assert_eq!(savings["Total"]["UnpricedHours"], 0.0, "{savings}");

    stack.delete().await?;
    assert_eq!(account.ec2.describe_vpcs().filters(filter("vpc-id", &vpc)).send().await?.vpcs(), []);
    assert_eq!([account.leftovers(&node).await?, account.leftovers(&group).await?].concat(), [""; 0]);
    Ok(())
}
