printf '%s\n' "$(cat)" >>ledger
echo paid
