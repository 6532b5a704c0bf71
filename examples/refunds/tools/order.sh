# Shared by the tools: reads the arguments into $args and finds their $order.
#
# Arguments arrive on stdin as one line of canonical JSON that has passed the schema. They are only
# ever quoted data here, never part of a command.
args=$(cat)
order_id=$(printf '%s\n' "$args" | sed 's/.*"order_id":"\([^"]*\)".*/\1/')

if ! order=$(grep -F -e "\"order_id\":\"$order_id\"" orders.jsonl); then
    printf 'There is no order %s.\n' "$order_id"
    # One of `failure_codes`, which is how a tool says that it did nothing.
    exit 3
fi
