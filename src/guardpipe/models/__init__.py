"""The model protocol, and one adapter for each provider."""

from typing import TYPE_CHECKING

from guardpipe import lazy
from guardpipe.models.names import ModelLike, as_model
from guardpipe.models.protocol import AsyncModel, Finish, Message, Model, ReplyTooLarge, Request

__all__ = [
    "AnthropicModel",
    "AsyncModel",
    "Finish",
    "LocalModel",
    "Message",
    "Model",
    "ModelLike",
    "OpenAIModel",
    "ReplyTooLarge",
    "Request",
    "as_model",
]

if TYPE_CHECKING:
    from guardpipe.models.anthropic import AnthropicModel
    from guardpipe.models.local import LocalModel
    from guardpipe.models.openai import OpenAIModel
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {"anthropic": ["AnthropicModel"], "local": ["LocalModel"], "openai": ["OpenAIModel"]},
    )
