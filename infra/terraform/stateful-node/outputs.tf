# Generated from the Rust types by infra/generator. Do not edit.

output "id" {
  description = "Its id in spotkeeper, for the command and for an attachment's `target`."
  value       = local.id
}

output "stack_name" {
  description = "The name of its stack, for the tag `spotkeeper:adopt`."
  value       = aws_cloudformation_stack.this.name
}

output "current_availability_zone" {
  description = "The zone that it is in now. Place no volume by it, since it can change."
  value       = lookup(local.attributes, "AvailabilityZone", "")
}

output "connection_host" {
  description = "The public address, or else the private one."
  value       = lookup(local.attributes, "ConnectionHost", "")
}

output "ami" {
  description = "The image that its instance was launched from."
  value       = lookup(local.attributes, "ImageId", "")
}

output "instance_id" {
  description = "Its instance, which changes with each replacement."
  value       = lookup(local.attributes, "InstanceId", "")
}

output "instance_type" {
  description = "The type of its instance."
  value       = lookup(local.attributes, "InstanceType", "")
}

output "ipv6_addresses" {
  description = "The IPv6 addresses of its primary interface."
  value       = compact(split(",", lookup(local.attributes, "Ipv6Addresses", "")))
}

output "lifecycle" {
  description = "`spot` or `on-demand`."
  value       = lookup(local.attributes, "Lifecycle", "")
}

output "primary_network_interface_id" {
  description = "Its primary interface."
  value       = lookup(local.attributes, "NetworkInterfaceId", "")
}

output "parameter_path" {
  description = "The prefix of the SSM parameters that follow its attributes."
  value       = lookup(local.attributes, "ParameterPath", "")
}

output "private_dns" {
  description = "Its private DNS name."
  value       = lookup(local.attributes, "PrivateDnsName", "")
}

output "private_ip" {
  description = "Its private address."
  value       = lookup(local.attributes, "PrivateIp", "")
}

output "public_dns" {
  description = "Its public DNS name, if it has one."
  value       = lookup(local.attributes, "PublicDnsName", "")
}

output "public_ip" {
  description = "Its public address, if it has one."
  value       = lookup(local.attributes, "PublicIp", "")
}

output "root_volume_id" {
  description = "Its root volume."
  value       = lookup(local.attributes, "RootVolumeId", "")
}

output "state" {
  description = "Its state, as `spotkeeper status` shows it."
  value       = lookup(local.attributes, "State", "")
}

output "current_subnet_id" {
  description = "The subnet that it is in now."
  value       = lookup(local.attributes, "SubnetId", "")
}

output "volume_ids" {
  description = "Its data volumes."
  value       = compact(split(",", lookup(local.attributes, "VolumeIds", "")))
}
