variable "note" { type = string }
variable "size" { default = 2 }
variable "request_type" { default = "t3.small" }
variable "node_type" { default = "m6a.large" }
variable "extra" { default = 0 }

provider "aws" {
  default_tags {
    tags = { team = "from the provider" }
  }
}

locals {
  ami     = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"
  subnets = ["subnet-0aaaaaaaaaaaaaaaa", "subnet-0bbbbbbbbbbbbbbbb"]
}

resource "aws_ebs_volume" "data" {
  availability_zone = "us-east-1a"
  size              = 5
  tags              = { "spotkeeper:allow" = "spotkeeper" }
}

module "request" {
  source        = "./spotkeeper/terraform/spot-request"
  name          = "tf-request"
  ami           = local.ami
  instance_type = var.request_type
  subnet_id     = local.subnets[0]
  user_data     = sensitive("#!/bin/sh\necho é\n")
  tags          = { "spotkeeper:adopt" = "tf-data" }
}

module "attachment" {
  source      = "./spotkeeper/terraform/volume-attachment"
  name        = "tf-data"
  device_name = "/dev/sdf"
  volume_id   = aws_ebs_volume.data.id
  target      = module.request.id
}

module "node" {
  source           = "./spotkeeper/terraform/stateful-node"
  name             = "tf-node"
  ami              = local.ami
  instance_types   = [var.node_type]
  subnet_ids       = local.subnets
  ebs_block_device = [{ device_name = "/dev/sdf", volume_size = 20 }]
  persistence      = { private_ip = true }
  strategy         = { max_price = 0.5 }
  on_delete        = { volumes = "delete" }
  tags             = { note = var.note }
}

module "group" {
  source                = "./spotkeeper/terraform/spot-group"
  name                  = "tf-group"
  ami                   = local.ami
  instance_requirements = { allowed_instance_types = ["m6a.large", "m5a.large"], vcpu_count = { min = 2 } }
  subnet_ids            = local.subnets
  capacity              = { minimum = var.size, maximum = var.size }
}

module "nowhere" {
  source        = "./spotkeeper/terraform/spot-request"
  count         = var.extra
  name          = "tf-nowhere"
  ami           = local.ami
  instance_type = "t3.small"
  subnet_id     = "subnet-0123456789abcdef0"
}

output "all" {
  value = { request = module.request, node = module.node, group = module.group, volume = aws_ebs_volume.data.id }
}
