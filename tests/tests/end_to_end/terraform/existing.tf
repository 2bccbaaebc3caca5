resource "aws_spot_instance_request" "worker" {
  ami                  = "ami-00000000000000001"
  instance_type        = "c6i.large"
  subnet_id            = "subnet-0aaaaaaaaaaaaaaaa"
  wait_for_fulfillment = true
}

output "all" {
  value = { id = aws_spot_instance_request.worker.id, spot_instance_id = aws_spot_instance_request.worker.spot_instance_id }
}
