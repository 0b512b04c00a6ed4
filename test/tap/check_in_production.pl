# thermos_check raises no false alarm beside writers or on a standby, and minds its memory.
#
# The differential tests also run it beside random work.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(while_stopped);

plan skip_all => 'runs where THERMOS_FULL is set' if !$ENV{THERMOS_FULL};

my $node = new_node('checked', allows_streaming => 1);
my ($checker, $other) = map { new_session($node) } 1 .. 2;
my $check = q{SELECT * FROM thermos_check('t')};

# Long keys make many leaves.  Some entries are stale, and some lead to dead rows.  There is
# no TOAST table, whose check would stop at the events first.
my $new_table = <<'SQL';
SET client_min_messages = warning;
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int, k varchar(200)) USING thermos WITH (fillfactor = 40);
CREATE INDEX t_k ON t (k);
CREATE UNIQUE INDEX ON t (id);
INSERT INTO t SELECT i, lpad(i::text, 200) FROM generate_series(1, 400) i;
UPDATE t SET k = lpad((id + 1000)::text, 200) WHERE id < 150;
DELETE FROM t WHERE id > 300;
SQL

# Vacuum would wait in vain for the lock that it needs to truncate.
my $vacuum = 'VACUUM (TRUNCATE off) t';
my %work = (
	'vacuum' => $vacuum,
	'new rows in freed places' => "$vacuum; INSERT INTO t SELECT i, 'new' FROM generate_series(501, 900) i",
	'splits' => 'INSERT INTO t SELECT -i, lpad((i % 300)::text, 200) FROM generate_series(1, 600) i',
	'keys that come back' => "UPDATE t SET k = lpad(id::text, 200); $vacuum",
	'scans that remove entries' => 'SET enable_sort = off; SELECT count(id) FROM (SELECT id FROM t ORDER BY k) s',
	'deletes' => "DELETE FROM t; $vacuum");

for my $event (qw(check-after-leaf check-after-indexes))
{
	for my $name (sort keys %work)
	{
		$other->query_safe($new_table);
		is(scalar while_stopped($node, $checker, $event, $check, sub { $other->query_safe($work{$name}) }),
			q{}, "no false alarm from $name at $event");
	}
}

$other->query_safe(<<'SQL');
CREATE TABLE large (a text, b text) USING thermos;
INSERT INTO large SELECT lpad(i::text, 200), lpad(i::text, 200) FROM generate_series(1, 25000) i;
ALTER TABLE large ADD c int;
CREATE INDEX ON large (a);
CREATE INDEX ON large (b);
CREATE FUNCTION memory_used(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'bytes: %', (SELECT sum(total_bytes) FROM pg_backend_memory_contexts);
    RETURN n;
END $$;
UPDATE large SET c = 1 WHERE trim(a) = '25000';
SET client_min_messages = warning;
CREATE INDEX ON large (memory_used(c)) WHERE c = 1;
SQL
my (undef, $found, $notices) = $node->psql('postgres', <<'SQL');
SET maintenance_work_mem = '1MB';
SELECT FROM memory_used(0);
SELECT * FROM thermos_check('large');
SQL
my ($idle, $busy) = $notices =~ /bytes: (\d+)/g;
is($found, q{}, 'a table with 10 MB of entries is sound');
cmp_ok($busy - $idle, '<', 3 * 1024 * 1024, 'and is checked in little more than maintenance_work_mem');

$other->query_safe(<<"SQL");
DROP TABLE large;
$new_table
VACUUM t;
UPDATE t SET k = reverse(k) WHERE id % 20 = 0;
CREATE UNLOGGED TABLE unlogged (id int) USING thermos;
CREATE FUNCTION shifted(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS \$\$BEGIN RETURN n + current_setting('check_test.shift')::int; END\$\$;
SET check_test.shift = 0;
CREATE TABLE shifting USING thermos AS SELECT 1 AS n;
CREATE INDEX ON shifting (shifted(n));
SQL
my $standby = new_standby($node, 'standby');
my $remote = new_session($standby);
$node->wait_for_catchup($standby);

is(faults($remote, 't'), q{}, 'a standby finds a table with stale entries sound');
is($remote->query_safe(q{SET check_test.shift = 1; SELECT fault FROM thermos_check('shifting')}),
	"stale entry\nmissing entry", 'and finds faults');
like(($standby->psql('postgres', q{SELECT thermos_check('unlogged')}))[2],
	qr/standby has no copy/, 'it refuses an unlogged table');

is( scalar while_stopped(
		$standby, $remote, 'check-after-leaf', $check,
		sub {
			$other->query_safe($work{splits});
			$node->wait_for_catchup($standby);
		}),
	q{}, 'no false alarm from splits in replay');

$_->quit for $checker, $other, $remote;
done_testing;
