# Some vetted expressions follow a setting all the same (W1).  Writers add no stale entry
# to such an index, and those that it has already cost no row and repeat none.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node);

my $node = new_warm_node('main');

sub run
{
	my ($statements) = @_;

	return $node->safe_psql('postgres', "SET default_table_access_method = thermos; $statements");
}

# The result of @# follows quote_all_identifiers.  With that off, it leaves a word as it is.
run(<<'SQL');
CREATE OPERATOR @# (RIGHTARG = text, FUNCTION = quote_ident);
CREATE CAST (name AS int) WITH FUNCTION hashname(name);
CREATE TABLE tried (id int PRIMARY KEY, a int, word text, doc jsonb, path jsonpath, label name, v int);
CREATE INDEX ON tried (v);
INSERT INTO tried VALUES (1, 1, 'x', '{"date": 1}', '$.date', 'x', 1);
SQL
for my $case (
	[ q{(a) WHERE doc @? '$.date'}, 'same chain' ],
	[ q{(a, (label::text::varchar(5)), (a::numeric(9, 2)), (a::int8))}, 'same chain' ],
	[ q{(a) WHERE (doc @@ '$.at.datetime() < "2020-01-01".datetime()') IS NOT TRUE}, 'new chain' ],
	[ q{(a) WHERE doc @? path}, 'new chain' ],
	[ q{(a) WHERE doc @? ANY ('{$.date}'::jsonpath[])}, 'new chain' ],
	[ q{(a, (@# word))}, 'new chain' ],
	[ q{(a, (label::int))}, 'new chain' ])
{
	my ($definition, $path) = @{$case};

	run("CREATE INDEX tried_index ON tried $definition");
	like(run("SELECT effect('tried', 'UPDATE tried SET $_ = $_ + 1')"), qr/^$path/, "$definition, $_ changes: $path")
	  for qw(a v);
	run('DROP INDEX tried_index');
}
run('CREATE INDEX ON tried USING hash ((@# word))');
like(run(q{SELECT effect('tried', 'UPDATE tried SET v = 0')}), qr/^same chain/,
	'an index that cannot have stale entries keeps no other from them');

# Makes t as release 0.1 could leave it: rows 1 to 4 are suspects with stale entries in
# t_index, which then gets a definition that follows the setting.  Row 5 is unmarked.
sub make_stale_entries
{
	my ($definition, $change) = @_;
	my $steady = $definition =~ s/@# word/lower(word)/gr;

	return run(<<"SQL");
SET client_min_messages = warning;
DROP TABLE IF EXISTS t, model;
CREATE TABLE t (id int PRIMARY KEY, a int, word text, v int);
CREATE INDEX ON t (v);
CREATE INDEX t_index ON t $steady;
CREATE TABLE model (LIKE t);
CREATE INDEX model_index ON model $definition;
INSERT INTO t SELECT i, i, 'old', 0 FROM generate_series(1, 5) i;
UPDATE t SET a = a + 100 WHERE id = 1;
UPDATE t SET word = '$change' WHERE id = 2;
UPDATE t SET a = a + 100, word = '$change' WHERE id = 3;
UPDATE t SET v = 1 WHERE id = 4;
UPDATE pg_index SET (indexprs, indpred) =
	(SELECT indexprs, indpred FROM pg_index WHERE indexrelid = 'model_index'::regclass)
WHERE indexrelid = 't_index'::regclass;
SQL
}

my $usual = new_session($node);
my $other = new_session($node);

sub reconnect
{
	$_->quit for $usual, $other;
	($usual, $other) = map { new_session($node) } 1 .. 2;
	return $other->query_safe('SET quote_all_identifiers = on');
}

for my $definition ('(a, (@# word))', '((@# word), a)')
{
	my $query = 'SELECT id FROM t WHERE a > 0';

	make_stale_entries($definition, 'newer');
	reconnect();
	for my $when ('before', 'after')
	{
		is_by_every_plan($other, $query, "1\n2\n3\n4\n5", "$definition, other settings, $when their vacuum");
		is_by_every_plan($usual, $query, "1\n2\n3\n4\n5", "$definition, the writer's, $when that vacuum");
		is_by_every_plan($usual, q{SELECT id FROM t WHERE @# word = 'old'}, "1\n4\n5", 'and by the expression');
		$other->query_safe('VACUUM (INDEX_CLEANUP on) t');
	}
	is($usual->query_safe(q{SELECT entries('t_index')}), 6, 'only an entry that may be right is left over');
	is_sound($usual, 't');
	$usual->query_safe('REINDEX INDEX t_index; VACUUM (INDEX_CLEANUP on) t');
	is($usual->query_safe(q{SELECT marks('t') ~ '^[C-]+$'}), 't', 'REINDEX lets vacuum certify the rows');
}

my $query = q{SELECT id FROM t WHERE a > 0 AND @# word = 'old'};

make_stale_entries(q{(a) WHERE @# word = 'old'}, 'newer');
reconnect();
$other->query_safe("SELECT FROM prefer('index'); $query; VACUUM (INDEX_CLEANUP on) t");
is_by_every_plan($usual, $query, "1\n4\n5", 'a scan and a vacuum that see another predicate lose no row');

SKIP:
{
	skip 'a path has no time_tz() before 17', 1 if $node->pg_version < 17;
	my $early = q{doc @@ '$.at.time_tz() == "09:00:00+00".time_tz()'};

	run(<<"SQL");
SET TimeZone = 'UTC';
CREATE TABLE zoned (id int PRIMARY KEY, a int, doc jsonb);
CREATE INDEX ON zoned (a) WHERE $early;
INSERT INTO zoned VALUES (1, 1, '{"at": "2026-01-01T09:00:00+00:00"}');
UPDATE zoned SET a = a + 100;
SET TimeZone = 'America/Los_Angeles';
VACUUM (INDEX_CLEANUP on) zoned;
SQL
	$usual->query_safe(q{SET TimeZone = 'UTC'});
	is_by_every_plan($usual, "SELECT id FROM zoned WHERE a > 0 AND $early", 1, 'a vacuum in another zone keeps the entry');
}

$_->quit for $usual, $other;
done_testing;
