# thermos_check finds GIN entries whose line pointers were freed, before and after other
# rows take them, wherever the index keeps them.  REINDEX repairs that.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node while_stopped);

my $node = new_warm_node('gin');
my $sql = new_session($node);

sub run { my ($statements) = @_; return $sql->query_safe($statements); }

sub found
{
	return run(q{SELECT string_agg(concat_ws(' ', index, tid, fault), '; ') FROM thermos_check('t')});
}

# Key 0 has a posting tree of several pages, and the others a list.  Some values are null or empty.
sub new_table
{
	my ($definition) = @_;

	return run(<<"SQL");
SET client_min_messages = warning;
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int PRIMARY KEY, tags int[], words text[], amounts numeric[]) USING thermos;
INSERT INTO t
SELECT i, CASE i % 100 WHEN 7 THEN NULL WHEN 8 THEN '{}' WHEN 9 THEN '{NULL, 0}' ELSE ARRAY[0, i % 50 + 1] END,
	CASE WHEN i < 99 THEN ARRAY['w' || i % 3, repeat('long', 500)] END, ARRAY[round(1, i % 3)]
FROM generate_series(1, 10000) i;
CREATE INDEX t_gin ON t USING gin $definition;
SQL
}

# Vacuum passes over an index that is not ready.
sub free_behind_the_index
{
	my ($id) = @_;
	my $tid = run("DELETE FROM t WHERE id = $id RETURNING ctid");

	run(<<'SQL');
UPDATE pg_index SET indisready = false WHERE indexrelid = 't_gin'::regclass;
VACUUM (INDEX_CLEANUP on, TRUNCATE off) t;
UPDATE pg_index SET indisready = true WHERE indexrelid = 't_gin'::regclass;
SQL
	return $tid;
}

for my $case (
	[ 'a posting tree', '(tags)', '{0}', 'flush' ],
	[ 'a posting list', '(tags)', '{666}', 'flush' ],
	[ 'the pending list', '(words, amounts, tags) WHERE id > 0', '{666}', 'keep' ])
{
	my ($place, $definition, $tags, $pending) = @{$case};
	my $query = "SELECT id FROM t WHERE tags @> '$tags' AND id > 10000";

	new_table($definition);
	run("INSERT INTO t VALUES (10001, '$tags')");
	run(q{SELECT gin_clean_pending_list('t_gin')}) if $pending eq 'flush';
	is(found(), q{}, "$place: a sound index has no fault");

	my $tid = free_behind_the_index(10_001);
	is(found(), "t_gin $tid dangling entry", "$place: an entry for a freed line pointer is found");

	# These fill the table's free space.
	run(q{DO $$ BEGIN FOR i IN 1..400 LOOP INSERT INTO t VALUES (20000 + i, '{77}'); END LOOP; END $$});
	is(found(), "t_gin $tid stale entry", "$place: and one for a row that has taken its place");

	run('REINDEX INDEX t_gin');
	is(found(), q{}, "$place: REINDEX repairs it");
	is_by_every_plan($sql, $query, q{}, 'for every plan');
}

my $checker = new_session($node);

# This table has no TOAST table, whose check would be the one to stop.
run(<<'SQL');
DROP TABLE t;
CREATE TABLE t USING thermos AS SELECT generate_series(1, 100) id;
CREATE INDEX ON t USING gin ((ARRAY[id]));
DELETE FROM t WHERE id % 2 = 0;
SQL
is( scalar while_stopped(
		$node, $checker, 'check-after-indexes',
		q{SELECT count(*) FROM thermos_check('t')},
		sub { run('VACUUM (INDEX_CLEANUP on, TRUNCATE off) t') }),
	0,
	'entries that vacuum deletes during the check are no fault');

$_->quit for $sql, $checker;
done_testing;
