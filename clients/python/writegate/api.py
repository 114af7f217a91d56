"""Calls of the control API."""

import json
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit


class GateError(Exception):
    """`code` is the control API's, or else `unreachable`, `command_failed` or `no_binary`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Api:
    url: str
    token: str = field(repr=False)

    def call(self, method: str, path: str, body: object = None) -> Any:
        # Not urllib, which would follow HTTP_PROXY.
        connection = HTTPConnection(urlsplit(self.url).netloc)
        try:
            sent = None if body is None else json.dumps(body)
            connection.request(method, path, sent, {"Authorization": f"Bearer {self.token}"})
            answer = connection.getresponse()
            content = json.load(answer)
        except (OSError, HTTPException, ValueError) as error:
            raise GateError("unreachable", f"no gate answers at {self.url} ({error})") from None
        finally:
            connection.close()
        if answer.status != 200:
            raise GateError(content["code"], content["message"])
        return content
