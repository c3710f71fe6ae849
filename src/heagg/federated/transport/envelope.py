"""heagg's bytes inside a Flower message."""

import logging

from flwr.app import ConfigRecord, Message, RecordDict

from heagg.errors import ProtocolError

HEARTBEAT_SECONDS = 10  # Flower's least; a site is offline once it has missed two

logging.getLogger("flwr").setLevel(logging.CRITICAL)  # both ends report for themselves


def wrap(body: bytes) -> RecordDict:
    return RecordDict({"heagg": ConfigRecord({"body": body})})


def unwrap(message: object) -> bytes:
    if isinstance(message, Message) and message.has_content():
        record = message.content.config_records.get("heagg")
        if record and isinstance(body := record.get("body"), bytes):
            return body
    raise ProtocolError("the message is not one of heagg's")


def identified(message: Message) -> Message:
    """Flower names a message by its hash, and its own runtime sets that name in this way."""
    message.metadata.__dict__["_message_id"] = message.object_id
    return message
