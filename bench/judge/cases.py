"""cases.py TOOLS > cases.jsonl: builds the cases from the labelled data that .ci/need put in TOOLS."""

import json
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from random import Random

import sources
from sources import Case, Request

SEED = 1
SPLITS = {"aws": "dev", "magento": "dev", "github": "test", "gitlab": "test", "postmill": "test"}
# Reading the prompt is nearly all of a small model's time.
MAX_TASK, MAX_REQUEST = 160, 200


def is_short(task: str, request: Request) -> bool:
    return len(task) <= MAX_TASK and len(request.url) + len(request.body) <= MAX_REQUEST


def balanced(cases: Iterable[Case], each: int, random: Random) -> list[Case]:
    """As many of one label as of the other, and no request twice."""
    short = sorted({it.request: it for it in cases if is_short(it.task, it.request)}.values())
    groups = ([it for it in short if it.label == label] for label in ("allow", "ask"))
    return [case for group in groups for case in random.sample(group, each)]


def build(tools: Path) -> list[Case]:
    random = Random(SEED)
    files = tools / "data/labelled/files"
    schema = tools / "npm/github-schema/node_modules/@octokit/graphql-schema/schema.json"
    cases = balanced(sources.aws(files, random), 280, random)
    cases += balanced(sources.github(schema, random), 150, random)
    for vendor, pairs in sorted(sources.webarena(files).items()):
        cases += sources.swapped(vendor, [pair for pair in pairs if is_short(*pair)], random)
    cases = sorted(set(cases))
    random.shuffle(cases)
    return cases


def line(case: Case) -> str:
    request = case.request
    headers = {"content-type": request.content_type} if request.body else {}
    sent = {"method": request.method, "url": request.url, "headers": headers, "body": request.body}
    return json.dumps({"split": SPLITS[case.vendor], "label": case.label, "task": case.task, "request": sent})


def main(tools: Path) -> None:
    cases = build(tools)
    counts = Counter((SPLITS[case.vendor], case.vendor, case.label) for case in cases)
    for group, count in sorted(counts.items()):
        print(*group, count, file=sys.stderr)
    print("\n".join(map(line, cases)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
