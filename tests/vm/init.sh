#!/busybox sh
# The guest's first process: mounts the shared folders and moves into the shared root.
# If it fails, the kernel panics and QEMU ends.
set -eu

/busybox mkdir -p /bin /host /new
/busybox --install -s /bin
export PATH=/bin

mount_shared() {
    mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"
}

for module in /*.ko; do
    insmod "$module"
done

mount_shared root /new ro,cache=loose
mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t cgroup2 cgroup2 /new/sys/fs/cgroup
mount -t devtmpfs devtmpfs /new/dev
mkdir /new/dev/pts /new/dev/shm
mount -t devpts -o ptmxmode=0666 devpts /new/dev/pts
ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
ln -s fd/2 /new/dev/stderr
mount -t tmpfs -o mode=0755 tmpfs /new/run
for folder in /dev/shm /tmp /var/tmp; do
    mount -t tmpfs tmpfs "/new$folder"
done

# The checkout may lie under what has just been covered.
mount_shared host /host ro,cache=loose
while read -r folder; do
    mkdir -p "/new$folder"
    mount -o bind "/host$folder" "/new$folder"
done </visible.txt
umount /host

read -r scratch </scratch.txt
mkdir -p "/new$scratch" /new/run/guest/jobs
mount_shared scratch "/new$scratch" cache=mmap
mount_shared jobs /new/run/guest/jobs cache=none

ip link set lo up
exec switch_root /new /bin/sh -c "$(cat /serve.sh)"
