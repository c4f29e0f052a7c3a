"""The model protocol, and one adapter for each provider."""

from guardpipe.models.local import LocalModel
from guardpipe.models.names import ModelLike, as_model
from guardpipe.models.protocol import AsyncModel, Finish, Message, Model, Request

__all__ = [
    "AsyncModel",
    "Finish",
    "LocalModel",
    "Message",
    "Model",
    "ModelLike",
    "Request",
    "as_model",
]
