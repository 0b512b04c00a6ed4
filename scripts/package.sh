#!/bin/bash
# package.sh dist|deb: write a PGXN archive, or Debian packages, into build/.
set -euo pipefail
umask 022
unset MAKEFLAGS MAKELEVEL MFLAGS

cd "$(dirname "$0")/.."
name=thermos-$(sed -n 's/^  "version": "\(.*\)",$/\1/p' META.json)
mkdir -p build

make_dist() {
	git diff --quiet HEAD || echo "warning: uncommitted changes are left out" >&2
	git archive --format=zip --prefix="$name/" --output="build/$name.zip" HEAD
	echo "build/$name.zip"
}

# One package for each version whose development files are installed.
make_deb() {
	local work=build/deb
	rm -rf $work
	mkdir -p "$work/$name"
	tar -c --exclude-vcs --exclude=./build --exclude='*.[od]' --exclude='*.so' . |
		tar -x -C "$work/$name" --no-same-owner
	(
		cd "$work/$name"
		export PG_SUPPORTED_VERSIONS=${PG_SUPPORTED_VERSIONS:-installed}
		pg_buildext updatecontrol
		dpkg-buildpackage --build=binary --no-sign
	) >$work/log 2>&1 || {
		tail -n 40 $work/log >&2
		echo "error: the package did not build; see $work/log" >&2
		exit 1
	}
	for package in "$work"/*.deb; do
		mv "$package" build
		echo "build/${package##*/}"
	done
	rm -rf $work
}

case ${1:-} in
dist | deb) "make_$1" ;;
*) echo "usage: $0 dist|deb" >&2 && exit 1 ;;
esac
