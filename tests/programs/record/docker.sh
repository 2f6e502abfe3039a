#!/bin/sh
# Runs a command with the rights that Docker would give it, in a guest that has no Docker:
#   docker.sh SANDBOX run [OPTION]... IMAGE COMMAND...
# SANDBOX is the program of sandbox.c. Docker's filter gives way to the capabilities.
set -eu

filter=$1
shift 2
kept=+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+setpcap,+net_bind_service
kept=$kept,+net_raw,+sys_chroot,+mknod,+audit_write,+setfcap
user=
mounts="umount -a -t tracefs,debugfs"

while [ "$1" != IMAGE ]; do
    case "$1 $2" in
    "--cap-add "*) kept=$kept,+$(echo "$2" | tr '[:upper:]' '[:lower:]') ;;
    "--user root") user= ;;
    "--user nobody") user="--reuid 65534 --regid 65534 --clear-groups" ;;
    "-v /sys/kernel/tracing:"*) mounts="$mounts; mount -t tracefs nodev /sys/kernel/tracing" ;;
    *) echo "docker.sh: unknown option $1 $2" >&2 && exit 125 ;;
    esac
    shift 2
done
shift
case $kept in *+bpf*+perfmon* | *+sys_admin*) filter= ;; esac

exec unshare --mount sh -c "$mounts; exec setpriv --bounding-set -all,$kept $user $filter \"\$@\"" sh "$@"
