# Pays. With the file `flaky` it then fails without saying so, and with the pipe `latch` it blocks.
printf '%s\n' "$(cat)" >>ledger
if [ -p latch ]; then
    exec 3<latch
    : >reached
    read -r _ <&3
fi
[ ! -e flaky ] && echo paid
