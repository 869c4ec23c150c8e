# The syntax from before OPA 1.0, for comparison with OPA. Written by a model.
package main

import future.keywords.in

blocked = {"sudo", "terraform"}

outside[path] {
	input.files[i].zone == "outside"
	path := input.files[i].resolved
}

deny[msg] {
	program := input.commands[_].program
	program in blocked
	msg := sprintf("%s is blocked", [program])
}

ask[msg] {
	outside[path]
	msg = concat(" ", ["outside:", path])
}
