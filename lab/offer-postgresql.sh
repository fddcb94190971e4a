#!/bin/sh
# Runs inside a new Debian root. Its only repository becomes a folder with PostgreSQL.
set -eu

echo 'APT::Install-Recommends "false";' >/etc/apt/apt.conf.d/lab
mkdir -p /srv/postgresql/partial
apt-get install --yes --download-only --option=Dir::Cache::Archives=/srv/postgresql postgresql
cd /srv/postgresql
apt-ftparchive packages . >Packages
echo 'deb [trusted=yes] file:/srv/postgresql ./' >/etc/apt/sources.list
