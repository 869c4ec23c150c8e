package library

is_shell(program) if program in {"sh", "bash"}

default weight(_) := 0

weight(command) := 2 if "force-pushes" in command.tags
