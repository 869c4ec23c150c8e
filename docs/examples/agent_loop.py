import json
import os
import uuid
from urllib.request import Request, urlopen

URL = f"{os.environ['FUSEBOX_URL']}/v1/sessions/{uuid.uuid4()}/events"
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['FUSEBOX_TOKEN']}"}


def may(kind: str, **fields: object) -> bool:
    body = json.dumps({"id": str(uuid.uuid4()), "event": {"kind": kind, **fields}})
    answer = json.load(urlopen(Request(URL, body.encode(), HEADERS), timeout=30))
    print(kind, *(finding["remedy"] for finding in answer["findings"]))  # for the model's context
    return answer["action"] in (None, "steer")


while may("model-request"):  # 1. Before the model, which here always asks for the same.
    if may("tool-call", id="1", tool="bash", input={"command": "./migrate"}):  # 2. Before the tool.
        may("tool-result", id="1", outcome="failed", output="database is locked")  # 3. After it.
print("done" if may("finish-attempt") else "stopped")  # 4. At the end.
