#!/bin/bash
# Obtain what a task needs, then run it with PREFIXES naming the installations.
#
#   setup.sh all|assert|bench|deb|lint|release COMMAND...
#   setup.sh packages NAME...
#   setup.sh tools PREFIX
#
# If PREFIXES is already set, nothing is obtained.
set -euo pipefail
shopt -s inherit_errexit
umask 022
unset MAKEFLAGS MAKELEVEL MFLAGS

here=$(dirname "$(realpath "$0")")
supported_majors=(15 16 17 18)
compiler_packages=(gcc libc6-dev libicu-dev python3)
server_packages=(bison bzip2 flex libipc-run-perl perl pkg-config zlib1g-dev)
lint_packages=(clang-format clang-tidy flake8 libperl-critic-perl mypy shellcheck)
bench_packages=(python3-matplotlib)

# Root runs servers as another user, who cannot look into root's home.
if [ "$(id -u)" = 0 ]; then
	cache=${THERMOS_CACHE:-/var/cache/thermos}
else
	cache=${THERMOS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/thermos}
fi

say() {
	echo "== $*" >&2
}

die() {
	echo "error: $*" >&2
	exit 1
}

# logged NAME COMMAND...: show the output only on failure.
logged() {
	"${@:2}" >"$cache/log/$1.log" 2>&1 && return
	tail -n 40 "$cache/log/$1.log" >&2
	die "$1 failed; see $cache/log/$1.log"
}

# shellcheck source=scripts/setup/packages.sh
. "$here/setup/packages.sh"
# shellcheck source=scripts/setup/programs.sh
. "$here/setup/programs.sh"
# shellcheck source=scripts/setup/servers.sh
. "$here/setup/servers.sh"
# shellcheck source=scripts/setup/tools.sh
. "$here/setup/tools.sh"

# The lock lasts until the task ends, as it installs thermos into the cache.
open_cache() {
	mkdir -p "$cache"/{log,ready}
	cache=$(realpath "$cache")
	exec 9>"$cache/lock"
	flock -n 9 || { say "Waiting for another run that uses $cache" && flock 9; }
}

obtain_assert() {
	install_packages "${compiler_packages[@]}" "${server_packages[@]}"
	obtain_assertion_server
	if ! is_ready tools; then
		add_tools "$(prefix_of assert)"
		mark_ready tools "$(prefix_of assert)"
	fi
	PREFIXES=$(prefix_of assert)
	export THERMOS_PG_SOURCE=$cache/postgresql-source THERMOS_PG_BUILD=$cache/postgresql-build
}

obtain_all() {
	local major
	install_packages "${compiler_packages[@]}" "${server_packages[@]}" "${lint_packages[@]}" \
		"${bench_packages[@]}"
	for major in "${supported_majors[@]:1}"; do
		obtain_conda_server "$major"
	done &
	obtain_assert
	wait
	for major in "${supported_majors[@]:1}"; do
		! is_ready "conda-$major" || PREFIXES+=" $(prefix_of "conda-$major")"
	done
	[ -z "${PACKAGING:-}" ] || obtain_packaging
}

# Where that would upgrade the machine's PostgreSQL, the package's test is skipped.
obtain_packaging() {
	local prefix
	obtain_debian_server
	prefix=$(prefix_of debian)
	obtain_deb &
	if wait $!; then export THERMOS_DEBIAN_SERVER=$prefix; fi
}

obtain_deb() {
	install_packages build-essential debhelper libicu-dev
	install_server_headers
	command -v pg_buildext >/dev/null || install_packages postgresql-server-dev-all
}

obtain_release() {
	local newest=${supported_majors[-1]}
	install_packages "${compiler_packages[@]}"
	obtain_conda_server "$newest"
	if is_ready "conda-$newest"; then
		PREFIXES=$(prefix_of "conda-$newest")
	else
		obtain_debian_server
		PREFIXES=$(prefix_of debian)
	fi
}

obtain_bench() {
	install_packages "${compiler_packages[@]}" "${bench_packages[@]}"
	obtain_programs
	obtain_release
}

obtain_lint() {
	install_packages "${compiler_packages[@]}" "${lint_packages[@]}"
	obtain_release
}

case ${1:-} in
all | assert | bench | deb | lint | release)
	if [ -z "${PREFIXES:-}" ]; then
		open_cache
		"obtain_$1"
	fi
	export PREFIXES
	exec "${@:2}"
	;;
packages) open_cache && install_packages "${@:2}" ;;
tools) open_cache && add_tools "$(realpath "$2")" ;;
*) die "usage: $0 all|assert|bench|deb|lint|release COMMAND... | packages NAME... | tools PREFIX" ;;
esac
