"""The model protocol, and one adapter for each provider."""

from guardpipe.models.protocol import AsyncModel, Finish, Message, Model, Request

__all__ = ["AsyncModel", "Finish", "Message", "Model", "Request"]
