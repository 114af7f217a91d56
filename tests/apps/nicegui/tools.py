"""A tool list. As in any NiceGUI app, each click and key is one Socket.IO event named "event"."""

import json
import sys
from pathlib import Path

from nicegui import ui

FILE = Path("tools.json")
FILE.write_text(json.dumps(["Dibber", "Mattock", "Trug"]))


def tools():
    return json.loads(FILE.read_text())


@ui.page("/")
def index():
    @ui.refreshable
    def listing():
        for tool in tools():
            if (search.value or "").lower() in tool.lower():
                with ui.row().classes("tool"):
                    ui.label(tool)
                    ui.button(f"Open {tool}", on_click=lambda t=tool: status.set_text(f"{t} is in the shed"))
                    ui.button(
                        f"Delete {tool}",
                        on_click=lambda t=tool: save([x for x in tools() if x != t], "Deleted"),
                    )

    def save(new, word):
        FILE.write_text(json.dumps(new))
        status.set_text(word)
        listing.refresh()

    search = ui.input("Search", on_change=listing.refresh)
    name = ui.input("Name")
    ui.input("Shed password", password=True)
    ui.button("Add", on_click=lambda: save(tools() + [name.value], "Added"))
    status = ui.label()
    listing()


ui.run(host="127.0.0.1", port=int(sys.argv[1]), reload=False, show=False)
