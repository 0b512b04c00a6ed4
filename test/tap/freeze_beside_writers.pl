# Vacuum, compact records and the settle worker, all at once beside seeded writers.
use strict;
use warnings FATAL => 'all';

use FreezeTest qw(new_compact_pair unfrozen catch_up);
use Test::More;
use ThermosTest qw(:all);

plan skip_all => 'THERMOS_FULL is not set' if !$ENV{THERMOS_FULL};

my $transactions = $ENV{THERMOS_SOAK} ? 50_000 : 1000;
my ($primary, $standby) = new_compact_pair(
	'thermos.settle = on',
	'thermos.settle_delay = 0',
	'wal_consistency_checking = thermos');

$primary->safe_psql('postgres', <<'SQL');
CREATE SEQUENCE ids;
CREATE TABLE twin (id int PRIMARY KEY, k int) USING heap;
CREATE TABLE t (id int PRIMARY KEY, k int) USING thermos WITH (fillfactor = 20);
CREATE INDEX ON t (k);
SQL

my $insert = <<'SQL';
WITH added AS (INSERT INTO twin SELECT nextval('ids'), 0 FROM generate_series(1, 20) RETURNING *)
INSERT INTO t SELECT * FROM added;
SQL

# The twin's row lock puts the writers of a row in order.
sub change
{
	my ($statement, $end) = @_;

	return <<"SQL";
\\set back random(0, 2000)
BEGIN;
SELECT coalesce(max(id), 0) AS id FROM (
	SELECT id FROM twin WHERE id = (SELECT last_value FROM ids) - :back FOR UPDATE) chosen \\gset
@{[ $statement =~ s/TWIN/twin/r ]} WHERE id = :id;
@{[ $statement =~ s/TWIN/t/r ]} WHERE id = :id;
$end;
SQL
}

$primary->pgbench(
	"--no-vacuum --client=3 --transactions=$transactions --random-seed=1",
	0, [qr{processed: (\d+)/\1}], [qr/\A(?:pgbench: setting random seed.*\n)?\z/],
	'no error or warning',
	{
		'insert@400' => $insert,
		'abort@10' => "BEGIN;\n$insert ROLLBACK;",
		'update@30' => change('UPDATE TWIN SET k = k + 1', 'COMMIT'),
		'undo@10' => change('UPDATE TWIN SET k = -1', 'ROLLBACK'),
		'delete@10' => change('DELETE FROM TWIN', 'COMMIT'),
		'lock@10' => 'SELECT FROM t WHERE id = (SELECT last_value - 50 FROM ids) FOR KEY SHARE;',
		'vacuum@10' => 'VACUUM (TRUNCATE off) t;',
		'checkpoint@2' => 'CHECKPOINT;'
	});

my $summary = 'SELECT count(*), sum(k), sum(hashint4(k)) FROM %s WHERE k >= -1';
my $expected = $primary->safe_psql('postgres', sprintf $summary, 'twin');

catch_up($primary, $standby);
is_by_every_plan($_, sprintf($summary, 't'), $expected, $_->name . ' has the rows') for $primary, $standby;
is_sound($primary, 't');

$primary->safe_psql('postgres', 'VACUUM (FREEZE, INDEX_CLEANUP on) t');
catch_up($primary, $standby);
is(unfrozen($_, 't', spare_pages => 1), '0|0|0', $_->name . ' ends up frozen')
  for $primary, $standby;

done_testing();
