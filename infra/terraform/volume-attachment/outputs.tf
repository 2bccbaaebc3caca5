# Generated from the Rust types by infra/generator. Do not edit.

output "id" {
  description = "Its id in spotkeeper, for the command and for an attachment's `target`."
  value       = local.id
}

output "stack_name" {
  description = "The name of its stack, for the tag `spotkeeper:adopt`."
  value       = aws_cloudformation_stack.this.name
}

output "instance_id" {
  description = "Its instance, which changes with each replacement."
  value       = lookup(local.attributes, "InstanceId", "")
}

output "parameter_path" {
  description = "The prefix of the SSM parameters that follow its attributes."
  value       = lookup(local.attributes, "ParameterPath", "")
}

output "state" {
  description = "Its state, as `spotkeeper status` shows it."
  value       = lookup(local.attributes, "State", "")
}
