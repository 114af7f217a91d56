"""Stages two writes through the PyPI package's client, and approves them. Prints what it saw."""

import json
import os
import subprocess

from writegate import Gate, GateError


def code_of(call):
    try:
        call()
    except GateError as error:
        return error.code


seen = {"absent": code_of(Gate.connect)}
with Gate.start():
    gate = Gate.connect()
    session = gate.open(mode="ask", stage=True, no_browser=True, policy="policy.toml")
    curl = ["curl", "-sf", "--proxy", session.view["proxy"], "--cacert", session.view["ca"], "-d", "a=1"]
    for mark in ["first", "second"]:
        session.mark(mark)
        subprocess.check_output([*curl, f"{os.environ['SHOP']}/{mark}"])
    seen["collected"] = [f"{write['mark']} {write['state']}" for write in session.collect()["writes"]]
    first = session.job()["writes"][0]
    seen["pending"] = len(gate.pending())
    session.approve()
    seen["summary"] = session.close()["summary"]
    seen["again"] = code_of(lambda: gate.approve(first["id"]))
print(json.dumps(seen))
