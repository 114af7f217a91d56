"""Puts the executable that WRITEGATE_BIN names into the wheel, as a script, and tags it for this platform."""

import os
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


class AddBinary(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # PyPI takes no plain `linux` tag. The next one names this system's C library, which the binary needs.
        platform = next(tag for tag in platform_tags() if not tag.startswith("linux_"))
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["shared_scripts"][os.environ["WRITEGATE_BIN"]] = (
            "writegate.exe" if os.name == "nt" else "writegate"
        )
        build_data["extra_metadata"][os.path.join(self.root, "../../LICENSE")] = "LICENSE"
