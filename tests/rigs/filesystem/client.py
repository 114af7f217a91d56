"""client.py legacy|auto (URL | COMMAND...): as client.mjs, with the official Python SDK."""

import asyncio
import json
import os
import sys

import httpx2
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel

from mcp import Client, StdioServerParameters


def plain(model: BaseModel) -> dict:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def main(mode: str, command: str, *args: str) -> None:
    if command.startswith("http:"):
        http = httpx2.AsyncClient(headers={"authorization": f"Bearer {os.environ['BEARER']}"}, timeout=None)
        server = streamable_http_client(command, http_client=http)
    else:
        server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        tools = plain(await client.list_tools())["tools"]
        print(json.dumps({"tools": tools, "revision": client.protocol_version}), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(plain(await client.call_tool(**json.loads(line)))), flush=True)


asyncio.run(main(*sys.argv[1:]))
