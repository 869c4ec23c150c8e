package hook

matches(pattern) if {
	input.tool_name == "Bash"
	regex.match(pattern, input.tool_input.command)
}

deny contains "wipe" if matches(`\brm\s+-[a-zA-Z]*r[a-zA-Z]*\s+(/|~)(\s|$)`)

deny contains "hard-reset" if matches(`\bgit\s+reset\s+--hard\b`)

deny contains "force-push" if matches(`\bgit\s+push\b.*\s(--force|-f)(\s|$)`)

deny contains "clean" if matches(`\bgit\s+clean\s+-[a-z]*f`)

deny contains "pipe-to-shell" if matches(`\b(curl|wget)\b.*\|\s*(ba)?sh\b`)

deny contains "sudo" if matches(`(^|[;&|]\s*)sudo\s`)

deny contains "secret-file" if matches(`(\.env\b|\.ssh/|\.aws/credentials)`)

deny contains "teardown" if matches(`\b(terraform\s+destroy|kubectl\s+delete)\b`)

deny contains "no-verify" if contains(input.tool_input.command, "--no-verify")

deny contains "outside" if {
	input.tool_name in {"Write", "Edit"}
	not startswith(input.tool_input.file_path, concat("", [input.cwd, "/"]))
}

decision := {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": concat(", ", deny)}} if {
	count(deny) > 0
} else := {}
