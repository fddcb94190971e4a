#!/bin/sh
# Gives a node what the faults need, now and at each boot: prepare.sh [hanging]
set -eu

truncate --size=2G /disk.img
mkfs.ext4 -q -m0 -E nodiscard /disk.img
cat >/usr/local/sbin/lab-boot <<'END'
#!/bin/sh -e
# A container has its host's boot id, and would keep it through a reboot.
cat /proc/sys/kernel/random/uuid >/run/boot_id
mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
# All that Roost, PostgreSQL and the users write on this node is on one small disk.
mount --mkdir -o loop /disk.img /disk
for folder in /var/lib/roost /var/lib/postgresql /data; do
    mkdir -p /disk$folder
    mount --mkdir --bind /disk$folder $folder
done
END
chmod +x /usr/local/sbin/lab-boot

unit() {
    cat >/etc/systemd/system/"$1".service <<END
[Unit]
DefaultDependencies=no
After=systemd-tmpfiles-setup.service
Before=sysinit.target
[Service]
$2
[Install]
WantedBy=sysinit.target
END
    systemctl enable --quiet --now "$1"
}
unit lab-boot 'Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/local/sbin/lab-boot'
chmod 1777 /data

# The mount and its server are the node's own, so they end with it and nothing outside can wait for them.
if [ "${1:-}" ]; then
    mkdir /slow
    unit lab-slow 'Type=forking
ExecStart=/usr/bin/bindfs -o attr_timeout=0,entry_timeout=0,negative_timeout=0 /home/chaos/slow /slow'
fi
