# shellcheck shell=bash
# Debian's packages: installed when that is harmless, and otherwise unpacked
# into the cache, where they can neither create a cluster nor restart one.

: "${cache:?}" "${supported_majors:?}"

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

is_installed() {
	[ "$(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | head -n 1)" = installed ]
}

# One unreachable repository is no reason to stop.
update_system_lists() {
	[ -z "${system_lists_updated:-}" ] || return 0
	as_root apt-get -qq update >"$cache/log/apt-update.log" 2>&1 || true
	system_lists_updated=1
}

# install_packages NAME[=VERSION]...: install those that are missing, saying so first.
install_packages() {
	local name missing=()
	command -v apt-get >/dev/null ||
		die "automatic set-up needs apt; see PREFIXES in docs/contributing.md"
	for name; do
		is_installed "${name%=*}" || missing+=("$name")
	done
	[ ${#missing[@]} -gt 0 ] || return 0

	say "Installing with apt: ${missing[*]}"
	update_system_lists
	local install=(apt-get install -y --no-install-recommends --no-remove "${missing[@]}")
	if "${install[@]}" --simulate 2>/dev/null | grep -E '^Inst postgresql-([0-9]+|common) \['; then
		die "that would upgrade this machine's PostgreSQL; upgrade it yourself first"
	fi
	logged apt-install as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 "${install[@]}"
}

# private_apt PROGRAM ARG...: apt-get or apt-cache, on lists of our own.
private_apt() {
	"$1" -o "Dir::Etc::SourceList=/dev/null" -o "Dir::Etc::SourceParts=$cache/apt/sources" \
		-o "Dir::State::Lists=$cache/apt/lists" -o "Dir::Cache=$cache/apt/cache" \
		-o Acquire::Languages=none -o Acquire::Retries=3 "${@:2}"
}

# Our lists are the system's Debian repositories, with source packages added.
update_private_lists() {
	local file
	[ -z "${private_lists_updated:-}" ] || return 0
	rm -rf "$cache/apt/sources"
	mkdir -p "$cache"/apt/{sources,lists/partial,cache/archives/partial}
	for file in /etc/apt/sources.list /etc/apt/sources.list.d/*; do
		grep -qsiE 'debian|ubuntu' "$file" || continue
		case $file in
		*.sources) sed 's/^Types:.*/Types: deb deb-src/' "$file" ;;
		*.list) sed -n '/^deb /{p;s/^deb /deb-src /p}' "$file" ;;
		*) continue ;;
		esac >"$cache/apt/sources/${file##*/}"
	done
	private_apt apt-get update >"$cache/log/apt-lists.log" 2>&1 || true
	private_lists_updated=1
}

# versions_of show|showsrc NAME: newest first.
versions_of() {
	private_apt apt-cache "$1" "$2" 2>/dev/null | sed -n 's/^Version: //p' | sort -urV
}

# The supported version of PostgreSQL that this release of Debian has.
distribution_major() {
	local major
	for major in "${supported_majors[@]}"; do
		if [ -n "$(versions_of showsrc "postgresql-$major")" ]; then
			echo "$major"
			return
		fi
	done
	die "apt has none of PostgreSQL ${supported_majors[*]}; see $cache/log/apt-lists.log"
}

# Newer headers than the installed client would bring a newer server with them.
install_server_headers() {
	local major name version
	for major in "${supported_majors[@]}"; do
		! is_installed "postgresql-server-dev-$major" || return 0
	done
	update_private_lists
	major=$(distribution_major)
	name=postgresql-server-dev-$major
	if is_installed "postgresql-client-$major"; then
		version=$(dpkg-query -W -f '${Version}' "postgresql-client-$major")
		! grep -qxF "$version" <<<"$(versions_of show "$name")" || name+="=$version"
	fi
	install_packages "$name"
}

# download source|binary DIRECTORY NAME...: one version of all the names, into
# an emptied directory.  A mirror may list a version that it does not hold.
download() {
	local kind=$1 directory=$2 version show=show get=(download)
	shift 2
	[ "$kind" = binary ] || show=showsrc get=(source --download-only)
	for version in $(versions_of $show "$1"); do
		rm -rf "$directory"
		mkdir -p "$directory"
		(cd "$directory" && private_apt apt-get "${get[@]}" "${@/%/=$version}") \
			>>"$cache/log/download.log" 2>&1 && return
	done
	die "could not download $*; see $cache/log/download.log"
}

# dependencies_of PATTERN NAME...: the first choice of each that matches.
dependencies_of() {
	private_apt apt-cache show --no-all-versions "${@:2}" | sed -n 's/^Depends: //p' |
		tr ',' '\n' | sed -E 's/^ *([^ :]+).*/\1/' | grep -E "$1" | sort -u
}

# unpack_packages DIRECTORY NAME...: no maintainer script runs.
unpack_packages() {
	local file
	download binary "$cache/download/$2" "${@:2}"
	mkdir -p "$1"
	for file in "$cache/download/$2"/*.deb; do
		dpkg-deb --extract "$file" "$1"
	done
}
