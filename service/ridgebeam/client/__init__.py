"""Python clients of a Ridgebeam server. They load no numeric library until a frame needs one."""

from ridgebeam.client.clients import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]
