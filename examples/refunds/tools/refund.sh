# A line in the ledger stands for a payment. It is written every time that this script runs, so
# it is the gate alone that keeps a refund from being paid twice.
set -eu
. tools/order.sh

printf '{"key":"%s","refund":%s}\n' "$STEPGATE_IDEMPOTENCY_KEY" "$args" >>ledger.jsonl
printf '{"refunded":%s}\n' "$args"
