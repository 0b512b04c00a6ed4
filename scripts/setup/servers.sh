# shellcheck shell=bash
# Private installations of PostgreSQL.  Each is complete once $cache/ready/NAME
# exists, and that file holds its prefix.

: "${cache:?}"

is_ready() {
	[ -s "$cache/ready/$1" ]
}

mark_ready() {
	echo "$2" >"$cache/ready/$1"
}

prefix_of() {
	cat "$cache/ready/$1"
}

compile_with_assertions() {
	cd "$cache/postgresql-build" &&
		../postgresql-source/configure --prefix="$cache/assert" --enable-cassert \
			--enable-debug --enable-tap-tests --with-icu --without-readline CFLAGS='-O1 -g1' &&
		make -s -j"$(nproc)" world-bin &&
		make -s install-world-bin &&
		make -s -C src/test/isolation install
}

# The source and build trees stay: PostgreSQL's own suites are run from them.
obtain_assertion_server() {
	local major
	! is_ready assert || return 0
	update_private_lists
	major=$(distribution_major)
	say "Building PostgreSQL $major with assertions from Debian's source (once; about five minutes)"
	download source "$cache/download/source" "postgresql-$major"
	rm -rf "$cache"/{assert,postgresql-source,postgresql-build,ready/tools}
	mkdir "$cache"/postgresql-{source,build}
	tar -xf "$cache"/download/source/*.orig.tar.bz2 -C "$cache/postgresql-source" \
		--strip-components=1 --no-same-owner
	(logged postgresql-build compile_with_assertions)
	mark_ready assert "$cache/assert"
}

# Debian's own binaries, which find their files wherever they are unpacked.
obtain_debian_server() {
	local major libraries
	! is_ready debian || return 0
	update_private_lists
	major=$(distribution_major)
	local packages=("postgresql-$major" "postgresql-client-$major" "postgresql-server-dev-$major")
	mapfile -t libraries < <(dependencies_of '^(lib|zlib|tzdata)' "${packages[@]:0:2}" | grep -v llvm)
	install_packages "${libraries[@]}"
	say "Unpacking Debian's PostgreSQL $major into $cache/debian"
	rm -rf "$cache/debian"
	unpack_packages "$cache/debian" "${packages[@]}" libpq-dev libpq5
	mark_ready debian "$cache/debian/usr/lib/postgresql/$major"
}

# obtain_conda_server MAJOR: the caller looks at is_ready for the outcome.
obtain_conda_server() {
	! is_ready "conda-$1" && command -v micromamba >/dev/null || return 0
	say "Fetching PostgreSQL $1 and pgvector from conda-forge into $cache/conda-$1"
	rm -rf "$cache/conda-$1"
	if micromamba create -q -y -p "$cache/conda-$1" --override-channels -c conda-forge \
		"postgresql=$1" pgvector >"$cache/log/conda-$1.log" 2>&1; then
		mark_ready "conda-$1" "$cache/conda-$1"
	else
		say "PostgreSQL $1 is not to be had; see $cache/log/conda-$1.log"
	fi
}
