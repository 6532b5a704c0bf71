# A fake coding CLI. The files beside it say what to do, and it leaves there what it was given.
here=${0%/*}
printf '%s\n' "$@" >"$here/args"
if [ "$1" = --version ]; then
    echo "1.0.0 (fake)"
    exit
fi
echo $$ >"$here/pid"
cat >"$here/input"
cat "$here/opening"
. "$here/deed"
cat "$here/closing"
exit "${code:-0}"
