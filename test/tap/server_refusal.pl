# The library refuses a server that is too old, or whose structures are not those of
# its headers.  No such server is at hand, so a small library changes the running one,
# or the checks are compiled against altered headers.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(dirname);
use File::Path qw(make_path);
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

my $source = dirname(__FILE__) . '/../../src';
my ($headers) = run_command([ 'pg_config', '--includedir-server' ]);
my $node = new_node('main');
my $major = $node->pg_version->major;

# Builds a library whose _PG_init() is the given C, and returns its path.
#
#   alter => [header, regex, text]   appends the text to the regex's first match
#   prelude => C                     comes before _PG_init()
sub build_library
{
	my ($init, %options) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir;

	if ($options{alter})
	{
		my ($header, $where, $text) = @{ $options{alter} };
		my $altered = slurp_file("$headers/$header");

		$altered =~ s/$where\K/\n$text\n/ or die "$header has no $where";
		make_path(dirname("$directory/$header"));
		append_to_file("$directory/$header", $altered);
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

sub errors_of
{
	my ($sql) = @_;

	return ($node->psql('postgres', "\\set VERBOSITY verbose\n$sql", on_error_stop => 0))[2];
}

# Makes the server report pretend.version.  On 15 the function takes no argument.
my $old_server = build_library(<<'C', prelude => qq{#include "utils/guc.h"\n#include "utils/guc_tables.h"});
struct config_generic **setting = ((struct config_generic **(*)(int *)) get_guc_variables)(&(int){0});

while (strcmp((*setting)->name, "server_version_num") != 0)
	setting++;
*((struct config_int *) *setting)->variable = atoi(GetConfigOption("pretend.version", false, false))
C
my $oldest_safe = { 15 => 13, 16 => 9, 17 => 5, 18 => 0 }->{$major};

sub errors_on_minor
{
	my ($minor) = @_;

	return errors_of('SET pretend.version = ' . ($major * 10_000 + $minor) . "; LOAD '$old_server'; LOAD 'thermos'");
}

is(errors_on_minor($oldest_safe), q{}, "$major.$oldest_safe is accepted");
like(
	errors_on_minor($oldest_safe - 1),
	qr/0A000: thermos is not safe on PostgreSQL $major\.\d+\n.*\nHINT:  Update the server to $major\.$oldest_safe /,
	'the release before it is refused') if $oldest_safe > 0;

# A new field in a structure, after the regex if one is given.
sub new_field
{
	my ($struct, $header, $after) = @_;

	$after //= qr/\{/;
	return [ $struct, $header, qr/^typedef struct $struct\n.*?$after/ms, 'void *added;' ];
}

my @changes = (
	new_field('BTScanOpaqueData', 'access/nbtree.h'),
	new_field('RelationData', 'utils/rel.h', qr/rd_indexlist;/),
	new_field('TableAmRoutine', 'access/tableam.h', qr/\(\*relation_vacuum\).*?;/s),
	new_field('IndexAmRoutine', 'access/amapi.h'),
	new_field('IndexFetchHeapData', 'access/heapam.h', qr/xs_cbuf;/),
	new_field('HeapScanDescData', 'access/heapam.h', qr/rs_base;/),
	new_field('IndexScanDescData', 'access/relscan.h', qr/numberOfKeys;/),
	new_field('BTVacState', 'access/nbtree.h'),
	new_field('PlanState', 'nodes/execnodes.h', qr/\*plan;/),
	new_field('ResultRelInfo', 'nodes/execnodes.h', qr/ri_RelationDesc;/),
	new_field('CopyFromStateData', 'commands/copyfrom_internal.h'),
	[ 'block size', 'postgres.h', qr/^#include "c.h"/m, "#undef BLCKSZ\n#define BLCKSZ 4096" ]);

my $checks = qq{#include "compat/layout.c"\n#include "compat/server.c"};

for my $change ($ENV{THERMOS_FULL} ? @changes : $changes[0])
{
	my ($subject, @alteration) = @{$change};
	my $library = build_library('compat_check_server()', prelude => $checks, alter => \@alteration);

	like(
		errors_of("LOAD '$library'"),
		qr/0A000: this build of thermos does not fit this server\nDETAIL:  The server's $subject is not/,
		"another $subject is refused");
}

my $other_wal = build_library(
	'RmgrTable[RM_BTREE_ID].rm_identify = RmgrTable[RM_HASH_ID].rm_identify',
	prelude => '#include "access/xlog_internal.h"');

$node->safe_psql('postgres', 'CREATE TABLE t USING thermos AS SELECT 1');
my @refusals = errors_of("LOAD '$other_wal'; TABLE t; DELETE FROM t") =~ /The server's WAL format is not/g;
is(scalar @refusals, 2, 'each use of a table is refused');
is($node->safe_psql('postgres', 'TABLE t'), 1, 'and changes nothing');

$node->stop;
$node->append_conf('postgresql.conf', "shared_preload_libraries = '$other_wal, thermos'");
ok(!$node->start(fail_ok => 1), 'a server that preloads the library does not start');
ok($node->log_contains(qr/FATAL:  this build of thermos does not fit/), 'and says why');

done_testing();
