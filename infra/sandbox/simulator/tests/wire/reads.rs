use std::collections::BTreeSet;

use spotkeeper_simulator::known::*;
use spotkeeper_simulator::*;

use crate::{Aws, run, seconds};

fn listed(aws: &mut Aws, filters: &str) -> usize {
    aws.ok(&format!("DescribeInstances {filters}")).texts("instanceType").len()
}

#[test]
fn a_lagging_read_misses_a_new_instance_and_then_shows_its_past() {
    let mut aws = Aws::new();
    aws.set_read_lag(seconds(10));
    let id = aws.get("instanceId", &run(""));
    assert_eq!(listed(&mut aws, ""), 0);
    assert_eq!(aws.refusal(&format!("TerminateInstances InstanceId.1={id}")), "InvalidInstanceID.NotFound");
    aws.wait(20);
    assert_eq!(
        (aws.get("name", "DescribeInstances").as_str(), aws.state(&id)),
        ("pending", InstanceState::Running)
    );
}

#[test]
fn one_stale_read_shows_what_has_since_been_deleted() {
    let mut aws = Aws::new();
    let volume = aws.add_volume(ZONES[0], 1, &[]).unwrap();
    aws.ok(&format!("DeleteVolume VolumeId={volume}"));
    aws.wait(5);
    aws.serve_next_read_stale(seconds(30));
    assert_eq!(aws.get("status", "DescribeVolumes"), "available");
    assert_eq!(aws.ok("DescribeVolumes").text("status"), None);
}

#[test]
fn a_hidden_instance_comes_back_and_a_terminated_one_goes_after_an_hour() {
    let mut aws = Aws::new();
    aws.hide_next_launch(seconds(90));
    let id = aws.running("");
    assert_eq!(listed(&mut aws, ""), 0);
    aws.wait(90);
    aws.terminate(&id);
    aws.wait(3599);
    assert_eq!(listed(&mut aws, ""), 1);
    aws.wait(1);
    assert_eq!(listed(&mut aws, ""), 0);
}

#[test]
fn one_unknown_id_fails_a_call_but_not_a_filter() {
    let mut aws = Aws::new();
    let id = aws.running("");
    for action in ["DescribeInstances", "TerminateInstances"] {
        assert_eq!(
            aws.refusal(&format!("{action} InstanceId.1={id} InstanceId.2=i-0dead")),
            "InvalidInstanceID.NotFound"
        );
    }
    assert_eq!(aws.state(&id), InstanceState::Running);
    assert_eq!(
        listed(
            &mut aws,
            &format!("Filter.1.Name=instance-id Filter.1.Value.1={id} Filter.1.Value.2=i-0dead")
        ),
        1
    );
    assert_eq!(
        aws.refusal(&format!("DescribeInstances InstanceId.1={id} MaxResults=5")),
        "InvalidParameterCombination"
    );
}

#[test]
fn filters_follow_tags_as_they_change_and_honour_wildcards() {
    let mut aws = Aws::new();
    let (plain, starred) = (aws.running(""), aws.running(""));
    aws.ok(&format!("CreateTags ResourceId.1={plain} Tag.1.Key=team Tag.1.Value=ab"));
    aws.ok(&format!("CreateTags ResourceId.1={starred} Tag.1.Key=team Tag.1.Value=a*"));
    let with =
        |aws: &mut Aws, value| listed(aws, &format!("Filter.1.Name=tag:team Filter.1.Value.1={value}"));
    assert_eq!(["ab", "a*", r"a\*", "a"].map(|value| with(&mut aws, value)), [1, 2, 1, 0]);

    aws.ok(&format!("DeleteTags ResourceId.1={plain} ResourceId.2={starred} Tag.1.Key=team Tag.1.Value=ab"));
    assert_eq!(with(&mut aws, "ab"), 0);
    assert_eq!(aws.ok("DescribeTags").texts("resourceId"), [starred]);
}

#[test]
fn text_survives_the_wire() {
    let mut aws = Aws::new();
    let id = aws.running("");
    aws.ok(&format!("CreateTags ResourceId.1={id} Tag.1.Key=k Tag.1.Value=%3Ca%3E+%26+%C3%A9"));
    assert_eq!(aws.get("value", "DescribeInstances"), "<a> & é");
}

#[test]
fn pages_cover_ten_thousand_instances_once_each() {
    let mut aws = Aws::new();
    for subnet in SUBNETS {
        let tag = "TagSpecification.1.ResourceType=instance TagSpecification.1.Tag.1.Key=a TagSpecification.1.Tag.1.Value=b";
        aws.ok(&run(&format!("MaxCount=3334 SubnetId={subnet} {tag}")));
    }
    let (mut seen, mut pages, mut token) = (Vec::new(), 0, Some(String::new()));
    while let Some(next) = token {
        let page = aws.ok(&format!(
            "DescribeInstances Filter.1.Name=tag:a Filter.1.Value.1=b MaxResults=1000 NextToken={next}"
        ));
        seen.extend(page.texts("attachmentId"));
        (pages, token) = (pages + 1, page.text("nextToken"));
    }
    assert_eq!((pages, seen.len(), seen.iter().collect::<BTreeSet<_>>().len()), (11, 10_002, 10_002));
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    let mut aws = Aws::new();
    for (call, name) in [
        ("CreateNatGateway", "CreateNatGateway"),
        ("DescribeVolumes DryRun=true", "DryRun"),
        ("DescribeInstances Filter.1.Name=kernel-id Filter.1.Value.1=x", "kernel-id"),
        ("DescribeInstanceStatus Filter.1.Name=instance-id Filter.1.Value.1=x", "instance-id"),
    ] {
        assert_eq!(aws.refusal(call), ApiError::NOT_MODELLED);
        assert!(aws.send(Service::Ec2, call).text("Message").unwrap().contains(name));
    }
    let values: String = (1..=201).map(|number| format!(" Filter.1.Value.{number}=x")).collect();
    assert_eq!(
        aws.refusal(&format!("DescribeInstances Filter.1.Name=instance-id{values}")),
        "FilterLimitExceeded"
    );
}

#[test]
fn status_checks_initialize_and_then_follow_health() {
    let mut aws = Aws::new();
    let id = aws.running("");
    let status = |aws: &mut Aws| aws.get("status", "DescribeInstanceStatus");
    assert_eq!(status(&mut aws), "initializing");
    aws.wait(60);
    assert_eq!(status(&mut aws), "ok");
    aws.set_image_health(IMAGE_X86, Health::Unhealthy).unwrap();
    assert_eq!(status(&mut aws), "impaired");
    aws.set_health(&id, Health::NotServing).unwrap();
    assert_eq!((status(&mut aws).as_str(), aws.is_serving(&id)), ("ok", false));
}

#[test]
fn images_are_found_by_owner_and_name() {
    let mut aws = Aws::new();
    let own = aws.add_image(NewImage::named("al2023-mine-x86_64"));
    let by =
        |owner| format!("DescribeImages Owner.1={owner} Filter.1.Name=name Filter.1.Value.1=al2023-*-x86_64");
    assert_eq!(aws.ok(&by("amazon")).texts("imageId"), [IMAGE_X86, IMAGE_X86_OLDER]);
    assert_eq!(aws.ok(&by("self")).texts("imageId"), [own]);
}

#[test]
fn offerings_differ_between_zones() {
    let call = "DescribeInstanceTypeOfferings LocationType=availability-zone Filter.1.Name=instance-type Filter.1.Value.1=p3.2xlarge";
    assert_eq!(Aws::new().ok(call).texts("location"), ZONES[..2]);
}

#[test]
fn a_reservation_retires_at_the_end_of_its_term() {
    let mut aws = Aws::new();
    aws.add_reserved_instances("m5.large", 2, None, seconds(100));
    assert_eq!(aws.get("state", "DescribeReservedInstances"), "active");
    aws.wait(100);
    assert_eq!(aws.get("state", "DescribeReservedInstances"), "retired");
}
