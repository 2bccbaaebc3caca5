"""Reads calls and their replies, one JSON object to a line, and prints what botocore's models do not allow."""

import functools
import json
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import botocore.session
from botocore.utils import parse_timestamp

MODELS = {"LoadBalancing": "elbv2", "EventBridge": "events", "CostExplorer": "ce"}
CLASSIC_VERSION = "2012-06-01"
# What follows a name that has a value, in XML, in a form and in JSON. EC2 ends some lists with an empty token.
WITH_VALUE = r'(>[^<]|=[^&]|":(\{|"[^"]))'
JSON_TYPES = {"string": str, "boolean": bool, "list": list, "map": dict, "structure": dict}
PARSERS = {
    "integer": int,
    "long": int,
    "float": float,
    "double": float,
    "timestamp": parse_timestamp,
    "boolean": lambda value: ["true", "false"].index(str(value).lower()),
}


class Json:
    def name(self, name: str, shape: Any) -> str:
        return str(shape.serialization.get("name", name))

    def members(self, node: Any) -> Iterable[tuple[str, Any]]:
        return [(name, value) for name, value in node.items() if value is not None]

    def items(self, shape: Any, node: Any) -> list[Any]:
        return list(node)

    def scalar(self, node: Any) -> Any:
        return node


class Form(Json):
    """The requests of the Query protocol, once their dotted names are nested."""

    def items(self, shape: Any, node: Any) -> list[Any]:
        return list(node["member"].values()) if node else []


class Ec2Form(Json):
    def name(self, name: str, shape: Any) -> str:
        name = super().name(name, shape)
        return str(shape.serialization.get("queryName", name[0].upper() + name[1:]))

    def items(self, shape: Any, node: Any) -> list[Any]:
        return [node[str(number + 1)] for number in range(len(node))]


class Xml(Json):
    def members(self, node: Any) -> Iterable[tuple[str, Any]]:
        return [(child.tag.rpartition("}")[2], child) for child in node]

    def items(self, shape: Any, node: Any) -> list[Any]:
        wanted = self.name("member", shape.member)
        if any(name != wanted for name, _ in self.members(node)):
            raise ValueError(f"its items are not named {wanted}")
        return list(node)

    def scalar(self, node: Any) -> Any:
        return node.text or ""


def nest(form: dict[str, str]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for name, value in form.items():
        *parents, last = name.split(".")
        functools.reduce(lambda node, parent: node.setdefault(parent, {}), parents, root)[last] = value
    return root


def check_size(shape: Any, size: float, path: str) -> Iterator[str]:
    if not shape.metadata.get("min", size) <= size <= shape.metadata.get("max", size):
        yield f"{path}: {size} is outside {shape.metadata.get('min')} to {shape.metadata.get('max')}"


def check_structure(codec: Json, shape: Any, node: Any, path: str) -> Iterator[str]:
    in_body = {name: it for name, it in shape.members.items() if "location" not in it.serialization}
    known = {codec.name(name, member): name for name, member in in_body.items()}
    given = dict(codec.members(node))
    for name, child in given.items():
        if name in known:
            yield from check(codec, in_body[known[name]], child, f"{path}.{name}")
        else:
            yield f"{path}.{name}: no such member"
    for on_wire, name in known.items():
        if name in shape.required_members and on_wire not in given:
            yield f"{path}.{on_wire}: is required"


def check(codec: Json, shape: Any, node: Any, path: str) -> Iterator[str]:
    kind = shape.type_name
    try:
        if type(codec) is Json and not isinstance(node, JSON_TYPES.get(kind, object)):
            yield f"{path}: is not a {kind}"
        elif kind == "structure":
            yield from check_structure(codec, shape, node, path)
        elif kind == "list":
            items = codec.items(shape, node)
            yield from check_size(shape, len(items), path)
            for item in items:
                yield from check(codec, shape.member, item, f"{path}[]")
        elif kind == "map":
            for key, value in node.items():
                yield from check(codec, shape.key, key, f"{path}{{key}}")
                yield from check(codec, shape.value, value, f"{path}{{}}")
        elif kind == "string":
            text = codec.scalar(node)
            yield from check_size(shape, len(text), path)
            if shape.enum and text not in shape.enum:
                yield f"{path}: {text!r} is not in the enum"
        elif kind in PARSERS:
            value = PARSERS[kind](codec.scalar(node))
            if kind in ("integer", "long"):
                yield from check_size(shape, value, path)
    except (ValueError, KeyError) as error:
        yield f"{path}: is not a {kind}: {error}"


@functools.cache
def model(name: str) -> Any:
    return botocore.session.get_session().get_service_model(name)


def without_envelope(reply: str, wrapper: str | None) -> Any:
    root = ElementTree.fromstring(reply)
    members = dict(Xml().members(root))
    if "requestId" in members:
        root.remove(members["requestId"])
    return members.get(wrapper, []) if wrapper else root


def model_name(sample: dict[str, str]) -> str:
    is_classic = f"Version={CLASSIC_VERSION}" in sample["body"]
    return "elb" if is_classic else MODELS.get(sample["service"], sample["service"].lower())


@functools.cache
def paginator(name: str, action: str) -> dict[str, Any]:
    """Empty for an action that has no pages."""
    try:
        return dict(botocore.session.get_session().get_paginator_model(name).get_paginator(action))
    except ValueError:
        return {}


def check_paging(samples: list[dict[str, str]]) -> Iterator[str]:
    """If a reply of an action offers another page, some request of that action must ask for one."""

    def naming(token: str, part: str) -> set[str]:
        tokens = ((it, paginator(model_name(it), it["action"]).get(token)) for it in samples)
        return {
            sample["action"]
            for sample, name in tokens
            if isinstance(name, str)
            and re.search(rf'[<"&]{name}{WITH_VALUE}', sample[part] or "", re.IGNORECASE)
        }

    for action in naming("output_token", "reply") - naming("input_token", "body"):
        yield f"{action} request: never asks for the next page"


def check_call(sample: dict[str, str]) -> Iterator[str]:
    action, body, reply = sample["action"], sample["body"], sample["reply"]
    form = dict(parse_qsl(body, keep_blank_values=True))
    service = model(model_name(sample))
    operation = service.operation_model(action)
    takes, gives = operation.input_shape, operation.output_shape
    # The scenarios record CloudWatch's CBOR as JSON.
    protocol = "json" if sample["service"] == "CloudWatch" else service.protocol
    if protocol in ("ec2", "query"):
        form = {name: value for name, value in form.items() if name not in ("Action", "Version")}
        yield from check(Ec2Form() if protocol == "ec2" else Form(), takes, nest(form), f"{action} request")
    elif body:
        parsed = (
            (Xml(), ElementTree.fromstring(body)) if protocol == "rest-xml" else (Json(), json.loads(body))
        )
        yield from check(parsed[0], takes, parsed[1], f"{action} request")
    if reply and gives and protocol.endswith("json"):
        yield from check(Json(), gives, json.loads(reply), f"{action} reply")
    elif reply and gives:
        node = without_envelope(reply, gives.serialization.get("resultWrapper"))
        yield from check(Xml(), gives, node, f"{action} reply")


if __name__ == "__main__":
    calls = [json.loads(line) for line in sys.stdin]
    for mistake in sorted({*check_paging(calls), *(found for call in calls for found in check_call(call))}):
        print(mistake)
