"""Runs ministack for as long as standard input stays open.

The sandbox holds the other end, so the kernel closes it however the sandbox ends. The sandbox also
makes this process the leader of a group, which every Lambda function that ministack starts joins.
"""

import json
import os
import re
import shutil
import signal
import socketserver
import sys
import threading
import time
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qs
from urllib.request import Request, urlopen

import resources
from ministack import app
from ministack.core import iam_actions, lambda_runtime
from ministack.services import cloudformation, ec2, iam, ssm
from ministack.services.cloudformation import custom_resource, handlers, stacks


def stop_with_sandbox() -> None:
    sys.stdin.read()
    shutil.rmtree(os.environ["SANDBOX_SCRATCH"], ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


def resource_arn(service: str, method: str, path: str, headers: Any, body: bytes, *rest: Any) -> str:
    """As in AWS, a public SSM parameter belongs to no account, and DeleteParameters acts on those it names.

    SendCommand acts on its document and on its instances. ministack checks one resource, and has no instances.
    GetInstanceProfile acts on its profile.
    """
    if service == "iam" and (profile := parse_qs(body.decode()).get("InstanceProfileName")):
        return f"arn:aws:iam::{os.environ['MINISTACK_ACCOUNT_ID']}:instance-profile/{profile[0]}"
    if headers.get("x-amz-target") == "AmazonSSM.SendCommand":
        return f"arn:aws:ssm:{os.environ['AWS_REGION']}::document/{json.loads(body)['DocumentName']}"
    if headers.get("x-amz-target") == "AmazonSSM.DeleteParameters":
        body = json.dumps({"Name": os.path.commonpath(json.loads(body)["Names"]) + "/"}).encode()
    arn: str = ministack_resource_arn(service, method, path, headers, body, *rest)
    return arn.replace(f":{os.environ['MINISTACK_ACCOUNT_ID']}:parameter/aws/", "::parameter/aws/")


def kill_when_idle(workers: list[Any]) -> None:
    """As in AWS, an update of a function lets its invocations in flight finish."""

    def wait_and_kill(worker: Any) -> None:
        deadline = time.monotonic() + worker.config["Timeout"]
        while worker.in_use and time.monotonic() < deadline:
            time.sleep(0.1)
        kill_at_once([worker])

    for worker in workers:
        threading.Thread(target=wait_and_kill, args=[worker], daemon=True).start()


def invoke_with_events(
    verb: str, logical_id: str, properties: Any, stack_name: str, stack_id: str, kind: str, **existing: Any
) -> Any:
    """As in AWS, a stack's events show every request under its own verb, also during an update."""
    status = f"{verb.upper()}_IN_PROGRESS"
    physical_id = existing.get("physical_id") or ""
    events = [
        it for it in cloudformation._stack_events.get(stack_id, []) if it["LogicalResourceId"] == logical_id
    ]
    if events and events[-1]["ResourceStatus"].endswith("_IN_PROGRESS"):
        events[-1].update(ResourceStatus=status, PhysicalResourceId=physical_id)
        return invoke(verb, logical_id, properties, stack_name, stack_id, kind, **existing)
    stacks._add_event(stack_id, stack_name, logical_id, kind, status, physical_id=physical_id)
    result = invoke(verb, logical_id, properties, stack_name, stack_id, kind, **existing)
    stacks._add_event(
        stack_id, stack_name, logical_id, kind, f"{verb.upper()}_COMPLETE", physical_id=physical_id
    )
    return result


def create_service_linked_role(parameters: Any) -> Any:
    """As in AWS, the role of spot.amazonaws.com is AWSServiceRoleForEC2Spot."""
    reply = iam._create_service_linked_role(parameters)
    if "AWSServiceRoleForSpot" in iam._roles:
        name = "AWSServiceRoleForEC2Spot"
        iam._roles[name] = iam._roles.pop("AWSServiceRoleForSpot") | {"RoleName": name}
    return reply


def running_instances() -> set[str]:
    """SSM reaches the simulator's instances, which ministack does not know."""
    form = "Action=DescribeInstanceStatus&Version=2016-11-15"
    with urlopen(os.environ["AWS_ENDPOINT_URL_EC2"], form.encode()) as reply:
        return set(re.findall(r"<instanceId>(.+?)</instanceId>", reply.read().decode()))


def run_in_guest(instance: str, arguments: list[str]) -> tuple[int, str, str]:
    control = json.dumps({"Command": {"instance": instance, "script": arguments[-1]}}).encode()
    address = os.environ["AWS_ENDPOINT_URL_EC2"] + "/_sandbox/control"
    try:
        urlopen(Request(address, control, {"Content-Type": "application/json"})).close()
    except HTTPError as error:
        return 1, "", error.read().decode()
    return 0, "", ""


def get_template(parameters: Any) -> Any:
    """As in AWS, GetTemplate gives a question mark for each character outside ASCII."""
    status, headers, body = handlers._get_template(parameters)
    return status, headers, body.decode().encode("ascii", "replace")


resources.register()
handlers._ACTION_HANDLERS["GetTemplate"] = get_template
ssm._managed_instance_ids, ec2.exec_in_instance_blocking = running_instances, run_in_guest
iam._IAM_HANDLERS["CreateServiceLinkedRole"] = create_service_linked_role
invoke, custom_resource.invoke_custom_resource = custom_resource.invoke_custom_resource, invoke_with_events
kill_at_once, lambda_runtime.kill_workers = lambda_runtime.kill_workers, kill_when_idle
ministack_resource_arn, iam_actions.extract_resource_arn = iam_actions.extract_resource_arn, resource_arn
# The Lambda runtime API sends headers and body apart, which would delay each invocation by 40 ms.
socketserver.StreamRequestHandler.disable_nagle_algorithm = True
threading.Thread(target=stop_with_sandbox, daemon=True).start()
# As in AWS, PutParameter refuses /aws/ names, and ministack has no setting for its public ones.
ssm._PUBLIC_AMI_PARAMETERS = json.loads(os.environ["SANDBOX_IMAGE_PARAMETERS"])
app.main()
