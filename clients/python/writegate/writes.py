"""Matching and showing the writes of a test."""

import json
import re
from collections.abc import Collection, Mapping

from .models import Field, Write

Wanted = str | int | float | bool | re.Pattern[str]


def is_work(write: Write) -> bool:
    """A socket or a tunnel that was refused is no part of the work."""
    return write["kind"] == "work" and write["channel"] in ("http", "message", "tool")


def got_not_sent_page(write: Write) -> bool:
    """Whether the browser showed the gate's own page in place of the site's, and nobody asked for that."""
    is_refused = write["state"] in ("blocked", "denied", "expired")
    return is_refused and write.get("navigation", False) and not write.get("simulated")


def fields_of(write: Write) -> list[Field]:
    """With what was decoded from a packed value."""
    return write["body"]["fields"] + [field for part in write.get("decoded", []) for field in part["fields"]]


def fits(text: str, wanted: Wanted) -> bool:
    if isinstance(wanted, re.Pattern):
        return wanted.search(text) is not None
    return text == (wanted if isinstance(wanted, str) else json.dumps(wanted))


def matches(
    write: Write, method: str | None, url: str | re.Pattern[str] | None, fields: Mapping[str, Wanted]
) -> bool:
    path = re.sub(r"^\w+://[^/]*", "", write["url"])
    urls = [text for whole in (write["url"], path) for text in (whole, whole.partition("?")[0])]
    found = fields_of(write) + write.get("query", [])
    return (
        (method is None or method.upper() in (write["method"], write.get("effective_method")))
        and (url is None or any(fits(text, url) for text in urls))
        and all(
            any(it["name"] == name and fits(it["value"], fields[name]) for it in found) for name in fields
        )
    )


def describe(writes: list[Write], ignore: Collection[str] = ()) -> str:
    """Text that is the same on each run: it has no port, token, made-up id or value of a field in `ignore`.

    The npm package gives the same.
    """
    return "".join(_describe(write, ignore) for write in writes) or "no writes\n"


def _describe(write: Write, ignore: Collection[str]) -> str:
    def line(prefix: str, field: Field) -> str:
        name, value = field["name"], field["value"]
        shown = value if field.get("literal") else json.dumps(value, ensure_ascii=False)
        return f"  {prefix}{name} = {'<varies>' if name in ignore or name in write['vary'] else shown}\n"

    body, fields = write["body"], fields_of(write)
    place = re.sub(r"^(\w+://[^/]*):\d+", r"\1", write["url"].partition("?")[0])
    text = f"{write['state']} {write.get('effective_method', write['method'])} {place}\n"
    text += "".join([line("?", field) for field in write.get("query", [])] + [line("", it) for it in fields])
    if body["size"] > 0 and not fields:
        content = (
            json.dumps(body["text"], ensure_ascii=False) if body.get("text") else f"{body['size']} bytes"
        )
        text += f"  {content}\n"
    for need in write.get("needs", []):
        text = text.replace(need["id"], "{id}")
    return text
