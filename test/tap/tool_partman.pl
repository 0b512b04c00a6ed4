# pg_partman makes, fills and drops thermos partitions.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

plan skip_all => 'THERMOS_TOOLS is not set' if !$ENV{THERMOS_TOOLS};

my $node = new_node('partman');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

sub methods
{
	return sql(q{SELECT amname, count(*) FROM pg_partition_tree('events')}
		  . q{ JOIN pg_class c ON c.oid = relid JOIN pg_am a ON a.oid = relam}
		  . q{ WHERE isleaf GROUP BY 1 ORDER BY 1});
}

# The fillfactor of new partitions comes from the template table.
sql(<<'SQL');
CREATE SCHEMA partman;
CREATE EXTENSION pg_partman SCHEMA partman;
CREATE TABLE events (id int PRIMARY KEY, k int) PARTITION BY RANGE (id);
CREATE INDEX ON events (k);
CREATE TABLE events_template (LIKE events) WITH (fillfactor = 40);
SELECT partman.create_parent('public.events', 'id', 'native', '100', p_premake := 2,
	p_template_table := 'public.events_template');
INSERT INTO events SELECT g, g FROM generate_series(1, 199) g;
SELECT thermos_convert('events');
SQL
is(methods(), 'thermos|4', 'an existing set is converted');

sql('SELECT partman.run_maintenance()');
is(methods(), "heap|1\nthermos|4", 'a new partition follows the default access method');
sql(q{SELECT thermos_convert('events')});
is(methods(), 'thermos|5', 'until the set is converted again');

sql(<<'SQL');
INSERT INTO events SELECT g, g FROM generate_series(200, 499) g;
UPDATE events SET k = -k;
SET default_table_access_method = thermos;
CALL partman.partition_data_proc('public.events', p_wait := 0, p_quiet := true);
UPDATE partman.part_config SET retention = '350', retention_keep_table = false;
SELECT partman.run_maintenance();
UPDATE events SET k = k - 1;
SQL
is(methods(), 'thermos|7', 'with thermos as the default, maintenance makes thermos partitions');
is(sql(q{SELECT warm_updates FROM pg_stat_thermos WHERE relname = 'events_p400'}),
	100, 'which take WARM updates');
is_by_every_plan(
	$node,
	'SELECT id, k FROM events WHERE k < 1000',
	join("\n", map { "$_|" . (-$_ - 1) } 100 .. 499),
	'rows were moved out of the default partition, and the oldest dropped');
is_sound($node, $_) for qw(events_default events_p100 events_p400);

done_testing();
