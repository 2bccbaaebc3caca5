module "group" {
  source         = "./spotkeeper/terraform/spot-group"
  name           = "group"
  ami            = "ami-00000000000000001"
  instance_types = ["m5.large"]
  subnet_ids     = ["subnet-0aaaaaaaaaaaaaaaa"]
  capacity       = { minimum = 3, maximum = 2 }
  description    = "{{resolve:secretsmanager:password}}"
}

module "attachment" {
  source      = "./spotkeeper/terraform/volume-attachment"
  name        = "attachment"
  device_name = "/dev/sdf"
  volume_id   = "vol-0123456789abcdef0"
}
