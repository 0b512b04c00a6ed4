# shellcheck shell=bash
# The real programs that the benchmark starts.  It skips a workload whose
# program is missing, so a failure here is only a notice.

: "${cache:?}" "${here:?}"

# optionally DESCRIPTION COMMAND...
optionally() {
	"${@:2}" &
	wait $! || say "$1 could not be installed, and will be skipped"
}

# Into the cache, at the versions in the lock file.  No package's script runs.
install_pg_boss() {
	local source=$here/../bench/pg-boss
	! cmp -s "$source/package-lock.json" "$THERMOS_PG_BOSS/installed.json" || return 0
	command -v npm >/dev/null || die "pg-boss needs Node.js 20 or later, with npm"
	say "Installing pg-boss with npm"
	mkdir -p "$THERMOS_PG_BOSS"
	cp "$source"/package{,-lock}.json "$THERMOS_PG_BOSS"
	logged npm npm ci --prefix "$THERMOS_PG_BOSS" --engine-strict --ignore-scripts --no-audit --no-fund
	cp "$source/package-lock.json" "$THERMOS_PG_BOSS/installed.json"
}

obtain_programs() {
	export THERMOS_PG_BOSS=$cache/pg-boss
	optionally valgrind install_packages valgrind
	optionally sysbench install_packages sysbench
	# The core packages hold only programs: they make no database and no service.
	optionally MariaDB install_packages mariadb-server-core mariadb-client-core
	optionally pg-boss install_pg_boss
}
