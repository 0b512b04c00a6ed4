# Small libraries that a test compiles and loads, to change a server from inside.
package TestLibrary;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use File::Basename qw(dirname);
use File::Path qw(make_path);
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(build_library source_directory);

sub source_directory
{
	return dirname(__FILE__) . '/../../src';
}

# Builds a library whose _PG_init() is the given C, and returns its path.
#
#   alter => [header, regex, text]   puts the text in place of the regex's first match
#   prelude => C                     comes before _PG_init()
sub build_library
{
	my ($init, %options) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir;
	my $source = source_directory();
	my ($headers) = run_command([ 'pg_config', '--includedir-server' ]);

	if ($options{alter})
	{
		my ($header, $where, $text) = @{ $options{alter} };
		my $altered = slurp_file("$headers/$header");

		$altered =~ s/$where/\n$text\n/ or croak "$header has no $where";
		make_path(dirname("$directory/$header"));
		append_to_file("$directory/$header", $altered);

		# The headers that this one includes are looked for beside it first.
		append_to_file("$directory/postgres.h", slurp_file("$headers/postgres.h")) if $header ne 'postgres.h';
	}
	append_to_file("$directory/library.c", <<"C");
#include "postgres.h"
#include "fmgr.h"
$options{prelude}
PG_MODULE_MAGIC;
PGDLLEXPORT void _PG_init(void) { $init; }
C
	system_or_bail(
		qw(cc -w -shared -fPIC -D_GNU_SOURCE), "-I$directory", "-I$headers", "-I$source",
		'-idirafter', "$source/compat/fallback", '-o', "$directory/library.so", "$directory/library.c");
	return "$directory/library.so";
}

1;
