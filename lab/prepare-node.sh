#!/bin/sh
# Runs inside a new Debian root and makes it a lab node. $1 is "container" or "machine".
set -eu

account() {
    useradd --uid "$2" --user-group --no-create-home --shell /bin/bash "$1"
    # At boot, because containers mount a shared /home over the image's.
    echo "d /home/$1 0700 $1 $1" >>/etc/tmpfiles.d/lab.conf
}
account deploy 2000
account user1 2001
account user2 2002
account pilot1 2003
groupadd --gid 2100 pilots
usermod --append --groups pilots pilot1
echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy

rm -f /etc/ssh/ssh_host_* /etc/resolv.conf /etc/hostname
cat >/etc/ssh/sshd_config.d/lab.conf <<EOF
HostKey /etc/roost-lab/host_key
AuthorizedKeysFile /etc/roost-lab/authorized_keys
PasswordAuthentication no
EOF
systemctl mask apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service \
    fstrim.timer getty.target sshd-keygen.service

case $1 in
container)
    # In a privileged container these would change the host's kernel.
    systemctl mask systemd-sysctl.service systemd-binfmt.service systemd-modules-load.service \
        systemd-pstore.service proc-sys-fs-binfmt_misc.automount
    # A container's /dev never gains the loop devices that the kernel adds later.
    for n in $(seq 0 255); do
        echo "b /dev/loop$n 0600 - - - 7:$n"
    done >>/etc/tmpfiles.d/lab.conf
    ;;
machine)
    echo roost-vm >/etc/hostname
    echo '127.0.0.1 localhost roost-vm' >/etc/hosts
    # QEMU's fixed guest address, and no gateway.
    printf '[Match]\nDriver=virtio_net\n[Network]\nAddress=10.0.2.15/24\nIPv6AcceptRA=no\n' \
        >/etc/systemd/network/lab.network
    systemctl enable systemd-networkd.service
    ;;
esac
