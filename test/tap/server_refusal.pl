# On a server that is too old, or is not laid out as its headers say, thermos refuses queries
# on its tables, and stops nothing else.  No such server is at hand, so a small library makes
# the running one report other settings, or the probes are compiled against altered headers.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use TestLibrary qw(build_library source_directory);
use ThermosTest qw(:all);

my $node = new_node('main', checksums => 0);
my $major = $node->pg_version->major;
my $refusal = qr/ERROR:  0A000: thermos tables cannot be used on this server/;

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

sub errors_of
{
	my ($sql) = @_;

	return ($node->psql('postgres', "\\set VERBOSITY verbose\n$sql", on_error_stop => 0))[2];
}

# Gives the setting that pretend.name names the value pretend.value.  On 15 the function takes no argument.
my $pretend = build_library(<<'C', prelude => qq{#include "utils/guc.h"\n#include "utils/guc_tables.h"});
struct config_generic **setting = ((struct config_generic **(*)(int *)) get_guc_variables)(&(int){0});

while (strcmp((*setting)->name, GetConfigOption("pretend.name", false, false)) != 0)
	setting++;
*((struct config_int *) *setting)->variable = atoi(GetConfigOption("pretend.value", false, false))
C

sub errors_with
{
	my ($name, $value, $sql) = @_;

	return errors_of("SET pretend.name = $name; SET pretend.value = $value; LOAD '$pretend'; $sql");
}

sub preload_with
{
	my ($name, $value) = @_;

	return $node->append_conf('postgresql.conf',
		"shared_preload_libraries = '$pretend, thermos'\npretend.name = $name\npretend.value = $value");
}

# Each table has stale entries for a = 1 to 10.
for my $table (qw(t altered reverted dropped))
{
	sql(<<"SQL");
CREATE TABLE $table (id int PRIMARY KEY, a int, b int) USING thermos WITH (fillfactor = 30, autovacuum_enabled = off);
CREATE INDEX ON $table (a);
CREATE INDEX ON $table (b);
INSERT INTO $table SELECT g, g, g FROM generate_series(1, 10) g;
UPDATE $table SET a = a + 100;
SQL
}
is(sql('SELECT sum(warm_updates) FROM pg_stat_thermos'), 40, 'the tables have had WARM updates');
sql('CREATE TABLE bare (id int) USING thermos; CREATE TABLE plain USING heap AS SELECT 1 AS id');

my $oldest_minor = { 15 => 13, 16 => 9, 17 => 5, 18 => 0 }->{$major};
my $oldest = $major * 10_000 + $oldest_minor;

is(errors_with('server_version_num', $oldest, 'TABLE t'), q{}, "$major.$oldest_minor is accepted");
like(
	errors_with('server_version_num', $oldest - 1, 'TABLE t'),
	qr/$refusal\n.*\nHINT:  Update the server to $major\.$oldest_minor /,
	'the release before it is refused') if $oldest_minor > 0;

# One session for all, in which each statement's errors follow its number.
my @refused = (
	'TABLE t',
	'COPY t TO STDOUT',
	'BEGIN; LOCK t; TABLE t; ROLLBACK',
	'SET enable_seqscan = off; SET enable_bitmapscan = off; SELECT a FROM t WHERE a = 1',
	'SET enable_indexscan = off; RESET enable_bitmapscan; SELECT * FROM t WHERE a = 1; RESET ALL',
	q{SELECT * FROM t WHERE ctid = '(0,1)'},
	'INSERT INTO bare VALUES (1)',
	q{COPY bare FROM PROGRAM 'echo 1'},
	'UPDATE t SET a = 0',
	'DELETE FROM t',
	'TRUNCATE bare',
	'REINDEX TABLE t',
	'VACUUM FULL t',
	'CREATE TABLE another (id int) USING thermos',
	q{SELECT thermos_convert('plain')},
	q{SELECT thermos_check('t')},
	q{SELECT thermos_bloat('t')});
my (undef, @errors) =
  split /^next\n/m, errors_with('block_size', 4096, join q{}, map { "\n\\warn next\n$_;" } @refused);
like($errors[$_], qr/$refusal\nDETAIL:  The server's block size is not/, "refused: $refused[$_]")
  for 0 .. $#refused;

my $vacuumed = errors_with('block_size', 4096, 'VACUUM (ANALYZE) t, plain');
like($vacuumed, qr/WARNING:  0A000: skipping vacuum of "t"/, 'vacuum skips a thermos table');
is(sql(q{SELECT relname, relallvisible FROM pg_class WHERE relname IN ('t', 'plain') ORDER BY 1}),
	"plain|1\nt|0", 'and goes on to the next');

is(errors_with('block_size', 4096, 'ALTER TABLE altered SET ACCESS METHOD heap; TABLE altered'),
	q{}, 'ALTER TABLE leads back to heap');
is(sql('SELECT sum(a) FROM t'), 1055, 'the refused statements changed nothing');

# In one session, heap's fetch descriptor is larger.  The table of callbacks is read-only at first.
my $larger_fetch = build_library(<<'INIT', prelude => <<'PRELUDE');
void **callback = (void **) &GetHeapamTableAmRoutine()->index_fetch_begin;

mprotect((void *) TYPEALIGN_DOWN(getpagesize(), callback), getpagesize(), PROT_READ | PROT_WRITE);
*callback = begin
INIT
#include <sys/mman.h>
#include <unistd.h>
#include "access/heapam.h"
static IndexFetchTableData *begin(Relation table)
{
	IndexFetchHeapData *fetch = palloc0(sizeof(IndexFetchHeapData) + sizeof(void *));

	fetch->xs_base.rel = table;
	return &fetch->xs_base;
}
PRELUDE
like(
	errors_of("LOAD '$larger_fetch'; TABLE t"),
	qr/$refusal\nDETAIL:  The server's IndexFetchHeapData is not/,
	'a server with another structure is refused');

# Headers in which a structure has one more field than the server's, after the regex.
my @changes = (
	[ 'BTScanOpaqueData', 'access/nbtree.h', qr/\{/ ],
	[ 'RelationData', 'utils/rel.h', qr/rd_indexlist;/ ],
	[ 'IndexFetchHeapData', 'access/heapam.h', qr/xs_cbuf;/ ],
	[ 'HeapScanDescData', 'access/heapam.h', qr/rs_base;/ ],
	[ 'IndexScanDescData', 'access/relscan.h', qr/numberOfKeys;/ ],
	[ 'EState', 'nodes/execnodes.h', qr/es_processed;/ ],
	[ 'PlanState', 'nodes/execnodes.h', qr/\*plan;/ ],
	[ 'ScanState', 'nodes/execnodes.h', qr/ss_currentScanDesc;/ ],
	[ 'BitmapIndexScanState', 'nodes/execnodes.h', qr/biss_RuntimeContext;/ ],
	[ 'ResultRelInfo', 'nodes/execnodes.h', qr/ri_RelationDesc;/ ],
	[ 'ModifyTableState', 'nodes/execnodes.h', qr/\*resultRelInfo;/ ],
	[ 'CopyFromStateData', 'commands/copyfrom_internal.h', qr/\{/ ]);
my $checks = join "\n", map { '#include "' . source_directory() . "/compat/$_.c\"" } qw(layout server);

sub errors_against
{
	my ($change, $prelude) = @_;
	my ($struct, $header, $after) = @{$change};
	my $place = qr/^(?:typedef[ ])?struct[ ]$struct\s*(?=\{)(?:(?!^\}).)*?$after\K/xms;
	my $library = build_library(
		'compat_require_fit()',
		prelude => $prelude . $checks,
		alter => [ $header, $place, 'void *added;' ]);

	return errors_of("LOAD '$library'");
}

like(
	errors_against($_, qq{#undef PG_VERSION_STR\n#define PG_VERSION_STR "another release"\n}),
	qr/$refusal\nDETAIL:  The server's $_->[0] is not/,
	"a field more in $_->[0] is refused") for $ENV{THERMOS_FULL} ? @changes : $changes[0];
is(errors_against($changes[0], q{}), q{}, 'no probe can refuse the very release that a build is for');

# A crash leaves records of thermos's own to replay.
$node->append_conf('postgresql.conf', q{shared_preload_libraries = 'thermos'});
$node->restart;
sql(<<'SQL');
SET thermos.settle = off;
INSERT INTO bare SELECT generate_series(1, 1000);
CHECKPOINT;
SET thermos.compact_freeze = on;
VACUUM bare;
INSERT INTO plain VALUES (2);
SQL
$node->stop('immediate');

preload_with('block_size', 4096);
ok(!$node->start(fail_ok => 1) && $node->log_contains(qr/thermos was built for another block size/),
	'a build for another block size does not change pages in recovery');

# No release of 18 is too old.  There the server first recovers, and then has another block size.
preload_with('server_version_num', $oldest_minor > 0 ? $oldest - 1 : $oldest);
$node->start;
if ($oldest_minor == 0)
{
	preload_with('block_size', 4096);
	$node->restart;
}
is(sql('SELECT sum(id) FROM plain'), 3, 'a refused server that preloads the library recovers, and serves heap');
like(errors_of('TABLE t'), $refusal, 'but not thermos');

sql(q{SELECT thermos_revert('reverted')});
is( sql("SET enable_seqscan = off; SELECT count(*), sum(a) FROM $_ WHERE a > 0; SELECT * FROM thermos_advise() LIMIT 0"),
	'10|1055', "the $_ table has its rows, and no stale entry") for qw(altered reverted);

sql('DROP TABLE dropped; DROP EXTENSION thermos CASCADE');
is(sql(q{SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_stat_user_tables}),
	'altered plain reverted', 'tables and the extension can be dropped');

done_testing();
