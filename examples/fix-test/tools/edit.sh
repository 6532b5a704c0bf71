#!/bin/sh
# Replaces one line of a file. Arguments arrive in canonical form, and the schema allows no escapes.
set -eu
args=$(cat)
field() { printf '%s\n' "$args" | sed -n "s/.*\"$1\":\"\{0,1\}\($2\).*/\1/p"; }
file=repo/$(field file '[a-z.]*') line=$(field line '[0-9]*')
edited=$(TEXT=$(field text '[^"]*') awk -v n="$line" '{ print NR == n ? ENVIRON["TEXT"] : $0 }' "$file")
printf '%s\n' "$edited" >"$file"
echo "Line $line is replaced."
