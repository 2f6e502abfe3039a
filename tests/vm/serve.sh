#!/bin/sh
# Runs the host's commands. For each line "JOB SECONDS" on the virtio port, it runs the file
# JOB of the jobs folder, leaves its output beside it, and answers with its status.

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
cd /run/guest/jobs || exit

until [ -e "$(echo /dev/vport*p1)" ]; do
    sleep 0.1
done
exec 3<>"$(echo /dev/vport*p1)"

echo ready >&3
while read -r job seconds <&3; do
    # In a subshell, so that this shell's own "Killed" stays out of the job's output.
    (exec timeout --signal=KILL "$seconds" sh "$PWD/$job" </dev/null >"$job.out" 2>"$job.err" 3>&-)
    echo "$?" >&3
done
