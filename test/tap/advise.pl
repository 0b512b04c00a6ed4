# thermos_advise ranks the tables that would gain, names only what is really in the way,
# and gives SQL that runs.  advise_estimates.pl holds its figures against real WAL.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $node = new_node('advise', conf => [q{shared_preload_libraries = 'pg_stat_statements'}]);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

# A session's statistics are otherwise reported some time after it ends.
sub work { my ($sql) = @_; return sql("$sql; SELECT pg_stat_force_next_flush()"); }

sub advice
{
	my ($table, $columns) = @_;

	return sql("SELECT $columns FROM thermos_advise() WHERE relation = '$table'::regclass");
}

sub forget_writes
{
	my ($table) = @_;

	return sql("SELECT pg_stat_reset_single_table_counters('$table'::regclass)");
}

# 100 rows, a primary key, btrees on a and b, and then more indexes.
sub make_table
{
	my ($table, @indexes) = @_;

	work(
		join q{;},
		"CREATE TABLE $table (id int PRIMARY KEY, a int, b int, c int, d int[], e text) WITH (fillfactor = 30)",
		"INSERT INTO $table SELECT g, g, g, g FROM generate_series(1, 100) g",
		map { "CREATE INDEX ON $table $_" } '(a)', '(b)', @indexes);
	return forget_writes($table);
}

is(sql('SELECT count(*) FROM thermos_advise()'), 0, 'an empty database gets no advice');

make_table('narrow');
make_table('broad', '(c)', '(lower(e))', '(id) WHERE b < 0');
make_table('hot');
make_table('searched', 'USING gin (d)');
work(   'UPDATE narrow SET a = -a; UPDATE broad SET b = -b; UPDATE hot SET c = -c;'
	  . 'UPDATE searched SET d = ARRAY[id]');

is( sql('SELECT relation, entries_avoidable FROM thermos_advise() ORDER BY 2 DESC'),
	"broad|400\nsearched|300\nnarrow|200",
	'without pg_stat_statements, each update is supposed to change one index');
is(advice('searched', 'obstacles'), '{}', 'and no index is blamed on a guess');

# Most of these updates find their page full, and none changes an index.
work(<<'SQL');
CREATE TABLE packed (id int PRIMARY KEY, a int, c int);
CREATE INDEX ON packed (a);
INSERT INTO packed SELECT generate_series(1, 500);
UPDATE packed SET c = 0 WHERE id > 490;
UPDATE packed SET c = 0 WHERE id <= 490
SQL
is( advice('packed', 'coalesce(sum(entries_avoidable), 0) > 0'),
	sql('SHOW server_version_num') < 160_000 ? 't' : 'f',
	'from 16 on, updates that only lacked room promise no WARM update');
sql('DROP TABLE packed');

sql('CREATE SCHEMA "Odd"; CREATE EXTENSION pg_stat_statements SCHEMA "Odd"');
is( sql('SELECT relation, entries_avoidable, sql IS NULL FROM thermos_advise()'),
	"broad|400|f\nnarrow|200|f\nsearched|0|t",
	'with it, the columns that are set decide, and a table that gains nothing gets no SQL');
is( advice('searched', 'obstacles[1]'),
	'gin index searched_d_idx blocks WARM for updates that change its entry (d)',
	'an index that did block is named');

make_table('queue', '(id) WHERE c < 0', '(id) WHERE c <= 50');
work('ANALYZE queue; UPDATE queue SET a = 0');
is(advice('queue', 'entries_avoidable'), 250, 'a partial index counts for the share of the rows that it holds');
sql('DROP TABLE queue');

make_table('login', '(c)');
work('CREATE UNIQUE INDEX ON login (lower(e)); UPDATE login SET a = 0; UPDATE login SET e = id');
is( advice('login', 'entries_avoidable, obstacles[1]'),
	'400|unique index login_lower_idx blocks WARM for updates that change its entry (e)',
	'a unique index blocks only the updates of its column');

# None of these unique indexes ever keeps an update from being WARM.
make_table('innocent');
work(<<'SQL');
UPDATE innocent SET e = id;
CREATE UNIQUE INDEX ON innocent (c);
CREATE UNIQUE INDEX ON innocent (e);
CREATE UNIQUE INDEX ON innocent (id) WHERE a > 1000;
SQL
forget_writes('innocent');
sql('SELECT "Odd".pg_stat_statements_reset(0, 0, queryid) FROM "Odd".pg_stat_statements'
	  . q{ WHERE query ~ '^UPDATE innocent'});
work(<<'SQL');
UPDATE innocent SET a = -a, c = c;
INSERT INTO innocent (id, c, b) SELECT id, c, -b FROM innocent
ON CONFLICT (c) DO UPDATE SET c = excluded.c, b = excluded.b
SQL
is(advice('innocent', 'entries_avoidable, obstacles'), '800|{}', 'unique indexes that never blocked are not blamed');
sql('DROP TABLE innocent');

make_table('unchanged', 'USING hash (c)');
work('UPDATE unchanged SET c = id; UPDATE unchanged SET c = 0 WHERE id <= 10');
unlike(advice('unchanged', 'obstacles'), qr/blocks/, 'nor is one whose column is mostly set to what it was');
sql('DROP TABLE unchanged');

make_table('covered', '(a) INCLUDE (c)');
work('UPDATE covered SET c = 0');
like(
	advice('covered', 'entries_avoidable, obstacles'),
	qr/^0\|.*covered_a_c_idx .* only its INCLUDE columns/,
	'a change to an included column alone gains nothing');

make_table('summarised', 'USING brin (c)');
work('UPDATE summarised SET a = 0, c = 0');
is( advice('summarised', 'entries_avoidable'),
	sql('SHOW server_version_num') < 160_000 ? 0 : 200,
	'BRIN blocks on 15 only');

sql('CREATE FUNCTION half(n int) RETURNS int IMMUTABLE RETURN n / 2');
make_table('computed', '(half(c))');
work('UPDATE computed SET c = 0');
like(
	advice('computed', 'entries_avoidable, obstacles'),
	qr/^0\|.*unvetted index computed_half_idx .*trust_index_functions/,
	q{a user's function blocks});
is( sql(q{SET thermos.trust_index_functions = on;}
		  . q{SELECT entries_avoidable FROM thermos_advise() WHERE relation = 'computed'::regclass}),
	300, 'unless it is trusted');

# Each of these indexes blocks the updates of one column, or all updates.  The advice
# must agree with what the writer then does, with the statements' help and without.
for my $case (
	[ '((blocked IS NULL))', 'a', 'whole-row index blocker blocks WARM for every update' ],
	[ '(c) WHERE blocked IS NULL', 'a', 'whole-row index blocker blocks WARM for every update' ],
	[   q{(c) WHERE e::jsonb @? '$.datetime()'}, 'a',
		'setting-dependent index blocker blocks WARM for every update'
	],
	[ '(c)', 'c', 'invalid index blocker blocks WARM for updates of (c)', 'indisvalid = false' ],
	[   '(c)', 'c',
		'invalid index blocker blocks WARM for updates of (c)', 'indisvalid = false, indisready = false'
	],
	[ '(c)', 'c', q{}, 'indisvalid = false, indisready = false, indislive = false' ],
	[ '(b) INCLUDE (a) WHERE a > 0', 'a', q{} ])
{
	my ($definition, $column, $obstacle, $flags) = @{$case};
	my $name = join q{, }, $definition, $flags // ();
	my $update = "UPDATE blocked SET $column = -$column" . ($column eq 'a' ? q{} : ', a = -a');

	sql('SELECT "Odd".pg_stat_statements_reset(0, 0, queryid) FROM "Odd".pg_stat_statements'
		  . q{ WHERE query ~ '^UPDATE blocked'});
	make_table('blocked');
	sql("CREATE INDEX blocker ON blocked $definition");
	sql("UPDATE pg_index SET $flags WHERE indexrelid = 'blocker'::regclass") if $flags;
	work($update);
	is( advice('blocked', q{entries_avoidable > 0, array_to_string(obstacles, ';')}),
		($obstacle ? 'f' : 't') . "|$obstacle", "advice on $name");
	is( sql(q{BEGIN; ALTER VIEW "Odd".pg_stat_statements RENAME TO hidden;}
			  . q{SELECT entries_avoidable > 0, array_to_string(obstacles, ';') FROM thermos_advise()}
			  . q{ WHERE relation = 'blocked'::regclass}),
		$obstacle =~ /every update/ ? "f|$obstacle" : 't|',
		'and without statements');

	sql(q{SELECT thermos_convert('blocked')});
	work($update);
	is(sql(q{SELECT warm_updates FROM pg_stat_thermos WHERE relname = 'blocked'}),
		$obstacle ? 0 : 100, 'and the writer agrees');
	sql('DROP TABLE blocked');
}

make_table('owned', '(length(e))');
work(<<'SQL');
ALTER TABLE owned ALTER e SET STORAGE external;
UPDATE owned SET e = repeat('x', 3000);
ANALYZE owned
SQL
forget_writes('owned');
work('UPDATE owned SET a = -a WHERE id > 0');
like(advice('owned', 'entries_avoidable, obstacles'), qr/^0\|.*computed from a large value/,
	'an index that is computed from a large value blocks');
sql('DROP TABLE owned');

make_table('held');
sql(q{SELECT thermos_convert('held')});
my $old = new_session($node);
$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
work('UPDATE held SET a = a + 1;' x 5);
$old->quit;
like(advice('held', 'reason, obstacles'), qr/already uses thermos.*old snapshots kept \d+ updates/,
	'a thermos table is advised from its own counts');

make_table('saved', '(c)');
work(q{CREATE UNIQUE INDEX ON saved (e); UPDATE saved SET a = 0, b = id, c = id, d = NULL, e = NULL});
is(advice('saved', 'entries_avoidable, obstacles'), '400|{}', 'writing back a whole row does not show what changes');

work(<<'SQL');
CREATE TABLE lone (k int) WITH (fillfactor = 30);
CREATE INDEX ON lone (k);
INSERT INTO lone SELECT generate_series(1, 5);
UPDATE lone SET k = -k
SQL
like(advice('lone', 'obstacles'), qr/\(k\) change every index/, 'updates of every index');

work(<<'SQL');
CREATE TABLE "Odd"."it's" (id int, k int, body text) PARTITION BY RANGE (id);
CREATE TABLE "Odd"."a leaf's" PARTITION OF "Odd"."it's" DEFAULT;
CREATE INDEX ON "Odd"."it's" (id);
CREATE INDEX ON "Odd"."it's" (k);
INSERT INTO "Odd"."it's" SELECT g, g, 'x' FROM generate_series(1, 50) g;
ANALYZE "Odd"."a leaf's";
UPDATE "Odd"."it's" SET k = 0 WHERE now() > now() - interval '1 day'
SQL
my $leaf = q{"Odd"."a leaf''s"};
like(
	advice($leaf, 'entries_avoidable, reason, obstacles'),
	qr/^50\|.*shows the statements\|\{\}$/,
	'a partition, written through its parent');

work(<<'SQL');
CREATE TABLE copied AS SELECT generate_series(1, 20000) AS id;
CREATE TABLE events (id int);
INSERT INTO events TABLE copied;
CREATE UNLOGGED TABLE scratch (id int);
INSERT INTO scratch SELECT generate_series(1, 40000);
CREATE MATERIALIZED VIEW report AS SELECT * FROM events WHERE id <= 10000
SQL
like(advice('events', 'reason'), qr/loaded a page at a time/, 'a table that is loaded');
like(advice('report', 'reason'), qr/loaded a page at a time/, 'a materialized view');
is(advice('copied', 'reason'), q{}, 'a conversion comes too late for CREATE TABLE AS');
like(advice('scratch', 'reason'), qr/no WAL to save/, 'an unlogged table');
like(
	sql(q{SELECT string_agg(relation::text, ' ') FROM thermos_advise()}),
	qr/^events report .*broad .*narrow .* scratch$/,
	'the WAL saved orders the tables, whatever saves it');
is( sql(<<'SQL'), 't|t', 'thermos_estimate has the same order, and parts that add up');
SELECT bool_and(wal_bytes_saved <= previous), bool_and(wal_bytes_saved <= wal_bytes AND abs(wal_bytes_saved
	- by_updates - by_sorting - by_large_values - by_loads - by_freezing) <= 3)
FROM (SELECT *, lag(wal_bytes_saved) OVER () AS previous FROM thermos_estimate()) e
SQL

# Each flush of all rows needs a second copy of each page.
for my $option (q{}, map { "WITH (fillfactor = $_)" } '90', '90.4', '9e1', q{' +90 '}, q{'0x5a'}, q{'0132'})
{
	work(<<"SQL");
CREATE TABLE flushed (id int PRIMARY KEY, k int, v int, body text) $option;
CREATE INDEX ON flushed (k);
CREATE INDEX ON flushed (v);
INSERT INTO flushed SELECT g, g, g, repeat('x', 500) FROM generate_series(1, 150) g;
SELECT pg_stat_force_next_flush();
ANALYZE flushed;
@{[ 'UPDATE flushed SET k = k + 1; VACUUM FULL flushed;' x 3 ]}
SELECT
SQL
	like(
		advice('flushed', 'obstacles, sql'),
		$option ? qr/^\{"fillfactor 90 leaves[^|]*\|(?!.*fillfactor)/ : qr/^\{\}\|SELECT [^;]*;$/,
		"no fillfactor is prescribed, and only the table's own is blamed: $option");
	sql('DROP TABLE flushed');
}

make_table('emptied');
work(<<'SQL');
UPDATE emptied SET a = 0;
ALTER TABLE emptied RESET (fillfactor);
UPDATE pg_class SET relpages = 1000000, reltuples = 1 WHERE relname = 'emptied'
SQL
is(advice('emptied', 'entries_avoidable'), 200, 'gigabytes for each row overflow nothing');
sql('DROP TABLE emptied');

for my $form (
	'INSERT INTO forms (id) SELECT id FROM forms ON CONFLICT (id) DO UPDATE SET a = 0',
	'MERGE INTO public.forms USING generate_series(1, 100) n ON id = n WHEN MATCHED THEN UPDATE SET b = 0',
	'WITH u AS (UPDATE forms f SET (a, d[1]) = (0, 7) RETURNING id) SELECT count(*) FROM u',
	'PREPARE p AS UPDATE ONLY forms SET a = $1; EXECUTE p(0)')
{
	sql('SELECT "Odd".pg_stat_statements_reset(0, 0, queryid) FROM "Odd".pg_stat_statements'
		  . q{ WHERE query ~ 'forms'});
	make_table('forms');
	work($form);
	is(sql(q{SELECT percent_seen FROM thermos_estimate() WHERE relation = 'forms'::regclass}), 100, $form);
	sql('DROP TABLE forms');
}

make_table('forms');
work(q{PREPARE q (int[]) AS UPDATE forms SET b = $1[1]; EXECUTE q('{0}')});
sql('SELECT "Odd".pg_stat_statements_reset(0, 0, queryid) FROM "Odd".pg_stat_statements'
	  . q{ WHERE query ~ 'ONLY forms'});
like(advice('forms', 'reason'), qr/a guess/, 'text that does not parse is passed over');

like(
	sql('CREATE ROLE visitor; SET ROLE visitor; SELECT reason FROM thermos_advise() LIMIT 1'),
	qr/a guess/, 'a role that cannot read the statements still gets advice');

sql('GRANT USAGE ON SCHEMA "Odd" TO visitor; GRANT pg_read_all_stats TO visitor');
my $advice_for_visitor =
  q{SET ROLE visitor; SELECT reason FROM thermos_advise() WHERE relation = 'narrow'::regclass};
like(sql($advice_for_visitor), qr/shows the statements/, 'and one that can gets the sharper kind');
for my $obstacle (
	'REVOKE SELECT ON "Odd".pg_stat_statements FROM PUBLIC',
	'REVOKE EXECUTE ON FUNCTION "Odd".pg_stat_statements FROM PUBLIC',
	'ALTER VIEW "Odd".pg_stat_statements RENAME TO statements')
{
	like(sql("BEGIN; $obstacle; $advice_for_visitor"), qr/a guess/, "advice is given after $obstacle");
}

# Only the statistics say that the rows are wide.
work(<<'SQL');
CREATE TABLE secret (body text);
DO $$ BEGIN INSERT INTO secret SELECT repeat('x', 1000) FROM generate_series(1, 5); END $$;
ANALYZE secret
SQL
my $estimate = q{SELECT wal_bytes FROM thermos_estimate() WHERE relation = 'secret'::regclass};
cmp_ok(sql("SET ROLE visitor; $estimate") * 2, '<', sql($estimate),
	q{a table's statistics do not serve a role that may not read it});
is(sql("GRANT SELECT ON secret TO visitor; SET ROLE visitor; $estimate"), sql($estimate), 'and serve one that may');
sql('DROP TABLE secret');

sql('ALTER EXTENSION thermos SET SCHEMA "Odd"');
sql(sql('SELECT sql FROM "Odd".thermos_advise()'));
is( sql(q{SELECT string_agg(relname, ',' ORDER BY relname) FROM "Odd".pg_stat_thermos}
		  . q{ WHERE relname <> 'summarised'}),
	"a leaf's,broad,events,forms,held,login,narrow,report,saved,scratch",
	'the SQL converts the tables that gain');
is(sql('SELECT count(sql) FROM "Odd".thermos_advise()'), 0, 'and leaves nothing to run');

# Each value has 20 chunks.
for my $table (qw(documents edited appended purged))
{
	work(<<"SQL");
CREATE TABLE $table (n int, synced int, site int, body text) WITH (fillfactor = 30);
ALTER TABLE $table ALTER body SET STORAGE external;
INSERT INTO $table SELECT g, 0, 0, repeat('x', 39000) FROM generate_series(1, 8) g
SQL
}
work(<<"SQL");
\\set body @{[ 'x' x 39_000 ]}
UPDATE documents SET synced = 1, site = 0, body = :'body';
UPDATE edited SET body = :'body';
UPDATE appended SET synced = 1, site = 0, body = body || 'x';
UPDATE purged SET synced = 1, site = 0, body = :'body' WHERE n = 1;
DELETE FROM purged
SQL
is( sql(q{SELECT relation, round(by_large_values / 42000.0) FROM "Odd".thermos_estimate() WHERE by_large_values > 0}),
	"documents|8\npurged|1", 'large values count where a whole row is written back');

$node->append_conf('postgresql.conf', 'wal_level = logical');
$node->restart;
like(
	sql(q{SELECT obstacles, by_large_values FROM "Odd".thermos_advise() JOIN "Odd".thermos_estimate() USING (relation)}
		  . q{ WHERE relation = 'documents'::regclass}),
	qr/wal_level = logical.*\|0$/, 'logical decoding takes that gain away');

$node->adjust_conf('postgresql.conf', 'shared_preload_libraries', q{''});
$node->restart;
like(sql(q{SELECT reason FROM "Odd".thermos_advise() WHERE relation = 'searched'::regclass}),
	qr/a guess/, 'pg_stat_statements may be installed without being loaded');

done_testing();
