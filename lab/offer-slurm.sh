#!/bin/sh
# Runs inside a new Debian root. Slurm can then be installed from apt's cache, without recommended packages.
set -eu

echo 'APT::Install-Recommends "false";' >/etc/apt/apt.conf.d/lab
apt-get install --yes --download-only slurm-wlm slurm-client slurm-wlm-doc
