# Vacuum holds back no horizon, so a row can lose its TOAST while vacuum computes its
# entry.  That must not fail the vacuum, also where it could use parallel workers.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $node = new_node('main', conf => ['min_parallel_index_scan_size = 0']);
my $other = new_session($node);
my $add_row = q{INSERT INTO t VALUES (0, 0, repeat('x', 2300)); UPDATE t SET k = -1 WHERE id = 0};

$other->query_safe('CREATE EXTENSION IF NOT EXISTS pg_surgery');

sub new_table
{
	$other->query_safe(<<'SQL');
SET client_min_messages = warning;
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int PRIMARY KEY, k int, body text) USING thermos WITH (fillfactor = 50);
ALTER TABLE t ALTER body SET STORAGE external;
INSERT INTO t SELECT i, i, i FROM generate_series(1, 100) i;
CREATE INDEX ON t (k);
CREATE INDEX ON t (body);
SQL
	return $other->query_safe(q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 't'});
}

for my $case (map { ([ 'before vacuum', $_ ], [ 'during vacuum', $_ ]) } qw(vacuum-before-digest sweep-after-leaf))
{
	my ($when, $event) = @{$case};
	my $toast = new_table();
	my ($first, $second) = map { hold_event($node, $_) } 'vacuum-in-scan', $event;
	my $vacuum = new_session($node, 'vacuum-in-scan', $event);

	$other->query_safe($add_row) if $when eq 'before vacuum';
	start_query($vacuum, 'VACUUM (INDEX_CLEANUP on) t');
	wait_at_event($first);
	$other->query_safe($add_row) if $when eq 'during vacuum';
	release_event($first);
	wait_at_event($second);

	# The chunks go while the row still looks alive, as it does to a vacuum in mid-read.
	$other->query_safe("SELECT heap_force_kill('$toast', array_agg(ctid)) FROM $toast");
	release_event($second);
	unlike((finish_query($vacuum))[1], qr/ERROR/, "a row is added $when, and loses its TOAST at $event");
	$vacuum->quit;
}

new_table();
is($other->query_safe("BEGIN; $add_row; SELECT pg_stat_get_xact_tuples_hot_updated('t'::regclass); COMMIT"),
	1, 'the update of that row is WARM');
$other->query_safe('VACUUM t');
is($other->query_safe(q{SELECT bool_and(all_visible) FROM pg_visibility_map('t')}),
	't', 'a row with a TOASTed key is certified');

$other->quit;
done_testing();
