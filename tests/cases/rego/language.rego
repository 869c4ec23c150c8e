# The constructs of the language, for comparison with OPA. Written by a model.
package fusebox

import data.library
import data.library as helpers

programs := {command.program | some command in input.commands}

size := "long" if {
	count(input.commands) > data.limits[input.context.labels.team]
} else := "short"

default is_risky := false

is_risky if sum([helpers.weight(command) | some command in input.commands]) > 1

by_access[file.access] contains file.path if some file in input.files

is_allowed(host) if glob.match(data.allowed_hosts[_], ["."], host)

steer contains sprintf("%s call of %s", [size, concat(", ", programs)])

steer contains sprintf("deletes %d files", [count(by_access.delete)])

steer contains "reads only" if {
	every file in input.files { file.access == "read" }
	not input.opaque[0]
}

ask contains sprintf("host %s", [host]) if {
	host := input.connections[_].host
	not is_allowed(host)
}

ask contains "risky" if is_risky

deny contains sprintf("shell at %d", [index]) if {
	some index, command in input.commands
	library.is_shell(command.program)
}

deny contains "as another team" if {
	size == "short" with data.limits.web as 5
	count(programs - {"ls"}) > 1
}
