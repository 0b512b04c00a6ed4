# Vacuum skips an index that it knows to have no stale entry, and no other (W13).
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(while_stopped);

my $node = new_node('main', preload => 1, conf => [ 'thermos.settle = off', 'max_prepared_transactions = 1' ]);
my $sql = new_session($node);

my $create = <<'SQL';
SET client_min_messages = warning;
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int PRIMARY KEY, k bigint, j int, word varchar(10), open bool DEFAULT true)
USING thermos WITH (fillfactor = 40);
INSERT INTO t SELECT i, i, i, 'old' FROM generate_series(1, 10000) i;
CREATE INDEX t_k ON t (k);
CREATE INDEX t_j ON t (j);
CREATE INDEX t_word ON t (word);
CREATE INDEX t_open ON t (id) WHERE open;
SQL

sub run
{
	my ($statements) = @_;

	return $sql->query_safe($statements);
}

# A table whose indexes are all known to be clean, but for any that the statements add.
sub create_table
{
	my ($more) = @_;

	return run("$create VACUUM t; " . ($more // q{}));
}

# Vacuums, and returns the indexes that were read.
sub swept
{
	my ($database) = @_;
	my (undef, undef, $report) =
	  $node->psql($database // 'postgres', 'VACUUM (VERBOSE, INDEX_CLEANUP on) t', on_error_die => 1);

	return join q{ }, sort $report =~ /^index "(t_\w+)"/mg;
}

# Whatever was left behind, the next vacuum reads that index, and then all is well.
sub is_swept
{
	my ($indexes, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)

	is(swept(), $indexes, $name);
	return is_sound($sql, 't');
}

create_table('UPDATE t SET k = -k WHERE id % 10 = 0');
is_swept('t_k', 'only the index that changed is swept');
is(run(q{SELECT bool_and(all_visible) FROM pg_visibility_map('t')}), 't', 'and the chains are certified');
run('UPDATE t SET j = -j WHERE id % 10 = 0');
is_swept('t_j', 'a sweep leaves its index clean');
run('BEGIN; UPDATE t SET k = 0 WHERE id = 1; ROLLBACK');
is_swept('t_k', 'an update that rolls back counts');
run('UPDATE t SET open = false WHERE id = 1');
is_swept('t_open', 'and one that only leaves a partial index');
run(q{BEGIN; ALTER TABLE t ALTER word TYPE varchar(20); UPDATE t SET word = 'new' WHERE id < 9; ROLLBACK});
is_swept('t_word', 'and one made while another index had the file');
is_by_every_plan($sql, q{SELECT word, count(*) FROM t WHERE word > 'a' GROUP BY 1}, 'old|10000', 'no row is new');

create_table('UPDATE t SET k = -k WHERE id = 1; VACUUM (INDEX_CLEANUP off) t');
is_swept('t_k', 'a vacuum that leaves the indexes alone declares none clean');
run('UPDATE t SET k = -k WHERE id = 1; VACUUM t');
is_swept('t_k', 'nor does one that finds too little to do');

create_table('DELETE FROM t WHERE id = 1');
run('UPDATE t SET k = -k WHERE id = 2');
run('SELECT pg_stat_force_next_flush(); SELECT pg_stat_reset(); VACUUM t; SELECT pg_stat_force_next_flush()');
is( run(q{SELECT string_agg(indexrelname, ' ') FROM pg_statio_user_indexes WHERE idx_blks_hit + idx_blks_read > 5}),
	't_k', 'a clean index is not sampled for a backlog');

# While the update runs, its chain has one entry, and that is the live version's.
{
	my $other = new_session($node);

	create_table();
	$other->query_safe('BEGIN; UPDATE t SET open = false WHERE id = 1');
	swept();
	$other->query_safe('COMMIT');
	is_swept('t_open', 'an update that was running during a sweep is not forgotten');

	scalar while_stopped($node, $other, 'update-before-heap', 'UPDATE t SET k = -k WHERE id = 1', sub { swept() });
	is_swept('t_k', 'nor one that had yet to write');
	$other->quit;

	run(q{BEGIN; UPDATE t SET open = false WHERE id = 2; PREPARE TRANSACTION 'p'});
	$sql->quit;
	$node->restart;
	$sql = new_session($node);
	swept();
	run(q{COMMIT PREPARED 'p'});
	is_swept('t_j t_k t_open t_word', 'nor one that was prepared before a restart');
}

create_table(<<'SQL');
CREATE FUNCTION fragile(j int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN j; END';
DROP INDEX t_j;
CREATE INDEX t_fragile ON t (fragile(j));
SET thermos.trust_index_functions = on;
UPDATE t SET j = -j WHERE id = 1;
CREATE OR REPLACE FUNCTION fragile(j int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN j / 0; END';
SQL
swept();
run(q{CREATE OR REPLACE FUNCTION fragile(j int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN j; END'});
is_swept('t_fragile', 'an entry that could not be tested is come back to');

# These two keys have the same hash, so each entry looks like the live version's.
create_table('UPDATE t SET k = 1364076732 WHERE id = 1; UPDATE t SET k = 4294967301 WHERE id = 1');
swept();
is_swept('t_k', 'and so is a chain that showed two entries like its own');
is_by_every_plan($sql, 'SELECT k FROM t WHERE k > 10000', '4294967301', 'whose row is found once');

{
	my $copy = 'CREATE DATABASE copy TEMPLATE original OID 99999';

	run('CREATE DATABASE original');
	$node->safe_psql('original', "CREATE EXTENSION thermos; $create");
	run($copy);
	swept('copy');
	$node->safe_psql('original', 'UPDATE t SET k = -k WHERE id = 1');
	run("DROP DATABASE copy; $copy");
	is(swept('copy'), 't_j t_k t_open t_word', 'a database inherits nothing from one that had its OID');
}

$sql->quit;
done_testing();
