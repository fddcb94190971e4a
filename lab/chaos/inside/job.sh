#!/bin/sh
# The campaign's one program: job.sh BATCH SECONDS [MEMBER]
# All jobs append to one witness file, which therefore has their doings in order.
member=${3:-$ROOST_JOB_INDEX}
key=$1.$member

tell() {
    echo "$1 $key $ROOST_JOB_ID $ROOST_ATTEMPT $ROOST_NODE ${2:-0}" >>/home/chaos/witness
}

tell begin
# Only a first attempt is long, so a stale one ends after the one that replaced it.
left=$((member < 2 && ROOST_ATTEMPT == 1 ? $2 : 0))
while [ $((left -= 1)) -ge 0 ]; do
    sleep 1
    tell tick
done
code=$((member % 10 == 7 ? 3 : 0))
echo "stdout $key $ROOST_ATTEMPT" && echo "result $key $ROOST_ATTEMPT" >"result.$member" || code=9
tell end $code
exit $code
