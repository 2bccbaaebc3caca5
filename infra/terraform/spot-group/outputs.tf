# Generated from the Rust types by infra/generator. Do not edit.

output "id" {
  description = "Its id in spotkeeper, for the command and for an attachment's `target`."
  value       = local.id
}

output "stack_name" {
  description = "The name of its stack, for the tag `spotkeeper:adopt`."
  value       = aws_cloudformation_stack.this.name
}

output "on_demand_count" {
  description = "Its members that run On-Demand."
  value       = tonumber(lookup(local.attributes, "OnDemandCount", "0"))
}

output "parameter_path" {
  description = "The prefix of the SSM parameters that follow its attributes."
  value       = lookup(local.attributes, "ParameterPath", "")
}

output "spot_count" {
  description = "Its members that run on Spot."
  value       = tonumber(lookup(local.attributes, "SpotCount", "0"))
}

output "target" {
  description = "The capacity that it keeps."
  value       = tonumber(lookup(local.attributes, "Target", "0"))
}
