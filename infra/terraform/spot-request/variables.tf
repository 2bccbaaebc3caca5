# Generated from the Rust types by infra/generator. Do not edit.

variable "name" {
  description = "The name of its CloudFormation stack, unique in the Region, and its label. A later change affects only the label."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z][A-Za-z0-9-]{0,127}$", var.name))
    error_message = "name must start with a letter, and have at most 128 letters, digits and hyphens."
  }
}

variable "installation" {
  description = "The name that spotkeeper was deployed under."
  type        = string
  default     = "spotkeeper"
  nullable    = false

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{2,23}$", var.installation))
    error_message = "installation must start with a letter, and have 3 to 24 lower-case letters, digits and hyphens."
  }
}

variable "instance_type" {
  description = "The one type to launch."
  type        = string
  nullable    = false

  validation {
    condition     = var.instance_type == null ? true : can(regex("^[a-z][a-z0-9-]{0,31}\\.[a-z0-9-]{1,31}$", var.instance_type))
    error_message = "instance_type must be an instance type such as m6i.large."
  }
}

variable "associate_public_ip_address" {
  description = "Defaults to the subnet's setting."
  type        = bool
  default     = null
}

variable "availability_zone" {
  description = "Picks the default subnet of that zone."
  type        = string
  default     = null

  validation {
    condition     = var.availability_zone == null ? true : can(regex("^[a-z]{2,4}(-[a-z0-9]+){2,5}$", var.availability_zone))
    error_message = "availability_zone must be a zone such as us-east-1a."
  }
}

variable "credit_specification" {
  description = "For burstable types."
  type = object({
    # As in EC2.
    cpu_credits = optional(string)
  })
  default = null

  validation {
    condition     = var.credit_specification == null ? true : var.credit_specification.cpu_credits == null ? true : contains(["standard", "unlimited"], var.credit_specification.cpu_credits)
    error_message = "credit_specification.cpu_credits must be one of: standard, unlimited."
  }
}

variable "description" {
  description = "Free text, shown by `Describe`."
  type        = string
  default     = null

  validation {
    condition     = var.description == null ? true : length(var.description) <= 1024
    error_message = "description must have at most 1024 characters."
  }
}

variable "ebs_optimized" {
  description = "As in EC2."
  type        = bool
  default     = null
}

variable "fulfillment_timeout" {
  description = "Seconds to wait for the first instance to run. Defaults to 600."
  type        = number
  default     = null

  validation {
    condition     = var.fulfillment_timeout == null ? true : floor(var.fulfillment_timeout) == var.fulfillment_timeout
    error_message = "fulfillment_timeout must be a whole number."
  }

  validation {
    condition     = var.fulfillment_timeout == null ? true : var.fulfillment_timeout >= 1 && var.fulfillment_timeout <= 3600
    error_message = "fulfillment_timeout must be 1 to 3600."
  }
}

variable "iam_instance_profile" {
  description = "A name or an ARN. Its role must be under the IAM path `/<install name>/` or in `PassRoleArns`."
  type        = string
  default     = null

  validation {
    condition     = var.iam_instance_profile == null ? true : length(var.iam_instance_profile) >= 1 && length(var.iam_instance_profile) <= 2048
    error_message = "iam_instance_profile must have 1 to 2048 characters."
  }
}

variable "ami" {
  description = "An AMI id, `resolve:ssm:<parameter>`, or `<owner>/<name pattern>` (the newest match). Resolved when this property changes, then pinned. Required unless `launch_template` or `import_from` gives one."
  type        = string
  default     = null

  validation {
    condition     = var.ami == null ? true : can(regex("^(ami-[0-9a-f]{8,17}|resolve:ssm:\\S+|(amazon|self|aws-marketplace|[0-9]{12})/.+)$", var.ami))
    error_message = "ami must be an image id (ami-…), resolve:ssm:<parameter> or <owner>/<name pattern>."
  }

  validation {
    condition     = var.ami == null ? true : length(var.ami) <= 1024
    error_message = "ami must have at most 1024 characters."
  }
}

variable "import_from" {
  description = "An existing request to adopt, with no restart. It needs the opt-in tag. The id of a SpotRequest that no stack owns takes that over, with no restart."
  type        = string
  default     = null

  validation {
    condition     = var.import_from == null ? true : can(regex("^sir-[0-9a-z]{8,17}$|^req-[0-9a-f]{20}$", var.import_from))
    error_message = "import_from must be a Spot request id (sir-…) or the id of a SpotRequest (req-…)."
  }
}

variable "instance_interruption_behavior" {
  description = "`stop` and `hibernate` need a persistent request. Defaults to `terminate`."
  type        = string
  default     = null

  validation {
    condition     = var.instance_interruption_behavior == null ? true : contains(["terminate", "stop", "hibernate"], var.instance_interruption_behavior)
    error_message = "instance_interruption_behavior must be one of: terminate, stop, hibernate."
  }
}

variable "ipv6_address_count" {
  description = "IPv6 addresses for the primary interface."
  type        = number
  default     = null

  validation {
    condition     = var.ipv6_address_count == null ? true : floor(var.ipv6_address_count) == var.ipv6_address_count
    error_message = "ipv6_address_count must be a whole number."
  }

  validation {
    condition     = var.ipv6_address_count == null ? true : var.ipv6_address_count >= 0 && var.ipv6_address_count <= 50
    error_message = "ipv6_address_count must be 0 to 50."
  }
}

variable "key_name" {
  description = "An EC2 key pair."
  type        = string
  default     = null

  validation {
    condition     = var.key_name == null ? true : length(var.key_name) >= 1 && length(var.key_name) <= 255
    error_message = "key_name must have 1 to 255 characters."
  }
}

variable "launch_template" {
  description = "A base for any EC2 option that has no property here. Its version is pinned like the image."
  type = object({
    # Give this or `launch_template_name`.
    launch_template_id = optional(string)
    # Give this or `launch_template_id`.
    launch_template_name = optional(string)
    # A number, `$Latest` or `$Default`, which is the default.
    version = optional(string)
  })
  default = null

  validation {
    condition     = var.launch_template == null ? true : var.launch_template.launch_template_id == null ? true : can(regex("^lt-[0-9a-f]{8,17}$", var.launch_template.launch_template_id))
    error_message = "launch_template.launch_template_id must be a launch template id (lt-…)."
  }

  validation {
    condition     = var.launch_template == null ? true : var.launch_template.launch_template_name == null ? true : length(var.launch_template.launch_template_name) >= 3 && length(var.launch_template.launch_template_name) <= 128
    error_message = "launch_template.launch_template_name must have 3 to 128 characters."
  }

  validation {
    condition     = var.launch_template == null ? true : var.launch_template.version == null ? true : can(regex("^([0-9]{1,5}|\\$Latest|\\$Default)$", var.launch_template.version))
    error_message = "launch_template.version must be a number, $Latest or $Default."
  }
}

variable "metadata_options" {
  description = "The instance metadata service."
  type = object({
    # As in EC2.
    http_endpoint = optional(string)
    # As in EC2.
    http_protocol_ipv6 = optional(string)
    # Containers need 2.
    http_put_response_hop_limit = optional(number)
    # Defaults to `required`, which is IMDSv2.
    http_tokens = optional(string)
    # Lets the guest read the instance's tags. A `mount_point` turns it on.
    instance_metadata_tags = optional(string)
  })
  default = null

  validation {
    condition     = var.metadata_options == null ? true : var.metadata_options.http_endpoint == null ? true : contains(["enabled", "disabled"], var.metadata_options.http_endpoint)
    error_message = "metadata_options.http_endpoint must be one of: enabled, disabled."
  }

  validation {
    condition     = var.metadata_options == null ? true : var.metadata_options.http_protocol_ipv6 == null ? true : contains(["enabled", "disabled"], var.metadata_options.http_protocol_ipv6)
    error_message = "metadata_options.http_protocol_ipv6 must be one of: enabled, disabled."
  }

  validation {
    condition     = var.metadata_options == null ? true : var.metadata_options.http_put_response_hop_limit == null ? true : floor(var.metadata_options.http_put_response_hop_limit) == var.metadata_options.http_put_response_hop_limit
    error_message = "metadata_options.http_put_response_hop_limit must be a whole number."
  }

  validation {
    condition     = var.metadata_options == null ? true : var.metadata_options.http_put_response_hop_limit == null ? true : var.metadata_options.http_put_response_hop_limit >= 1 && var.metadata_options.http_put_response_hop_limit <= 64
    error_message = "metadata_options.http_put_response_hop_limit must be 1 to 64."
  }

  validation {
    condition     = var.metadata_options == null ? true : var.metadata_options.http_tokens == null ? true : contains(["required", "optional"], var.metadata_options.http_tokens)
    error_message = "metadata_options.http_tokens must be one of: required, optional."
  }

  validation {
    condition     = var.metadata_options == null ? true : var.metadata_options.instance_metadata_tags == null ? true : contains(["enabled", "disabled"], var.metadata_options.instance_metadata_tags)
    error_message = "metadata_options.instance_metadata_tags must be one of: enabled, disabled."
  }
}

variable "monitoring" {
  description = "Detailed CloudWatch monitoring."
  type        = bool
  default     = null
}

variable "on_delete" {
  description = "What a delete does."
  type = object({
    # Defaults to `delete`, or to `keep` if imported.
    instance = optional(string)
  })
  default = null

  validation {
    condition     = var.on_delete == null ? true : var.on_delete.instance == null ? true : contains(["delete", "keep"], var.on_delete.instance)
    error_message = "on_delete.instance must be one of: delete, keep."
  }
}

variable "placement_group" {
  description = "An existing placement group."
  type        = string
  default     = null

  validation {
    condition     = var.placement_group == null ? true : length(var.placement_group) >= 1 && length(var.placement_group) <= 255
    error_message = "placement_group must have 1 to 255 characters."
  }
}

variable "private_ip" {
  description = "A fixed address in `subnet_id`. A new instance then waits for the old one to end."
  type        = string
  default     = null

  validation {
    condition     = var.private_ip == null ? true : can(regex("^([0-9]{1,3}\\.){3}[0-9]{1,3}$", var.private_ip))
    error_message = "private_ip must be an IPv4 address."
  }
}

variable "root_block_device" {
  description = "The device name comes from the image."
  type = object({
    # Defaults to true. On a node, `Persistence` decides instead.
    delete_on_termination = optional(bool)
    # Defaults to true.
    encrypted = optional(bool)
    # For `gp3`, `io1` and `io2`. The last two need it.
    iops = optional(number)
    # A customer key, which the install must list in `KmsKeyArns`.
    kms_key_id = optional(string)
    # MiB/s, for `gp3`.
    throughput = optional(number)
    # GiB. A minimum: a larger image, snapshot or existing volume keeps its size.
    volume_size = optional(number)
    # Defaults to `gp3`.
    volume_type = optional(string)
  })
  default = null

  validation {
    condition     = var.root_block_device == null ? true : var.root_block_device.iops == null ? true : floor(var.root_block_device.iops) == var.root_block_device.iops
    error_message = "root_block_device.iops must be a whole number."
  }

  validation {
    condition     = var.root_block_device == null ? true : var.root_block_device.iops == null ? true : var.root_block_device.iops >= 100 && var.root_block_device.iops <= 256000
    error_message = "root_block_device.iops must be 100 to 256000."
  }

  validation {
    condition     = var.root_block_device == null ? true : var.root_block_device.kms_key_id == null ? true : length(var.root_block_device.kms_key_id) >= 1 && length(var.root_block_device.kms_key_id) <= 2048
    error_message = "root_block_device.kms_key_id must have 1 to 2048 characters."
  }

  validation {
    condition     = var.root_block_device == null ? true : var.root_block_device.throughput == null ? true : floor(var.root_block_device.throughput) == var.root_block_device.throughput
    error_message = "root_block_device.throughput must be a whole number."
  }

  validation {
    condition     = var.root_block_device == null ? true : var.root_block_device.throughput == null ? true : var.root_block_device.throughput >= 125 && var.root_block_device.throughput <= 2000
    error_message = "root_block_device.throughput must be 125 to 2000."
  }

  validation {
    condition     = var.root_block_device == null ? true : var.root_block_device.volume_size == null ? true : floor(var.root_block_device.volume_size) == var.root_block_device.volume_size
    error_message = "root_block_device.volume_size must be a whole number."
  }

  validation {
    condition     = var.root_block_device == null ? true : var.root_block_device.volume_size == null ? true : var.root_block_device.volume_size >= 1 && var.root_block_device.volume_size <= 65536
    error_message = "root_block_device.volume_size must be 1 to 65536."
  }

  validation {
    condition     = var.root_block_device == null ? true : var.root_block_device.volume_type == null ? true : contains(["gp3", "gp2", "io1", "io2", "st1", "sc1", "standard"], var.root_block_device.volume_type)
    error_message = "root_block_device.volume_type must be one of: gp3, gp2, io1, io2, st1, sc1, standard."
  }
}

variable "vpc_security_group_ids" {
  description = "Defaults to the VPC's default group."
  type        = list(string)
  default     = null

  validation {
    condition     = var.vpc_security_group_ids == null ? true : length(var.vpc_security_group_ids) >= 1 && length(var.vpc_security_group_ids) <= 16
    error_message = "vpc_security_group_ids must have 1 to 16 entries."
  }

  validation {
    condition     = var.vpc_security_group_ids == null ? true : alltrue([for item in var.vpc_security_group_ids : item == null ? true : can(regex("^sg-[0-9a-f]{8,17}$", item))])
    error_message = "vpc_security_group_ids[*] must be a security group id (sg-…)."
  }
}

variable "security_groups" {
  description = "Security groups by name."
  type        = list(string)
  default     = null

  validation {
    condition     = var.security_groups == null ? true : length(var.security_groups) >= 1 && length(var.security_groups) <= 16
    error_message = "security_groups must have 1 to 16 entries."
  }

  validation {
    condition     = var.security_groups == null ? true : alltrue([for item in var.security_groups : item == null ? true : length(item) >= 1 && length(item) <= 255])
    error_message = "security_groups[*] must have 1 to 255 characters."
  }
}

variable "source_dest_check" {
  description = "False lets the instance route traffic. Left out, the guest or a network plugin may change it."
  type        = bool
  default     = null
}

variable "spot_price" {
  description = "The most to pay, in dollars an hour. With no cap, interruptions are rarer. A change applies from the next launch."
  type        = number
  default     = null

  validation {
    condition     = var.spot_price == null ? true : var.spot_price > 0.001
    error_message = "spot_price must be above 0.001."
  }

  validation {
    condition     = var.spot_price == null ? true : var.spot_price <= 1000
    error_message = "spot_price must be at most 1000."
  }
}

variable "subnet_id" {
  description = "Defaults to a default subnet."
  type        = string
  default     = null

  validation {
    condition     = var.subnet_id == null ? true : can(regex("^subnet-[0-9a-f]{8,17}$", var.subnet_id))
    error_message = "subnet_id must be a subnet id (subnet-…)."
  }
}

variable "tags" {
  description = "Put on everything created."
  type        = map(string)
  default     = null
}

variable "tenancy" {
  description = "As in EC2. Spot does not run on dedicated hosts."
  type        = string
  default     = null

  validation {
    condition     = var.tenancy == null ? true : contains(["default", "dedicated"], var.tenancy)
    error_message = "tenancy must be one of: default, dedicated."
  }
}

variable "spot_type" {
  description = "A persistent request gets a new instance after each loss. Defaults to `persistent`."
  type        = string
  default     = null

  validation {
    condition     = var.spot_type == null ? true : contains(["persistent", "one-time"], var.spot_type)
    error_message = "spot_type must be one of: persistent, one-time."
  }
}

variable "user_data_base64" {
  description = "Base64, of at most 16 KiB together with what spotkeeper adds for mounts and moves."
  type        = string
  default     = null

  validation {
    condition     = var.user_data_base64 == null ? true : can(regex("^[A-Za-z0-9+/=\\s]*$", var.user_data_base64))
    error_message = "user_data_base64 must be base64; give plain text as user_data."
  }
}

variable "valid_from" {
  description = "Nothing is launched before this time."
  type        = string
  default     = null

  validation {
    condition     = var.valid_from == null ? true : can(timeadd(var.valid_from, "0s"))
    error_message = "valid_from must be a time such as 2027-01-31T18:00:00Z."
  }
}

variable "valid_until" {
  description = "Nothing is launched after this time. A running instance is left alone."
  type        = string
  default     = null

  validation {
    condition     = var.valid_until == null ? true : can(timeadd(var.valid_until, "0s"))
    error_message = "valid_until must be a time such as 2027-01-31T18:00:00Z."
  }
}

variable "volume_tags" {
  description = "Added to `tags` on volumes and their snapshots."
  type        = map(string)
  default     = null
}

variable "ebs_block_device" {
  description = "Data volumes. Instance-store disks need no entry."
  type = list(object({
    # The entry's key.
    device_name = string
    # Defaults to true. On a node, `Persistence` decides instead.
    delete_on_termination = optional(bool)
    # Defaults to true.
    encrypted = optional(bool)
    # Defaults to `ext4`. Used only on a volume that is created empty, together with its `mount_point`.
    file_system = optional(string)
    # For `gp3`, `io1` and `io2`. The last two need it.
    iops = optional(number)
    # A customer key, which the install must list in `KmsKeyArns`.
    kms_key_id = optional(string)
    # Where the guest mounts it, on Linux with cloud-init and systemd. The file system grows with the volume.
    mount_point = optional(string)
    # The snapshot that the volume starts from.
    snapshot_id = optional(string)
    # MiB/s, for `gp3`.
    throughput = optional(number)
    # Nodes only: an existing volume to adopt. It needs the opt-in tag.
    volume_id = optional(string)
    # GiB. A minimum: a larger image, snapshot or existing volume keeps its size.
    volume_size = optional(number)
    # Defaults to `gp3`.
    volume_type = optional(string)
  }))
  default = null

  validation {
    condition     = var.ebs_block_device == null ? true : length(var.ebs_block_device) <= 16
    error_message = "ebs_block_device must have at most 16 entries."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.device_name == null ? true : can(regex("^(/dev/)?(sd|xvd)[a-z]{1,2}[0-9]{0,2}$", item.device_name))])
    error_message = "ebs_block_device[*].device_name must be a device name such as /dev/sdf (EC2 takes no NVMe names)."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.file_system == null ? true : contains(["ext4", "xfs"], item.file_system)])
    error_message = "ebs_block_device[*].file_system must be one of: ext4, xfs."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.iops == null ? true : floor(item.iops) == item.iops])
    error_message = "ebs_block_device[*].iops must be a whole number."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.iops == null ? true : item.iops >= 100 && item.iops <= 256000])
    error_message = "ebs_block_device[*].iops must be 100 to 256000."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.kms_key_id == null ? true : length(item.kms_key_id) >= 1 && length(item.kms_key_id) <= 2048])
    error_message = "ebs_block_device[*].kms_key_id must have 1 to 2048 characters."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.mount_point == null ? true : can(regex("^/.", item.mount_point))])
    error_message = "ebs_block_device[*].mount_point must be an absolute path."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.snapshot_id == null ? true : can(regex("^snap-[0-9a-f]{8,17}$", item.snapshot_id))])
    error_message = "ebs_block_device[*].snapshot_id must be a snapshot id (snap-…)."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.throughput == null ? true : floor(item.throughput) == item.throughput])
    error_message = "ebs_block_device[*].throughput must be a whole number."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.throughput == null ? true : item.throughput >= 125 && item.throughput <= 2000])
    error_message = "ebs_block_device[*].throughput must be 125 to 2000."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.volume_id == null ? true : can(regex("^vol-[0-9a-f]{8,17}$", item.volume_id))])
    error_message = "ebs_block_device[*].volume_id must be a volume id (vol-…)."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.volume_size == null ? true : floor(item.volume_size) == item.volume_size])
    error_message = "ebs_block_device[*].volume_size must be a whole number."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.volume_size == null ? true : item.volume_size >= 1 && item.volume_size <= 65536])
    error_message = "ebs_block_device[*].volume_size must be 1 to 65536."
  }

  validation {
    condition     = var.ebs_block_device == null ? true : alltrue([for item in var.ebs_block_device : item == null ? true : item.volume_type == null ? true : contains(["gp3", "gp2", "io1", "io2", "st1", "sc1", "standard"], item.volume_type)])
    error_message = "ebs_block_device[*].volume_type must be one of: gp3, gp2, io1, io2, st1, sc1, standard."
  }
}

variable "wait_for_fulfillment" {
  description = "When false, the stack goes on at once and the request keeps trying. Defaults to true."
  type        = bool
  default     = null
}

variable "user_data" {
  description = "Plain text, in place of `user_data_base64`."
  type        = string
  default     = null

  validation {
    condition     = var.user_data == null ? true : length(base64encode(var.user_data)) <= 21848
    error_message = "user_data must be at most 16 KiB."
  }
}
