//! Rules that relate properties to each other.

use itertools::Itertools;

use super::{Mistake, Path};
use crate::ids::Kind;
use crate::spec::{
    AddressKind, AttachmentSpec, Ebs, GroupSpec, HealthSource, InterruptionBehavior, Labels, Launch,
    NodeSpec, Orientation, RequestSpec, RequestType, RevertToSpot, Service, Spec, Strategy, VolumeType, When,
};

/// Of EC2's 50 tags, the rest are spotkeeper's own, `Name`, and the opt-in tag.
const TAG_LIMIT: usize = 44;

pub(super) struct Broken {
    pub mistake: Mistake,
    /// The properties that the rule looked at.
    pub reads: Vec<Path>,
}

#[derive(Default)]
struct Rules(Vec<Broken>);

pub(super) fn check(spec: &Spec, imported: bool) -> Vec<Broken> {
    let mut rules = Rules::default();
    if let Some(launch) = spec.launch() {
        rules.launch(launch, spec.kind(), imported || spec.import_from().is_some());
    }
    if let Some(labels) = spec.labels() {
        rules.labels(labels, spec);
    }
    let of_types = spec.service().into_iter().flat_map(super::requirements::broken_rules);
    let of_capacity = spec.group().into_iter().flat_map(super::capacity::broken_rules);
    for (paths, message) in itertools::chain!(super::guest::broken_rules(spec), of_types, of_capacity) {
        rules.refuse(true, &paths.iter().map(String::as_str).collect_vec(), &message);
    }
    match spec {
        Spec::SpotRequest(spec) => rules.request(spec),
        Spec::StatefulNode(spec) => rules.node(spec),
        Spec::SpotGroup(spec) => rules.group(spec),
        Spec::VolumeAttachment(spec) => rules.attachment(spec),
    }
    rules.0
}

impl Rules {
    /// The mistake is reported at the first of `paths`.
    fn refuse(&mut self, broken: bool, paths: &[&str], message: &str) {
        if broken && let Some(path) = paths.first() {
            let reads = paths.iter().map(Path::from).collect();
            self.0.push(Broken { mistake: Mistake::new(path, message), reads });
        }
    }

    fn labels(&mut self, labels: &Labels, spec: &Spec) {
        let volume_ids = if let Spec::StatefulNode(node) = spec { node.launch.volumes.len() } else { 0 };
        let mounts =
            spec.launch().into_iter().flat_map(|it| &it.volumes).filter(|it| it.mount_point.is_some());
        let limit = TAG_LIMIT - volume_ids - mounts.count();
        let count = labels.tags.keys().chain(labels.volume_tags.keys()).unique().count();
        let message = format!("has {count} keys together with VolumeTags; there is room for {limit}");
        self.refuse(count > limit, &["Tags"], &message);
    }

    fn launch(&mut self, launch: &Launch, kind: Kind, imported: bool) {
        let no_image = launch.image_id.is_none() && launch.launch_template.is_none() && !imported;
        self.refuse(no_image, &["ImageId", "LaunchTemplate", "ImportFrom"], "is required");
        if let Some(template) = &launch.launch_template {
            let unclear = template.launch_template_id.is_some() == template.launch_template_name.is_some();
            self.refuse(unclear, &["LaunchTemplate"], "give one of LaunchTemplateId and LaunchTemplateName");
        }
        self.ebs(&launch.root_volume, "RootVolume", kind);
        for (index, volume) in launch.volumes.iter().enumerate() {
            let entry = format!("Volumes[{index}]");
            let [device, size, snapshot, id] =
                ["Device", "VolumeSize", "SnapshotId", "VolumeId"].map(|name| format!("{entry}.{name}"));
            self.ebs(&volume.ebs, &entry, kind);
            let earlier = &launch.volumes[..index];
            let taken = earlier.iter().any(|other| other.device.slot() == volume.device.slot());
            self.refuse(taken, &[&device], "an earlier entry has this device; pick another");
            self.refuse(volume.device.slot() == "a", &[&device], "is the root's device; use RootVolume");
            let adopts = volume.volume_id.is_some();
            let sizeless = volume.ebs.volume_size.is_none() && volume.snapshot_id.is_none() && !adopts;
            self.refuse(
                sizeless && !imported,
                &[&size, &snapshot, &id, "ImportFrom"],
                "is required for a new, empty volume",
            );
            self.refuse(
                adopts && volume.snapshot_id.is_some(),
                &[&id],
                "give VolumeId or SnapshotId, not both",
            );
            let twice = adopts && earlier.iter().any(|other| other.volume_id == volume.volume_id);
            self.refuse(twice, &[&id], "an earlier entry adopts this volume");
            let message = "only a StatefulNode adopts volumes; for a request, use a VolumeAttachment";
            self.refuse(adopts && kind != Kind::StatefulNode, &[&id], message);
        }
    }

    fn ebs(&mut self, ebs: &Ebs, block: &str, kind: Kind) {
        let [volume_type, iops, throughput, key, deletion] =
            ["VolumeType", "Iops", "Throughput", "KmsKeyId", "DeleteOnTermination"]
                .map(|name| format!("{block}.{name}"));
        let provisioned = matches!(ebs.volume_type, Some(VolumeType::Io1 | VolumeType::Io2));
        let gp3 = matches!(ebs.volume_type, None | Some(VolumeType::Gp3));
        self.refuse(provisioned && ebs.iops.is_none(), &[&iops], "is required for io1 and io2");
        self.refuse(!provisioned && !gp3 && ebs.iops.is_some(), &[&iops], "applies only to gp3, io1 and io2");
        self.refuse(!gp3 && ebs.throughput.is_some(), &[&throughput, &volume_type], "applies only to gp3");
        self.refuse(
            ebs.encrypted == Some(false) && ebs.kms_key_id.is_some(),
            &[&key],
            "needs Encrypted: true",
        );
        let message = "on a node, Persistence and OnDelete decide this; remove it";
        self.refuse(kind == Kind::StatefulNode && ebs.delete_on_termination.is_some(), &[&deletion], message);
    }

    fn request(&mut self, spec: &RequestSpec) {
        let stops = spec.interruption_behavior != InterruptionBehavior::Terminate;
        let one_time = spec.request_type == RequestType::OneTime;
        self.refuse(stops && one_time, &["InterruptionBehavior"], "stop and hibernate need Type: persistent");
        let hibernates = spec.interruption_behavior == InterruptionBehavior::Hibernate;
        let unencrypted = spec.launch.root_volume.encrypted == Some(false);
        self.refuse(
            hibernates && unencrypted,
            &["RootVolume.Encrypted"],
            "hibernation needs an encrypted root",
        );
        let backwards = spec.valid_from.zip(spec.valid_until).is_some_and(|(from, until)| until <= from);
        self.refuse(backwards, &["ValidUntil"], "must be later than ValidFrom");
        let homeless =
            spec.private_ip_address.is_some() && spec.subnet_id.is_none() && spec.import_from.is_none();
        self.refuse(homeless, &["PrivateIpAddress", "SubnetId", "ImportFrom"], "needs SubnetId");
    }

    fn service(&mut self, service: &Service, strategy: &Strategy, has_cluster: bool) {
        let missing = match service.health_check.source {
            Some(HealthSource::TargetGroup) if service.target_group_arns.is_empty() => "TargetGroupArns",
            Some(HealthSource::Elb) if service.load_balancer_names.is_empty() => "LoadBalancerNames",
            Some(HealthSource::Kubernetes) if !has_cluster => "AutoScaler",
            _ => "",
        };
        self.refuse(
            !missing.is_empty(),
            &["HealthCheck.Type", missing],
            &format!("this type needs {missing}"),
        );
        let windowed = strategy.revert_to_spot == Some(RevertToSpot::Windows);
        let paths = ["Strategy.RevertWindows", "Strategy.RevertToSpot"];
        self.refuse(
            windowed && strategy.revert_windows.is_empty(),
            &paths,
            "is required with RevertToSpot: windows",
        );
        self.refuse(!windowed && !strategy.revert_windows.is_empty(), &paths, "needs RevertToSpot: windows");
        let no_time = service.script().is_some() && strategy.draining_timeout == 0;
        self.refuse(
            no_time,
            &["ShutdownScript"],
            "has no time to run; raise Strategy.DrainingTimeout above 0",
        );
    }

    fn node(&mut self, spec: &NodeSpec) {
        self.service(&spec.service, &spec.strategy.shared, false);
        let spread = spec.strategy.shared.orientation == Orientation::EqualDistribution;
        self.refuse(spread, &["Strategy.Orientation"], "equal-distribution is for groups; use balanced");
        let unkept = spec.private_ip_address.is_some() && !spec.persistence.private_ip;
        self.refuse(
            unkept,
            &["PrivateIpAddress", "Persistence.PrivateIp"],
            "needs Persistence.PrivateIp: true",
        );
        let adopts = spec.launch.volumes.iter().any(|volume| volume.volume_id.is_some());
        let message = "none would lose the volumes that Volumes adopts; use reattach";
        self.refuse(adopts && !spec.keeps_data_volumes(), &["Persistence.DataVolumes"], message);
        let keeps_disks =
            spec.persistence.root_volume || spec.keeps_data_volumes() && !spec.launch.volumes.is_empty();
        let pointless = spec.persistence.backup.is_some() && !keeps_disks;
        self.refuse(pointless, &["Persistence.Backup", "Volumes"], "the node keeps no volume to back up");
        self.schedules(spec.schedules.iter().map(|schedule| &schedule.when));
        let private =
            spec.launch.associate_public_ip_address == Some(false) && spec.elastic_ip_allocation_id.is_none();
        for (index, record) in spec.dns_records.iter().enumerate() {
            let [zone, name, address] =
                ["HostedZoneId", "Name", "Address"].map(|name| format!("DnsRecords[{index}].{name}"));
            let mut earlier = spec.dns_records[..index].iter();
            let twice = earlier
                .any(|other| other.hosted_zone_id == record.hosted_zone_id && other.name == record.name);
            self.refuse(twice, &[&name, &zone], "an earlier entry has this name");
            let message = "the node has no public address; use private";
            self.refuse(
                private && record.address == AddressKind::Public,
                &[&address, "ElasticIpAllocationId"],
                message,
            );
        }
    }

    fn schedules<'a>(&mut self, schedules: impl Iterator<Item = &'a When>) {
        for (index, schedule) in schedules.enumerate() {
            let entry = format!("Schedules[{index}]");
            self.refuse(
                schedule.cron.is_some() == schedule.at.is_some(),
                &[&entry],
                "give one of Cron and At",
            );
            let zoned = schedule.at.is_some() && schedule.time_zone.is_some();
            self.refuse(
                zoned,
                &[&format!("{entry}.TimeZone")],
                "applies only to Cron; At has its own offset",
            );
        }
    }

    fn group(&mut self, spec: &GroupSpec) {
        self.service(&spec.service, &spec.strategy.shared, spec.auto_scaler.is_some());
        self.schedules(spec.schedules.iter().map(|schedule| &schedule.when));
        let unclear =
            spec.images.as_ref().is_some_and(|images| images.arm64.is_some() == images.x86_64.is_some());
        self.refuse(unclear, &["Images"], "give one of arm64 and x86_64; ImageId is for the other");
        let both = spec.strategy.spot_percentage.is_some() && spec.strategy.on_demand_count.is_some();
        self.refuse(both, &["Strategy.OnDemandCount"], "give this or SpotPercentage, not both");
        for (path, message) in spec.auto_scaler.iter().flat_map(|scaler| scaler.check()) {
            self.refuse(true, &[&format!("AutoScaler.{path}")], &message);
        }
    }

    fn attachment(&mut self, spec: &AttachmentSpec) {
        let unclear = spec.instance_id.is_some() == spec.target.is_some();
        self.refuse(unclear, &["Target", "InstanceId"], "give one of Target and InstanceId");
        let kind = spec.target.as_ref().and_then(|target| target.kind());
        let unfit = matches!(kind, Some(Kind::SpotGroup | Kind::VolumeAttachment));
        self.refuse(unfit, &["Target"], "must be the Ref of a SpotRequest or a StatefulNode");
        self.refuse(
            spec.device.slot() == "a",
            &["Device"],
            "is the root's device; pick another, such as /dev/sdf",
        );
    }
}
