# Sessions run freely at random work on a table and its heap twin, beside autovacuum.
#
# The seed fixes what each does, and the scheduler the order, so this reaches the races
# that no stop event names.  Whatever the order, a difference is a fault.
use strict;
use warnings FATAL => 'all';

use Differential qw(new_differential_node seeds is_like_its_twin did_much);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(new_session);

my $node = new_differential_node();
my $referee = new_session($node);
my $script = $node->basedir . '/work.sql';

$node->append_conf('postgresql.conf', "autovacuum = on\nautovacuum_naptime = 1s");
$node->reload;

# pgbench rolls back after a deadlock or a serialization failure, and stops for any other error.
append_to_file($script, <<'PGBENCH');
\set seed random(0, 2000000000)
\if :client_id = 0
	SELECT some_chore(:seed, :only_vacuum = 1) AS chore \gset
	:chore;
	\sleep 10 ms
\else
	\set may_write :client_id > 1
	\if not :may_write or :seed % 5 = 0
		BEGIN ISOLATION LEVEL REPEATABLE READ;
	\elif :seed % 5 = 1
		BEGIN ISOLATION LEVEL SERIALIZABLE;
	\else
		BEGIN;
	\endif
	SELECT;
	\if not :may_write
		\sleep 10 ms
	\endif
	SELECT act(:seed, :may_write);
	SELECT act(:seed + 1, :may_write);
	SELECT act(:seed + 2, :may_write);
	SELECT act(:seed + 3, :may_write);
	SELECT finish_cursor();
	\if :seed % 7 = 0
		ROLLBACK;
	\else
		COMMIT;
	\endif
\endif
PGBENCH

for my $seed (seeds())
{
	$referee->query_safe("CALL begin_episode($seed)");
	IPC::Run::run(
		[ 'pgbench', '--no-vacuum', '--client=6', '--transactions=10', "--random-seed=$seed",
			'--define=only_vacuum=' . $seed % 2, "--file=$script", $node->connstr('postgres') ],
		'>', \my $report, '2>', \my $errors);

	note $report;
	is($errors =~ s/.*setting random seed.*\n//r, q{}, "seed $seed: no difference from heap")
	  or BAIL_OUT("seed $seed");
	is_like_its_twin($referee, "seed $seed");
}
$referee->quit;
did_much($node);
done_testing;
