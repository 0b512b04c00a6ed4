# thermos_advise ranks the tables that would gain, names what is in the way, and
# gives SQL that runs.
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

# 100 rows, a primary key, btrees on a and b, and then more indexes.
sub make_table
{
	my ($table, @indexes) = @_;

	return work(
		join q{;},
		"CREATE TABLE $table (id int PRIMARY KEY, a int, b int, c int, d int[], e text) WITH (fillfactor = 30)",
		"INSERT INTO $table SELECT g, g, g, g FROM generate_series(1, 100) g",
		map { "CREATE INDEX ON $table $_" } '(a)', '(b)', @indexes);
}

is(sql('SELECT count(*) FROM thermos_advise()'), 0, 'an empty database gets no advice');

make_table('narrow');
make_table('broad', '(c)', '(lower(e))', '(id) WHERE b < 0');
make_table('hot');
make_table('searched', 'USING gin (d)');
work(   'UPDATE narrow SET a = -a; UPDATE broad SET b = -b; UPDATE hot SET c = -c;'
	  . 'UPDATE searched SET d = ARRAY[id]');

is( sql('SELECT relation, entries_avoidable FROM thermos_advise()'),
	"broad|400\nsearched|300\nnarrow|200",
	'without pg_stat_statements, each update is supposed to change one index');
is( advice('searched', 'obstacles[1]'),
	'gin index searched_d_idx blocks WARM for updates that change its entry (d)',
	'and indexes that might block are named');

# Most of these updates find their page full, and none changes an index.
work(<<'SQL');
CREATE TABLE packed (id int PRIMARY KEY, a int, c int);
CREATE INDEX ON packed (a);
INSERT INTO packed SELECT generate_series(1, 500);
UPDATE packed SET c = 0 WHERE id > 490;
UPDATE packed SET c = 0 WHERE id <= 490
SQL
is( advice('packed', 'entries_avoidable > 0'),
	sql('SHOW server_version_num') < 160_000 ? 't' : 'f',
	'from 16 on, updates that only lacked room promise no gain');
sql('DROP TABLE packed');

sql('CREATE SCHEMA "Odd"; CREATE EXTENSION pg_stat_statements SCHEMA "Odd"');
is( sql('SELECT relation, entries_avoidable, sql IS NULL FROM thermos_advise()'),
	"broad|400|f\nnarrow|200|f\nsearched|0|t",
	'with it, the columns that are set decide, those of predicates included');

make_table('queue', '(id) WHERE c < 0', '(id) WHERE c <= 50');
work('ANALYZE queue; UPDATE queue SET a = 0');
like(
	advice('queue', 'entries_avoidable, reason'),
	qr/^250\|.* up to 5 indexes/,
	'a partial index counts for the share of the rows that it holds');
sql('DROP TABLE queue');

make_table('login', '(c)');
work('CREATE UNIQUE INDEX ON login (lower(e)); UPDATE login SET a = 0; UPDATE login SET e = id');
is( advice('login', 'entries_avoidable, obstacles[1]'),
	'400|unique index login_lower_idx blocks WARM for updates that change its entry (e)',
	'a unique index blocks only the updates of its column');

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
		($obstacle =~ /every update/ ? 'f' : 't') . "|$obstacle",
		'and without statements');

	sql(q{SELECT thermos_convert('blocked')});
	work($update);
	is(sql(q{SELECT warm_updates FROM pg_stat_thermos WHERE relname = 'blocked'}),
		$obstacle ? 0 : 100, 'and the writer agrees');
	sql('DROP TABLE blocked');
}

make_table('held');
sql(q{SELECT thermos_convert('held')});
my $old = new_session($node);
$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
work('UPDATE held SET a = a + 1;' x 5);
$old->quit;
like(advice('held', 'reason, obstacles'), qr/already uses thermos.*old snapshots kept \d+ updates/,
	'a thermos table is advised from its own counts');

make_table('saved', '(c)');
work(q{UPDATE saved SET a = 0, b = b, c = c, d = d, e = e});
like(advice('saved', 'reason'), qr/supposing/, 'writing back a whole row shows nothing');

work(<<'SQL');
CREATE TABLE lone (k int) WITH (fillfactor = 30);
CREATE INDEX ON lone (k);
INSERT INTO lone SELECT generate_series(1, 2000);
UPDATE lone SET k = -k
SQL
like(advice('lone', 'obstacles'), qr/2000 rows at a time.*change every index/,
	'batches, and updates of every index');

work(<<'SQL');
CREATE TABLE "Odd"."it's" (id int, k int, body text) PARTITION BY RANGE (id);
CREATE TABLE "Odd"."a leaf's" PARTITION OF "Odd"."it's" DEFAULT;
CREATE INDEX ON "Odd"."it's" (id);
CREATE INDEX ON "Odd"."it's" (k);
INSERT INTO "Odd"."it's" SELECT g, g, repeat('x', 1000) FROM generate_series(1, 50) g;
ANALYZE "Odd"."a leaf's";
UPDATE "Odd"."it's" SET k = 0 WHERE now() > now() - interval '1 day'
SQL
my $leaf = q{"Odd"."a leaf''s"};
like(
	advice($leaf, 'entries_avoidable, reason, obstacles, sql'),
	qr/^50\|.*shows which.*fillfactor 100 .* 1040-byte row.*fillfactor = 70/,
	'a partition with wide rows, updated through its parent');

work(<<'SQL');
CREATE TABLE events AS SELECT generate_series(1, 20000) AS id;
CREATE MATERIALIZED VIEW report AS SELECT * FROM events
SQL
like(advice('events', 'reason'), qr/written once/, 'a table that only grows');
like(advice('report', 'reason'), qr/refreshes wrote 20000 rows/, 'a materialized view');

for my $seventy ('70.0', '70.4', '7e1', q{' +70 '}, q{'0x46'}, q{'0106'})
{
	work(<<"SQL");
CREATE TABLE spelled (id int PRIMARY KEY, k int, body text) WITH (fillfactor = $seventy);
CREATE INDEX ON spelled (k);
ALTER TABLE spelled ALTER body SET STORAGE PLAIN;
INSERT INTO spelled SELECT g, g, repeat('x', 3000) FROM generate_series(1, 5) g;
ANALYZE spelled;
UPDATE spelled SET k = 0
SQL
	like(advice('spelled', 'obstacles'), qr/fillfactor 70 leaves/, "fillfactor = $seventy is 70");
	sql('DROP TABLE spelled');
}

make_table('emptied');
work(<<'SQL');
UPDATE emptied SET a = 0;
ALTER TABLE emptied RESET (fillfactor);
UPDATE pg_class SET relpages = 1000000, reltuples = 1 WHERE relname = 'emptied'
SQL
is(advice('emptied', 'entries_avoidable'), 200, 'gigabytes for each row overflow nothing');
sql('DROP TABLE emptied');

make_table('forms');
work(<<'SQL');
INSERT INTO forms (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET a = 7;
MERGE INTO public.forms USING (SELECT 2 AS n) s ON id = n WHEN MATCHED THEN UPDATE SET b = 7;
WITH u AS (UPDATE forms f SET (c, d[1]) = (7, 7) WHERE id = 3 RETURNING id) SELECT * FROM u;
PREPARE p AS UPDATE ONLY forms SET e = $1 WHERE id = 4; EXECUTE p('x');
PREPARE q (int[]) AS UPDATE forms SET c = $1[1] WHERE id = 5; EXECUTE q('{1}');
SELECT 'update forms set id = 1' FROM forms FOR UPDATE
SQL
is( sql(q{SELECT columns FROM thermos_statement_updates() WHERE relname = 'forms' ORDER BY 1}),
	"{a}\n{b}\n{c,d}\n{e}",
	'every form of update is understood, and text that does not parse is passed over');

like(
	sql('CREATE ROLE visitor; SET ROLE visitor; SELECT reason FROM thermos_advise() LIMIT 1'),
	qr/supposing/, 'a role that cannot read the statements still gets advice');

sql('GRANT USAGE ON SCHEMA "Odd" TO visitor; GRANT pg_read_all_stats TO visitor');
my $advice_for_visitor =
  q{SET ROLE visitor; SELECT reason FROM thermos_advise() WHERE relation = 'narrow'::regclass};
like(sql($advice_for_visitor), qr/shows which/, 'and one that can gets the sharper kind');
for my $obstacle (
	'REVOKE SELECT ON "Odd".pg_stat_statements FROM PUBLIC',
	'REVOKE EXECUTE ON FUNCTION "Odd".pg_stat_statements FROM PUBLIC',
	'ALTER VIEW "Odd".pg_stat_statements RENAME TO statements')
{
	like(sql("BEGIN; $obstacle; $advice_for_visitor"), qr/supposing/, "advice is given after $obstacle");
}
like(sql("BEGIN; REVOKE SELECT ON pg_stats FROM PUBLIC; $advice_for_visitor"),
	qr/shows which/, 'and without pg_stats');

sql('ALTER EXTENSION thermos SET SCHEMA "Odd"');
sql(sql('SELECT sql FROM "Odd".thermos_advise()'));
is( sql(q{SELECT string_agg(relname, ',' ORDER BY relname) FROM "Odd".pg_stat_thermos}
		  . q{ WHERE relname <> 'summarised'}),
	"a leaf's,broad,events,forms,held,login,narrow,report,saved",
	'the SQL converts the tables that gain');
is(sql('SELECT count(sql) FROM "Odd".thermos_advise()'), 0, 'and leaves nothing to run');

# Each value has 20 chunks.  Only deletes replace those of the second table.
work(<<"SQL") for qw(documents purged);
CREATE TABLE $_ (n int, body text) WITH (fillfactor = 30);
ALTER TABLE $_ ALTER body SET STORAGE external;
INSERT INTO $_ SELECT g, repeat('x', 39000) FROM generate_series(1, 60) g
SQL
work(q{UPDATE documents SET body = body || ''; UPDATE purged SET n = 0 WHERE n = 1; DELETE FROM purged});
my $large_values = q{SELECT relation, reason, obstacles, sql IS NULL FROM "Odd".thermos_advise()}
  . q{ WHERE relation IN ('documents'::regclass, 'purged')};
like(sql($large_values), qr/\Adocuments\|updates replaced 1200 TOAST chunks.*\|f\z/,
	'a table whose updates replace large values');

$node->append_conf('postgresql.conf', 'wal_level = logical');
$node->adjust_conf('postgresql.conf', 'shared_preload_libraries', q{''});
$node->restart;
like(sql(q{SELECT reason FROM "Odd".thermos_advise() WHERE relation = 'searched'::regclass}),
	qr/supposing/, 'pg_stat_statements may be installed without being loaded');
like(sql($large_values), qr/\Adocuments\|would gain nothing.*wal_level = logical.*\|t\z/,
	'logical decoding takes that gain away');

done_testing();
