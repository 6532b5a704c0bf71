# The policy denies destructive tools, so this runs only if you change the policy.
set -eu
. tools/order.sh

grep -F -v -x -e "$order" orders.jsonl >orders.new || [ $? -eq 1 ]
mv orders.new orders.jsonl
printf '{"deleted":"%s"}\n' "$order_id"
