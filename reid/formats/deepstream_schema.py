"""The fields that we read of NVIDIA's `nv.Frame`, built at import so that there is no generated code to keep."""

from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

SCALARS = {"string": Field.TYPE_STRING, "float": Field.TYPE_FLOAT, "int64": Field.TYPE_INT64, "int32": Field.TYPE_INT32}
# Each field's number and type. [] means repeated.
MESSAGES = {
    "Frame": {"timestamp": (3, "Timestamp"), "sensorId": (4, "string"), "objects": (5, "Object[]")},
    "Timestamp": {"seconds": (1, "int64"), "nanos": (2, "int32")},
    "Object": {
        "id": (1, "string"),
        "bbox": (2, "Bbox"),
        "type": (3, "string"),
        "confidence": (4, "float"),
        "embedding": (6, "Embedding"),
    },
    "Bbox": {"leftX": (1, "float"), "topY": (2, "float"), "rightX": (3, "float"), "bottomY": (4, "float")},
    "Embedding": {"vector": (1, "float[]")},
}


def _build() -> Any:
    schema = FileDescriptorProto(name="nv.proto", package="nv", syntax="proto3")
    for name, fields in MESSAGES.items():
        message = schema.message_type.add(name=name)
        for field, (number, spelling) in fields.items():
            kind = spelling.removesuffix("[]")
            message.field.add(
                name=field,
                number=number,
                label=Field.LABEL_OPTIONAL if kind == spelling else Field.LABEL_REPEATED,
                type=SCALARS.get(kind, Field.TYPE_MESSAGE),
                type_name=None if kind in SCALARS else f".nv.{kind}",
            )
    pool = DescriptorPool()  # Not the default one, where a user's own copy of the schema may be.
    pool.Add(schema)
    return GetMessageClass(pool.FindMessageTypeByName("nv.Frame"))


FrameMessage = _build()
