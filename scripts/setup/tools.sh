# shellcheck shell=bash
# The programs and extensions that test/tap/tool_*.pl try with thermos.

# add_tools PREFIX: put them into a private installation of Debian's version.
add_tools() {
	local pg_config=$1/bin/pg_config tools=$1/tools major name needed
	major=$("$pg_config" --version | sed -E 's/[^0-9]*([0-9]+).*/\1/')
	local packages=(pgbackrest patroni prometheus-postgres-exporter
		"postgresql-$major"-{partman,repack,wal2json})

	update_private_lists
	mapfile -t needed < <(dependencies_of '^(lib|zlib|python3)' "${packages[@]}")
	install_packages python3-pysyncobj python3-psycopg2 "${needed[@]}"
	say "Unpacking into $1: ${packages[*]}"
	rm -rf "$tools"
	for name in "${packages[@]}"; do
		unpack_packages "$tools" "$name"
	done

	cp "$tools/usr/lib/postgresql/$major"/lib/*.so "$("$pg_config" --pkglibdir)"
	cp -L "$tools/usr/share/postgresql/$major"/extension/* "$("$pg_config" --sharedir)/extension"
	cp "$tools/usr/lib/postgresql/$major/bin/pg_repack" \
		"$tools"/usr/bin/{pgbackrest,prometheus-postgres-exporter} "$1/bin"
	for name in "$tools"/usr/bin/patroni*; do
		printf '#!/bin/sh\nPYTHONPATH="%s" exec "%s" "$@"\n' \
			"$tools/usr/lib/python3/dist-packages" "$name" >"$1/bin/${name##*/}"
		chmod +x "$1/bin/${name##*/}"
	done
}
