# Generated from the Rust types by infra/generator. Do not edit.

locals {
  properties = {
    Device     = var.device_name
    VolumeId   = var.volume_id
    ImportFrom = var.import_from
    InstanceId = var.instance_id
    OnDelete   = var.skip_destroy ? "keep" : var.force_detach ? "force" : var.on_delete
    Target     = var.target
  }
}
