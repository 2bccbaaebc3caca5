// Generated from the Rust types by infra/generator. Do not edit.

import type { CfnResource, Duration } from "aws-cdk-lib";

import { optional, tagList } from "./values";

export interface SpotRequestProperties {
  /** The one type to launch. */
  readonly instanceType: string;
  /** Defaults to the subnet's setting. */
  readonly associatePublicIpAddress?: boolean;
  /** Picks the default subnet of that zone. */
  readonly availabilityZone?: string;
  /** For burstable types. */
  readonly creditSpecification?: SpotRequestCreditSpecification;
  /** Free text, shown by `Describe`. */
  readonly description?: string;
  /** As in EC2. */
  readonly ebsOptimized?: boolean;
  /** Seconds to wait for the first instance to run. Defaults to 600. */
  readonly fulfillmentTimeout?: Duration;
  /** A name or an ARN. Its role must be under the IAM path `/<install name>/` or in `PassRoleArns`. */
  readonly iamInstanceProfile?: string;
  /** An AMI id, `resolve:ssm:<parameter>`, or `<owner>/<name pattern>` (the newest match). Resolved when this property changes, then pinned. Required unless `launchTemplate` or `importFrom` gives one. */
  readonly imageId?: string;
  /** An existing request to adopt, with no restart. It needs the opt-in tag. The id of a SpotRequest that no stack owns takes that over, with no restart. */
  readonly importFrom?: string;
  /** `stop` and `hibernate` need a persistent request. Defaults to `terminate`. */
  readonly interruptionBehavior?: "terminate" | "stop" | "hibernate";
  /** IPv6 addresses for the primary interface. */
  readonly ipv6AddressCount?: number;
  /** An EC2 key pair. */
  readonly keyName?: string;
  /** A base for any EC2 option that has no property here. Its version is pinned like the image. */
  readonly launchTemplate?: SpotRequestLaunchTemplate;
  /** The instance metadata service. */
  readonly metadataOptions?: SpotRequestMetadataOptions;
  /** Detailed CloudWatch monitoring. */
  readonly monitoring?: boolean;
  /** A label, and the `name` tag unless `tags` has one. Defaults to `<stack>-<logical id>`. */
  readonly name?: string;
  /** What a delete does. */
  readonly onDelete?: SpotRequestOnDelete;
  /** An existing placement group. */
  readonly placementGroupName?: string;
  /** A fixed address in `subnetId`. A new instance then waits for the old one to end. */
  readonly privateIpAddress?: string;
  /** The device name comes from the image. */
  readonly rootVolume?: SpotRequestRootVolume;
  /** Defaults to the VPC's default group. */
  readonly securityGroupIds?: readonly string[];
  /** Security groups by name. */
  readonly securityGroups?: readonly string[];
  /** False lets the instance route traffic. Left out, the guest or a network plugin may change it. */
  readonly sourceDestCheck?: boolean;
  /** The most to pay, in dollars an hour. With no cap, interruptions are rarer. A change applies from the next launch. */
  readonly spotPrice?: number;
  /** Defaults to a default subnet. */
  readonly subnetId?: string;
  /** Put on everything created. */
  readonly tags?: Readonly<Record<string, string>>;
  /** As in EC2. Spot does not run on dedicated hosts. */
  readonly tenancy?: "default" | "dedicated";
  /** A persistent request gets a new instance after each loss. Defaults to `persistent`. */
  readonly type?: "persistent" | "one-time";
  /** Base64, of at most 16 KiB together with what spotkeeper adds for mounts and moves. */
  readonly userData?: string;
  /** Nothing is launched before this time. */
  readonly validFrom?: Date;
  /** Nothing is launched after this time. A running instance is left alone. */
  readonly validUntil?: Date;
  /** Added to `tags` on volumes and their snapshots. */
  readonly volumeTags?: Readonly<Record<string, string>>;
  /** Data volumes. Instance-store disks need no entry. */
  readonly volumes?: readonly SpotRequestVolume[];
  /** When false, the stack goes on at once and the request keeps trying. Defaults to true. */
  readonly waitForFulfillment?: boolean;
}

export function renderSpotRequestProperties(block: SpotRequestProperties): Record<string, unknown> {
  return {
    InstanceType: block.instanceType,
    AssociatePublicIpAddress: block.associatePublicIpAddress,
    AvailabilityZone: block.availabilityZone,
    CreditSpecification: optional(block.creditSpecification, (it) => renderSpotRequestCreditSpecification(it)),
    Description: block.description,
    EbsOptimized: block.ebsOptimized,
    FulfillmentTimeout: optional(block.fulfillmentTimeout, (it) => it.toSeconds()),
    IamInstanceProfile: block.iamInstanceProfile,
    ImageId: block.imageId,
    ImportFrom: block.importFrom,
    InterruptionBehavior: block.interruptionBehavior,
    Ipv6AddressCount: block.ipv6AddressCount,
    KeyName: block.keyName,
    LaunchTemplate: optional(block.launchTemplate, (it) => renderSpotRequestLaunchTemplate(it)),
    MetadataOptions: optional(block.metadataOptions, (it) => renderSpotRequestMetadataOptions(it)),
    Monitoring: block.monitoring,
    Name: block.name,
    OnDelete: optional(block.onDelete, (it) => renderSpotRequestOnDelete(it)),
    PlacementGroupName: block.placementGroupName,
    PrivateIpAddress: block.privateIpAddress,
    RootVolume: optional(block.rootVolume, (it) => renderSpotRequestRootVolume(it)),
    SecurityGroupIds: block.securityGroupIds,
    SecurityGroups: block.securityGroups,
    SourceDestCheck: block.sourceDestCheck,
    SpotPrice: block.spotPrice,
    SubnetId: block.subnetId,
    Tags: optional(block.tags, (it) => tagList(it)),
    Tenancy: block.tenancy,
    Type: block.type,
    UserData: block.userData,
    ValidFrom: optional(block.validFrom, (it) => it.toISOString()),
    ValidUntil: optional(block.validUntil, (it) => it.toISOString()),
    VolumeTags: optional(block.volumeTags, (it) => tagList(it)),
    Volumes: optional(block.volumes, (it) => it.map((item) => renderSpotRequestVolume(item))),
    WaitForFulfillment: block.waitForFulfillment,
  };
}

export interface SpotRequestCreditSpecification {
  /** As in EC2. */
  readonly cpuCredits?: "standard" | "unlimited";
}

function renderSpotRequestCreditSpecification(block: SpotRequestCreditSpecification): Record<string, unknown> {
  return {
    CPUCredits: block.cpuCredits,
  };
}

export interface SpotRequestLaunchTemplate {
  /** Give this or `launchTemplateName`. */
  readonly launchTemplateId?: string;
  /** Give this or `launchTemplateId`. */
  readonly launchTemplateName?: string;
  /** A number, `$Latest` or `$Default`, which is the default. */
  readonly version?: string;
}

function renderSpotRequestLaunchTemplate(block: SpotRequestLaunchTemplate): Record<string, unknown> {
  return {
    LaunchTemplateId: block.launchTemplateId,
    LaunchTemplateName: block.launchTemplateName,
    Version: block.version,
  };
}

export interface SpotRequestMetadataOptions {
  /** As in EC2. */
  readonly httpEndpoint?: "enabled" | "disabled";
  /** As in EC2. */
  readonly httpProtocolIpv6?: "enabled" | "disabled";
  /** Containers need 2. */
  readonly httpPutResponseHopLimit?: number;
  /** Defaults to `required`, which is IMDSv2. */
  readonly httpTokens?: "required" | "optional";
  /** Lets the guest read the instance's tags. A `mountPoint` turns it on. */
  readonly instanceMetadataTags?: "enabled" | "disabled";
}

function renderSpotRequestMetadataOptions(block: SpotRequestMetadataOptions): Record<string, unknown> {
  return {
    HttpEndpoint: block.httpEndpoint,
    HttpProtocolIpv6: block.httpProtocolIpv6,
    HttpPutResponseHopLimit: block.httpPutResponseHopLimit,
    HttpTokens: block.httpTokens,
    InstanceMetadataTags: block.instanceMetadataTags,
  };
}

export interface SpotRequestOnDelete {
  /** Defaults to `delete`, or to `keep` if imported. */
  readonly instance?: "delete" | "keep";
}

function renderSpotRequestOnDelete(block: SpotRequestOnDelete): Record<string, unknown> {
  return {
    Instance: block.instance,
  };
}

export interface SpotRequestRootVolume {
  /** Defaults to true. On a node, `Persistence` decides instead. */
  readonly deleteOnTermination?: boolean;
  /** Defaults to true. */
  readonly encrypted?: boolean;
  /** For `gp3`, `io1` and `io2`. The last two need it. */
  readonly iops?: number;
  /** A customer key, which the install must list in `KmsKeyArns`. */
  readonly kmsKeyId?: string;
  /** MiB/s, for `gp3`. */
  readonly throughput?: number;
  /** GiB. A minimum: a larger image, snapshot or existing volume keeps its size. */
  readonly volumeSize?: number;
  /** Defaults to `gp3`. */
  readonly volumeType?: "gp3" | "gp2" | "io1" | "io2" | "st1" | "sc1" | "standard";
}

function renderSpotRequestRootVolume(block: SpotRequestRootVolume): Record<string, unknown> {
  return {
    DeleteOnTermination: block.deleteOnTermination,
    Encrypted: block.encrypted,
    Iops: block.iops,
    KmsKeyId: block.kmsKeyId,
    Throughput: block.throughput,
    VolumeSize: block.volumeSize,
    VolumeType: block.volumeType,
  };
}

export interface SpotRequestVolume {
  /** The entry's key. */
  readonly device: string;
  /** Defaults to true. On a node, `Persistence` decides instead. */
  readonly deleteOnTermination?: boolean;
  /** Defaults to true. */
  readonly encrypted?: boolean;
  /** Defaults to `ext4`. Used only on a volume that is created empty, together with its `mountPoint`. */
  readonly fileSystem?: "ext4" | "xfs";
  /** For `gp3`, `io1` and `io2`. The last two need it. */
  readonly iops?: number;
  /** A customer key, which the install must list in `KmsKeyArns`. */
  readonly kmsKeyId?: string;
  /** Where the guest mounts it, on Linux with cloud-init and systemd. The file system grows with the volume. */
  readonly mountPoint?: string;
  /** The snapshot that the volume starts from. */
  readonly snapshotId?: string;
  /** MiB/s, for `gp3`. */
  readonly throughput?: number;
  /** Nodes only: an existing volume to adopt. It needs the opt-in tag. */
  readonly volumeId?: string;
  /** GiB. A minimum: a larger image, snapshot or existing volume keeps its size. */
  readonly volumeSize?: number;
  /** Defaults to `gp3`. */
  readonly volumeType?: "gp3" | "gp2" | "io1" | "io2" | "st1" | "sc1" | "standard";
}

function renderSpotRequestVolume(block: SpotRequestVolume): Record<string, unknown> {
  return {
    Device: block.device,
    DeleteOnTermination: block.deleteOnTermination,
    Encrypted: block.encrypted,
    FileSystem: block.fileSystem,
    Iops: block.iops,
    KmsKeyId: block.kmsKeyId,
    MountPoint: block.mountPoint,
    SnapshotId: block.snapshotId,
    Throughput: block.throughput,
    VolumeId: block.volumeId,
    VolumeSize: block.volumeSize,
    VolumeType: block.volumeType,
  };
}

/** As of the last deployment. The SSM parameters under `parameterPath` have the live values. */
export interface SpotRequestAttributes {
  /** The zone that it is in now. Place no volume by it, since it can change. */
  readonly availabilityZone: string;
  /** The public address, or else the private one. */
  readonly connectionHost: string;
  /** The image that its instance was launched from. */
  readonly imageId: string;
  /** Its instance, which changes with each replacement. */
  readonly instanceId: string;
  /** The type of its instance. */
  readonly instanceType: string;
  /** The IPv6 addresses of its primary interface. */
  readonly ipv6Addresses: string;
  /** Its primary interface. */
  readonly networkInterfaceId: string;
  /** The prefix of the SSM parameters that follow its attributes. */
  readonly parameterPath: string;
  /** Its private DNS name. */
  readonly privateDnsName: string;
  /** Its private address. */
  readonly privateIp: string;
  /** Its public DNS name, if it has one. */
  readonly publicDnsName: string;
  /** Its public address, if it has one. */
  readonly publicIp: string;
  /** The status code of EC2's Spot request. */
  readonly spotBidStatus: string;
  /** The id of EC2's Spot request. */
  readonly spotRequestId: string;
  /** The state of EC2's Spot request. */
  readonly spotRequestState: string;
  /** The subnet that it is in now. */
  readonly subnetId: string;
}

export function attributesOfSpotRequest(resource: CfnResource): SpotRequestAttributes {
  return {
    availabilityZone: resource.getAtt("AvailabilityZone").toString(),
    connectionHost: resource.getAtt("ConnectionHost").toString(),
    imageId: resource.getAtt("ImageId").toString(),
    instanceId: resource.getAtt("InstanceId").toString(),
    instanceType: resource.getAtt("InstanceType").toString(),
    ipv6Addresses: resource.getAtt("Ipv6Addresses").toString(),
    networkInterfaceId: resource.getAtt("NetworkInterfaceId").toString(),
    parameterPath: resource.getAtt("ParameterPath").toString(),
    privateDnsName: resource.getAtt("PrivateDnsName").toString(),
    privateIp: resource.getAtt("PrivateIp").toString(),
    publicDnsName: resource.getAtt("PublicDnsName").toString(),
    publicIp: resource.getAtt("PublicIp").toString(),
    spotBidStatus: resource.getAtt("SpotBidStatus").toString(),
    spotRequestId: resource.getAtt("SpotRequestId").toString(),
    spotRequestState: resource.getAtt("SpotRequestState").toString(),
    subnetId: resource.getAtt("SubnetId").toString(),
  };
}

export interface StatefulNodeProperties {
  /** At most one for each zone, all in one VPC. */
  readonly subnetIds: readonly string[];
  /** `next-launch` leaves launch changes and removed volumes until the node next moves. Defaults to `now`. */
  readonly applyChanges?: "now" | "next-launch";
  /** Defaults to the subnet's setting. */
  readonly associatePublicIpAddress?: boolean;
  /** For burstable types. */
  readonly creditSpecification?: StatefulNodeCreditSpecification;
  /** Free text, shown by `Describe`. */
  readonly description?: string;
  /** A paused node has no instance and keeps its state. Updates apply when it resumes. Defaults to `running`. */
  readonly desiredState?: "running" | "paused";
  /** Route 53 records that follow the node. The install must list their zones in `HostedZoneIds`. */
  readonly dnsRecords?: readonly StatefulNodeDnsRecord[];
  /** As in EC2. */
  readonly ebsOptimized?: boolean;
  /** An Elastic IP that follows the node. It needs the opt-in tag. */
  readonly elasticIpAllocationId?: string;
  /** When an instance counts as healthy, and what happens when it does not. */
  readonly healthCheck?: StatefulNodeHealthCheck;
  /** A name or an ARN. Its role must be under the IAM path `/<install name>/` or in `PassRoleArns`. */
  readonly iamInstanceProfile?: string;
  /** An AMI id, `resolve:ssm:<parameter>`, or `<owner>/<name pattern>` (the newest match). Resolved when this property changes, then pinned. Required unless `launchTemplate` or `importFrom` gives one. */
  readonly imageId?: string;
  /** A running instance to adopt, with no restart. It and its volumes need the opt-in tag. The id of a StatefulNode that no stack owns takes that over, with no restart. */
  readonly importFrom?: string;
  /** What the types must have. Resolved to at most 50 at each create or update, then pinned. */
  readonly instanceRequirements?: StatefulNodeInstanceRequirements;
  /** The types that may be launched. More types mean fewer interruptions. Give this or `instanceRequirements`. */
  readonly instanceTypes?: readonly string[];
  /** IPv6 addresses for the primary interface. */
  readonly ipv6AddressCount?: number;
  /** An EC2 key pair. */
  readonly keyName?: string;
  /** A base for any EC2 option that has no property here. Its version is pinned like the image. */
  readonly launchTemplate?: StatefulNodeLaunchTemplate;
  /** Classic Load Balancers, likewise. */
  readonly loadBalancerNames?: readonly string[];
  /** The instance metadata service. */
  readonly metadataOptions?: StatefulNodeMetadataOptions;
  /** Detailed CloudWatch monitoring. */
  readonly monitoring?: boolean;
  /** A label, and the `name` tag unless `tags` has one. Defaults to `<stack>-<logical id>`. */
  readonly name?: string;
  /** What a delete does. What is kept is listed in the history, and no longer managed. */
  readonly onDelete?: StatefulNodeOnDelete;
  /** The type for On-Demand instances. Defaults to any of `instanceTypes`. */
  readonly onDemandInstanceType?: string;
  /** What outlives an instance. */
  readonly persistence?: StatefulNodePersistence;
  /** An existing placement group. */
  readonly placementGroupName?: string;
  /** Those of `instanceTypes` to try first. */
  readonly preferredInstanceTypes?: readonly string[];
  /** Chooses the address that `persistence.privateIp` keeps. */
  readonly privateIpAddress?: string;
  /** Selects the price market. Defaults to the image's. */
  readonly product?: "Linux/UNIX" | "Windows" | "Red Hat" | "SUSE";
  /** Any text. A new value recycles the node once, with the new settings. */
  readonly recycleToken?: string;
  /** The device name comes from the image. */
  readonly rootVolume?: StatefulNodeRootVolume;
  /** Timed pauses, resumes and recycles. */
  readonly schedules?: readonly StatefulNodeSchedule[];
  /** Defaults to the VPC's default group. */
  readonly securityGroupIds?: readonly string[];
  /** systemd units that start only once every `mountPoint` is there, and stop before any is given up. */
  readonly services?: readonly string[];
  /** Plain text, run through SSM before a planned termination, within the drain time. It can run twice. */
  readonly shutdownScript?: string;
  /** False lets the instance route traffic. Left out, the guest or a network plugin may change it. */
  readonly sourceDestCheck?: boolean;
  /** How to choose between Spot pools and On-Demand. */
  readonly strategy?: StatefulNodeStrategy;
  /** Put on everything created. */
  readonly tags?: Readonly<Record<string, string>>;
  /** Target groups to keep instances registered in. Each needs the opt-in tag. */
  readonly targetGroupArns?: readonly string[];
  /** As in EC2. Spot does not run on dedicated hosts. */
  readonly tenancy?: "default" | "dedicated";
  /** Base64, of at most 16 KiB together with what spotkeeper adds for mounts and moves. */
  readonly userData?: string;
  /** Added to `tags` on volumes and their snapshots. */
  readonly volumeTags?: Readonly<Record<string, string>>;
  /** Data volumes. Instance-store disks need no entry. */
  readonly volumes?: readonly StatefulNodeVolume[];
}

export function renderStatefulNodeProperties(block: StatefulNodeProperties): Record<string, unknown> {
  return {
    SubnetIds: block.subnetIds,
    ApplyChanges: block.applyChanges,
    AssociatePublicIpAddress: block.associatePublicIpAddress,
    CreditSpecification: optional(block.creditSpecification, (it) => renderStatefulNodeCreditSpecification(it)),
    Description: block.description,
    DesiredState: block.desiredState,
    DnsRecords: optional(block.dnsRecords, (it) => it.map((item) => renderStatefulNodeDnsRecord(item))),
    EbsOptimized: block.ebsOptimized,
    ElasticIpAllocationId: block.elasticIpAllocationId,
    HealthCheck: optional(block.healthCheck, (it) => renderStatefulNodeHealthCheck(it)),
    IamInstanceProfile: block.iamInstanceProfile,
    ImageId: block.imageId,
    ImportFrom: block.importFrom,
    InstanceRequirements: optional(block.instanceRequirements, (it) => renderStatefulNodeInstanceRequirements(it)),
    InstanceTypes: block.instanceTypes,
    Ipv6AddressCount: block.ipv6AddressCount,
    KeyName: block.keyName,
    LaunchTemplate: optional(block.launchTemplate, (it) => renderStatefulNodeLaunchTemplate(it)),
    LoadBalancerNames: block.loadBalancerNames,
    MetadataOptions: optional(block.metadataOptions, (it) => renderStatefulNodeMetadataOptions(it)),
    Monitoring: block.monitoring,
    Name: block.name,
    OnDelete: optional(block.onDelete, (it) => renderStatefulNodeOnDelete(it)),
    OnDemandInstanceType: block.onDemandInstanceType,
    Persistence: optional(block.persistence, (it) => renderStatefulNodePersistence(it)),
    PlacementGroupName: block.placementGroupName,
    PreferredInstanceTypes: block.preferredInstanceTypes,
    PrivateIpAddress: block.privateIpAddress,
    Product: block.product,
    RecycleToken: block.recycleToken,
    RootVolume: optional(block.rootVolume, (it) => renderStatefulNodeRootVolume(it)),
    Schedules: optional(block.schedules, (it) => it.map((item) => renderStatefulNodeSchedule(item))),
    SecurityGroupIds: block.securityGroupIds,
    Services: block.services,
    ShutdownScript: block.shutdownScript,
    SourceDestCheck: block.sourceDestCheck,
    Strategy: optional(block.strategy, (it) => renderStatefulNodeStrategy(it)),
    Tags: optional(block.tags, (it) => tagList(it)),
    TargetGroupArns: block.targetGroupArns,
    Tenancy: block.tenancy,
    UserData: block.userData,
    VolumeTags: optional(block.volumeTags, (it) => tagList(it)),
    Volumes: optional(block.volumes, (it) => it.map((item) => renderStatefulNodeVolume(item))),
  };
}

export interface StatefulNodeCreditSpecification {
  /** As in EC2. */
  readonly cpuCredits?: "standard" | "unlimited";
}

function renderStatefulNodeCreditSpecification(block: StatefulNodeCreditSpecification): Record<string, unknown> {
  return {
    CPUCredits: block.cpuCredits,
  };
}

export interface StatefulNodeDnsRecord {
  /** The zone that holds the record. */
  readonly hostedZoneId: string;
  /** The full name. */
  readonly name: string;
  /** Which of the node's addresses to point at. Defaults to `private`. */
  readonly address?: "private" | "public";
  /** Seconds. Defaults to 60. */
  readonly ttl?: Duration;
  /** `A` holds the address, `CNAME` the instance's DNS name. Defaults to `A`. */
  readonly type?: "A" | "CNAME";
}

function renderStatefulNodeDnsRecord(block: StatefulNodeDnsRecord): Record<string, unknown> {
  return {
    HostedZoneId: block.hostedZoneId,
    Name: block.name,
    Address: block.address,
    Ttl: optional(block.ttl, (it) => it.toSeconds()),
    Type: block.type,
  };
}

export interface StatefulNodeHealthCheck {
  /** Replace unhealthy instances. Defaults to true. */
  readonly autoHealing?: boolean;
  /** Seconds that a new instance has before failed checks count. Defaults to 120. */
  readonly gracePeriod?: Duration;
  /** Defaults to `target-group`, `elb` or `kubernetes` when one is configured, else `ec2`. */
  readonly type?: "ec2" | "target-group" | "elb" | "kubernetes";
  /** Seconds of failed checks that make an instance unhealthy. Defaults to 120. */
  readonly unhealthyDuration?: Duration;
}

function renderStatefulNodeHealthCheck(block: StatefulNodeHealthCheck): Record<string, unknown> {
  return {
    AutoHealing: block.autoHealing,
    GracePeriod: optional(block.gracePeriod, (it) => it.toSeconds()),
    Type: block.type,
    UnhealthyDuration: optional(block.unhealthyDuration, (it) => it.toSeconds()),
  };
}

export interface StatefulNodeInstanceRequirements {
  /** `max: 0` leaves out the types that have any. */
  readonly acceleratorCount?: StatefulNodeInstanceRequirementsAcceleratorCount;
  /** Of all its accelerators. */
  readonly acceleratorTotalMemoryMib?: StatefulNodeInstanceRequirementsAcceleratorTotalMemoryMib;
  /** Defaults to any, or none. */
  readonly acceleratorTypes?: readonly ("gpu" | "fpga" | "inference")[];
  /** Only these, such as `m6*` or `c7g.*`. Give this or `excludedInstanceTypes`. */
  readonly allowedInstanceTypes?: readonly string[];
  /** Defaults to `excluded`. */
  readonly bareMetal?: "included" | "required" | "excluded";
  /** The baseline. */
  readonly baselineEbsBandwidthMbps?: StatefulNodeInstanceRequirementsBaselineEbsBandwidthMbps;
  /** The T types. Defaults to `excluded`. */
  readonly burstablePerformance?: "included" | "required" | "excluded";
  /** Defaults to any that the image runs on. */
  readonly cpuManufacturers?: readonly ("intel" | "amd" | "amazon-web-services" | "apple")[];
  /** None of these. */
  readonly excludedInstanceTypes?: readonly string[];
  /** Defaults to both. */
  readonly instanceGenerations?: readonly ("current" | "previous")[];
  /** Instance-store disks. Defaults to `included`. */
  readonly localStorage?: "included" | "required" | "excluded";
  /** Memory for each vCPU. */
  readonly memoryGibPerVcpu?: StatefulNodeInstanceRequirementsMemoryGibPerVcpu;
  /** Memory. */
  readonly memoryMib?: StatefulNodeInstanceRequirementsMemoryMib;
  /** The baseline. */
  readonly networkBandwidthGbps?: StatefulNodeInstanceRequirementsNetworkBandwidthGbps;
  /** The most interfaces that the type takes. */
  readonly networkInterfaceCount?: StatefulNodeInstanceRequirementsNetworkInterfaceCount;
  /** Leaves out types whose Spot price for each unit is more than this above the cheapest C, M or R type's. Defaults to 100. */
  readonly spotMaxPricePercentageOverLowestPrice?: number;
  /** Of instance-store disks. */
  readonly totalLocalStorageGb?: StatefulNodeInstanceRequirementsTotalLocalStorageGB;
  /** vCPUs. */
  readonly vcpuCount?: StatefulNodeInstanceRequirementsVcpuCount;
}

function renderStatefulNodeInstanceRequirements(block: StatefulNodeInstanceRequirements): Record<string, unknown> {
  return {
    AcceleratorCount: optional(block.acceleratorCount, (it) => renderStatefulNodeInstanceRequirementsAcceleratorCount(it)),
    AcceleratorTotalMemoryMiB: optional(block.acceleratorTotalMemoryMib, (it) => renderStatefulNodeInstanceRequirementsAcceleratorTotalMemoryMib(it)),
    AcceleratorTypes: block.acceleratorTypes,
    AllowedInstanceTypes: block.allowedInstanceTypes,
    BareMetal: block.bareMetal,
    BaselineEbsBandwidthMbps: optional(block.baselineEbsBandwidthMbps, (it) => renderStatefulNodeInstanceRequirementsBaselineEbsBandwidthMbps(it)),
    BurstablePerformance: block.burstablePerformance,
    CpuManufacturers: block.cpuManufacturers,
    ExcludedInstanceTypes: block.excludedInstanceTypes,
    InstanceGenerations: block.instanceGenerations,
    LocalStorage: block.localStorage,
    MemoryGiBPerVCpu: optional(block.memoryGibPerVcpu, (it) => renderStatefulNodeInstanceRequirementsMemoryGibPerVcpu(it)),
    MemoryMiB: optional(block.memoryMib, (it) => renderStatefulNodeInstanceRequirementsMemoryMib(it)),
    NetworkBandwidthGbps: optional(block.networkBandwidthGbps, (it) => renderStatefulNodeInstanceRequirementsNetworkBandwidthGbps(it)),
    NetworkInterfaceCount: optional(block.networkInterfaceCount, (it) => renderStatefulNodeInstanceRequirementsNetworkInterfaceCount(it)),
    SpotMaxPricePercentageOverLowestPrice: block.spotMaxPricePercentageOverLowestPrice,
    TotalLocalStorageGB: optional(block.totalLocalStorageGb, (it) => renderStatefulNodeInstanceRequirementsTotalLocalStorageGB(it)),
    VCpuCount: optional(block.vcpuCount, (it) => renderStatefulNodeInstanceRequirementsVcpuCount(it)),
  };
}

export interface StatefulNodeInstanceRequirementsAcceleratorCount {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderStatefulNodeInstanceRequirementsAcceleratorCount(block: StatefulNodeInstanceRequirementsAcceleratorCount): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface StatefulNodeInstanceRequirementsAcceleratorTotalMemoryMib {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderStatefulNodeInstanceRequirementsAcceleratorTotalMemoryMib(block: StatefulNodeInstanceRequirementsAcceleratorTotalMemoryMib): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface StatefulNodeInstanceRequirementsBaselineEbsBandwidthMbps {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderStatefulNodeInstanceRequirementsBaselineEbsBandwidthMbps(block: StatefulNodeInstanceRequirementsBaselineEbsBandwidthMbps): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface StatefulNodeInstanceRequirementsMemoryGibPerVcpu {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderStatefulNodeInstanceRequirementsMemoryGibPerVcpu(block: StatefulNodeInstanceRequirementsMemoryGibPerVcpu): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface StatefulNodeInstanceRequirementsMemoryMib {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderStatefulNodeInstanceRequirementsMemoryMib(block: StatefulNodeInstanceRequirementsMemoryMib): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface StatefulNodeInstanceRequirementsNetworkBandwidthGbps {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderStatefulNodeInstanceRequirementsNetworkBandwidthGbps(block: StatefulNodeInstanceRequirementsNetworkBandwidthGbps): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface StatefulNodeInstanceRequirementsNetworkInterfaceCount {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderStatefulNodeInstanceRequirementsNetworkInterfaceCount(block: StatefulNodeInstanceRequirementsNetworkInterfaceCount): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface StatefulNodeInstanceRequirementsTotalLocalStorageGB {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderStatefulNodeInstanceRequirementsTotalLocalStorageGB(block: StatefulNodeInstanceRequirementsTotalLocalStorageGB): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface StatefulNodeInstanceRequirementsVcpuCount {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderStatefulNodeInstanceRequirementsVcpuCount(block: StatefulNodeInstanceRequirementsVcpuCount): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface StatefulNodeLaunchTemplate {
  /** Give this or `launchTemplateName`. */
  readonly launchTemplateId?: string;
  /** Give this or `launchTemplateId`. */
  readonly launchTemplateName?: string;
  /** A number, `$Latest` or `$Default`, which is the default. */
  readonly version?: string;
}

function renderStatefulNodeLaunchTemplate(block: StatefulNodeLaunchTemplate): Record<string, unknown> {
  return {
    LaunchTemplateId: block.launchTemplateId,
    LaunchTemplateName: block.launchTemplateName,
    Version: block.version,
  };
}

export interface StatefulNodeMetadataOptions {
  /** As in EC2. */
  readonly httpEndpoint?: "enabled" | "disabled";
  /** As in EC2. */
  readonly httpProtocolIpv6?: "enabled" | "disabled";
  /** Containers need 2. */
  readonly httpPutResponseHopLimit?: number;
  /** Defaults to `required`, which is IMDSv2. */
  readonly httpTokens?: "required" | "optional";
  /** Lets the guest read the instance's tags. A `mountPoint` turns it on. */
  readonly instanceMetadataTags?: "enabled" | "disabled";
}

function renderStatefulNodeMetadataOptions(block: StatefulNodeMetadataOptions): Record<string, unknown> {
  return {
    HttpEndpoint: block.httpEndpoint,
    HttpProtocolIpv6: block.httpProtocolIpv6,
    HttpPutResponseHopLimit: block.httpPutResponseHopLimit,
    HttpTokens: block.httpTokens,
    InstanceMetadataTags: block.instanceMetadataTags,
  };
}

export interface StatefulNodeOnDelete {
  /** Images made by backups. Defaults to `keep`. A kept image keeps its snapshot. */
  readonly backupImages?: "delete" | "keep";
  /** Images made to move the root. Defaults to `keep`. */
  readonly images?: "delete" | "keep";
  /** Defaults to `delete`, or to `keep` if imported. A kept instance keeps what is attached to it. */
  readonly instance?: "delete" | "keep";
  /** Defaults to `delete`, or to `keep` if imported. */
  readonly networkInterfaces?: "delete" | "keep";
  /** Defaults to `keep`. */
  readonly snapshots?: "delete" | "keep";
  /** Defaults to `keep`. It also decides for an entry that is removed from `volumes`, 12 hours later. */
  readonly volumes?: "delete" | "keep";
}

function renderStatefulNodeOnDelete(block: StatefulNodeOnDelete): Record<string, unknown> {
  return {
    BackupImages: block.backupImages,
    Images: block.images,
    Instance: block.instance,
    NetworkInterfaces: block.networkInterfaces,
    Snapshots: block.snapshots,
    Volumes: block.volumes,
  };
}

export interface StatefulNodePersistence {
  /** Periodic snapshots of the kept volumes, and an image of the root. */
  readonly backup?: StatefulNodePersistenceBackup;
  /** Defaults to true. A volume over 32 GiB that may move as a copy keeps a snapshot, which shortens that move. */
  readonly baseSnapshots?: boolean;
  /** `reattach` moves the same volumes within a zone, and snapshots across zones. `snapshot` always copies. Defaults to `reattach`. */
  readonly dataVolumes?: "reattach" | "snapshot" | "none";
  /** `live` moves the volumes to a successor that has already booted. It is the default where it can work: with a `mountPoint` for every volume, and neither a kept root nor a kept address. */
  readonly handover?: "live" | "restart";
  /** With a kept root, a new image is refused until this is set. `replace-root` keeps the old root aside. */
  readonly onImageChange?: "keep-root" | "replace-root";
  /** Keep the network interface and its addresses. This pins the node to one subnet. Defaults to false. */
  readonly privateIp?: boolean;
  /** Keep the root volume. Defaults to true. */
  readonly rootVolume?: boolean;
}

function renderStatefulNodePersistence(block: StatefulNodePersistence): Record<string, unknown> {
  return {
    Backup: optional(block.backup, (it) => renderStatefulNodePersistenceBackup(it)),
    BaseSnapshots: block.baseSnapshots,
    DataVolumes: block.dataVolumes,
    Handover: block.handover,
    OnImageChange: block.onImageChange,
    PrivateIp: block.privateIp,
    RootVolume: block.rootVolume,
  };
}

export interface StatefulNodePersistenceBackup {
  /** Seconds between backups. */
  readonly interval: Duration;
  /** How many completed backups to keep. Defaults to 3. */
  readonly keep?: number;
}

function renderStatefulNodePersistenceBackup(block: StatefulNodePersistenceBackup): Record<string, unknown> {
  return {
    Interval: block.interval.toSeconds(),
    Keep: block.keep,
  };
}

export interface StatefulNodeRootVolume {
  /** Defaults to true. On a node, `persistence` decides instead. */
  readonly deleteOnTermination?: boolean;
  /** Defaults to true. */
  readonly encrypted?: boolean;
  /** For `gp3`, `io1` and `io2`. The last two need it. */
  readonly iops?: number;
  /** A customer key, which the install must list in `KmsKeyArns`. */
  readonly kmsKeyId?: string;
  /** MiB/s, for `gp3`. */
  readonly throughput?: number;
  /** GiB. A minimum: a larger image, snapshot or existing volume keeps its size. */
  readonly volumeSize?: number;
  /** Defaults to `gp3`. */
  readonly volumeType?: "gp3" | "gp2" | "io1" | "io2" | "st1" | "sc1" | "standard";
}

function renderStatefulNodeRootVolume(block: StatefulNodeRootVolume): Record<string, unknown> {
  return {
    DeleteOnTermination: block.deleteOnTermination,
    Encrypted: block.encrypted,
    Iops: block.iops,
    KmsKeyId: block.kmsKeyId,
    Throughput: block.throughput,
    VolumeSize: block.volumeSize,
    VolumeType: block.volumeType,
  };
}

export interface StatefulNodeSchedule {
  /** Done as if an operator had asked for it. */
  readonly action: "pause" | "resume" | "recycle";
  /** One time. Give this or `cron`. */
  readonly at?: Date;
  /** Five fields: minute, hour, day of month, month, day of week. Give this or `at`. */
  readonly cron?: string;
  /** For `cron`: a name such as `Europe/Berlin`. Defaults to UTC. */
  readonly timeZone?: string;
}

function renderStatefulNodeSchedule(block: StatefulNodeSchedule): Record<string, unknown> {
  return {
    Action: block.action,
    At: optional(block.at, (it) => it.toISOString()),
    Cron: block.cron,
    TimeZone: block.timeZone,
  };
}

export interface StatefulNodeStrategy {
  /** The most seconds between leaving service and termination. Skipped when there is nothing to drain. Defaults to 120. */
  readonly drainingTimeout?: Duration;
  /** Seconds to keep trying Spot before that. Defaults to 0. */
  readonly fallbackAfter?: Duration;
  /** Run On-Demand when Spot cannot be had. Defaults to true. */
  readonly fallbackToOnDemand?: boolean;
  /** `on-demand` never uses Spot. Defaults to `spot`. */
  readonly lifecycle?: "spot" | "on-demand";
  /** The most to pay for Spot, in dollars an hour. */
  readonly maxPrice?: number;
  /** What a rebalance recommendation does. Defaults to `replace` for groups and `ignore` for nodes. */
  readonly onRebalance?: "replace" | "ignore";
  /** How much downtime is worth against the bill. `equal-distribution` is for groups. Defaults to `balanced`. */
  readonly orientation?: "balanced" | "cost" | "availability" | "equal-distribution";
  /** When to return to Spot. Defaults to `always`. A node restarts to return; an imported instance waits for its first move. */
  readonly revertToSpot?: "always" | "never" | "windows";
  /** For `revertToSpot: windows`: weekly periods in UTC, such as `Sun:02:00-Sun:04:00`. */
  readonly revertWindows?: readonly string[];
  /** Run On-Demand where an unused Savings Plan pays for it. Defaults to false. */
  readonly utilizeCommitments?: boolean;
  /** Run On-Demand where an idle Reserved Instance pays for it. Defaults to false. */
  readonly utilizeReservedInstances?: boolean;
}

function renderStatefulNodeStrategy(block: StatefulNodeStrategy): Record<string, unknown> {
  return {
    DrainingTimeout: optional(block.drainingTimeout, (it) => it.toSeconds()),
    FallbackAfter: optional(block.fallbackAfter, (it) => it.toSeconds()),
    FallbackToOnDemand: block.fallbackToOnDemand,
    Lifecycle: block.lifecycle,
    MaxPrice: block.maxPrice,
    OnRebalance: block.onRebalance,
    Orientation: block.orientation,
    RevertToSpot: block.revertToSpot,
    RevertWindows: block.revertWindows,
    UtilizeCommitments: block.utilizeCommitments,
    UtilizeReservedInstances: block.utilizeReservedInstances,
  };
}

export interface StatefulNodeVolume {
  /** The entry's key. */
  readonly device: string;
  /** Defaults to true. On a node, `persistence` decides instead. */
  readonly deleteOnTermination?: boolean;
  /** Defaults to true. */
  readonly encrypted?: boolean;
  /** Defaults to `ext4`. Used only on a volume that is created empty, together with its `mountPoint`. */
  readonly fileSystem?: "ext4" | "xfs";
  /** For `gp3`, `io1` and `io2`. The last two need it. */
  readonly iops?: number;
  /** A customer key, which the install must list in `KmsKeyArns`. */
  readonly kmsKeyId?: string;
  /** Where the guest mounts it, on Linux with cloud-init and systemd. The file system grows with the volume. */
  readonly mountPoint?: string;
  /** The snapshot that the volume starts from. */
  readonly snapshotId?: string;
  /** MiB/s, for `gp3`. */
  readonly throughput?: number;
  /** Nodes only: an existing volume to adopt. It needs the opt-in tag. */
  readonly volumeId?: string;
  /** GiB. A minimum: a larger image, snapshot or existing volume keeps its size. */
  readonly volumeSize?: number;
  /** Defaults to `gp3`. */
  readonly volumeType?: "gp3" | "gp2" | "io1" | "io2" | "st1" | "sc1" | "standard";
}

function renderStatefulNodeVolume(block: StatefulNodeVolume): Record<string, unknown> {
  return {
    Device: block.device,
    DeleteOnTermination: block.deleteOnTermination,
    Encrypted: block.encrypted,
    FileSystem: block.fileSystem,
    Iops: block.iops,
    KmsKeyId: block.kmsKeyId,
    MountPoint: block.mountPoint,
    SnapshotId: block.snapshotId,
    Throughput: block.throughput,
    VolumeId: block.volumeId,
    VolumeSize: block.volumeSize,
    VolumeType: block.volumeType,
  };
}

/** As of the last deployment. The SSM parameters under `parameterPath` have the live values. */
export interface StatefulNodeAttributes {
  /** The zone that it is in now. Place no volume by it, since it can change. */
  readonly availabilityZone: string;
  /** The public address, or else the private one. */
  readonly connectionHost: string;
  /** The image that its instance was launched from. */
  readonly imageId: string;
  /** Its instance, which changes with each replacement. */
  readonly instanceId: string;
  /** The type of its instance. */
  readonly instanceType: string;
  /** The IPv6 addresses of its primary interface. */
  readonly ipv6Addresses: string;
  /** `spot` or `on-demand`. */
  readonly lifecycle: string;
  /** Its primary interface. */
  readonly networkInterfaceId: string;
  /** The prefix of the SSM parameters that follow its attributes. */
  readonly parameterPath: string;
  /** Its private DNS name. */
  readonly privateDnsName: string;
  /** Its private address. */
  readonly privateIp: string;
  /** Its public DNS name, if it has one. */
  readonly publicDnsName: string;
  /** Its public address, if it has one. */
  readonly publicIp: string;
  /** Its root volume. */
  readonly rootVolumeId: string;
  /** Its state, as `spotkeeper status` shows it. */
  readonly state: string;
  /** The subnet that it is in now. */
  readonly subnetId: string;
  /** Its data volumes. */
  readonly volumeIds: string;
}

export function attributesOfStatefulNode(resource: CfnResource): StatefulNodeAttributes {
  return {
    availabilityZone: resource.getAtt("AvailabilityZone").toString(),
    connectionHost: resource.getAtt("ConnectionHost").toString(),
    imageId: resource.getAtt("ImageId").toString(),
    instanceId: resource.getAtt("InstanceId").toString(),
    instanceType: resource.getAtt("InstanceType").toString(),
    ipv6Addresses: resource.getAtt("Ipv6Addresses").toString(),
    lifecycle: resource.getAtt("Lifecycle").toString(),
    networkInterfaceId: resource.getAtt("NetworkInterfaceId").toString(),
    parameterPath: resource.getAtt("ParameterPath").toString(),
    privateDnsName: resource.getAtt("PrivateDnsName").toString(),
    privateIp: resource.getAtt("PrivateIp").toString(),
    publicDnsName: resource.getAtt("PublicDnsName").toString(),
    publicIp: resource.getAtt("PublicIp").toString(),
    rootVolumeId: resource.getAtt("RootVolumeId").toString(),
    state: resource.getAtt("State").toString(),
    subnetId: resource.getAtt("SubnetId").toString(),
    volumeIds: resource.getAtt("VolumeIds").toString(),
  };
}

export interface SpotGroupProperties {
  /** How much to keep. */
  readonly capacity: SpotGroupCapacity;
  /** At most one for each zone, all in one VPC. */
  readonly subnetIds: readonly string[];
  /** Defaults to the subnet's setting. */
  readonly associatePublicIpAddress?: boolean;
  /** Scales the group for a Kubernetes cluster. */
  readonly autoScaler?: SpotGroupAutoScaler;
  /** For burstable types. */
  readonly creditSpecification?: SpotGroupCreditSpecification;
  /** Free text, shown by `Describe`. */
  readonly description?: string;
  /** As in EC2. */
  readonly ebsOptimized?: boolean;
  /** When an instance counts as healthy, and what happens when it does not. */
  readonly healthCheck?: SpotGroupHealthCheck;
  /** A name or an ARN. Its role must be under the IAM path `/<install name>/` or in `PassRoleArns`. */
  readonly iamInstanceProfile?: string;
  /** An AMI id, `resolve:ssm:<parameter>`, or `<owner>/<name pattern>` (the newest match). Resolved when this property changes, then pinned. Required unless `launchTemplate` or `importFrom` gives one. */
  readonly imageId?: string;
  /** Beside `imageId`, an image for the types of the other architecture. */
  readonly images?: SpotGroupImages;
  /** The id of a SpotGroup that no stack owns takes that over, with no restart. */
  readonly importFrom?: string;
  /** What the types must have. Resolved to at most 50 at each create or update, then pinned. */
  readonly instanceRequirements?: SpotGroupInstanceRequirements;
  /** The types that may be launched. More types mean fewer interruptions. Give this or `instanceRequirements`. */
  readonly instanceTypes?: readonly string[];
  /** IPv6 addresses for the primary interface. */
  readonly ipv6AddressCount?: number;
  /** An EC2 key pair. */
  readonly keyName?: string;
  /** A base for any EC2 option that has no property here. Its version is pinned like the image. */
  readonly launchTemplate?: SpotGroupLaunchTemplate;
  /** Classic Load Balancers, likewise. */
  readonly loadBalancerNames?: readonly string[];
  /** The instance metadata service. */
  readonly metadataOptions?: SpotGroupMetadataOptions;
  /** Detailed CloudWatch monitoring. */
  readonly monitoring?: boolean;
  /** A label, and the `name` tag unless `tags` has one. Defaults to `<stack>-<logical id>`. */
  readonly name?: string;
  /** The type for On-Demand instances. Defaults to any of `instanceTypes`. */
  readonly onDemandInstanceType?: string;
  /** An existing placement group. */
  readonly placementGroupName?: string;
  /** Those of `instanceTypes` to try first. */
  readonly preferredInstanceTypes?: readonly string[];
  /** Selects the price market. Defaults to the image's. */
  readonly product?: "Linux/UNIX" | "Windows" | "Red Hat" | "SUSE";
  /** How a launch change reaches running members. */
  readonly roll?: SpotGroupRoll;
  /** The device name comes from the image. */
  readonly rootVolume?: SpotGroupRootVolume;
  /** Scales the group on metrics. */
  readonly scaling?: SpotGroupScaling;
  /** Times at which `capacity` changes. */
  readonly schedules?: readonly SpotGroupSchedule[];
  /** Defaults to the VPC's default group. */
  readonly securityGroupIds?: readonly string[];
  /** Plain text, run through SSM before a planned termination, within the drain time. It can run twice. */
  readonly shutdownScript?: string;
  /** False lets the instance route traffic. Left out, the guest or a network plugin may change it. */
  readonly sourceDestCheck?: boolean;
  /** How to choose between Spot pools and On-Demand. */
  readonly strategy?: SpotGroupStrategy;
  /** Put on everything created. */
  readonly tags?: Readonly<Record<string, string>>;
  /** Target groups to keep instances registered in. Each needs the opt-in tag. */
  readonly targetGroupArns?: readonly string[];
  /** As in EC2. Spot does not run on dedicated hosts. */
  readonly tenancy?: "default" | "dedicated";
  /** Base64, of at most 16 KiB together with what spotkeeper adds for mounts and moves. */
  readonly userData?: string;
  /** Added to `tags` on volumes and their snapshots. */
  readonly volumeTags?: Readonly<Record<string, string>>;
  /** Data volumes. Instance-store disks need no entry. */
  readonly volumes?: readonly SpotGroupVolume[];
}

export function renderSpotGroupProperties(block: SpotGroupProperties): Record<string, unknown> {
  return {
    Capacity: renderSpotGroupCapacity(block.capacity),
    SubnetIds: block.subnetIds,
    AssociatePublicIpAddress: block.associatePublicIpAddress,
    AutoScaler: optional(block.autoScaler, (it) => renderSpotGroupAutoScaler(it)),
    CreditSpecification: optional(block.creditSpecification, (it) => renderSpotGroupCreditSpecification(it)),
    Description: block.description,
    EbsOptimized: block.ebsOptimized,
    HealthCheck: optional(block.healthCheck, (it) => renderSpotGroupHealthCheck(it)),
    IamInstanceProfile: block.iamInstanceProfile,
    ImageId: block.imageId,
    Images: optional(block.images, (it) => renderSpotGroupImages(it)),
    ImportFrom: block.importFrom,
    InstanceRequirements: optional(block.instanceRequirements, (it) => renderSpotGroupInstanceRequirements(it)),
    InstanceTypes: block.instanceTypes,
    Ipv6AddressCount: block.ipv6AddressCount,
    KeyName: block.keyName,
    LaunchTemplate: optional(block.launchTemplate, (it) => renderSpotGroupLaunchTemplate(it)),
    LoadBalancerNames: block.loadBalancerNames,
    MetadataOptions: optional(block.metadataOptions, (it) => renderSpotGroupMetadataOptions(it)),
    Monitoring: block.monitoring,
    Name: block.name,
    OnDemandInstanceType: block.onDemandInstanceType,
    PlacementGroupName: block.placementGroupName,
    PreferredInstanceTypes: block.preferredInstanceTypes,
    Product: block.product,
    Roll: optional(block.roll, (it) => renderSpotGroupRoll(it)),
    RootVolume: optional(block.rootVolume, (it) => renderSpotGroupRootVolume(it)),
    Scaling: optional(block.scaling, (it) => renderSpotGroupScaling(it)),
    Schedules: optional(block.schedules, (it) => it.map((item) => renderSpotGroupSchedule(item))),
    SecurityGroupIds: block.securityGroupIds,
    ShutdownScript: block.shutdownScript,
    SourceDestCheck: block.sourceDestCheck,
    Strategy: optional(block.strategy, (it) => renderSpotGroupStrategy(it)),
    Tags: optional(block.tags, (it) => tagList(it)),
    TargetGroupArns: block.targetGroupArns,
    Tenancy: block.tenancy,
    UserData: block.userData,
    VolumeTags: optional(block.volumeTags, (it) => tagList(it)),
    Volumes: optional(block.volumes, (it) => it.map((item) => renderSpotGroupVolume(item))),
  };
}

export interface SpotGroupCapacity {
  /** The most units, not counting those being replaced or a part of the last member. It may not take more than 5,000 instances. */
  readonly maximum: number;
  /** The fewest units. */
  readonly minimum: number;
  /** Defaults to the minimum, and is always held within the bounds. */
  readonly target?: number;
  /** What a unit is. Defaults to `instance`. Memory is rounded down to whole GiB, and counts at least 1. */
  readonly unit?: "instance" | "vcpu" | "memory-gib";
  /** In place of `unit`: a map from each instance type to its units. */
  readonly weights?: Readonly<Record<string, number>>;
}

function renderSpotGroupCapacity(block: SpotGroupCapacity): Record<string, unknown> {
  return {
    Maximum: block.maximum,
    Minimum: block.minimum,
    Target: block.target,
    Unit: block.unit,
    Weights: block.weights,
  };
}

export interface SpotGroupAutoScaler {
  /** The cluster that the group's instances join. */
  readonly cluster: SpotGroupAutoScalerCluster;
  /** Seconds after any scaling before the group shrinks, or grows for headroom. Pending pods never wait. Defaults to 300. */
  readonly cooldown?: Duration;
  /** How soon and how fast the group shrinks. */
  readonly down?: SpotGroupAutoScalerDown;
  /** When false, the target is left alone. Nodes are still drained and health-checked. Defaults to true. */
  readonly enabled?: boolean;
  /** Spare room to keep for new pods. When absent, 5% of what the group's pods request. */
  readonly headroom?: SpotGroupAutoScalerHeadroom;
  /** The labels that this group's nodes have. This describes the nodes and does not label them. */
  readonly labels?: readonly SpotGroupAutoScalerLabel[];
  /** The taints that this group's nodes have. This describes the nodes and does not taint them. */
  readonly taints?: readonly SpotGroupAutoScalerTaint[];
}

function renderSpotGroupAutoScaler(block: SpotGroupAutoScaler): Record<string, unknown> {
  return {
    Cluster: renderSpotGroupAutoScalerCluster(block.cluster),
    Cooldown: optional(block.cooldown, (it) => it.toSeconds()),
    Down: optional(block.down, (it) => renderSpotGroupAutoScalerDown(it)),
    Enabled: block.enabled,
    Headroom: optional(block.headroom, (it) => renderSpotGroupAutoScalerHeadroom(it)),
    Labels: optional(block.labels, (it) => it.map((item) => renderSpotGroupAutoScalerLabel(item))),
    Taints: optional(block.taints, (it) => it.map((item) => renderSpotGroupAutoScalerTaint(item))),
  };
}

export interface SpotGroupAutoScalerCluster {
  /** With `tokenParameter`: the CA certificate, in base64, that the parameter must hold. */
  readonly certificateAuthorityData?: string;
  /** With `tokenParameter`: the address that the parameter must hold. Nothing is sent unless it does. */
  readonly endpoint?: string;
  /** The name of an EKS cluster in this account and Region. */
  readonly name?: string;
  /** For any other cluster: the SSM parameter, under `/<install name>/`, that holds its endpoint, its CA and a token that reads. `<this name>/drain` holds the same with a token that drains. */
  readonly tokenParameter?: string;
}

function renderSpotGroupAutoScalerCluster(block: SpotGroupAutoScalerCluster): Record<string, unknown> {
  return {
    CertificateAuthorityData: block.certificateAuthorityData,
    Endpoint: block.endpoint,
    Name: block.name,
    TokenParameter: block.tokenParameter,
  };
}

export interface SpotGroupAutoScalerDown {
  /** Minutes that a node must stay under half used before it may be removed. Defaults to 5. */
  readonly evaluationPeriods?: number;
  /** The share of the removal candidates that may go at once. At least one always may. Defaults to 10. */
  readonly maxScaleDownPercentage?: number;
}

function renderSpotGroupAutoScalerDown(block: SpotGroupAutoScalerDown): Record<string, unknown> {
  return {
    EvaluationPeriods: block.evaluationPeriods,
    MaxScaleDownPercentage: block.maxScaleDownPercentage,
  };
}

export interface SpotGroupAutoScalerHeadroom {
  /** How many units to keep free. 0 keeps no headroom. */
  readonly numOfUnits: number;
  /** Millicores in one unit. Defaults to 0. */
  readonly cpuPerUnit?: number;
  /** GPUs in one unit. Defaults to 0. */
  readonly gpuPerUnit?: number;
  /** MiB of memory in one unit. Defaults to 0. */
  readonly memoryPerUnit?: number;
}

function renderSpotGroupAutoScalerHeadroom(block: SpotGroupAutoScalerHeadroom): Record<string, unknown> {
  return {
    NumOfUnits: block.numOfUnits,
    CpuPerUnit: block.cpuPerUnit,
    GpuPerUnit: block.gpuPerUnit,
    MemoryPerUnit: block.memoryPerUnit,
  };
}

export interface SpotGroupAutoScalerLabel {
  /** The label's key, with its prefix if it has one. */
  readonly key: string;
  /** The label's value. */
  readonly value?: string;
}

function renderSpotGroupAutoScalerLabel(block: SpotGroupAutoScalerLabel): Record<string, unknown> {
  return {
    Key: block.key,
    Value: block.value,
  };
}

export interface SpotGroupAutoScalerTaint {
  /** What the taint does to pods that do not tolerate it. */
  readonly effect: "NoSchedule" | "PreferNoSchedule" | "NoExecute";
  /** The taint's key, with its prefix if it has one. */
  readonly key: string;
  /** The taint's value. */
  readonly value?: string;
}

function renderSpotGroupAutoScalerTaint(block: SpotGroupAutoScalerTaint): Record<string, unknown> {
  return {
    Effect: block.effect,
    Key: block.key,
    Value: block.value,
  };
}

export interface SpotGroupCreditSpecification {
  /** As in EC2. */
  readonly cpuCredits?: "standard" | "unlimited";
}

function renderSpotGroupCreditSpecification(block: SpotGroupCreditSpecification): Record<string, unknown> {
  return {
    CPUCredits: block.cpuCredits,
  };
}

export interface SpotGroupHealthCheck {
  /** Replace unhealthy instances. Defaults to true. */
  readonly autoHealing?: boolean;
  /** Seconds that a new instance has before failed checks count. Defaults to 120. */
  readonly gracePeriod?: Duration;
  /** Defaults to `target-group`, `elb` or `kubernetes` when one is configured, else `ec2`. */
  readonly type?: "ec2" | "target-group" | "elb" | "kubernetes";
  /** Seconds of failed checks that make an instance unhealthy. Defaults to 120. */
  readonly unhealthyDuration?: Duration;
}

function renderSpotGroupHealthCheck(block: SpotGroupHealthCheck): Record<string, unknown> {
  return {
    AutoHealing: block.autoHealing,
    GracePeriod: optional(block.gracePeriod, (it) => it.toSeconds()),
    Type: block.type,
    UnhealthyDuration: optional(block.unhealthyDuration, (it) => it.toSeconds()),
  };
}

export interface SpotGroupImages {
  /** As `imageId` is written. */
  readonly arm64?: string;
  /** Likewise. */
  readonly x86_64?: string;
}

function renderSpotGroupImages(block: SpotGroupImages): Record<string, unknown> {
  return {
    arm64: block.arm64,
    x86_64: block.x86_64,
  };
}

export interface SpotGroupInstanceRequirements {
  /** `max: 0` leaves out the types that have any. */
  readonly acceleratorCount?: SpotGroupInstanceRequirementsAcceleratorCount;
  /** Of all its accelerators. */
  readonly acceleratorTotalMemoryMib?: SpotGroupInstanceRequirementsAcceleratorTotalMemoryMib;
  /** Defaults to any, or none. */
  readonly acceleratorTypes?: readonly ("gpu" | "fpga" | "inference")[];
  /** Only these, such as `m6*` or `c7g.*`. Give this or `excludedInstanceTypes`. */
  readonly allowedInstanceTypes?: readonly string[];
  /** Defaults to `excluded`. */
  readonly bareMetal?: "included" | "required" | "excluded";
  /** The baseline. */
  readonly baselineEbsBandwidthMbps?: SpotGroupInstanceRequirementsBaselineEbsBandwidthMbps;
  /** The T types. Defaults to `excluded`. */
  readonly burstablePerformance?: "included" | "required" | "excluded";
  /** Defaults to any that the image runs on. */
  readonly cpuManufacturers?: readonly ("intel" | "amd" | "amazon-web-services" | "apple")[];
  /** None of these. */
  readonly excludedInstanceTypes?: readonly string[];
  /** Defaults to both. */
  readonly instanceGenerations?: readonly ("current" | "previous")[];
  /** Instance-store disks. Defaults to `included`. */
  readonly localStorage?: "included" | "required" | "excluded";
  /** Memory for each vCPU. */
  readonly memoryGibPerVcpu?: SpotGroupInstanceRequirementsMemoryGibPerVcpu;
  /** Memory. */
  readonly memoryMib?: SpotGroupInstanceRequirementsMemoryMib;
  /** The baseline. */
  readonly networkBandwidthGbps?: SpotGroupInstanceRequirementsNetworkBandwidthGbps;
  /** The most interfaces that the type takes. */
  readonly networkInterfaceCount?: SpotGroupInstanceRequirementsNetworkInterfaceCount;
  /** Leaves out types whose Spot price for each unit is more than this above the cheapest C, M or R type's. Defaults to 100. */
  readonly spotMaxPricePercentageOverLowestPrice?: number;
  /** Of instance-store disks. */
  readonly totalLocalStorageGb?: SpotGroupInstanceRequirementsTotalLocalStorageGB;
  /** vCPUs. */
  readonly vcpuCount?: SpotGroupInstanceRequirementsVcpuCount;
}

function renderSpotGroupInstanceRequirements(block: SpotGroupInstanceRequirements): Record<string, unknown> {
  return {
    AcceleratorCount: optional(block.acceleratorCount, (it) => renderSpotGroupInstanceRequirementsAcceleratorCount(it)),
    AcceleratorTotalMemoryMiB: optional(block.acceleratorTotalMemoryMib, (it) => renderSpotGroupInstanceRequirementsAcceleratorTotalMemoryMib(it)),
    AcceleratorTypes: block.acceleratorTypes,
    AllowedInstanceTypes: block.allowedInstanceTypes,
    BareMetal: block.bareMetal,
    BaselineEbsBandwidthMbps: optional(block.baselineEbsBandwidthMbps, (it) => renderSpotGroupInstanceRequirementsBaselineEbsBandwidthMbps(it)),
    BurstablePerformance: block.burstablePerformance,
    CpuManufacturers: block.cpuManufacturers,
    ExcludedInstanceTypes: block.excludedInstanceTypes,
    InstanceGenerations: block.instanceGenerations,
    LocalStorage: block.localStorage,
    MemoryGiBPerVCpu: optional(block.memoryGibPerVcpu, (it) => renderSpotGroupInstanceRequirementsMemoryGibPerVcpu(it)),
    MemoryMiB: optional(block.memoryMib, (it) => renderSpotGroupInstanceRequirementsMemoryMib(it)),
    NetworkBandwidthGbps: optional(block.networkBandwidthGbps, (it) => renderSpotGroupInstanceRequirementsNetworkBandwidthGbps(it)),
    NetworkInterfaceCount: optional(block.networkInterfaceCount, (it) => renderSpotGroupInstanceRequirementsNetworkInterfaceCount(it)),
    SpotMaxPricePercentageOverLowestPrice: block.spotMaxPricePercentageOverLowestPrice,
    TotalLocalStorageGB: optional(block.totalLocalStorageGb, (it) => renderSpotGroupInstanceRequirementsTotalLocalStorageGB(it)),
    VCpuCount: optional(block.vcpuCount, (it) => renderSpotGroupInstanceRequirementsVcpuCount(it)),
  };
}

export interface SpotGroupInstanceRequirementsAcceleratorCount {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderSpotGroupInstanceRequirementsAcceleratorCount(block: SpotGroupInstanceRequirementsAcceleratorCount): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface SpotGroupInstanceRequirementsAcceleratorTotalMemoryMib {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderSpotGroupInstanceRequirementsAcceleratorTotalMemoryMib(block: SpotGroupInstanceRequirementsAcceleratorTotalMemoryMib): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface SpotGroupInstanceRequirementsBaselineEbsBandwidthMbps {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderSpotGroupInstanceRequirementsBaselineEbsBandwidthMbps(block: SpotGroupInstanceRequirementsBaselineEbsBandwidthMbps): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface SpotGroupInstanceRequirementsMemoryGibPerVcpu {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderSpotGroupInstanceRequirementsMemoryGibPerVcpu(block: SpotGroupInstanceRequirementsMemoryGibPerVcpu): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface SpotGroupInstanceRequirementsMemoryMib {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderSpotGroupInstanceRequirementsMemoryMib(block: SpotGroupInstanceRequirementsMemoryMib): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface SpotGroupInstanceRequirementsNetworkBandwidthGbps {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderSpotGroupInstanceRequirementsNetworkBandwidthGbps(block: SpotGroupInstanceRequirementsNetworkBandwidthGbps): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface SpotGroupInstanceRequirementsNetworkInterfaceCount {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderSpotGroupInstanceRequirementsNetworkInterfaceCount(block: SpotGroupInstanceRequirementsNetworkInterfaceCount): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface SpotGroupInstanceRequirementsTotalLocalStorageGB {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderSpotGroupInstanceRequirementsTotalLocalStorageGB(block: SpotGroupInstanceRequirementsTotalLocalStorageGB): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface SpotGroupInstanceRequirementsVcpuCount {
  /** Defaults to no limit. */
  readonly max?: number;
  /** Defaults to no limit. */
  readonly min?: number;
}

function renderSpotGroupInstanceRequirementsVcpuCount(block: SpotGroupInstanceRequirementsVcpuCount): Record<string, unknown> {
  return {
    Max: block.max,
    Min: block.min,
  };
}

export interface SpotGroupLaunchTemplate {
  /** Give this or `launchTemplateName`. */
  readonly launchTemplateId?: string;
  /** Give this or `launchTemplateId`. */
  readonly launchTemplateName?: string;
  /** A number, `$Latest` or `$Default`, which is the default. */
  readonly version?: string;
}

function renderSpotGroupLaunchTemplate(block: SpotGroupLaunchTemplate): Record<string, unknown> {
  return {
    LaunchTemplateId: block.launchTemplateId,
    LaunchTemplateName: block.launchTemplateName,
    Version: block.version,
  };
}

export interface SpotGroupMetadataOptions {
  /** As in EC2. */
  readonly httpEndpoint?: "enabled" | "disabled";
  /** As in EC2. */
  readonly httpProtocolIpv6?: "enabled" | "disabled";
  /** Containers need 2. */
  readonly httpPutResponseHopLimit?: number;
  /** Defaults to `required`, which is IMDSv2. */
  readonly httpTokens?: "required" | "optional";
  /** Lets the guest read the instance's tags. A `mountPoint` turns it on. */
  readonly instanceMetadataTags?: "enabled" | "disabled";
}

function renderSpotGroupMetadataOptions(block: SpotGroupMetadataOptions): Record<string, unknown> {
  return {
    HttpEndpoint: block.httpEndpoint,
    HttpProtocolIpv6: block.httpProtocolIpv6,
    HttpPutResponseHopLimit: block.httpPutResponseHopLimit,
    HttpTokens: block.httpTokens,
    InstanceMetadataTags: block.instanceMetadataTags,
  };
}

export interface SpotGroupRoll {
  /** The share of the target to replace at a time, rounded up. Defaults to 20. */
  readonly batchSizePercentage?: number;
  /** When false, a launch change reaches only new members, until the `roll` action. Defaults to true. */
  readonly enabled?: boolean;
  /** Whether the stack waits for the roll to end. Defaults to true. */
  readonly wait?: boolean;
}

function renderSpotGroupRoll(block: SpotGroupRoll): Record<string, unknown> {
  return {
    BatchSizePercentage: block.batchSizePercentage,
    Enabled: block.enabled,
    Wait: block.wait,
  };
}

export interface SpotGroupRootVolume {
  /** Defaults to true. On a node, `Persistence` decides instead. */
  readonly deleteOnTermination?: boolean;
  /** Defaults to true. */
  readonly encrypted?: boolean;
  /** For `gp3`, `io1` and `io2`. The last two need it. */
  readonly iops?: number;
  /** A customer key, which the install must list in `KmsKeyArns`. */
  readonly kmsKeyId?: string;
  /** MiB/s, for `gp3`. */
  readonly throughput?: number;
  /** GiB. A minimum: a larger image, snapshot or existing volume keeps its size. */
  readonly volumeSize?: number;
  /** Defaults to `gp3`. */
  readonly volumeType?: "gp3" | "gp2" | "io1" | "io2" | "st1" | "sc1" | "standard";
}

function renderSpotGroupRootVolume(block: SpotGroupRootVolume): Record<string, unknown> {
  return {
    DeleteOnTermination: block.deleteOnTermination,
    Encrypted: block.encrypted,
    Iops: block.iops,
    KmsKeyId: block.kmsKeyId,
    Throughput: block.throughput,
    VolumeSize: block.volumeSize,
    VolumeType: block.volumeType,
  };
}

export interface SpotGroupScaling {
  /** The metrics to keep near their values. The largest need wins. */
  readonly targets?: readonly SpotGroupScalingTarget[];
  /** Seconds after a member starts to serve, during which its CPU and its share of a custom metric do not count. Defaults to 120. */
  readonly warmup?: Duration;
}

function renderSpotGroupScaling(block: SpotGroupScaling): Record<string, unknown> {
  return {
    Targets: optional(block.targets, (it) => it.map((item) => renderSpotGroupScalingTarget(item))),
    Warmup: optional(block.warmup, (it) => it.toSeconds()),
  };
}

export interface SpotGroupScalingTarget {
  /** What to measure. */
  readonly metric: "cpu" | "requests-per-target" | "queue-backlog" | "custom";
  /** For `cpu`, a percentage. For `requests-per-target`, requests a minute. For `queue-backlog`, messages for each unit. */
  readonly value: number;
  /** For `custom`: a map from each name to its value. */
  readonly dimensions?: Readonly<Record<string, string>>;
  /** For `custom`. */
  readonly metricName?: string;
  /** For `custom`, as in CloudWatch. The metric must fall in proportion as the group grows. */
  readonly namespace?: string;
  /** For `custom`: the seconds between its data points, a multiple of 60. Defaults to 60. */
  readonly period?: Duration;
  /** For `queue-backlog`: an SQS queue in this account and Region. */
  readonly queueName?: string;
  /** For `custom`. Defaults to `Average`. */
  readonly statistic?: "Average" | "Sum" | "Minimum" | "Maximum" | "SampleCount";
}

function renderSpotGroupScalingTarget(block: SpotGroupScalingTarget): Record<string, unknown> {
  return {
    Metric: block.metric,
    Value: block.value,
    Dimensions: block.dimensions,
    MetricName: block.metricName,
    Namespace: block.namespace,
    Period: optional(block.period, (it) => it.toSeconds()),
    QueueName: block.queueName,
    Statistic: block.statistic,
  };
}

export interface SpotGroupSchedule {
  /** Each value holds until another schedule sets it, or it changes in the template. */
  readonly capacity: SpotGroupScheduleCapacity;
  /** One time. Give this or `cron`. */
  readonly at?: Date;
  /** Five fields: minute, hour, day of month, month, day of week. Give this or `at`. */
  readonly cron?: string;
  /** For `cron`: a name such as `Europe/Berlin`. Defaults to UTC. */
  readonly timeZone?: string;
}

function renderSpotGroupSchedule(block: SpotGroupSchedule): Record<string, unknown> {
  return {
    Capacity: renderSpotGroupScheduleCapacity(block.capacity),
    At: optional(block.at, (it) => it.toISOString()),
    Cron: block.cron,
    TimeZone: block.timeZone,
  };
}

export interface SpotGroupScheduleCapacity {
  /** In place of `capacity.maximum`. */
  readonly maximum?: number;
  /** In place of `capacity.minimum`. */
  readonly minimum?: number;
  /** As if an operator had scaled the group to it. */
  readonly target?: number;
}

function renderSpotGroupScheduleCapacity(block: SpotGroupScheduleCapacity): Record<string, unknown> {
  return {
    Maximum: block.maximum,
    Minimum: block.minimum,
    Target: block.target,
  };
}

export interface SpotGroupStrategy {
  /** The most seconds between leaving service and termination. Skipped when there is nothing to drain. Defaults to 120. */
  readonly drainingTimeout?: Duration;
  /** Seconds to keep trying Spot before that. Defaults to 0. */
  readonly fallbackAfter?: Duration;
  /** Run On-Demand when Spot cannot be had. Defaults to true. */
  readonly fallbackToOnDemand?: boolean;
  /** The most units that may run On-Demand beyond that share. The group stays short of the rest. */
  readonly maxOnDemand?: number;
  /** The largest percentage of the target in one Spot pool. Left out, placement decides. 100 allows one zone too. */
  readonly maxPoolShare?: number;
  /** The most to pay for Spot, in dollars an hour. */
  readonly maxPrice?: number;
  /** How many units to run On-Demand, instead of a percentage. */
  readonly onDemandCount?: number;
  /** What a rebalance recommendation does. Defaults to `replace` for groups and `ignore` for nodes. */
  readonly onRebalance?: "replace" | "ignore";
  /** How much downtime is worth against the bill. `equal-distribution` is for groups. Defaults to `balanced`. */
  readonly orientation?: "balanced" | "cost" | "availability" | "equal-distribution";
  /** When to return to Spot. Defaults to `always`. A node restarts to return; an imported instance waits for its first move. */
  readonly revertToSpot?: "always" | "never" | "windows";
  /** For `revertToSpot: windows`: weekly periods in UTC, such as `Sun:02:00-Sun:04:00`. */
  readonly revertWindows?: readonly string[];
  /** The share of the target to run on Spot, rounded toward On-Demand. Defaults to 100. */
  readonly spotPercentage?: number;
  /** Run On-Demand where an unused Savings Plan pays for it. Defaults to false. */
  readonly utilizeCommitments?: boolean;
  /** Run On-Demand where an idle Reserved Instance pays for it. Defaults to false. */
  readonly utilizeReservedInstances?: boolean;
}

function renderSpotGroupStrategy(block: SpotGroupStrategy): Record<string, unknown> {
  return {
    DrainingTimeout: optional(block.drainingTimeout, (it) => it.toSeconds()),
    FallbackAfter: optional(block.fallbackAfter, (it) => it.toSeconds()),
    FallbackToOnDemand: block.fallbackToOnDemand,
    MaxOnDemand: block.maxOnDemand,
    MaxPoolShare: block.maxPoolShare,
    MaxPrice: block.maxPrice,
    OnDemandCount: block.onDemandCount,
    OnRebalance: block.onRebalance,
    Orientation: block.orientation,
    RevertToSpot: block.revertToSpot,
    RevertWindows: block.revertWindows,
    SpotPercentage: block.spotPercentage,
    UtilizeCommitments: block.utilizeCommitments,
    UtilizeReservedInstances: block.utilizeReservedInstances,
  };
}

export interface SpotGroupVolume {
  /** The entry's key. */
  readonly device: string;
  /** Defaults to true. On a node, `Persistence` decides instead. */
  readonly deleteOnTermination?: boolean;
  /** Defaults to true. */
  readonly encrypted?: boolean;
  /** Defaults to `ext4`. Used only on a volume that is created empty, together with its `mountPoint`. */
  readonly fileSystem?: "ext4" | "xfs";
  /** For `gp3`, `io1` and `io2`. The last two need it. */
  readonly iops?: number;
  /** A customer key, which the install must list in `KmsKeyArns`. */
  readonly kmsKeyId?: string;
  /** Where the guest mounts it, on Linux with cloud-init and systemd. The file system grows with the volume. */
  readonly mountPoint?: string;
  /** The snapshot that the volume starts from. */
  readonly snapshotId?: string;
  /** MiB/s, for `gp3`. */
  readonly throughput?: number;
  /** Nodes only: an existing volume to adopt. It needs the opt-in tag. */
  readonly volumeId?: string;
  /** GiB. A minimum: a larger image, snapshot or existing volume keeps its size. */
  readonly volumeSize?: number;
  /** Defaults to `gp3`. */
  readonly volumeType?: "gp3" | "gp2" | "io1" | "io2" | "st1" | "sc1" | "standard";
}

function renderSpotGroupVolume(block: SpotGroupVolume): Record<string, unknown> {
  return {
    Device: block.device,
    DeleteOnTermination: block.deleteOnTermination,
    Encrypted: block.encrypted,
    FileSystem: block.fileSystem,
    Iops: block.iops,
    KmsKeyId: block.kmsKeyId,
    MountPoint: block.mountPoint,
    SnapshotId: block.snapshotId,
    Throughput: block.throughput,
    VolumeId: block.volumeId,
    VolumeSize: block.volumeSize,
    VolumeType: block.volumeType,
  };
}

/** As of the last deployment. The SSM parameters under `parameterPath` have the live values. */
export interface SpotGroupAttributes {
  /** Its members that run On-Demand. */
  readonly onDemandCount: string;
  /** The prefix of the SSM parameters that follow its attributes. */
  readonly parameterPath: string;
  /** Its members that run on Spot. */
  readonly spotCount: string;
  /** The capacity that it keeps. */
  readonly target: string;
}

export function attributesOfSpotGroup(resource: CfnResource): SpotGroupAttributes {
  return {
    onDemandCount: resource.getAtt("OnDemandCount").toString(),
    parameterPath: resource.getAtt("ParameterPath").toString(),
    spotCount: resource.getAtt("SpotCount").toString(),
    target: resource.getAtt("Target").toString(),
  };
}

export interface VolumeAttachmentProperties {
  /** Such as `/dev/sdf`. It cannot change. */
  readonly device: string;
  /** The volume. It needs the opt-in tag. */
  readonly volumeId: string;
  /** The id of a VolumeAttachment that no stack owns takes that over, with no restart. */
  readonly importFrom?: string;
  /** One instance, which needs the opt-in tag. Give this or `target`. */
  readonly instanceId?: string;
  /** Defaults to `detach` with `instanceId`, and to `keep` with `target`. `detach` moves a node. `force` can corrupt a mounted disk. */
  readonly onDelete?: "detach" | "force" | "keep";
  /** The `Ref` of a request or node, followed from instance to instance. It then stays in the volume's zone. */
  readonly target?: string;
}

export function renderVolumeAttachmentProperties(block: VolumeAttachmentProperties): Record<string, unknown> {
  return {
    Device: block.device,
    VolumeId: block.volumeId,
    ImportFrom: block.importFrom,
    InstanceId: block.instanceId,
    OnDelete: block.onDelete,
    Target: block.target,
  };
}

/** As of the last deployment. The SSM parameters under `parameterPath` have the live values. */
export interface VolumeAttachmentAttributes {
  /** Its instance, which changes with each replacement. */
  readonly instanceId: string;
  /** The prefix of the SSM parameters that follow its attributes. */
  readonly parameterPath: string;
  /** Its state, as `spotkeeper status` shows it. */
  readonly state: string;
}

export function attributesOfVolumeAttachment(resource: CfnResource): VolumeAttachmentAttributes {
  return {
    instanceId: resource.getAtt("InstanceId").toString(),
    parameterPath: resource.getAtt("ParameterPath").toString(),
    state: resource.getAtt("State").toString(),
  };
}
