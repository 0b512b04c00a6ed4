# pg_repack applies a new fillfactor to a thermos table beside writers, and leaves
# no stale entry under heap, whatever access method its copy gets.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use Test::More;
use ThermosTest qw(:all);

plan skip_all => 'THERMOS_TOOLS is not set' if !$ENV{THERMOS_TOOLS};

my $node = new_node('repack');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

# Building this index on the copy waits for an advisory lock, so that updates can
# be made which pg_repack must replay on a copy that has its indexes.
sql(<<'SQL');
CREATE EXTENSION pg_repack;
CREATE SEQUENCE gate_calls;
CREATE FUNCTION gate(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	IF current_setting('application_name') = 'pg_repack' THEN
		PERFORM pg_advisory_xact_lock_shared(hashtext('gate')), nextval('public.gate_calls');
	END IF;
	RETURN id;
END $$;
SQL

sub repack_beside_updates
{
	my ($default) = @_;
	my $hold = hold_event($node, 'gate');
	local $ENV{PGOPTIONS} = "-c default_table_access_method=$default";
	local $ENV{PGAPPNAME} = 'pg_repack';
	my $repack = IPC::Run::start([ qw(pg_repack --no-analyze -t t -d postgres -h), $node->host, '-p', $node->port ],
		'>', \my $output, '2>&1');

	wait_at_event($hold);
	$hold->{session}->query_safe('UPDATE t SET k = k + 1000 WHERE id % 10 = 0');
	release_event($hold);
	return $repack->finish ? 'done' : $output;
}

for my $method (qw(thermos heap))
{
	for my $default (qw(heap thermos))
	{
		my $case = "$method table, $default by default";

		sql(<<"SQL");
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int PRIMARY KEY, k int) USING $method WITH (fillfactor = 90);
INSERT INTO t SELECT g, -g FROM generate_series(1, 1000) g;
CREATE INDEX ON t (k);
CREATE INDEX ON t (gate(id));
UPDATE t SET k = id;
ALTER TABLE t SET (fillfactor = 25);
ALTER SEQUENCE gate_calls RESTART;
SQL
		is(repack_beside_updates($default), 'done', "$case: pg_repack succeeds");
		is(sql('SELECT last_value / 1000 FROM gate_calls'), 1, "$case: each index is built once");
		is( sql(q{SELECT amname, pg_relation_size('t') > 17 * 8192}
				  . q{ FROM pg_class JOIN pg_am a ON a.oid = relam WHERE relname = 't'}),
			"$method|t",
			"$case: same access method, new fillfactor");
		is_by_every_plan(
			$node,
			'SELECT id, k FROM t WHERE k > 0',
			join("\n", map { "$_|" . ($_ % 10 ? $_ : $_ + 1000) } 1 .. 1000),
			"$case: each row once");
		is_sound($node, 't') if $method eq 'thermos';
	}
}

sql(q{SELECT thermos_convert('t')});
sql('UPDATE t SET k = -k');
$node->command_ok([qw(pg_repack --only-indexes -t t -d postgres)], 'it rebuilds indexes alone');
is(sql(q{SELECT warm_updates FROM pg_stat_thermos}), 1000, 'over WARM chains');
is_by_every_plan($node, 'SELECT id, k FROM t WHERE k < 5000', undef, 'and each row is there once');
is_sound($node, 't');

done_testing();
