# Generated from the Rust types by infra/generator. Do not edit.

data "aws_default_tags" "this" {}

locals {
  properties = {
    Capacity = var.capacity == null ? null : { for name, value in {
      Maximum = var.capacity.maximum
      Minimum = var.capacity.minimum
      Target  = var.capacity.target
      Unit    = var.capacity.unit
      Weights = var.capacity.weights
    } : name => value if value != null }
    SubnetIds                = var.subnet_ids
    AssociatePublicIpAddress = var.associate_public_ip_address
    AutoScaler = var.auto_scaler == null ? null : { for name, value in {
      Cluster = var.auto_scaler.cluster == null ? null : { for name, value in {
        CertificateAuthorityData = var.auto_scaler.cluster.certificate_authority_data
        Endpoint                 = var.auto_scaler.cluster.endpoint
        Name                     = var.auto_scaler.cluster.name
        TokenParameter           = var.auto_scaler.cluster.token_parameter
      } : name => value if value != null }
      Cooldown = var.auto_scaler.cooldown
      Down = var.auto_scaler.down == null ? null : { for name, value in {
        EvaluationPeriods      = var.auto_scaler.down.evaluation_periods
        MaxScaleDownPercentage = var.auto_scaler.down.max_scale_down_percentage
      } : name => value if value != null }
      Enabled = var.auto_scaler.enabled
      Headroom = var.auto_scaler.headroom == null ? null : { for name, value in {
        NumOfUnits    = var.auto_scaler.headroom.num_of_units
        CpuPerUnit    = var.auto_scaler.headroom.cpu_per_unit
        GpuPerUnit    = var.auto_scaler.headroom.gpu_per_unit
        MemoryPerUnit = var.auto_scaler.headroom.memory_per_unit
      } : name => value if value != null }
      Labels = var.auto_scaler.labels == null ? null : [for item in var.auto_scaler.labels : { for name, value in {
        Key   = item.key
        Value = item.value
      } : name => value if value != null }]
      Taints = var.auto_scaler.taints == null ? null : [for item in var.auto_scaler.taints : { for name, value in {
        Effect = item.effect
        Key    = item.key
        Value  = item.value
      } : name => value if value != null }]
    } : name => value if value != null }
    CreditSpecification = var.credit_specification == null ? null : { for name, value in {
      CPUCredits = var.credit_specification.cpu_credits
    } : name => value if value != null }
    Description  = var.description
    EbsOptimized = var.ebs_optimized
    HealthCheck = var.health_check == null ? null : { for name, value in {
      AutoHealing       = var.health_check.auto_healing
      GracePeriod       = var.health_check.grace_period
      Type              = var.health_check.type
      UnhealthyDuration = var.health_check.unhealthy_duration
    } : name => value if value != null }
    IamInstanceProfile = var.iam_instance_profile
    ImageId            = var.ami
    Images = var.images == null ? null : { for name, value in {
      arm64  = var.images.arm64
      x86_64 = var.images.x86_64
    } : name => value if value != null }
    ImportFrom = var.import_from
    InstanceRequirements = var.instance_requirements == null ? null : { for name, value in {
      AcceleratorCount = var.instance_requirements.accelerator_count == null ? null : { for name, value in {
        Max = var.instance_requirements.accelerator_count.max
        Min = var.instance_requirements.accelerator_count.min
      } : name => value if value != null }
      AcceleratorTotalMemoryMiB = var.instance_requirements.accelerator_total_memory_mib == null ? null : { for name, value in {
        Max = var.instance_requirements.accelerator_total_memory_mib.max
        Min = var.instance_requirements.accelerator_total_memory_mib.min
      } : name => value if value != null }
      AcceleratorTypes     = var.instance_requirements.accelerator_types
      AllowedInstanceTypes = var.instance_requirements.allowed_instance_types
      BareMetal            = var.instance_requirements.bare_metal
      BaselineEbsBandwidthMbps = var.instance_requirements.baseline_ebs_bandwidth_mbps == null ? null : { for name, value in {
        Max = var.instance_requirements.baseline_ebs_bandwidth_mbps.max
        Min = var.instance_requirements.baseline_ebs_bandwidth_mbps.min
      } : name => value if value != null }
      BurstablePerformance  = var.instance_requirements.burstable_performance
      CpuManufacturers      = var.instance_requirements.cpu_manufacturers
      ExcludedInstanceTypes = var.instance_requirements.excluded_instance_types
      InstanceGenerations   = var.instance_requirements.instance_generations
      LocalStorage          = var.instance_requirements.local_storage
      MemoryGiBPerVCpu = var.instance_requirements.memory_gib_per_vcpu == null ? null : { for name, value in {
        Max = var.instance_requirements.memory_gib_per_vcpu.max
        Min = var.instance_requirements.memory_gib_per_vcpu.min
      } : name => value if value != null }
      MemoryMiB = var.instance_requirements.memory_mib == null ? null : { for name, value in {
        Max = var.instance_requirements.memory_mib.max
        Min = var.instance_requirements.memory_mib.min
      } : name => value if value != null }
      NetworkBandwidthGbps = var.instance_requirements.network_bandwidth_gbps == null ? null : { for name, value in {
        Max = var.instance_requirements.network_bandwidth_gbps.max
        Min = var.instance_requirements.network_bandwidth_gbps.min
      } : name => value if value != null }
      NetworkInterfaceCount = var.instance_requirements.network_interface_count == null ? null : { for name, value in {
        Max = var.instance_requirements.network_interface_count.max
        Min = var.instance_requirements.network_interface_count.min
      } : name => value if value != null }
      SpotMaxPricePercentageOverLowestPrice = var.instance_requirements.spot_max_price_percentage_over_lowest_price
      TotalLocalStorageGB = var.instance_requirements.total_local_storage_gb == null ? null : { for name, value in {
        Max = var.instance_requirements.total_local_storage_gb.max
        Min = var.instance_requirements.total_local_storage_gb.min
      } : name => value if value != null }
      VCpuCount = var.instance_requirements.vcpu_count == null ? null : { for name, value in {
        Max = var.instance_requirements.vcpu_count.max
        Min = var.instance_requirements.vcpu_count.min
      } : name => value if value != null }
    } : name => value if value != null }
    InstanceTypes    = var.instance_types
    Ipv6AddressCount = var.ipv6_address_count
    KeyName          = var.key_name
    LaunchTemplate = var.launch_template == null ? null : { for name, value in {
      LaunchTemplateId   = var.launch_template.launch_template_id
      LaunchTemplateName = var.launch_template.launch_template_name
      Version            = var.launch_template.version
    } : name => value if value != null }
    LoadBalancerNames = var.load_balancer_names
    MetadataOptions = var.metadata_options == null ? null : { for name, value in {
      HttpEndpoint            = var.metadata_options.http_endpoint
      HttpProtocolIpv6        = var.metadata_options.http_protocol_ipv6
      HttpPutResponseHopLimit = var.metadata_options.http_put_response_hop_limit
      HttpTokens              = var.metadata_options.http_tokens
      InstanceMetadataTags    = var.metadata_options.instance_metadata_tags
    } : name => value if value != null }
    Monitoring             = var.monitoring
    Name                   = var.name
    OnDemandInstanceType   = var.on_demand_instance_type
    PlacementGroupName     = var.placement_group
    PreferredInstanceTypes = var.preferred_instance_types
    Product                = var.product
    Roll = var.roll == null ? null : { for name, value in {
      BatchSizePercentage = var.roll.batch_size_percentage
      Enabled             = var.roll.enabled
      Wait                = var.roll.wait
    } : name => value if value != null }
    RootVolume = var.root_block_device == null ? null : { for name, value in {
      DeleteOnTermination = var.root_block_device.delete_on_termination
      Encrypted           = var.root_block_device.encrypted
      Iops                = var.root_block_device.iops
      KmsKeyId            = var.root_block_device.kms_key_id
      Throughput          = var.root_block_device.throughput
      VolumeSize          = var.root_block_device.volume_size
      VolumeType          = var.root_block_device.volume_type
    } : name => value if value != null }
    Scaling = var.scaling == null ? null : { for name, value in {
      Targets = var.scaling.targets == null ? null : [for item in var.scaling.targets : { for name, value in {
        Metric     = item.metric
        Value      = item.value
        Dimensions = item.dimensions
        MetricName = item.metric_name
        Namespace  = item.namespace
        Period     = item.period
        QueueName  = item.queue_name
        Statistic  = item.statistic
      } : name => value if value != null }]
      Warmup = var.scaling.warmup
    } : name => value if value != null }
    Schedules = var.schedules == null ? null : [for item in var.schedules : { for name, value in {
      Capacity = item.capacity == null ? null : { for name, value in {
        Maximum = item.capacity.maximum
        Minimum = item.capacity.minimum
        Target  = item.capacity.target
      } : name => value if value != null }
      At       = item.at
      Cron     = item.cron
      TimeZone = item.time_zone
    } : name => value if value != null }]
    SecurityGroupIds = var.vpc_security_group_ids
    ShutdownScript   = var.shutdown_script
    SourceDestCheck  = var.source_dest_check
    Strategy = var.strategy == null ? null : { for name, value in {
      DrainingTimeout          = var.strategy.draining_timeout
      FallbackAfter            = var.strategy.fallback_after
      FallbackToOnDemand       = var.strategy.fallback_to_on_demand
      MaxOnDemand              = var.strategy.max_on_demand
      MaxPoolShare             = var.strategy.max_pool_share
      MaxPrice                 = var.strategy.max_price
      OnDemandCount            = var.strategy.on_demand_count
      OnRebalance              = var.strategy.on_rebalance
      Orientation              = var.strategy.orientation
      RevertToSpot             = var.strategy.revert_to_spot
      RevertWindows            = var.strategy.revert_windows
      SpotPercentage           = var.strategy.spot_percentage
      UtilizeCommitments       = var.strategy.utilize_commitments
      UtilizeReservedInstances = var.strategy.utilize_reserved_instances
    } : name => value if value != null }
    Tags            = [for key, value in merge(data.aws_default_tags.this.tags, var.tags) : { Key = key, Value = value } if value != null]
    TargetGroupArns = var.target_group_arns
    Tenancy         = var.tenancy
    UserData        = var.user_data == null ? var.user_data_base64 : base64encode(var.user_data)
    VolumeTags      = var.volume_tags == null ? null : [for key, value in var.volume_tags : { Key = key, Value = value } if value != null]
    Volumes = var.ebs_block_device == null ? null : [for item in var.ebs_block_device : { for name, value in {
      Device              = item.device_name
      DeleteOnTermination = item.delete_on_termination
      Encrypted           = item.encrypted
      FileSystem          = item.file_system
      Iops                = item.iops
      KmsKeyId            = item.kms_key_id
      MountPoint          = item.mount_point
      SnapshotId          = item.snapshot_id
      Throughput          = item.throughput
      VolumeId            = item.volume_id
      VolumeSize          = item.volume_size
      VolumeType          = item.volume_type
    } : name => value if value != null }]
  }
}
