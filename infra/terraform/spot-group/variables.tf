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

variable "capacity" {
  description = "How much to keep."
  type = object({
    # The most units, not counting those being replaced or a part of the last member. It may not take more than 5,000 instances.
    maximum = number
    # The fewest units.
    minimum = number
    # Defaults to the minimum, and is always held within the bounds.
    target = optional(number)
    # What a unit is. Defaults to `instance`. Memory is rounded down to whole GiB, and counts at least 1.
    unit = optional(string)
    # In place of `unit`: a map from each instance type to its units.
    weights = optional(map(number))
  })
  nullable = false

  validation {
    condition     = var.capacity == null ? true : var.capacity.maximum == null ? true : floor(var.capacity.maximum) == var.capacity.maximum
    error_message = "capacity.maximum must be a whole number."
  }

  validation {
    condition     = var.capacity == null ? true : var.capacity.maximum == null ? true : var.capacity.maximum >= 0 && var.capacity.maximum <= 10000000
    error_message = "capacity.maximum must be 0 to 10000000."
  }

  validation {
    condition     = var.capacity == null ? true : var.capacity.minimum == null ? true : floor(var.capacity.minimum) == var.capacity.minimum
    error_message = "capacity.minimum must be a whole number."
  }

  validation {
    condition     = var.capacity == null ? true : var.capacity.minimum == null ? true : var.capacity.minimum >= 0 && var.capacity.minimum <= 10000000
    error_message = "capacity.minimum must be 0 to 10000000."
  }

  validation {
    condition     = var.capacity == null ? true : var.capacity.target == null ? true : floor(var.capacity.target) == var.capacity.target
    error_message = "capacity.target must be a whole number."
  }

  validation {
    condition     = var.capacity == null ? true : var.capacity.target == null ? true : var.capacity.target >= 0 && var.capacity.target <= 10000000
    error_message = "capacity.target must be 0 to 10000000."
  }

  validation {
    condition     = var.capacity == null ? true : var.capacity.unit == null ? true : contains(["instance", "vcpu", "memory-gib"], var.capacity.unit)
    error_message = "capacity.unit must be one of: instance, vcpu, memory-gib."
  }

  validation {
    condition     = var.capacity == null ? true : var.capacity.weights == null ? true : length(var.capacity.weights) <= 51
    error_message = "capacity.weights must have at most 51 entries."
  }

  validation {
    condition     = var.capacity == null ? true : var.capacity.weights == null ? true : alltrue([for item in var.capacity.weights : item == null ? true : floor(item) == item])
    error_message = "capacity.weights[*] must be a whole number."
  }

  validation {
    condition     = var.capacity == null ? true : var.capacity.weights == null ? true : alltrue([for item in var.capacity.weights : item == null ? true : item >= 1 && item <= 999])
    error_message = "capacity.weights[*] must be 1 to 999."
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

variable "associate_public_ip_address" {
  description = "Defaults to the subnet's setting."
  type        = bool
  default     = null
}

variable "auto_scaler" {
  description = "Scales the group for a Kubernetes cluster."
  type = object({
    # The cluster that the group's instances join.
    cluster = object({
      # With `token_parameter`: the CA certificate, in base64, that the parameter must hold.
      certificate_authority_data = optional(string)
      # With `token_parameter`: the address that the parameter must hold. Nothing is sent unless it does.
      endpoint = optional(string)
      # The name of an EKS cluster in this account and Region.
      name = optional(string)
      # For any other cluster: the SSM parameter, under `/<install name>/`, that holds its endpoint, its CA and a token that reads. `<this name>/drain` holds the same with a token that drains.
      token_parameter = optional(string)
    })
    # Seconds after any scaling before the group shrinks, or grows for headroom. Pending pods never wait. Defaults to 300.
    cooldown = optional(number)
    # How soon and how fast the group shrinks.
    down = optional(object({
      # Minutes that a node must stay under half used before it may be removed. Defaults to 5.
      evaluation_periods = optional(number)
      # The share of the removal candidates that may go at once. At least one always may. Defaults to 10.
      max_scale_down_percentage = optional(number)
    }))
    # When false, the target is left alone. Nodes are still drained and health-checked. Defaults to true.
    enabled = optional(bool)
    # Spare room to keep for new pods. When absent, 5% of what the group's pods request.
    headroom = optional(object({
      # How many units to keep free. 0 keeps no headroom.
      num_of_units = number
      # Millicores in one unit. Defaults to 0.
      cpu_per_unit = optional(number)
      # GPUs in one unit. Defaults to 0.
      gpu_per_unit = optional(number)
      # MiB of memory in one unit. Defaults to 0.
      memory_per_unit = optional(number)
    }))
    # The labels that this group's nodes have. This describes the nodes and does not label them.
    labels = optional(list(object({
      # The label's key, with its prefix if it has one.
      key = string
      # The label's value.
      value = optional(string)
    })))
    # The taints that this group's nodes have. This describes the nodes and does not taint them.
    taints = optional(list(object({
      # What the taint does to pods that do not tolerate it.
      effect = string
      # The taint's key, with its prefix if it has one.
      key = string
      # The taint's value.
      value = optional(string)
    })))
  })
  default = null

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.cluster == null ? true : var.auto_scaler.cluster.certificate_authority_data == null ? true : length(var.auto_scaler.cluster.certificate_authority_data) >= 1 && length(var.auto_scaler.cluster.certificate_authority_data) <= 16384
    error_message = "auto_scaler.cluster.certificate_authority_data must have 1 to 16384 characters."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.cluster == null ? true : var.auto_scaler.cluster.endpoint == null ? true : length(var.auto_scaler.cluster.endpoint) >= 1 && length(var.auto_scaler.cluster.endpoint) <= 2048
    error_message = "auto_scaler.cluster.endpoint must have 1 to 2048 characters."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.cluster == null ? true : var.auto_scaler.cluster.name == null ? true : length(var.auto_scaler.cluster.name) >= 1 && length(var.auto_scaler.cluster.name) <= 100
    error_message = "auto_scaler.cluster.name must have 1 to 100 characters."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.cluster == null ? true : var.auto_scaler.cluster.token_parameter == null ? true : length(var.auto_scaler.cluster.token_parameter) >= 1 && length(var.auto_scaler.cluster.token_parameter) <= 1011
    error_message = "auto_scaler.cluster.token_parameter must have 1 to 1011 characters."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.cooldown == null ? true : floor(var.auto_scaler.cooldown) == var.auto_scaler.cooldown
    error_message = "auto_scaler.cooldown must be a whole number."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.cooldown == null ? true : var.auto_scaler.cooldown >= 0 && var.auto_scaler.cooldown <= 86400
    error_message = "auto_scaler.cooldown must be 0 to 86400."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.down == null ? true : var.auto_scaler.down.evaluation_periods == null ? true : floor(var.auto_scaler.down.evaluation_periods) == var.auto_scaler.down.evaluation_periods
    error_message = "auto_scaler.down.evaluation_periods must be a whole number."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.down == null ? true : var.auto_scaler.down.evaluation_periods == null ? true : var.auto_scaler.down.evaluation_periods >= 1 && var.auto_scaler.down.evaluation_periods <= 1440
    error_message = "auto_scaler.down.evaluation_periods must be 1 to 1440."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.down == null ? true : var.auto_scaler.down.max_scale_down_percentage == null ? true : floor(var.auto_scaler.down.max_scale_down_percentage) == var.auto_scaler.down.max_scale_down_percentage
    error_message = "auto_scaler.down.max_scale_down_percentage must be a whole number."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.down == null ? true : var.auto_scaler.down.max_scale_down_percentage == null ? true : var.auto_scaler.down.max_scale_down_percentage >= 1 && var.auto_scaler.down.max_scale_down_percentage <= 100
    error_message = "auto_scaler.down.max_scale_down_percentage must be 1 to 100."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.headroom == null ? true : var.auto_scaler.headroom.num_of_units == null ? true : floor(var.auto_scaler.headroom.num_of_units) == var.auto_scaler.headroom.num_of_units
    error_message = "auto_scaler.headroom.num_of_units must be a whole number."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.headroom == null ? true : var.auto_scaler.headroom.num_of_units == null ? true : var.auto_scaler.headroom.num_of_units >= 0 && var.auto_scaler.headroom.num_of_units <= 10000
    error_message = "auto_scaler.headroom.num_of_units must be 0 to 10000."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.headroom == null ? true : var.auto_scaler.headroom.cpu_per_unit == null ? true : floor(var.auto_scaler.headroom.cpu_per_unit) == var.auto_scaler.headroom.cpu_per_unit
    error_message = "auto_scaler.headroom.cpu_per_unit must be a whole number."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.headroom == null ? true : var.auto_scaler.headroom.cpu_per_unit == null ? true : var.auto_scaler.headroom.cpu_per_unit >= 0 && var.auto_scaler.headroom.cpu_per_unit <= 2000000
    error_message = "auto_scaler.headroom.cpu_per_unit must be 0 to 2000000."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.headroom == null ? true : var.auto_scaler.headroom.gpu_per_unit == null ? true : floor(var.auto_scaler.headroom.gpu_per_unit) == var.auto_scaler.headroom.gpu_per_unit
    error_message = "auto_scaler.headroom.gpu_per_unit must be a whole number."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.headroom == null ? true : var.auto_scaler.headroom.gpu_per_unit == null ? true : var.auto_scaler.headroom.gpu_per_unit >= 0 && var.auto_scaler.headroom.gpu_per_unit <= 64
    error_message = "auto_scaler.headroom.gpu_per_unit must be 0 to 64."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.headroom == null ? true : var.auto_scaler.headroom.memory_per_unit == null ? true : floor(var.auto_scaler.headroom.memory_per_unit) == var.auto_scaler.headroom.memory_per_unit
    error_message = "auto_scaler.headroom.memory_per_unit must be a whole number."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.headroom == null ? true : var.auto_scaler.headroom.memory_per_unit == null ? true : var.auto_scaler.headroom.memory_per_unit >= 0 && var.auto_scaler.headroom.memory_per_unit <= 33554432
    error_message = "auto_scaler.headroom.memory_per_unit must be 0 to 33554432."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.labels == null ? true : length(var.auto_scaler.labels) <= 100
    error_message = "auto_scaler.labels must have at most 100 entries."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.labels == null ? true : alltrue([for item in var.auto_scaler.labels : item == null ? true : item.key == null ? true : length(item.key) >= 1 && length(item.key) <= 317])
    error_message = "auto_scaler.labels[*].key must have 1 to 317 characters."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.labels == null ? true : alltrue([for item in var.auto_scaler.labels : item == null ? true : item.value == null ? true : length(item.value) <= 63])
    error_message = "auto_scaler.labels[*].value must have at most 63 characters."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.taints == null ? true : length(var.auto_scaler.taints) <= 50
    error_message = "auto_scaler.taints must have at most 50 entries."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.taints == null ? true : alltrue([for item in var.auto_scaler.taints : item == null ? true : item.effect == null ? true : contains(["NoSchedule", "PreferNoSchedule", "NoExecute"], item.effect)])
    error_message = "auto_scaler.taints[*].effect must be one of: NoSchedule, PreferNoSchedule, NoExecute."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.taints == null ? true : alltrue([for item in var.auto_scaler.taints : item == null ? true : item.key == null ? true : length(item.key) >= 1 && length(item.key) <= 317])
    error_message = "auto_scaler.taints[*].key must have 1 to 317 characters."
  }

  validation {
    condition     = var.auto_scaler == null ? true : var.auto_scaler.taints == null ? true : alltrue([for item in var.auto_scaler.taints : item == null ? true : item.value == null ? true : length(item.value) <= 63])
    error_message = "auto_scaler.taints[*].value must have at most 63 characters."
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

variable "images" {
  description = "Beside `ami`, an image for the types of the other architecture."
  type = object({
    # As `ami` is written.
    arm64 = optional(string)
    # Likewise.
    x86_64 = optional(string)
  })
  default = null

  validation {
    condition     = var.images == null ? true : var.images.arm64 == null ? true : can(regex("^(ami-[0-9a-f]{8,17}|resolve:ssm:\\S+|(amazon|self|aws-marketplace|[0-9]{12})/.+)$", var.images.arm64))
    error_message = "images.arm64 must be an image id (ami-…), resolve:ssm:<parameter> or <owner>/<name pattern>."
  }

  validation {
    condition     = var.images == null ? true : var.images.arm64 == null ? true : length(var.images.arm64) <= 1024
    error_message = "images.arm64 must have at most 1024 characters."
  }

  validation {
    condition     = var.images == null ? true : var.images.x86_64 == null ? true : can(regex("^(ami-[0-9a-f]{8,17}|resolve:ssm:\\S+|(amazon|self|aws-marketplace|[0-9]{12})/.+)$", var.images.x86_64))
    error_message = "images.x86_64 must be an image id (ami-…), resolve:ssm:<parameter> or <owner>/<name pattern>."
  }

  validation {
    condition     = var.images == null ? true : var.images.x86_64 == null ? true : length(var.images.x86_64) <= 1024
    error_message = "images.x86_64 must have at most 1024 characters."
  }
}

variable "import_from" {
  description = "The id of a SpotGroup that no stack owns takes that over, with no restart."
  type        = string
  default     = null

  validation {
    condition     = var.import_from == null ? true : can(regex("^grp-[0-9a-f]{20}$", var.import_from))
    error_message = "import_from must be the id of a SpotGroup (grp-…)."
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

variable "on_demand_instance_type" {
  description = "The type for On-Demand instances. Defaults to any of `instance_types`."
  type        = string
  default     = null

  validation {
    condition     = var.on_demand_instance_type == null ? true : can(regex("^[a-z][a-z0-9-]{0,31}\\.[a-z0-9-]{1,31}$", var.on_demand_instance_type))
    error_message = "on_demand_instance_type must be an instance type such as m6i.large."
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

variable "product" {
  description = "Selects the price market. Defaults to the image's."
  type        = string
  default     = null

  validation {
    condition     = var.product == null ? true : contains(["Linux/UNIX", "Windows", "Red Hat", "SUSE"], var.product)
    error_message = "product must be one of: Linux/UNIX, Windows, Red Hat, SUSE."
  }
}

variable "roll" {
  description = "How a launch change reaches running members."
  type = object({
    # The share of the target to replace at a time, rounded up. Defaults to 20.
    batch_size_percentage = optional(number)
    # When false, a launch change reaches only new members, until the `roll` action. Defaults to true.
    enabled = optional(bool)
    # Whether the stack waits for the roll to end. Defaults to true.
    wait = optional(bool)
  })
  default = null

  validation {
    condition     = var.roll == null ? true : var.roll.batch_size_percentage == null ? true : floor(var.roll.batch_size_percentage) == var.roll.batch_size_percentage
    error_message = "roll.batch_size_percentage must be a whole number."
  }

  validation {
    condition     = var.roll == null ? true : var.roll.batch_size_percentage == null ? true : var.roll.batch_size_percentage >= 1 && var.roll.batch_size_percentage <= 100
    error_message = "roll.batch_size_percentage must be 1 to 100."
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

variable "scaling" {
  description = "Scales the group on metrics."
  type = object({
    # The metrics to keep near their values. The largest need wins.
    targets = optional(list(object({
      # What to measure.
      metric = string
      # For `cpu`, a percentage. For `requests-per-target`, requests a minute. For `queue-backlog`, messages for each unit.
      value = number
      # For `custom`: a map from each name to its value.
      dimensions = optional(map(string))
      # For `custom`.
      metric_name = optional(string)
      # For `custom`, as in CloudWatch. The metric must fall in proportion as the group grows.
      namespace = optional(string)
      # For `custom`: the seconds between its data points, a multiple of 60. Defaults to 60.
      period = optional(number)
      # For `queue-backlog`: an SQS queue in this account and Region.
      queue_name = optional(string)
      # For `custom`. Defaults to `Average`.
      statistic = optional(string)
    })))
    # Seconds after a member starts to serve, during which its CPU and its share of a custom metric do not count. Defaults to 120.
    warmup = optional(number)
  })
  default = null

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : length(var.scaling.targets) <= 8
    error_message = "scaling.targets must have at most 8 entries."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : alltrue([for item in var.scaling.targets : item == null ? true : item.metric == null ? true : contains(["cpu", "requests-per-target", "queue-backlog", "custom"], item.metric)])
    error_message = "scaling.targets[*].metric must be one of: cpu, requests-per-target, queue-backlog, custom."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : alltrue([for item in var.scaling.targets : item == null ? true : item.value == null ? true : item.value > 0])
    error_message = "scaling.targets[*].value must be above 0."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : alltrue([for item in var.scaling.targets : item == null ? true : item.value == null ? true : item.value <= 1000000000000000])
    error_message = "scaling.targets[*].value must be at most 1000000000000000."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : alltrue([for item in var.scaling.targets : item == null ? true : item.dimensions == null ? true : length(item.dimensions) <= 30])
    error_message = "scaling.targets[*].dimensions must have at most 30 entries."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : alltrue([for item in var.scaling.targets : item == null ? true : item.dimensions == null ? true : alltrue([for item2 in item.dimensions : item2 == null ? true : length(item2) >= 1 && length(item2) <= 1024])])
    error_message = "scaling.targets[*].dimensions[*] must have 1 to 1024 characters."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : alltrue([for item in var.scaling.targets : item == null ? true : item.metric_name == null ? true : length(item.metric_name) >= 1 && length(item.metric_name) <= 255])
    error_message = "scaling.targets[*].metric_name must have 1 to 255 characters."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : alltrue([for item in var.scaling.targets : item == null ? true : item.namespace == null ? true : length(item.namespace) >= 1 && length(item.namespace) <= 255])
    error_message = "scaling.targets[*].namespace must have 1 to 255 characters."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : alltrue([for item in var.scaling.targets : item == null ? true : item.period == null ? true : floor(item.period) == item.period])
    error_message = "scaling.targets[*].period must be a whole number."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : alltrue([for item in var.scaling.targets : item == null ? true : item.period == null ? true : item.period >= 60 && item.period <= 300])
    error_message = "scaling.targets[*].period must be 60 to 300."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : alltrue([for item in var.scaling.targets : item == null ? true : item.queue_name == null ? true : can(regex("^[A-Za-z0-9_-]{1,80}(\\.fifo)?$", item.queue_name))])
    error_message = "scaling.targets[*].queue_name must be the name of an SQS queue, not its URL or ARN."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.targets == null ? true : alltrue([for item in var.scaling.targets : item == null ? true : item.statistic == null ? true : contains(["Average", "Sum", "Minimum", "Maximum", "SampleCount"], item.statistic)])
    error_message = "scaling.targets[*].statistic must be one of: Average, Sum, Minimum, Maximum, SampleCount."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.warmup == null ? true : floor(var.scaling.warmup) == var.scaling.warmup
    error_message = "scaling.warmup must be a whole number."
  }

  validation {
    condition     = var.scaling == null ? true : var.scaling.warmup == null ? true : var.scaling.warmup >= 0 && var.scaling.warmup <= 3600
    error_message = "scaling.warmup must be 0 to 3600."
  }
}

variable "schedules" {
  description = "Times at which `capacity` changes."
  type = list(object({
    # Each value holds until another schedule sets it, or it changes in the template.
    capacity = object({
      # In place of `capacity.maximum`.
      maximum = optional(number)
      # In place of `capacity.minimum`.
      minimum = optional(number)
      # As if an operator had scaled the group to it.
      target = optional(number)
    })
    # One time. Give this or `cron`.
    at = optional(string)
    # Five fields: minute, hour, day of month, month, day of week. Give this or `at`.
    cron = optional(string)
    # For `cron`: a name such as `Europe/Berlin`. Defaults to UTC.
    time_zone = optional(string)
  }))
  default = null

  validation {
    condition     = var.schedules == null ? true : length(var.schedules) <= 50
    error_message = "schedules must have at most 50 entries."
  }

  validation {
    condition     = var.schedules == null ? true : alltrue([for item in var.schedules : item == null ? true : item.capacity == null ? true : item.capacity.maximum == null ? true : floor(item.capacity.maximum) == item.capacity.maximum])
    error_message = "schedules[*].capacity.maximum must be a whole number."
  }

  validation {
    condition     = var.schedules == null ? true : alltrue([for item in var.schedules : item == null ? true : item.capacity == null ? true : item.capacity.maximum == null ? true : item.capacity.maximum >= 0 && item.capacity.maximum <= 10000000])
    error_message = "schedules[*].capacity.maximum must be 0 to 10000000."
  }

  validation {
    condition     = var.schedules == null ? true : alltrue([for item in var.schedules : item == null ? true : item.capacity == null ? true : item.capacity.minimum == null ? true : floor(item.capacity.minimum) == item.capacity.minimum])
    error_message = "schedules[*].capacity.minimum must be a whole number."
  }

  validation {
    condition     = var.schedules == null ? true : alltrue([for item in var.schedules : item == null ? true : item.capacity == null ? true : item.capacity.minimum == null ? true : item.capacity.minimum >= 0 && item.capacity.minimum <= 10000000])
    error_message = "schedules[*].capacity.minimum must be 0 to 10000000."
  }

  validation {
    condition     = var.schedules == null ? true : alltrue([for item in var.schedules : item == null ? true : item.capacity == null ? true : item.capacity.target == null ? true : floor(item.capacity.target) == item.capacity.target])
    error_message = "schedules[*].capacity.target must be a whole number."
  }

  validation {
    condition     = var.schedules == null ? true : alltrue([for item in var.schedules : item == null ? true : item.capacity == null ? true : item.capacity.target == null ? true : item.capacity.target >= 0 && item.capacity.target <= 10000000])
    error_message = "schedules[*].capacity.target must be 0 to 10000000."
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
    # The most units that may run On-Demand beyond that share. The group stays short of the rest.
    max_on_demand = optional(number)
    # The largest percentage of the target in one Spot pool. Left out, placement decides. 100 allows one zone too.
    max_pool_share = optional(number)
    # The most to pay for Spot, in dollars an hour.
    max_price = optional(number)
    # How many units to run On-Demand, instead of a percentage.
    on_demand_count = optional(number)
    # What a rebalance recommendation does. Defaults to `replace` for groups and `ignore` for nodes.
    on_rebalance = optional(string)
    # How much downtime is worth against the bill. `equal-distribution` is for groups. Defaults to `balanced`.
    orientation = optional(string)
    # When to return to Spot. Defaults to `always`. A node restarts to return; an imported instance waits for its first move.
    revert_to_spot = optional(string)
    # For `revert_to_spot: windows`: weekly periods in UTC, such as `Sun:02:00-Sun:04:00`.
    revert_windows = optional(list(string))
    # The share of the target to run on Spot, rounded toward On-Demand. Defaults to 100.
    spot_percentage = optional(number)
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
    condition     = var.strategy == null ? true : var.strategy.max_on_demand == null ? true : floor(var.strategy.max_on_demand) == var.strategy.max_on_demand
    error_message = "strategy.max_on_demand must be a whole number."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.max_on_demand == null ? true : var.strategy.max_on_demand >= 0 && var.strategy.max_on_demand <= 10000000
    error_message = "strategy.max_on_demand must be 0 to 10000000."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.max_pool_share == null ? true : floor(var.strategy.max_pool_share) == var.strategy.max_pool_share
    error_message = "strategy.max_pool_share must be a whole number."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.max_pool_share == null ? true : var.strategy.max_pool_share >= 1 && var.strategy.max_pool_share <= 100
    error_message = "strategy.max_pool_share must be 1 to 100."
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
    condition     = var.strategy == null ? true : var.strategy.on_demand_count == null ? true : floor(var.strategy.on_demand_count) == var.strategy.on_demand_count
    error_message = "strategy.on_demand_count must be a whole number."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.on_demand_count == null ? true : var.strategy.on_demand_count >= 0 && var.strategy.on_demand_count <= 10000000
    error_message = "strategy.on_demand_count must be 0 to 10000000."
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

  validation {
    condition     = var.strategy == null ? true : var.strategy.spot_percentage == null ? true : floor(var.strategy.spot_percentage) == var.strategy.spot_percentage
    error_message = "strategy.spot_percentage must be a whole number."
  }

  validation {
    condition     = var.strategy == null ? true : var.strategy.spot_percentage == null ? true : var.strategy.spot_percentage >= 0 && var.strategy.spot_percentage <= 100
    error_message = "strategy.spot_percentage must be 0 to 100."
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

variable "user_data" {
  description = "Plain text, in place of `user_data_base64`."
  type        = string
  default     = null

  validation {
    condition     = var.user_data == null ? true : length(base64encode(var.user_data)) <= 21848
    error_message = "user_data must be at most 16 KiB."
  }
}
