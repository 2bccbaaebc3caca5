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

variable "device_name" {
  description = "Such as `/dev/sdf`. It cannot change."
  type        = string
  nullable    = false

  validation {
    condition     = var.device_name == null ? true : can(regex("^(/dev/)?(sd|xvd)[a-z]{1,2}[0-9]{0,2}$", var.device_name))
    error_message = "device_name must be a device name such as /dev/sdf (EC2 takes no NVMe names)."
  }
}

variable "volume_id" {
  description = "The volume. It needs the opt-in tag."
  type        = string
  nullable    = false

  validation {
    condition     = var.volume_id == null ? true : can(regex("^vol-[0-9a-f]{8,17}$", var.volume_id))
    error_message = "volume_id must be a volume id (vol-…)."
  }
}

variable "import_from" {
  description = "The id of a VolumeAttachment that no stack owns takes that over, with no restart."
  type        = string
  default     = null

  validation {
    condition     = var.import_from == null ? true : can(regex("^att-[0-9a-f]{20}$", var.import_from))
    error_message = "import_from must be the id of a VolumeAttachment (att-…)."
  }
}

variable "instance_id" {
  description = "One instance, which needs the opt-in tag. Give this or `target`."
  type        = string
  default     = null

  validation {
    condition     = var.instance_id == null ? true : can(regex("^i-[0-9a-f]{8,17}$", var.instance_id))
    error_message = "instance_id must be an instance id (i-…)."
  }
}

variable "on_delete" {
  description = "Defaults to `detach` with `instance_id`, and to `keep` with `target`. `detach` moves a node. `force` can corrupt a mounted disk."
  type        = string
  default     = null

  validation {
    condition     = var.on_delete == null ? true : contains(["detach", "force", "keep"], var.on_delete)
    error_message = "on_delete must be one of: detach, force, keep."
  }
}

variable "target" {
  description = "The `Ref` of a request or node, followed from instance to instance. It then stays in the volume's zone."
  type        = string
  default     = null

  validation {
    condition     = var.target == null ? true : can(regex("^(req|node|grp|att)-[0-9a-f]{20}$", var.target))
    error_message = "target must be the Ref of a spotkeeper resource."
  }
}

variable "force_detach" {
  description = "The same as `on_delete = \"force\"`."
  type        = bool
  default     = false
  nullable    = false
}

variable "skip_destroy" {
  description = "The same as `on_delete = \"keep\"`. It wins over `force_detach`."
  type        = bool
  default     = false
  nullable    = false
}
