#!/bin/sh
# Puts Debian's PostgreSQL server into the lab's cache. Installing the package would start a service.
set -eu

folder=/var/cache/roost-lab/postgresql
[ -d $folder ] && exit 0
if ! command -v dpkg-deb >/dev/null; then
    echo "This is not Debian. Link PostgreSQL's programs to $folder/bin yourself." >&2
    exit 0
fi
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
install=$(dirname "$0")/install-packages.sh

echo "==> About to unpack Debian's PostgreSQL into $folder"
flock "$install" $sudo apt-get update --quiet
package=$(apt-cache depends postgresql | sed -n 's/^ *Depends: postgresql-\([0-9]*\)$/\1/p')
# LLVM is only for compiling queries, which Roost turns off.
# shellcheck disable=SC2046
"$install" tzdata $(apt-cache depends "postgresql-$package" | sed -n '/llvm/d; s/^ *Depends: \(lib\)/\1/p')
work=$(mktemp --directory)
trap 'rm -r "$work"' EXIT
chown _apt "$work" 2>/dev/null || true # Root downloads as that account.
(cd "$work" && apt-get download --quiet "postgresql-$package")
dpkg-deb --extract "$work"/*.deb "$work/root"
ln -s "usr/lib/postgresql/$package/bin" "$work/root/bin"
$sudo install -d -m 755 "$(dirname $folder)"
$sudo cp -r --preserve=mode "$work/root" $folder.new
$sudo mv -T $folder.new $folder
