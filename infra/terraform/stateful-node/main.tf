# Generated from the Rust types by infra/generator. Do not edit.

terraform {
  required_version = ">= 1.6"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.40"
    }
  }
}

locals {
  # A line for each property, so that a plan shows which one changes.
  text = join("\n", concat(
    ["Resources:", "  Resource:", "    Type: Custom::StatefulNode", "    Properties:"],
    ["      ServiceToken: {\"Fn::ImportValue\": \"${var.installation}:ServiceToken\"}"],
    [for name, value in local.properties : "      ${name}: ${jsonencode(value)}" if value != null],
    ["Outputs:", "  Id:", "    Value: {\"Ref\": \"Resource\"}", ""],
  ))

  # CloudFormation turns what is not ASCII into question marks, so each such character is written as an escape. HCL can
  # reach its code point only through its UTF-8 bytes.
  parts = [for part in regexall("[ -~\n]+|.", local.text) : {
    text  = part
    bytes = can(regex("^[ -~\n]", part)) ? [] : [for hex in regexall("[0-9A-F]{2}", urlencode(part)) : parseint(hex, 16)]
  }]
  template = join("", [for part in local.parts : length(part.bytes) == 0 ? part.text : format("\\U%08x", sum([
    for index, byte in reverse(part.bytes) :
    byte % (byte < 128 ? 128 : byte < 192 ? 64 : pow(2, 6 - index)) * pow(64, index)
  ]))])

  # A stack that failed to create has no outputs.
  id         = try(aws_cloudformation_stack.this.outputs["Id"], "")
  attributes = jsondecode(data.aws_lambda_invocation.attributes.result)
}

resource "aws_cloudformation_stack" "this" {
  name          = var.name
  template_body = local.template

  # spotkeeper answers within an hour, and a rollback can take another.
  timeouts {
    create = "150m"
    update = "150m"
    delete = "150m"
  }

  lifecycle {
    # A stack cannot be renamed, and a new one would replace what runs.
    ignore_changes = [name]

    precondition {
      condition     = length(local.template) <= 51200
      error_message = "The variables come to more than the 51,200 bytes that CloudFormation takes."
    }

    precondition {
      condition     = !strcontains(local.template, "{{resolve:")
      error_message = "A variable contains {{resolve:, which CloudFormation would replace with a parameter or a secret."
    }

    precondition {
      condition     = var.user_data == null || var.user_data_base64 == null
      error_message = "Give user_data or user_data_base64, not both."
    }

    precondition {
      condition     = (var.instance_types == null) != (var.instance_requirements == null)
      error_message = "Give one of instance_types and instance_requirements."
    }

    precondition {
      condition     = var.private_ip == null || try(var.persistence.private_ip, null) == true
      error_message = "private_ip needs persistence.private_ip."
    }
  }
}

# A stack's own outputs would go stale at the first interruption. This function can only read.
data "aws_lambda_invocation" "attributes" {
  function_name = "${var.installation}-dashboard"
  input         = jsonencode({ attributesOf = local.id })
}
