#!/bin/bash
# Prints a line for each thing on this node that an idle site should not have.
shopt -s nullglob
state=/var/lib/roost
disk=$(stat --format=%Hd:%Ld /disk)

list() {
    sed "s|^|$1 |"
}

find /sys/fs/cgroup -type d \( -name 'job-*' -o -name 'urls-*' \) | list cgroup
grep -ls ' /run/roost-job' /proc/[0-9]*/mountinfo | list mount
find $state/*/attempts $state/*/checkpoints -mindepth 1 2>/dev/null | list record
find $state/ce/{sessions,incoming,parts} -mindepth 1 -maxdepth 1 2>/dev/null | list session
find /data $state -name '.roost-*' | list 'partial file'
python3 -B /home/chaos/bin/processes.py strays | list process

# A worker keeps some volumes for later jobs. It holds those open, and they have at most their ballast.
worker=$(systemctl show --value --property=MainPID roost-worker)
declare -A held
for root in /proc/"$worker"/fd/*; do
    [ -d "$root" ] || continue
    number=$(stat --dereference --format=%Hd:%Ld "$root")
    [[ $number = 7:* && $number != "$disk" ]] || continue
    held[$number]=yes
    find "$root/" -mindepth 1 -maxdepth 1 ! -name ballast -printf '%f in an idle volume\n' | list sandbox
done
# Every node sees all of the machine's loop devices. Its own are those of files on its disk.
declare -A in_use
while read -r device number backing inode; do
    if [ "$backing" != "$disk" ]; then
        continue
    elif [ "${held[$number]}" ]; then
        in_use[$inode]=yes
    else
        echo "loop device $device"
    fi
done < <(losetup --list --noheadings --output NAME,MAJ:MIN,BACK-MAJ:MIN,BACK-INO)
for volume in "$state"/worker/volumes/*; do
    [ "${in_use[$(stat --format=%i "$volume")]}" ] || echo "volume $volume"
done
