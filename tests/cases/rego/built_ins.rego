# Built-in functions, for comparison with OPA. Written by a model.
package built_ins

line := input.tool_input.command

words := split(line, " ")

noon := time.parse_rfc3339_ns("2026-07-03T12:00:00Z")

steer contains json.marshal([lower(line), upper(line), count(line), substring(line, 2, 5), indexof(line, "-")])

steer contains json.marshal([sort(words), array.slice(words, 1, 3), max(words), trim_prefix(line, "git ")])

steer contains json.marshal([base64.encode(line), hex.encode(words[0]), replace(line, " ", "_")])

steer contains json.marshal([regex.find_n(`-\w+`, line, -1), regex.replace(line, `\s+`, "+")])

steer contains json.marshal([time.weekday(noon), time.date(noon), time.clock([noon, "America/New_York"])])

steer contains json.marshal([object.get(input, ["call", "missing"], 7) / 2, round(2.5), units.parse_bytes("2KiB")])

steer contains sprintf("%v %q %d %v", [words[0], words[0], count(words), [1, "a"]])

ask contains "git in any case" if regex.match(`(?i)^git\b`, line)

ask contains "private address" if net.cidr_contains("10.0.0.0/8", input.connections[_].host)

ask contains "old version" if semver.compare(split(words[2], "@")[1], "2.0.0") < 0

deny contains "key file" if glob.match("**/*.{pem,key}", ["/"], input.files[_].path)

deny contains "a wrong type is undefined" if not startswith(input.commands, "a")
