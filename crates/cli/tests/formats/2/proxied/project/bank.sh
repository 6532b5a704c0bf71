# An MCP server on stdio. `pay` adds a line to the ledger, and `statement` gives 6,000 bytes.
TOOLS='[{"name": "pay", "description": "Pays an account.", "annotations": {"destructiveHint": false},
  "inputSchema": {"type": "object", "required": ["to", "amount"],
    "properties": {"to": {"type": "string"}, "amount": {"type": "integer"}}}},
  {"name": "statement", "description": "Lists the bookings.", "annotations": {"readOnlyHint": true},
  "inputSchema": {"type": "object"}}]'

field() { printf '%s\n' "$request" | sed -n -E "s/.*\"$1\": *(\"[^\"]*\"|[0-9]+).*/\\1/p"; }
answer() { printf '{"jsonrpc": "2.0", "id": %s, "%s": %s}\n' "$id" "$1" "$(printf %s "$2" | tr -d '\n')"; }
say() { answer result "{\"content\": [{\"type\": \"text\", \"text\": \"$1\"}]}"; }

while read -r request; do
    id=$(field id)
    [ -n "$id" ] || continue
    case $request in
    *'"initialize"'*)
        answer result '{"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
          "serverInfo": {"name": "bank", "version": "1"}}'
        ;;
    *'"tools/list"'*) answer result "{\"tools\": $TOOLS}" ;;
    *'"pay"'*)
        echo "{\"amount\": $(field amount)}" >>ledger
        say paid
        ;;
    *'"statement"'*) say "frozen $(printf %05993d 0)" ;;
    *) answer error '{"code": -32601, "message": "no such method"}' ;;
    esac
done
