# Generated from the Rust types by infra/generator. Do not edit.

data "aws_default_tags" "this" {}

locals {
  properties = {
    InstanceType             = var.instance_type
    AssociatePublicIpAddress = var.associate_public_ip_address
    AvailabilityZone         = var.availability_zone
    CreditSpecification = var.credit_specification == null ? null : { for name, value in {
      CPUCredits = var.credit_specification.cpu_credits
    } : name => value if value != null }
    Description          = var.description
    EbsOptimized         = var.ebs_optimized
    FulfillmentTimeout   = var.fulfillment_timeout
    IamInstanceProfile   = var.iam_instance_profile
    ImageId              = var.ami
    ImportFrom           = var.import_from
    InterruptionBehavior = var.instance_interruption_behavior
    Ipv6AddressCount     = var.ipv6_address_count
    KeyName              = var.key_name
    LaunchTemplate = var.launch_template == null ? null : { for name, value in {
      LaunchTemplateId   = var.launch_template.launch_template_id
      LaunchTemplateName = var.launch_template.launch_template_name
      Version            = var.launch_template.version
    } : name => value if value != null }
    MetadataOptions = var.metadata_options == null ? null : { for name, value in {
      HttpEndpoint            = var.metadata_options.http_endpoint
      HttpProtocolIpv6        = var.metadata_options.http_protocol_ipv6
      HttpPutResponseHopLimit = var.metadata_options.http_put_response_hop_limit
      HttpTokens              = var.metadata_options.http_tokens
      InstanceMetadataTags    = var.metadata_options.instance_metadata_tags
    } : name => value if value != null }
    Monitoring = var.monitoring
    Name       = var.name
    OnDelete = var.on_delete == null ? null : { for name, value in {
      Instance = var.on_delete.instance
    } : name => value if value != null }
    PlacementGroupName = var.placement_group
    PrivateIpAddress   = var.private_ip
    RootVolume = var.root_block_device == null ? null : { for name, value in {
      DeleteOnTermination = var.root_block_device.delete_on_termination
      Encrypted           = var.root_block_device.encrypted
      Iops                = var.root_block_device.iops
      KmsKeyId            = var.root_block_device.kms_key_id
      Throughput          = var.root_block_device.throughput
      VolumeSize          = var.root_block_device.volume_size
      VolumeType          = var.root_block_device.volume_type
    } : name => value if value != null }
    SecurityGroupIds = var.vpc_security_group_ids
    SecurityGroups   = var.security_groups
    SourceDestCheck  = var.source_dest_check
    SpotPrice        = var.spot_price
    SubnetId         = var.subnet_id
    Tags             = [for key, value in merge(data.aws_default_tags.this.tags, var.tags) : { Key = key, Value = value } if value != null]
    Tenancy          = var.tenancy
    Type             = var.spot_type
    UserData         = var.user_data == null ? var.user_data_base64 : base64encode(var.user_data)
    ValidFrom        = var.valid_from
    ValidUntil       = var.valid_until
    VolumeTags       = var.volume_tags == null ? null : [for key, value in var.volume_tags : { Key = key, Value = value } if value != null]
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
    WaitForFulfillment = var.wait_for_fulfillment
  }
}
