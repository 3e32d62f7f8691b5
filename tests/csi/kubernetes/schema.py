# SPDX-License-Identifier: MIT
"""Compares csi_pb2, made from grpc/csi.proto, with the descriptor inside a Go program.

Berth's schema may leave out whole services and the messages that only they use. What it has must be
the same in every name, number, type and oneof.
"""

import re
import sys

import csi_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto

# Berth declares these itself, and the specification imports them.
IMPORTED = ("BoolValue", "Int64Value", "Timestamp")


def embedded_schema(program):
    with open(program, "rb") as file:
        found = re.search(rb"\n\tcsi\.proto\x12\x06csi\.v1.*?b\x06proto3", file.read(), re.DOTALL)
    return FileDescriptorProto.FromString(found[0])


def field_shape(field, message):
    oneof = message.oneof_decl[field.oneof_index].name if field.HasField("oneof_index") else None
    type_name = field.type_name.replace(".google.protobuf.", ".csi.v1.")
    return field.number, field.label, field.type, type_name, oneof


def shapes(messages, prefix=""):
    for message in messages:
        name = prefix + message.name
        yield name, {field.name: field_shape(field, message) for field in message.field}
        yield from shapes(message.nested_type, name + ".")
        for enum in message.enum_type:
            yield f"{name}.{enum.name}", {value.name: value.number for value in enum.value}


def describe(schema):
    found = dict(shapes(schema.message_type))
    for service in schema.service:
        found[service.name] = {
            method.name: (method.input_type, method.output_type, method.server_streaming)
            for method in service.method
        }
    return found


ours = FileDescriptorProto.FromString(csi_pb2.DESCRIPTOR.serialized_pb)
theirs = describe(embedded_schema(sys.argv[1]))
compared = {name: shape for name, shape in describe(ours).items() if name not in IMPORTED}
for name, shape in compared.items():
    assert shape == theirs.get(name), f"{name} is {shape} here, and {theirs.get(name)} there"
methods = sum(len(service.method) for service in ours.service)
print(f"{methods} methods and {len(compared) - len(ours.service)} types agree")
