module "request" {
  source        = "./spotkeeper/terraform/spot-request"
  name          = "1st"
  ami           = "ami-00000000000000001"
  instance_type = "large"
}

module "node" {
  source           = "./spotkeeper/terraform/stateful-node"
  name             = "node"
  ami              = "ami-00000000000000001"
  instance_types   = ["m5.large"]
  subnet_ids       = []
  ebs_block_device = [{ device_name = "/dev/sdf" }, { device_name = "/dev/sdg", volume_size = 0 }]
  strategy         = { orientation = "cheap" }
  schedules        = [{ action = "pause", cron = "0 19 * *" }]
}
