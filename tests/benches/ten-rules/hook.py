"""The ten rules as a plain hook."""

import json
import re
import sys

PATTERNS = {
    "wipe": r"\brm\s+-[a-zA-Z]*r[a-zA-Z]*\s+(/|~)(\s|$)",
    "hard-reset": r"\bgit\s+reset\s+--hard\b",
    "force-push": r"\bgit\s+push\b.*\s(--force|-f)(\s|$)",
    "clean": r"\bgit\s+clean\s+-[a-z]*f",
    "pipe-to-shell": r"\b(curl|wget)\b.*\|\s*(ba)?sh\b",
    "sudo": r"(^|[;&|]\s*)sudo\s",
    "secret-file": r"(\.env\b|\.ssh/|\.aws/credentials)",
    "teardown": r"\b(terraform\s+destroy|kubectl\s+delete)\b",
    "no-verify": r"--no-verify",
}

call = json.load(sys.stdin)
command, path = (call["tool_input"].get(key, "") for key in ("command", "file_path"))
broken = [name for name, pattern in PATTERNS.items() if re.search(pattern, command)]
if call["tool_name"] in ("Write", "Edit") and not path.startswith(f"{call['cwd']}/"):
    broken.append("outside")
if broken:
    reply = {"permissionDecision": "deny", "permissionDecisionReason": ", ".join(broken)}
    print(json.dumps({"hookSpecificOutput": reply}))
