#!/bin/bash
# Builds a Debian package for the distribution's PostgreSQL, or the one that PG_CONFIG names. The
# argument is the version.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=test/lib/sandbox.sh
source test/lib/sandbox.sh

install_build_packages
install_packages dpkg-dev
major=$("$PG_CONFIG" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
package=postgresql-$major-tablesync
work=$PWD/build/deb
root=$work/debian/$package
documents=$root/usr/share/doc/$package

umask 022
rm -rf "$work"
run_make all
run_make DESTDIR="$root" install
library=$root$("$PG_CONFIG" --pkglibdir)/pg_tablesync.so
strip --strip-unneeded --remove-section .comment "$library"
chmod 644 "$library"
mkdir -p "$documents" "$root/DEBIAN"
cp -r README.md CHANGELOG.md docs contrib "$documents"
cp LICENSE "$documents/copyright"

# dpkg-shlibdeps works only within a source package, of which it needs nothing.
touch "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 "$library")
architecture=$(dpkg --print-architecture)
cat >"$root/DEBIAN/control" <<EOF
Package: $package
Version: $1-1
Architecture: $architecture
Maintainer: The pg_tablesync authors
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: postgresql-$major (>= $major.1), ${libraries#shlibs:Depends=}
Section: database
Priority: optional
Description: keeps PostgreSQL tables in step with other databases
 pg_tablesync mirrors, reloads, appends, upserts or keeps the history of tables
 from PostgreSQL, MySQL, MariaDB, SQL Server or any foreign data wrapper.
EOF
file=${package}_$1-1_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$file" >/dev/null
echo "$file"
