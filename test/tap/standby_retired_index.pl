# The primary retires an index without waiting for a standby's queries, which go on using it.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $primary = new_node('primary', allows_streaming => 1, conf => [ map { "enable_$_ = off" } qw(seqscan bitmapscan) ]);
my $standby = new_standby($primary, 'standby', conf => ['max_standby_streaming_delay = -1']);
my ($reader, $old) = (new_session($standby), new_session($primary));

# Its transaction id keeps the catalogs from being pruned, which would hold up replay.
$old->query_safe('BEGIN; SELECT pg_current_xact_id()');

for my $command (qw(REINDEX DROP))
{
	for my $method (qw(heap thermos))
	{
		my $table = lc "${command}_$method";

		$primary->safe_psql('postgres', <<"SQL");
CREATE TABLE $table (id int PRIMARY KEY, k int) USING $method;
CREATE INDEX ${table}_k ON $table (k);
INSERT INTO $table VALUES (1, 1);
UPDATE $table SET k = 2;
SQL
		$primary->wait_for_catchup($standby);
		$reader->query_safe("BEGIN; DECLARE c CURSOR FOR SELECT id, k FROM $table WHERE k > 0");

		# Replay stops short of the drop, which needs the cursor's lock.
		$primary->safe_psql('postgres', "$command INDEX CONCURRENTLY ${table}_k");
		wait_until($standby, 'SELECT count(*) = 1 FROM pg_index WHERE NOT indislive');
		is($standby->safe_psql('postgres', "SELECT k FROM $table WHERE id = 1"),
			'2', "$command, $method: a new query does without the index");

		# A new lock makes the session take in the invalidations.
		$reader->query_safe('SELECT FROM pg_description LIMIT 0');
		is($reader->query_safe('FETCH ALL c'), '1|2', "$command, $method: the cursor gets its row, once");
		$reader->query_safe('ROLLBACK');
	}
}

$_->quit for $reader, $old;
done_testing;
