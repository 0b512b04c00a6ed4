# The sweep counts each btree page that it deletes once, though it deletes them in another
# order than nbtree would.  nbtree goes by that count to recycle them later.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $node = new_node('main');
my $session = new_session($node);
my $connection = $node->connstr('postgres') =~ s/'/''/gr;
my $prefix = $session->query_safe(q{SELECT string_agg(md5(i::text), '') FROM generate_series(1, 28) i});

$session->query_safe(<<"SQL");
CREATE EXTENSION dblink;
CREATE EXTENSION pgstattuple;
SELECT dblink_connect('$connection');
SET thermos.trust_index_functions = on;
SET thermos.sort_index_writes = off;
SET maintenance_work_mem = '1MB';

-- While vacuum computes entries, transactions commit and it takes new snapshots.
CREATE FUNCTION pass_time() RETURNS void LANGUAGE plpgsql AS \$\$
BEGIN
	PERFORM public.dblink_exec('DO ''BEGIN PERFORM pg_current_xact_id(); END''');
	PERFORM FROM pg_catalog.pg_am;
END \$\$;
CREATE FUNCTION long_key(n int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS \$\$
BEGIN
	IF n % 50 = 0 AND current_setting('test.time_passes', true) = 'on' THEN
		PERFORM public.pass_time();
	END IF;
	RETURN '$prefix' || to_char(n, '000000');
END \$\$;
SQL

for my $time_passes (qw(off on))
{
	# Inserts in no order put parents both before and after their leaves in the file.
	$session->query_safe(<<'SQL');
SET test.time_passes = off;
CREATE TABLE t (id int PRIMARY KEY, k int) USING thermos WITH (fillfactor = 30);
CREATE INDEX t_k ON t (long_key(k));
INSERT INTO t SELECT n, n FROM generate_series(1, 3000) n ORDER BY hashint4(n);
UPDATE t SET k = k + 10000;
SQL
	start_query($session, "SET test.time_passes = $time_passes; VACUUM (VERBOSE) t");
	my (undef, $said) = finish_query($session);
	my ($newly, $deleted, $reusable) =
	  $said =~ /"t_k": pages: \d+ in total, (\d+) newly deleted, (\d+) currently deleted, (\d+) /;
	my $truth = $session->query_safe(q{SELECT deleted_pages FROM pgstatindex('t_k')});

	cmp_ok($truth, '>', 300, "with time passing $time_passes, the old keys' pages are deleted");
	is_deeply([ $newly, $deleted ], [ $truth, $truth ], 'and counted');
	if ($time_passes eq 'on')
	{
		cmp_ok($reusable, '>', 0, 'some can be used again at once');
		is($reusable, $session->query_safe(<<'SQL'), 'as many as it says');
CREATE EXTENSION pg_freespacemap;
SELECT count(*) FROM pg_freespace('t_k') WHERE avail > 0;
SQL
	}
	is_sound($node, 't');
	$session->query_safe('DROP TABLE t');
}

$session->quit;
done_testing();
