"""A seed list. As in any Dash app, each callback is a POST to one URL, whether it reads or writes."""

import json
import sys
from pathlib import Path

from dash import Dash, Input, Output, State, ctx, dcc, html

FILE = Path("seeds.json")
FILE.write_text(json.dumps({"1": "Borage", "2": "Lovage", "3": "Sorrel"}))
app = Dash(__name__)
app.layout = html.Div(
    [
        dcc.Location(id="url"),
        dcc.Store(id="new-id"),
        html.H1(id="heading"),
        dcc.Input(id="filter", value=""),
        html.Ul(id="list"),
        dcc.Input(id="name", value=""),
        dcc.Input(id="supplier-password", type="password", value=""),
        html.Button("Add", id="add"),
        html.P(id="added"),
        html.Button("Mark as sown", id="sow"),
        html.P(id="sown"),
        html.Button("Count", id="count"),
        html.Button("Delete Sorrel", id="delete"),
        html.P(id="status"),
    ]
)


def seeds():
    return json.loads(FILE.read_text())


@app.callback(Output("heading", "children"), Input("url", "pathname"))
def heading(_):
    return "Seed list"


@app.callback(Output("list", "children"), Input("filter", "value"))
def listing(text):
    return [html.Li(name) for name in seeds().values() if (text or "").lower() in name.lower()]


@app.callback(
    Output("added", "children"),
    Output("new-id", "data"),
    Input("add", "n_clicks"),
    State("name", "value"),
    State("supplier-password", "value"),
    prevent_initial_call=True,
)
def add(_, name, _password):
    known = seeds()
    new = str(max(map(int, known)) + 1)
    FILE.write_text(json.dumps({**known, new: name}))
    return f"Added {new}", new


@app.callback(Output("sown", "children"), Input("sow", "n_clicks"), State("new-id", "data"))
def sow(clicks, new):
    if not clicks or not new:  # Dash also calls this as the page loads
        return ""
    known = seeds()
    FILE.write_text(json.dumps({**known, new: known[new] + " (sown)"}))
    return "Sown"


@app.callback(
    Output("status", "children"),
    Input("count", "n_clicks"),
    Input("delete", "n_clicks"),
    prevent_initial_call=True,
)
def count_or_delete(*_):
    if ctx.triggered_id == "count":
        return f"{len(seeds())} seeds"
    FILE.write_text(json.dumps({k: v for k, v in seeds().items() if v != "Sorrel"}))
    return "Deleted"


app.run(host="127.0.0.1", port=int(sys.argv[1]), dev_tools_disable_version_check=True)
