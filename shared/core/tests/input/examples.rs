//! Clean properties that between them use every property there is.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use spotkeeper_core::ids::Kind::{self, SpotGroup, SpotRequest, StatefulNode, VolumeAttachment};
use spotkeeper_core::input::{Path, check_template_properties, parse, schema};

use super::{least, pointers, stringified};

fn joined(blocks: &[Value]) -> Value {
    blocks
        .iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(name, it)| (name.clone(), it.clone()))
        .collect()
}

fn launch() -> Value {
    json!({
        "Name": "db", "Description": "The database", "Tags": {"team": "a"}, "VolumeTags": {"backup": "daily"},
        "LaunchTemplate": {"LaunchTemplateId": "lt-0123abcd", "Version": "$Latest"},
        "KeyName": "ops", "SecurityGroupIds": ["sg-0123abcd"], "IamInstanceProfile": "db", "UserData": "IyEvYmluL3No",
        "Monitoring": true, "EbsOptimized": false, "Tenancy": "dedicated", "PlacementGroupName": "spread",
        "AssociatePublicIpAddress": true, "Ipv6AddressCount": 0, "SourceDestCheck": false,
        "MetadataOptions": {
            "HttpTokens": "optional", "HttpEndpoint": "enabled", "HttpPutResponseHopLimit": 2,
            "HttpProtocolIpv6": "disabled", "InstanceMetadataTags": "enabled",
        },
        "CreditSpecification": {"CPUCredits": "unlimited"},
    })
}

fn volumes(extra: &Value) -> Value {
    let ebs = json!({
        "VolumeSize": 50, "VolumeType": "gp3", "Iops": 4000, "Throughput": 250, "Encrypted": true,
        "KmsKeyId": "alias/data",
    });
    let ebs = joined(&[ebs, extra.clone()]);
    let entry = json!({"Device": "/dev/sdf", "SnapshotId": "snap-0123abcd", "MountPoint": "/data", "FileSystem": "xfs"});
    json!({"Volumes": [joined(&[entry, ebs.clone()])], "RootVolume": ebs})
}

fn service(strategy: Value) -> Value {
    let shared = json!({
        "Orientation": "cost", "MaxPrice": 0.25, "FallbackToOnDemand": false, "FallbackAfter": 60,
        "RevertToSpot": "windows", "RevertWindows": ["Sun:02:00-Sun:04:00"], "UtilizeReservedInstances": true,
        "UtilizeCommitments": true, "DrainingTimeout": 30, "OnRebalance": "replace",
    });
    json!({
        "Strategy": joined(&[shared, strategy]),
        "PreferredInstanceTypes": ["m5.large"], "OnDemandInstanceType": "m6i.large", "Product": "Red Hat",
        "HealthCheck": {"Type": "elb", "GracePeriod": 0, "UnhealthyDuration": 5, "AutoHealing": false},
        "TargetGroupArns": ["arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0123abcd"],
        "LoadBalancerNames": ["web"], "ShutdownScript": "sync\n",
    })
}

fn request() -> Value {
    let own = json!({
        "SubnetId": "subnet-0123abcd", "AvailabilityZone": "us-east-1a", "PrivateIpAddress": "10.0.0.5",
        "SecurityGroups": ["web"], "SpotPrice": 0.05, "Type": "persistent", "InterruptionBehavior": "stop",
        "WaitForFulfillment": false, "FulfillmentTimeout": 60, "ValidFrom": "2027-01-01T00:00:00Z",
        "ValidUntil": "2027-02-01T00:00:00Z", "ImportFrom": "sir-0123abcd", "OnDelete": {"Instance": "keep"},
    });
    joined(&[launch(), volumes(&json!({"DeleteOnTermination": false})), own])
}

fn node() -> Value {
    let own = json!({
        "Persistence": {
            "RootVolume": false, "PrivateIp": true, "DataVolumes": "snapshot", "OnImageChange": "keep-root",
            "Backup": {"Interval": 3600, "Keep": 7}, "BaseSnapshots": false, "Handover": "restart",
        },
        "Services": ["postgresql"],
        "PrivateIpAddress": "10.0.0.5", "ElasticIpAllocationId": "eipalloc-0123abcd",
        "DnsRecords": [{"HostedZoneId": "Z01", "Name": "db.example.com", "Type": "CNAME", "Address": "public", "Ttl": 0}],
        "DesiredState": "paused", "RecycleToken": "1", "ApplyChanges": "next-launch", "ImportFrom": "i-0123abcd",
        "Schedules": [
            {"Action": "pause", "Cron": "0 19 * * MON-FRI", "TimeZone": "Europe/Berlin"},
            {"Action": "recycle", "At": "2027-01-01T00:00:00Z"},
        ],
        "OnDelete": {
            "Instance": "keep", "Volumes": "delete", "Snapshots": "delete", "Images": "delete",
            "BackupImages": "delete", "NetworkInterfaces": "keep",
        },
    });
    joined(&[launch(), volumes(&json!({})), service(json!({"Lifecycle": "on-demand"})), own])
}

fn group() -> Value {
    let own = json!({
        "Capacity": {"Minimum": 0, "Maximum": 9, "Target": 0, "Unit": "vcpu"},
        "Images": {"arm64": "ami-0456abcd"},
        "Scaling": {"Warmup": 0, "Targets": [
            {"Metric": "queue-backlog", "Value": 2.5, "QueueName": "jobs"},
            {
                "Metric": "custom", "Value": 0.5, "Namespace": "Shop", "MetricName": "Busy", "Dimensions": {"Tier": "web"},
                "Statistic": "Maximum", "Period": 120,
            },
        ]},
        "Schedules": [
            {"Cron": "0 8 * * *", "TimeZone": "Europe/Berlin", "Capacity": {"Minimum": 4, "Maximum": 20, "Target": 8}},
            {"At": "2027-01-01T00:00:00Z", "Capacity": {"Minimum": 0}},
        ],
        "Roll": {"Enabled": false, "BatchSizePercentage": 50, "Wait": false},
        "AutoScaler": {
            "Cluster": {"Name": "prod"}, "Enabled": false, "Cooldown": 0,
            "Labels": [{"Key": "tier", "Value": "web"}],
            "Taints": [{"Key": "spot", "Value": "yes", "Effect": "NoSchedule"}],
            "Headroom": {"CpuPerUnit": 500, "MemoryPerUnit": 512, "GpuPerUnit": 1, "NumOfUnits": 2},
            "Down": {"EvaluationPeriods": 3, "MaxScaleDownPercentage": 50},
        },
    });
    joined(&[
        launch(),
        volumes(&json!({"DeleteOnTermination": true})),
        service(json!({"SpotPercentage": 0, "MaxOnDemand": 0, "MaxPoolShare": 30})),
        own,
    ])
}

fn requiring(types: &str) -> Value {
    let (whole, range) = (json!({"Min": 0, "Max": 64}), json!({"Min": 0.5, "Max": 7.5}));
    json!({"InstanceTypes": null, "InstanceRequirements": {
        "VCpuCount": whole, "MemoryMiB": whole, "MemoryGiBPerVCpu": range, "CpuManufacturers": ["amd"],
        "InstanceGenerations": ["current"], types: ["m5*"], "BareMetal": "included", "BurstablePerformance": "excluded",
        "LocalStorage": "required", "TotalLocalStorageGB": range, "NetworkInterfaceCount": whole,
        "NetworkBandwidthGbps": range, "BaselineEbsBandwidthMbps": whole, "AcceleratorTypes": ["gpu"],
        "AcceleratorCount": whole, "AcceleratorTotalMemoryMiB": whole, "SpotMaxPricePercentageOverLowestPrice": 50,
    }})
}

pub fn all() -> Vec<(Kind, Value)> {
    let cluster = json!({
        "Endpoint": "https://cluster.example.com",
        "CertificateAuthorityData": BASE64_STANDARD.encode("-----BEGIN CERTIFICATE-----"),
        "TokenParameter": "/spotkeeper/token",
    });
    let weighted = json!({"Minimum": 0, "Maximum": 9000, "Weights": {"m5.large": 2}});
    let examples = [
        (SpotRequest, request()),
        (SpotRequest, json!({"LaunchTemplate": {"LaunchTemplateName": "base"}, "Type": "one-time"})),
        (StatefulNode, node()),
        (StatefulNode, json!({"Volumes": [{"Device": "/dev/sdg", "VolumeId": "vol-0123abcd"}]})),
        (StatefulNode, requiring("AllowedInstanceTypes")),
        (SpotGroup, group()),
        (SpotGroup, requiring("ExcludedInstanceTypes")),
        (SpotGroup, json!({"Capacity": weighted, "Images": {"x86_64": "ami-0456abcd"}})),
        (SpotGroup, json!({"Strategy": {"OnDemandCount": 1}, "AutoScaler": {"Cluster": cluster}})),
        (VolumeAttachment, json!({"OnDelete": "force"})),
        (VolumeAttachment, json!({"InstanceId": null, "Target": "node-0123456789abcdef0123"})),
    ];
    examples
        .into_iter()
        .map(|(kind, changes)| (kind, spotkeeper_core::to_json(&least(kind, changes))))
        .collect()
}

/// Each property below a schema, as a JSON pointer without list positions.
fn declared(schema: &Value) -> Vec<String> {
    let own = schema["properties"].as_object().or(schema["items"]["properties"].as_object());
    let below = |(name, property): (&String, &Value)| {
        let name = name.clone();
        std::iter::once(String::new()).chain(declared(property)).map(move |rest| format!("/{name}{rest}"))
    };
    own.into_iter().flatten().flat_map(below).collect()
}

#[test]
fn the_examples_use_every_property() {
    let unnumbered = |pointer: String| pointer.replace("/0", "").replace("/1", "");
    let used: BTreeSet<_> = all().iter().flat_map(|(_, it)| pointers(it)).map(unnumbered).collect();
    let known = Kind::ALL.into_iter().flat_map(|kind| declared(schema(kind)));
    assert_eq!(known.filter(|pointer| !used.contains(pointer)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_value_reaches_the_spec_whether_typed_or_sent_as_text() {
    for (kind, example) in all() {
        let spec = parse(kind, &example, false).unwrap();
        assert_eq!(parse(kind, &stringified(&example), false).unwrap(), spec);
        let clean = spec.properties();
        for pointer in pointers(&example) {
            let given = example.pointer(&pointer).filter(|value| !value.is_object() && !value.is_array());
            assert!(given.is_none() || clean.pointer(&pointer) == given, "{kind} loses {pointer}");
        }
    }
}

#[test]
fn an_intrinsic_may_stand_for_any_value_in_a_template_and_nowhere_else() {
    for (kind, example) in all() {
        for pointer in pointers(&example) {
            let mut template = example.clone();
            *template.pointer_mut(&pointer).unwrap() =
                json!({"Fn::If": ["Prod", {"Ref": "A"}, {"Ref": "B"}]});
            assert_eq!(check_template_properties(kind, &template), [], "{kind} {pointer}");
            assert!(parse(kind, &template, false).is_err(), "{kind} {pointer}");
        }
    }
}

#[test]
fn one_unreadable_value_is_one_mistake() {
    for (kind, example) in all() {
        for pointer in pointers(&example).iter().filter(|pointer| !pointer.contains("Tags/")) {
            let mut broken = example.clone();
            let value = broken.pointer_mut(pointer).unwrap();
            *value = if value.is_object() { json!(7) } else { json!({"a": []}) };
            let found = parse(kind, &broken, false).unwrap_err().0;
            let paths: Vec<_> = found.iter().map(|it| it.path.to_string()).collect();
            assert_eq!(paths, [Path::from(pointer.replace('/', ".")).to_string()], "{kind}: {found:?}");
        }
    }
}
