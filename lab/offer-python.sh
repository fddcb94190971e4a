#!/bin/sh
# Runs inside a new Debian 11 root. Its only repository becomes a folder with Debian 12's python3.11.
set -eu

mkdir -p /srv/python/partial
grep ' bullseye main' /etc/apt/sources.list | sed s/bullseye/bookworm/ >/tmp/sources.list
mv /tmp/sources.list /etc/apt/sources.list
apt-get update
apt-get install --yes --download-only --no-install-recommends --option=Dir::Cache::Archives=/srv/python python3.11
cd /srv/python
apt-ftparchive packages . >Packages
echo 'deb [trusted=yes] file:/srv/python ./' >/etc/apt/sources.list
