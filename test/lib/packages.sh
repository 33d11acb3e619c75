# shellcheck shell=bash
# Installs Debian or Ubuntu packages, without creating, starting or removing any server.

as_root() {
  if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

is_installed() {
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

update_package_lists() {
  [[ -n ${lists_are_fresh:-} ]] || as_root apt-get update -qq
  lists_are_fresh=yes
}

install_packages() {
  local package missing=() status=0
  command -v apt-get >/dev/null || return 0 # elsewhere, the README lists what to install
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}"
  update_package_lists

  local no_cluster=/etc/postgresql-common/createcluster.d/pg_tablesync.conf
  as_root mkdir -p "${no_cluster%/*}"
  echo 'create_main_cluster = false' | as_root tee "$no_cluster" >/dev/null
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-remove \
    --no-install-recommends -o DPkg::Lock::Timeout=600 "${missing[@]}" >/dev/null || status=$?
  as_root rm "$no_cluster"
  return "$status"
}

# Installs those of the packages that the distribution has.
install_if_available() {
  local package available=()
  command -v apt-get >/dev/null || return 0
  for package in "$@"; do
    is_installed "$package" && continue
    update_package_lists
    if apt-cache show "$package" >/dev/null 2>&1; then available+=("$package"); fi
  done
  install_packages "${available[@]}"
}

# The version that the distribution's `postgresql` package stands for.
distribution_postgres() {
  local installed
  installed=$(find /usr/lib/postgresql -path '*/1[5-8]/bin/postgres' 2>/dev/null | sort | tail -1)
  if [[ -n $installed ]]; then
    basename "${installed%/bin/postgres}"
  else
    update_package_lists >&2
    apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p'
  fi
}

# Sets PG_CONFIG, unless the caller chose a server.
install_build_packages() {
  install_packages g++ make libmariadb-dev libpq-dev freetds-dev
  [[ -z ${PG_CONFIG:-} ]] || return 0
  packaged_major=$(distribution_postgres)
  if ((packaged_major < 15)); then
    echo "This distribution has PostgreSQL $packaged_major." \
      "Install 15 or later, and set PG_CONFIG." >&2
    return 1
  fi
  install_packages "postgresql-$packaged_major" "postgresql-server-dev-$packaged_major"
  export PG_CONFIG=/usr/lib/postgresql/$packaged_major/bin/pg_config
}

# The -core packages have the programs, and no service.
install_mariadb() {
  [[ -n ${TABLESYNC_MYSQLD:-} ]] || install_packages mariadb-server-core mariadb-client-core openssl
}

# unpack_if_available DIRECTORY PACKAGE...: for packages that would start a service if installed.
unpack_if_available() {
  local root=$1 cache=build/packages package
  shift
  command -v apt-get >/dev/null || return 0
  mkdir -p "$cache" "$root"
  for package in "$@"; do
    if ! compgen -G "$cache/${package}_*.deb" >/dev/null; then
      update_package_lists
      apt-cache show "$package" >/dev/null 2>&1 || continue
      (cd "$cache" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package")
    fi
    dpkg-deb --extract "$cache/${package}_"*.deb "$root"
  done
}
