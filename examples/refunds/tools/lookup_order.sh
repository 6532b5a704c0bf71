set -eu
. tools/order.sh

printf '%s\n' "$order"
