#!/bin/sh
status=0
expect() {
    cost=$(echo "$1" | awk -f shipping.awk)
    [ "$cost" = "$2" ] || { echo "FAIL: an order of $1 ships for $cost, not $2"; status=1; }
}
expect 49 5
expect 50 0
expect 80 0
exit "$status"
