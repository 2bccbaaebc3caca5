use spotkeeper_simulator::SpotRequestState::*;
use spotkeeper_simulator::known::*;
use spotkeeper_simulator::*;

use crate::{Aws, PERSISTENT, SPOT, seconds};

fn request(aws: &Aws) -> (SpotRequestState, &'static str) {
    aws.spot_requests().next().map(|request| (request.state, request.status)).unwrap()
}

fn cancel(aws: &mut Aws) {
    let id = aws.spot_requests().next().unwrap().id.clone();
    aws.ok(&format!("CancelSpotInstanceRequests SpotInstanceRequestId.1={id}"));
}

fn legacy(more: &str) -> String {
    format!(
        "RequestSpotInstances LaunchSpecification.ImageId={IMAGE_X86} LaunchSpecification.InstanceType=m5.large {more}"
    )
}

#[test]
fn a_reclaim_closes_the_request_two_minutes_before_the_instance_goes() {
    let mut aws = Aws::new();
    let id = aws.running(SPOT);
    aws.take_events();
    aws.interrupt(&id, NOTICE).unwrap();
    let warning = aws.take_events().remove(0);
    assert_eq!(warning["resources"][0], format!("arn:aws:ec2:us-east-1a:instance/{id}"));
    assert_eq!(warning["detail"]["instance-action"], "terminate");

    aws.wait(119);
    assert_eq!(
        (request(&aws), aws.state(&id)),
        ((Closed, "instance-terminated-no-capacity"), InstanceState::Running)
    );
    aws.wait(1);
    assert_eq!(aws.state(&id), InstanceState::ShuttingDown);
}

#[test]
fn a_silent_interruption_sends_nothing_about_the_instance() {
    let mut aws = Aws::new();
    let id = aws.running(SPOT);
    aws.take_events();
    aws.silence(&id).unwrap();
    aws.interrupt(&id, seconds(0)).unwrap();
    aws.settle();
    assert_eq!(aws.state(&id), InstanceState::Terminated);
    assert!(aws.take_events().iter().all(|event| !event.to_string().contains(&id)));
}

#[test]
fn a_persistent_request_replaces_a_terminated_instance_with_an_untagged_one() {
    let mut aws = Aws::new();
    let first = aws.running(&format!(
        "{PERSISTENT} TagSpecification.1.ResourceType=instance TagSpecification.1.Tag.1.Key=a"
    ));
    aws.terminate(&first);
    let second = aws.instances().nth(1).unwrap().clone();
    assert_eq!(
        (second.state, second.tags.len(), request(&aws)),
        (InstanceState::Running, 0, (Active, "fulfilled"))
    );

    cancel(&mut aws);
    aws.settle();
    assert_eq!(request(&aws), (Cancelled, "request-canceled-and-instance-running"));
    aws.terminate(&second.id);
    assert_eq!((aws.instances().count(), request(&aws)), (2, (Cancelled, "instance-terminated-by-user")));
}

#[test]
fn only_ec2_restarts_an_instance_it_stopped() {
    let mut aws = Aws::new();
    let id = aws.running(PERSISTENT);
    aws.set_capacity(Market::Spot, Pools::ALL, Some(0)).unwrap();
    aws.interrupt(&id, NOTICE).unwrap();
    assert_eq!(request(&aws), (Active, "marked-for-stop"));
    aws.settle();
    assert_eq!(request(&aws), (Disabled, "instance-stopped-no-capacity"));
    assert_eq!(aws.refusal(&format!("StartInstances InstanceId.1={id}")), "IncorrectSpotRequestState");

    aws.set_capacity(Market::Spot, Pools::ALL, None).unwrap();
    aws.settle();
    assert_eq!((aws.state(&id), aws.instances().count()), (InstanceState::Running, 1));
}

#[test]
fn hibernation_starts_with_no_lead() {
    let mut aws = Aws::new();
    let id = aws.running(&PERSISTENT.replace("=stop", "=hibernate"));
    aws.interrupt(&id, NOTICE).unwrap();
    assert_eq!(aws.state(&id), InstanceState::Stopping);
}

#[test]
fn cancelling_terminates_a_stopped_instance() {
    let mut aws = Aws::new();
    let id = aws.running(PERSISTENT);
    aws.ok(&format!("StopInstances InstanceId.1={id}"));
    aws.settle();
    cancel(&mut aws);
    assert_eq!(aws.state(&id), InstanceState::Stopped);
    aws.settle();
    assert_eq!(
        (aws.state(&id), request(&aws)),
        (InstanceState::Terminated, (Cancelled, "instance-terminated-by-service"))
    );
}

#[test]
fn a_start_is_refused_while_the_request_trails_the_stop() {
    let mut aws = Aws::new();
    let id = aws.running(PERSISTENT);
    aws.delays_mut().spot_request_lag = seconds(60);
    aws.ok(&format!("StopInstances InstanceId.1={id}"));
    aws.wait(89);
    let start = format!("StartInstances InstanceId.1={id}");
    assert_eq!(aws.refusal(&start), "IncorrectSpotRequestState");
    aws.wait(1);
    aws.ok(&start);
}

#[test]
fn a_one_time_instance_cannot_be_stopped() {
    let mut aws = Aws::new();
    let id = aws.running(SPOT);
    assert_eq!(aws.refusal(&format!("StopInstances InstanceId.1={id}")), "UnsupportedOperation");
}

#[test]
fn a_legacy_request_holds_until_time_price_and_capacity_allow() {
    let mut aws = Aws::new();
    aws.set_spot_price(Pools::ALL, 0.06).unwrap();
    aws.set_capacity(Market::Spot, Pools::ALL, Some(0)).unwrap();
    aws.ok(&legacy("Type=persistent SpotPrice=0.05 ValidFrom=2026-12-01T01:00:00Z"));
    assert_eq!(request(&aws), (Open, "pending-evaluation"));
    aws.wait(60);
    assert_eq!(request(&aws), (Open, "not-scheduled-yet"));
    aws.settle();
    assert_eq!(request(&aws), (Open, "price-too-low"));
    aws.set_spot_price(Pools::ALL, 0.04).unwrap();
    aws.settle();
    assert_eq!(request(&aws), (Open, "capacity-not-available"));
    aws.set_capacity(Market::Spot, Pools::ALL, Some(1)).unwrap();
    aws.settle();
    assert_eq!(request(&aws), (Active, "fulfilled"));

    aws.set_spot_price(Pools::ALL, 0.06).unwrap();
    assert_eq!(request(&aws), (Active, "marked-for-termination"));
    aws.settle();
    assert_eq!(
        (request(&aws), aws.instances().filter(|it| it.is_live()).count()),
        ((Open, "price-too-low"), 0)
    );
}

#[test]
fn a_one_time_legacy_request_lapses_after_a_week_and_vanishes_four_hours_later() {
    let mut aws = Aws::new();
    aws.set_capacity(Market::Spot, Pools::ALL, Some(0)).unwrap();
    let id = aws.get("spotInstanceRequestId", &legacy(""));
    let describe = format!("DescribeSpotInstanceRequests SpotInstanceRequestId.1={id}");
    aws.wait(7 * 24 * 3600);
    assert_eq!(aws.get("code", &describe), "schedule-expired");
    aws.wait(4 * 3600);
    assert_eq!(aws.refusal(&describe), "InvalidSpotInstanceRequestID.NotFound");
}

#[test]
fn price_history_reaches_back_to_the_price_in_effect() {
    let mut aws = Aws::new();
    for price in [0.04, 0.05, 0.06] {
        aws.set_spot_price(Pools::one(ZONES[0], "m5.large"), price).unwrap();
        aws.wait(3600);
    }
    let reply = aws.ok("DescribeSpotPriceHistory InstanceType.1=m5.large AvailabilityZone=us-east-1a \
         ProductDescription.1=Linux/UNIX StartTime=2026-12-01T01:30:00Z");
    assert_eq!(reply.texts("spotPrice"), ["0.060000", "0.050000"]);
    assert_eq!(reply.texts("nextToken"), [""]);
}

#[test]
fn a_retirement_is_announced_and_then_carried_out() {
    let mut aws = Aws::new();
    let (spot, on_demand) = (aws.running(SPOT), aws.running(""));
    aws.take_events();
    aws.retire(&spot, seconds(600)).unwrap();
    aws.retire(&on_demand, seconds(600)).unwrap();
    assert_eq!(aws.take_events()[0]["detail"]["affectedEntities"][0]["entityValue"], spot);
    assert_eq!(
        aws.get("notBefore", "DescribeInstanceStatus Filter.1.Name=event.code Filter.1.Value.1=*").len(),
        24
    );
    aws.settle();
    assert_eq!(
        (aws.state(&spot), aws.state(&on_demand)),
        (InstanceState::Terminated, InstanceState::Stopped)
    );
}

#[test]
fn a_request_takes_an_empty_price_and_zone_for_none() {
    let mut aws = Aws::new();
    aws.ok(&legacy("SpotPrice= LaunchSpecification.Placement.AvailabilityZone="));
    aws.wait(60);
    assert_eq!(request(&aws), (Active, "fulfilled"));
}
