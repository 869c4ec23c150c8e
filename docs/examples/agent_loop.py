import json
import os
import uuid
from urllib.request import Request, urlopen

URL = f"{os.environ['FUSEBOX_URL']}/v1/sessions/{uuid.uuid4()}/events"
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['FUSEBOX_TOKEN']}"}


def is_allowed(kind: str, **fields: object) -> bool:
    body = json.dumps({"id": str(uuid.uuid4()), "event": {"kind": kind, **fields}})
    response = json.load(urlopen(Request(URL, body.encode(), HEADERS), timeout=30))
    print(kind, *(finding["remedy"] for finding in response["findings"]))  # Show these to the model.
    return response["action"] in (None, "steer")


while is_allowed("model-request"):  # 1. Before the model. This one always makes the same call.
    if is_allowed("tool-call", id="1", tool="bash", input={"command": "./migrate"}):  # 2. Before the tool.
        is_allowed("tool-result", id="1", outcome="failed", output="database is locked")  # 3. After it.
print("done" if is_allowed("finish-attempt") else "stopped")  # 4. At the end.
