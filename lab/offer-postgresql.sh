#!/bin/sh
# Runs inside a new Debian root. PostgreSQL can then be installed from apt's cache.
set -eu

echo 'APT::Install-Recommends "false";' >/etc/apt/apt.conf.d/lab
apt-get install --yes --download-only postgresql
