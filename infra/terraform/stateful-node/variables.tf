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

variable "subnet_ids" {
  description = "At most one for each zone, all in one VPC."
  type        = list(string)
  nullable    = false

  validation {
    condition     = var.subnet_ids == null ? true : length(var.subnet_ids) >= 1 && length(var.subnet_ids) <= 6
    error_message = "subnet_ids must have 1 to 6 entries."
  }

  validation {
    condition     = var.subnet_ids == null ? true : alltrue([for item in var.subnet_ids : item == null ? true : can(regex("^subnet-[0-9a-f]{8,17}$", item))])
    error_message = "subnet_ids[*] must be a subnet id (subnet-…)."
  }
}

variable "apply_changes" {
  description = "`next-launch` leaves launch changes and removed volumes until the node next moves. Defaults to `now`."
  type        = string
  default     = null

  validation {
    condition     = var.apply_changes == null ? true : contains(["now", "next-launch"], var.apply_changes)
    error_message = "apply_changes must be one of: now, next-launch."
  }
}

variable "associate_public_ip_address" {
  description = "Defaults to the subnet's setting."
  type        = bool
  default     = null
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

variable "desired_state" {
  description = "A paused node has no instance and keeps its state. Updates apply when it resumes. Defaults to `running`."
  type        = string
  default     = null

  validation {
    condition     = var.desired_state == null ? true : contains(["running", "paused"], var.desired_state)
    error_message = "desired_state must be one of: running, paused."
  }
}

variable "dns_records" {
  description = "Route 53 records that follow the node. The install must list their zones in `HostedZoneIds`."
  type = list(object({
    # The zone that holds the record.
    hosted_zone_id = string
    # The full name.
    name = string
    # Which of the node's addresses to point at. Defaults to `private`.
    address = optional(string)
    # Seconds. Defaults to 60.
    ttl = optional(number)
    # `A` holds the address, `CNAME` the instance's DNS name. Defaults to `A`.
    type = optional(string)
  }))
  default = null

  validation {
    condition     = var.dns_records == null ? true : length(var.dns_records) <= 10
    error_message = "dns_records must have at most 10 entries."
  }

  validation {
    condition     = var.dns_records == null ? true : alltrue([for item in var.dns_records : item == null ? true : item.hosted_zone_id == null ? true : can(regex("^[A-Z0-9]{1,32}$", item.hosted_zone_id))])
    error_message = "dns_records[*].hosted_zone_id must be a hosted zone id such as Z0123456789ABC."
  }

  validation {
    condition     = var.dns_records == null ? true : alltrue([for item in var.dns_records : item == null ? true : item.address == null ? true : contains(["private", "public"], item.address)])
    error_message = "dns_records[*].address must be one of: private, public."
  }

  validation {
    condition     = var.dns_records == null ? true : alltrue([for item in var.dns_records : item == null ? true : item.ttl == null ? true : floor(item.ttl) == item.ttl])
    error_message = "dns_records[*].ttl must be a whole number."
  }

  validation {
    condition     = var.dns_records == null ? true : alltrue([for item in var.dns_records : item == null ? true : item.ttl == null ? true : item.ttl >= 0 && item.ttl <= 604800])
    error_message = "dns_records[*].ttl must be 0 to 604800."
  }

  validation {
    condition     = var.dns_records == null ? true : alltrue([for item in var.dns_records : item == null ? true : item.type == null ? true : contains(["A", "CNAME"], item.type)])
    error_message = "dns_records[*].type must be one of: A, CNAME."
  }
}

variable "ebs_optimized" {
  description = "As in EC2."
  type        = bool
  default     = null
}

variable "elastic_ip_allocation_id" {
  description = "An Elastic IP that follows the node. It needs the opt-in tag."
  type        = string
  default     = null

  validation {
    condition     = var.elastic_ip_allocation_id == null ? true : can(regex("^eipalloc-[0-9a-f]{8,17}$", var.elastic_ip_allocation_id))
    error_message = "elastic_ip_allocation_id must be an Elastic IP's allocation id (eipalloc-…)."
  }
}

variable "health_check" {
  description = "When an instance counts as healthy, and what happens when it does not."
  type = object({
    # Replace unhealthy instances. Defaults to true.
    auto_healing = optional(bool)
    # Seconds that a new instance has before failed checks count. Defaults to 120.
    grace_period = optional(number)
    # Defaults to `target-group`, `elb` or `kubernetes` when one is configured, else `ec2`.
    type = optional(string)
    # Seconds of failed checks that make an instance unhealthy. Defaults to 120.
    unhealthy_duration = optional(number)
  })
  default = null

  validation {
    condition     = var.health_check == null ? true : var.health_check.grace_period == null ? true : floor(var.health_check.grace_period) == var.health_check.grace_period
    error_message = "health_check.grace_period must be a whole number."
  }

  validation {
    condition     = var.health_check == null ? true : var.health_check.grace_period == null ? true : var.health_check.grace_period >= 0 && var.health_check.grace_period <= 86400
    error_message = "health_check.grace_period must be 0 to 86400."
  }

  validation {
    condition     = var.health_check == null ? true : var.health_check.type == null ? true : contains(["ec2", "target-group", "elb", "kubernetes"], var.health_check.type)
    error_message = "health_check.type must be one of: ec2, target-group, elb, kubernetes."
  }

  validation {
    condition     = var.health_check == null ? true : var.health_check.unhealthy_duration == null ? true : floor(var.health_check.unhealthy_duration) == var.health_check.unhealthy_duration
    error_message = "health_check.unhealthy_duration must be a whole number."
  }

  validation {
    condition     = var.health_check == null ? true : var.health_check.unhealthy_duration == null ? true : var.health_check.unhealthy_duration >= 0 && var.health_check.unhealthy_duration <= 86400
    error_message = "health_check.unhealthy_duration must be 0 to 86400."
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
  description = "A running instance to adopt, with no restart. It and its volumes need the opt-in tag. The id of a StatefulNode that no stack owns takes that over, with no restart."
  type        = string
  default     = null

  validation {
    condition     = var.import_from == null ? true : can(regex("^i-[0-9a-f]{8,17}$|^node-[0-9a-f]{20}$", var.import_from))
    error_message = "import_from must be an instance id (i-…) or the id of a StatefulNode (node-…)."
  }
}

variable "instance_requirements" {
  description = "What the types must have. Resolved to at most 50 at each create or update, then pinned."
  type = object({
    # `max: 0` leaves out the types that have any.
    accelerator_count = optional(object({
      # Defaults to no limit.
      max = optional(number)
      # Defaults to no limit.
      min = optional(number)
    }))
    # Of all its accelerators.
    accelerator_total_memory_mib = optional(object({
      # Defaults to no limit.
      max = optional(number)
      # Defaults to no limit.
      min = optional(number)
    }))
    # Defaults to any, or none.
    accelerator_types = optional(list(string))
    # Only these, such as `m6*` or `c7g.*`. Give this or `excluded_instance_types`.
    allowed_instance_types = optional(list(string))
    # Defaults to `excluded`.
    bare_metal = optional(string)
    # The baseline.
    baseline_ebs_bandwidth_mbps = optional(object({
      # Defaults to no limit.
      max = optional(number)
      # Defaults to no limit.
      min = optional(number)
    }))
    # The T types. Defaults to `excluded`.
    burstable_performance = optional(string)
    # Defaults to any that the image runs on.
    cpu_manufacturers = optional(list(string))
    # None of these.
    excluded_instance_types = optional(list(string))
    # Defaults to both.
    instance_generations = optional(list(string))
    # Instance-store disks. Defaults to `included`.
    local_storage = optional(string)
    # Memory for each vCPU.
    memory_gib_per_vcpu = optional(object({
      # Defaults to no limit.
      max = optional(number)
      # Defaults to no limit.
      min = optional(number)
    }))
    # Memory.
    memory_mib = optional(object({
      # Defaults to no limit.
      max = optional(number)
      # Defaults to no limit.
      min = optional(number)
    }))
    # The baseline.
    network_bandwidth_gbps = optional(object({
      # Defaults to no limit.
      max = optional(number)
      # Defaults to no limit.
      min = optional(number)
    }))
    # The most interfaces that the type takes.
    network_interface_count = optional(object({
      # Defaults to no limit.
      max = optional(number)
      # Defaults to no limit.
      min = optional(number)
    }))
    # Leaves out types whose Spot price for each unit is more than this above the cheapest C, M or R type's. Defaults to 100.
    spot_max_price_percentage_over_lowest_price = optional(number)
    # Of instance-store disks.
    total_local_storage_gb = optional(object({
      # Defaults to no limit.
      max = optional(number)
      # Defaults to no limit.
      min = optional(number)
    }))
    # vCPUs.
    vcpu_count = optional(object({
      # Defaults to no limit.
      max = optional(number)
      # Defaults to no limit.
      min = optional(number)
    }))
  })
  default = null

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.accelerator_count == null ? true : var.instance_requirements.accelerator_count.max == null ? true : floor(var.instance_requirements.accelerator_count.max) == var.instance_requirements.accelerator_count.max
    error_message = "instance_requirements.accelerator_count.max must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.accelerator_count == null ? true : var.instance_requirements.accelerator_count.max == null ? true : var.instance_requirements.accelerator_count.max >= 0 && var.instance_requirements.accelerator_count.max <= 100000000
    error_message = "instance_requirements.accelerator_count.max must be 0 to 100000000."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.accelerator_count == null ? true : var.instance_requirements.accelerator_count.min == null ? true : floor(var.instance_requirements.accelerator_count.min) == var.instance_requirements.accelerator_count.min
    error_message = "instance_requirements.accelerator_count.min must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.accelerator_count == null ? true : var.instance_requirements.accelerator_count.min == null ? true : var.instance_requirements.accelerator_count.min >= 0 && var.instance_requirements.accelerator_count.min <= 100000000
    error_message = "instance_requirements.accelerator_count.min must be 0 to 100000000."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.accelerator_total_memory_mib == null ? true : var.instance_requirements.accelerator_total_memory_mib.max == null ? true : floor(var.instance_requirements.accelerator_total_memory_mib.max) == var.instance_requirements.accelerator_total_memory_mib.max
    error_message = "instance_requirements.accelerator_total_memory_mib.max must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.accelerator_total_memory_mib == null ? true : var.instance_requirements.accelerator_total_memory_mib.max == null ? true : var.instance_requirements.accelerator_total_memory_mib.max >= 0 && var.instance_requirements.accelerator_total_memory_mib.max <= 100000000
    error_message = "instance_requirements.accelerator_total_memory_mib.max must be 0 to 100000000."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.accelerator_total_memory_mib == null ? true : var.instance_requirements.accelerator_total_memory_mib.min == null ? true : floor(var.instance_requirements.accelerator_total_memory_mib.min) == var.instance_requirements.accelerator_total_memory_mib.min
    error_message = "instance_requirements.accelerator_total_memory_mib.min must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.accelerator_total_memory_mib == null ? true : var.instance_requirements.accelerator_total_memory_mib.min == null ? true : var.instance_requirements.accelerator_total_memory_mib.min >= 0 && var.instance_requirements.accelerator_total_memory_mib.min <= 100000000
    error_message = "instance_requirements.accelerator_total_memory_mib.min must be 0 to 100000000."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.accelerator_types == null ? true : length(var.instance_requirements.accelerator_types) >= 1 && length(var.instance_requirements.accelerator_types) <= 3
    error_message = "instance_requirements.accelerator_types must have 1 to 3 entries."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.accelerator_types == null ? true : alltrue([for item in var.instance_requirements.accelerator_types : item == null ? true : contains(["gpu", "fpga", "inference"], item)])
    error_message = "instance_requirements.accelerator_types[*] must be one of: gpu, fpga, inference."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.allowed_instance_types == null ? true : length(var.instance_requirements.allowed_instance_types) >= 1 && length(var.instance_requirements.allowed_instance_types) <= 400
    error_message = "instance_requirements.allowed_instance_types must have 1 to 400 entries."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.allowed_instance_types == null ? true : alltrue([for item in var.instance_requirements.allowed_instance_types : item == null ? true : can(regex("^[a-z0-9.*-]{1,30}$", item))])
    error_message = "instance_requirements.allowed_instance_types[*] must be an instance type or a pattern, such as m6i.large or m6*."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.bare_metal == null ? true : contains(["included", "required", "excluded"], var.instance_requirements.bare_metal)
    error_message = "instance_requirements.bare_metal must be one of: included, required, excluded."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.baseline_ebs_bandwidth_mbps == null ? true : var.instance_requirements.baseline_ebs_bandwidth_mbps.max == null ? true : floor(var.instance_requirements.baseline_ebs_bandwidth_mbps.max) == var.instance_requirements.baseline_ebs_bandwidth_mbps.max
    error_message = "instance_requirements.baseline_ebs_bandwidth_mbps.max must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.baseline_ebs_bandwidth_mbps == null ? true : var.instance_requirements.baseline_ebs_bandwidth_mbps.max == null ? true : var.instance_requirements.baseline_ebs_bandwidth_mbps.max >= 0 && var.instance_requirements.baseline_ebs_bandwidth_mbps.max <= 100000000
    error_message = "instance_requirements.baseline_ebs_bandwidth_mbps.max must be 0 to 100000000."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.baseline_ebs_bandwidth_mbps == null ? true : var.instance_requirements.baseline_ebs_bandwidth_mbps.min == null ? true : floor(var.instance_requirements.baseline_ebs_bandwidth_mbps.min) == var.instance_requirements.baseline_ebs_bandwidth_mbps.min
    error_message = "instance_requirements.baseline_ebs_bandwidth_mbps.min must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.baseline_ebs_bandwidth_mbps == null ? true : var.instance_requirements.baseline_ebs_bandwidth_mbps.min == null ? true : var.instance_requirements.baseline_ebs_bandwidth_mbps.min >= 0 && var.instance_requirements.baseline_ebs_bandwidth_mbps.min <= 100000000
    error_message = "instance_requirements.baseline_ebs_bandwidth_mbps.min must be 0 to 100000000."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.burstable_performance == null ? true : contains(["included", "required", "excluded"], var.instance_requirements.burstable_performance)
    error_message = "instance_requirements.burstable_performance must be one of: included, required, excluded."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.cpu_manufacturers == null ? true : length(var.instance_requirements.cpu_manufacturers) >= 1 && length(var.instance_requirements.cpu_manufacturers) <= 4
    error_message = "instance_requirements.cpu_manufacturers must have 1 to 4 entries."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.cpu_manufacturers == null ? true : alltrue([for item in var.instance_requirements.cpu_manufacturers : item == null ? true : contains(["intel", "amd", "amazon-web-services", "apple"], item)])
    error_message = "instance_requirements.cpu_manufacturers[*] must be one of: intel, amd, amazon-web-services, apple."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.excluded_instance_types == null ? true : length(var.instance_requirements.excluded_instance_types) >= 1 && length(var.instance_requirements.excluded_instance_types) <= 400
    error_message = "instance_requirements.excluded_instance_types must have 1 to 400 entries."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.excluded_instance_types == null ? true : alltrue([for item in var.instance_requirements.excluded_instance_types : item == null ? true : can(regex("^[a-z0-9.*-]{1,30}$", item))])
    error_message = "instance_requirements.excluded_instance_types[*] must be an instance type or a pattern, such as m6i.large or m6*."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.instance_generations == null ? true : length(var.instance_requirements.instance_generations) >= 1 && length(var.instance_requirements.instance_generations) <= 2
    error_message = "instance_requirements.instance_generations must have 1 to 2 entries."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.instance_generations == null ? true : alltrue([for item in var.instance_requirements.instance_generations : item == null ? true : contains(["current", "previous"], item)])
    error_message = "instance_requirements.instance_generations[*] must be one of: current, previous."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.local_storage == null ? true : contains(["included", "required", "excluded"], var.instance_requirements.local_storage)
    error_message = "instance_requirements.local_storage must be one of: included, required, excluded."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.memory_mib == null ? true : var.instance_requirements.memory_mib.max == null ? true : floor(var.instance_requirements.memory_mib.max) == var.instance_requirements.memory_mib.max
    error_message = "instance_requirements.memory_mib.max must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.memory_mib == null ? true : var.instance_requirements.memory_mib.max == null ? true : var.instance_requirements.memory_mib.max >= 0 && var.instance_requirements.memory_mib.max <= 100000000
    error_message = "instance_requirements.memory_mib.max must be 0 to 100000000."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.memory_mib == null ? true : var.instance_requirements.memory_mib.min == null ? true : floor(var.instance_requirements.memory_mib.min) == var.instance_requirements.memory_mib.min
    error_message = "instance_requirements.memory_mib.min must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.memory_mib == null ? true : var.instance_requirements.memory_mib.min == null ? true : var.instance_requirements.memory_mib.min >= 0 && var.instance_requirements.memory_mib.min <= 100000000
    error_message = "instance_requirements.memory_mib.min must be 0 to 100000000."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.network_interface_count == null ? true : var.instance_requirements.network_interface_count.max == null ? true : floor(var.instance_requirements.network_interface_count.max) == var.instance_requirements.network_interface_count.max
    error_message = "instance_requirements.network_interface_count.max must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.network_interface_count == null ? true : var.instance_requirements.network_interface_count.max == null ? true : var.instance_requirements.network_interface_count.max >= 0 && var.instance_requirements.network_interface_count.max <= 100000000
    error_message = "instance_requirements.network_interface_count.max must be 0 to 100000000."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.network_interface_count == null ? true : var.instance_requirements.network_interface_count.min == null ? true : floor(var.instance_requirements.network_interface_count.min) == var.instance_requirements.network_interface_count.min
    error_message = "instance_requirements.network_interface_count.min must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.network_interface_count == null ? true : var.instance_requirements.network_interface_count.min == null ? true : var.instance_requirements.network_interface_count.min >= 0 && var.instance_requirements.network_interface_count.min <= 100000000
    error_message = "instance_requirements.network_interface_count.min must be 0 to 100000000."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.spot_max_price_percentage_over_lowest_price == null ? true : floor(var.instance_requirements.spot_max_price_percentage_over_lowest_price) == var.instance_requirements.spot_max_price_percentage_over_lowest_price
    error_message = "instance_requirements.spot_max_price_percentage_over_lowest_price must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.spot_max_price_percentage_over_lowest_price == null ? true : var.instance_requirements.spot_max_price_percentage_over_lowest_price >= 0 && var.instance_requirements.spot_max_price_percentage_over_lowest_price <= 999999
    error_message = "instance_requirements.spot_max_price_percentage_over_lowest_price must be 0 to 999999."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.vcpu_count == null ? true : var.instance_requirements.vcpu_count.max == null ? true : floor(var.instance_requirements.vcpu_count.max) == var.instance_requirements.vcpu_count.max
    error_message = "instance_requirements.vcpu_count.max must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.vcpu_count == null ? true : var.instance_requirements.vcpu_count.max == null ? true : var.instance_requirements.vcpu_count.max >= 0 && var.instance_requirements.vcpu_count.max <= 100000000
    error_message = "instance_requirements.vcpu_count.max must be 0 to 100000000."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.vcpu_count == null ? true : var.instance_requirements.vcpu_count.min == null ? true : floor(var.instance_requirements.vcpu_count.min) == var.instance_requirements.vcpu_count.min
    error_message = "instance_requirements.vcpu_count.min must be a whole number."
  }

  validation {
    condition     = var.instance_requirements == null ? true : var.instance_requirements.vcpu_count == null ? true : var.instance_requirements.vcpu_count.min == null ? true : var.instance_requirements.vcpu_count.min >= 0 && var.instance_requirements.vcpu_count.min <= 100000000
    error_message = "instance_requirements.vcpu_count.min must be 0 to 100000000."
  }
}

variable "instance_types" {
  description = "The types that may be launched. More types mean fewer interruptions. Give this or `instance_requirements`."
  type        = list(string)
  default     = null

  validation {
    condition     = var.instance_types == null ? true : length(var.instance_types) >= 1 && length(var.instance_types) <= 50
    error_message = "instance_types must have 1 to 50 entries."
  }

  validation {
    condition     = var.instance_types == null ? true : alltrue([for item in var.instance_types : item == null ? true : can(regex("^[a-z][a-z0-9-]{0,31}\\.[a-z0-9-]{1,31}$", item))])
    error_message = "instance_types[*] must be an instance type such as m6i.large."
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

variable "load_balancer_names" {
  description = "Classic Load Balancers, likewise."
  type        = list(string)
  default     = null

  validation {
    condition     = var.load_balancer_names == null ? true : length(var.load_balancer_names) <= 10
    error_message = "load_balancer_names must have at most 10 entries."
  }

  validation {
    condition     = var.load_balancer_names == null ? true : alltrue([for item in var.load_balancer_names : item == null ? true : can(regex("^[A-Za-z0-9-]{1,32}$", item))])
    error_message = "load_balancer_names[*] must be the name of a Classic Load Balancer."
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
  description = "What a delete does. What is kept is listed in the history, and no longer managed."
  type = object({
    # Images made by backups. Defaults to `keep`. A kept image keeps its snapshot.
    backup_images = optional(string)
    # Images made to move the root. Defaults to `keep`.
    images = optional(string)
    # Defaults to `delete`, or to `keep` if imported. A kept instance keeps what is attached to it.
    instance = optional(string)
    # Defaults to `delete`, or to `keep` if imported.
    network_interfaces = optional(string)
    # Defaults to `keep`.
    snapshots = optional(string)
    # Defaults to `keep`. It also decides for an entry that is removed from `ebs_block_device`, 12 hours later.
    volumes = optional(string)
  })
  default = null

  validation {
    condition     = var.on_delete == null ? true : var.on_delete.backup_images == null ? true : contains(["delete", "keep"], var.on_delete.backup_images)
    error_message = "on_delete.backup_images must be one of: delete, keep."
  }

  validation {
    condition     = var.on_delete == null ? true : var.on_delete.images == null ? true : contains(["delete", "keep"], var.on_delete.images)
    error_message = "on_delete.images must be one of: delete, keep."
  }

  validation {
    condition     = var.on_delete == null ? true : var.on_delete.instance == null ? true : contains(["delete", "keep"], var.on_delete.instance)
    error_message = "on_delete.instance must be one of: delete, keep."
  }

  validation {
    condition     = var.on_delete == null ? true : var.on_delete.network_interfaces == null ? true : contains(["delete", "keep"], var.on_delete.network_interfaces)
    error_message = "on_delete.network_interfaces must be one of: delete, keep."
  }

  validation {
    condition     = var.on_delete == null ? true : var.on_delete.snapshots == null ? true : contains(["delete", "keep"], var.on_delete.snapshots)
    error_message = "on_delete.snapshots must be one of: delete, keep."
  }

  validation {
    condition     = var.on_delete == null ? true : var.on_delete.volumes == null ? true : contains(["delete", "keep"], var.on_delete.volumes)
    error_message = "on_delete.volumes must be one of: delete, keep."
  }
}

variable "on_demand_instance_type" {
  description = "The type for On-Demand instances. Defaults to any of `instance_types`."
  type        = string
  default     = null

  validation {
    condition     = var.on_demand_instance_type == null ? true : can(regex("^[a-z][a-z0-9-]{0,31}\\.[a-z0-9-]{1,31}$", var.on_demand_instance_type))
    error_message = "on_demand_instance_type must be an instance type such as m6i.large."
  }
}

variable "persistence" {
  description = "What outlives an instance."
  type = object({
    # Periodic snapshots of the kept volumes, and an image of the root.
    backup = optional(object({
      # Seconds between backups.
      interval = number
      # How many completed backups to keep. Defaults to 3.
      keep = optional(number)
    }))
    # Defaults to true. A volume over 32 GiB that may move as a copy keeps a snapshot, which shortens that move.
    base_snapshots = optional(bool)
    # `reattach` moves the same volumes within a zone, and snapshots across zones. `snapshot` always copies. Defaults to `reattach`.
    data_volumes = optional(string)
    # `live` moves the volumes to a successor that has already booted. It is the default where it can work: with a `mount_point` for every volume, and neither a kept root nor a kept address.
    handover = optional(string)
    # With a kept root, a new image is refused until this is set. `replace-root` keeps the old root aside.
    on_image_change = optional(string)
    # Keep the network interface and its addresses. This pins the node to one subnet. Defaults to false.
    private_ip = optional(bool)
    # Keep the root volume. Defaults to true.
    root_volume = optional(bool)
  })
  default = null

  validation {
    condition     = var.persistence == null ? true : var.persistence.backup == null ? true : var.persistence.backup.interval == null ? true : floor(var.persistence.backup.interval) == var.persistence.backup.interval
    error_message = "persistence.backup.interval must be a whole number."
  }

  validation {
    condition     = var.persistence == null ? true : var.persistence.backup == null ? true : var.persistence.backup.interval == null ? true : var.persistence.backup.interval >= 300 && var.persistence.backup.interval <= 31622400
    error_message = "persistence.backup.interval must be 300 to 31622400."
  }

  validation {
    condition     = var.persistence == null ? true : var.persistence.backup == null ? true : var.persistence.backup.keep == null ? true : floor(var.persistence.backup.keep) == var.persistence.backup.keep
    error_message = "persistence.backup.keep must be a whole number."
  }

  validation {
    condition     = var.persistence == null ? true : var.persistence.backup == null ? true : var.persistence.backup.keep == null ? true : var.persistence.backup.keep >= 1 && var.persistence.backup.keep <= 50
    error_message = "persistence.backup.keep must be 1 to 50."
  }

  validation {
    condition     = var.persistence == null ? true : var.persistence.data_volumes == null ? true : contains(["reattach", "snapshot", "none"], var.persistence.data_volumes)
    error_message = "persistence.data_volumes must be one of: reattach, snapshot, none."
  }

  validation {
    condition     = var.persistence == null ? true : var.persistence.handover == null ? true : contains(["live", "restart"], var.persistence.handover)
    error_message = "persistence.handover must be one of: live, restart."
  }

  validation {
    condition     = var.persistence == null ? true : var.persistence.on_image_change == null ? true : contains(["keep-root", "replace-root"], var.persistence.on_image_change)
    error_message = "persistence.on_image_change must be one of: keep-root, replace-root."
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

variable "preferred_instance_types" {
  description = "Those of `instance_types` to try first."
  type        = list(string)
  default     = null

  validation {
    condition     = var.preferred_instance_types == null ? true : length(var.preferred_instance_types) <= 50
    error_message = "preferred_instance_types must have at most 50 entries."
  }

  validation {
    condition     = var.preferred_instance_types == null ? true : alltrue([for item in var.preferred_instance_types : item == null ? true : can(regex("^[a-z][a-z0-9-]{0,31}\\.[a-z0-9-]{1,31}$", item))])
    error_message = "preferred_instance_types[*] must be an instance type such as m6i.large."
  }
}

variable "private_ip" {
  description = "Chooses the address that `persistence.private_ip` keeps."
  type        = string
  default     = null

  validation {
    condition     = var.private_ip == null ? true : can(regex("^([0-9]{1,3}\\.){3}[0-9]{1,3}$", var.private_ip))
    error_message = "private_ip must be an IPv4 address."
  }
}

variable "product" {
  description = "Selects the price market. Defaults to the image's."
  type        = string
  default     = null

  validation {
    condition     = var.product == null ? true : contains(["Linux/UNIX", "Windows", "Red Hat", "SUSE"], var.product)
    error_message = "product must be one of: Linux/UNIX, Windows, Red Hat, SUSE."
  }
}

variable "recycle_token" {
  description = "Any text. A new value recycles the node once, with the new settings."
  type        = string
  default     = null

  validation {
    condition     = var.recycle_token == null ? true : length(var.recycle_token) <= 256
    error_message = "recycle_token must have at most 256 characters."
  }
}

variable "root_block_device" {
  description = "The device name comes from the image."
  type = object({
    # Defaults to true. On a node, `persistence` decides instead.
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

variable "schedules" {
  description = "Timed pauses, resumes and recycles."
  type = list(object({
    # Done as if an operator had asked for it.
    action = string
    # One time. Give this or `cron`.
    at = optional(string)
    # Five fields: minute, hour, day of month, month, day of week. Give this or `at`.
    cron = optional(string)
    # For `cron`: a name such as `Europe/Berlin`. Defaults to UTC.
    time_zone = optional(string)
  }))
  default = null

  validation {
    condition     = var.schedules == null ? true : length(var.schedules) <= 20
    error_message = "schedules must have at most 20 entries."
  }

  validation {
    condition     = var.schedules == null ? true : alltrue([for item in var.schedules : item == null ? true : item.action == null ? true : contains(["pause", "resume", "recycle"], item.action)])
    error_message = "schedules[*].action must be one of: pause, resume, recycle."
  }

  validation {
    condition     = var.schedules == null ? true : alltrue([for item in var.schedules : item == null ? true : item.at == null ? true : can(timeadd(item.at, "0s"))])
    error_message = "schedules[*].at must be a time such as 2027-01-31T18:00:00Z."
  }

  validation {
    condition     = var.schedules == null ? true : alltrue([for item in var.schedules : item == null ? true : item.cron == null ? true : can(regex("^\\s*(\\S+\\s+){4}\\S+\\s*$", item.cron))])
    error_message = "schedules[*].cron must be a cron expression of five fields."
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

variable "services" {
  description = "systemd units that start only once every `mount_point` is there, and stop before any is given up."
  type        = list(string)
  default     = null

  validation {
    condition     = var.services == null ? true : length(var.services) <= 16
    error_message = "services must have at most 16 entries."
  }

  validation {
    condition     = var.services == null ? true : alltrue([for item in var.services : item == null ? true : can(regex("^[A-Za-z0-9][A-Za-z0-9:_.@-]{0,127}$", item))])
    error_message = "services[*] must be the name of a systemd unit, such as postgresql or backup.timer."
  }
}

variable "shutdown_script" {
  description = "Plain text, run through SSM before a planned termination, within the drain time. It can run twice."
  type        = string
  default     = null

  validation {
    condition     = var.shutdown_script == null ? true : length(var.shutdown_script) <= 16384
    error_message = "shutdown_script must have at most 16384 characters."
  }
}

variable "source_dest_check" {
  description = "False lets the instance route traffic. Left out, the guest or a network plugin may change it."
  type        = bool
  default     = null
}

variable "strategy" {
  description = "How to choose between Spot pools and On-Demand."
  type = object({
    # The most seconds between leaving service and termination. Skipped when there is nothing to drain. Defaults to 120.
    draining_timeout = optional(number)
    # Seconds to keep trying Spot before that. Defaults to 0.
    fallback_after = optional(number)
    # Run On-Demand when Spot cannot be had. Defaults to true.
    fallback_to_on_demand = optional(bool)
    # `on-demand` never uses Spot. Defaults to `spot`.
    lifecycle = optional(string)
    # The most to pay for Spot, in dollars an hour.
    max_price = optional(number)
    # What a rebalance recommendation does. Defaults to `replace` for groups and `ignore` for nodes.
    on_rebalance = optional(string)
    # How much downtime is worth against the bill. `equal-distribution` is for groups. Defaults to `balanced`.
    orientation = optional(string)
    # When to return to Spot. Defaults to `always`. A node restarts to return; an imported instance waits for its first move.
    revert_to_spot = optional(string)
    # For `revert_to_spot: windows`: weekly periods in UTC, such as `Sun:02:00-Sun:04:00`.
    revert_windows = optional(list(string))
    # Run On-Demand where an unused Savings Plan pays for it. Defaults to false.
    utilize_commitments = optional(bool)
    # Run On-Demand where an idle Reserved Instance pays for it. Defaults to false.
    utilize_reserved_instances = optional(bool)
  })
  default = null

  validation {
    condition     = var.strategy == null ? true : var.strategy.draining_timeout == null ? true : floor(var.strategy.draining_timeout) == var.strategy.draining_timeout
    error_message = "strategy.draining_timeout must be a whole number."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.draining_timeout == null ? true : var.strategy.draining_timeout >= 0 && var.strategy.draining_timeout <= 3600
    error_message = "strategy.draining_timeout must be 0 to 3600."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.fallback_after == null ? true : floor(var.strategy.fallback_after) == var.strategy.fallback_after
    error_message = "strategy.fallback_after must be a whole number."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.fallback_after == null ? true : var.strategy.fallback_after >= 0 && var.strategy.fallback_after <= 86400
    error_message = "strategy.fallback_after must be 0 to 86400."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.lifecycle == null ? true : contains(["spot", "on-demand"], var.strategy.lifecycle)
    error_message = "strategy.lifecycle must be one of: spot, on-demand."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.max_price == null ? true : var.strategy.max_price > 0.001
    error_message = "strategy.max_price must be above 0.001."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.max_price == null ? true : var.strategy.max_price <= 1000
    error_message = "strategy.max_price must be at most 1000."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.on_rebalance == null ? true : contains(["replace", "ignore"], var.strategy.on_rebalance)
    error_message = "strategy.on_rebalance must be one of: replace, ignore."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.orientation == null ? true : contains(["balanced", "cost", "availability", "equal-distribution"], var.strategy.orientation)
    error_message = "strategy.orientation must be one of: balanced, cost, availability, equal-distribution."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.revert_to_spot == null ? true : contains(["always", "never", "windows"], var.strategy.revert_to_spot)
    error_message = "strategy.revert_to_spot must be one of: always, never, windows."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.revert_windows == null ? true : length(var.strategy.revert_windows) <= 28
    error_message = "strategy.revert_windows must have at most 28 entries."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.revert_windows == null ? true : alltrue([for item in var.strategy.revert_windows : item == null ? true : can(regex("^[A-Za-z]+:\\d+:\\d+\\s*-\\s*[A-Za-z]+:\\d+:\\d+$", item))])
    error_message = "strategy.revert_windows[*] must be a period such as Sun:02:00-Sun:04:00."
  }
}

variable "tags" {
  description = "Put on everything created."
  type        = map(string)
  default     = null
}

variable "target_group_arns" {
  description = "Target groups to keep instances registered in. Each needs the opt-in tag."
  type        = list(string)
  default     = null

  validation {
    condition     = var.target_group_arns == null ? true : length(var.target_group_arns) <= 10
    error_message = "target_group_arns must have at most 10 entries."
  }

  validation {
    condition     = var.target_group_arns == null ? true : alltrue([for item in var.target_group_arns : item == null ? true : can(regex("^arn:[a-z-]+:elasticloadbalancing:[a-z0-9-]+:[0-9]{12}:targetgroup/[A-Za-z0-9/-]{1,64}$", item))])
    error_message = "target_group_arns[*] must be a target group's ARN."
  }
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

variable "user_data_base64" {
  description = "Base64, of at most 16 KiB together with what spotkeeper adds for mounts and moves."
  type        = string
  default     = null

  validation {
    condition     = var.user_data_base64 == null ? true : can(regex("^[A-Za-z0-9+/=\\s]*$", var.user_data_base64))
    error_message = "user_data_base64 must be base64; give plain text as user_data."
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
    # Defaults to true. On a node, `persistence` decides instead.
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

variable "user_data" {
  description = "Plain text, in place of `user_data_base64`."
  type        = string
  default     = null

  validation {
    condition     = var.user_data == null ? true : length(base64encode(var.user_data)) <= 21848
    error_message = "user_data must be at most 16 KiB."
  }
}
