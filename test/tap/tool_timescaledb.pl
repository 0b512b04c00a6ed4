# A hypertable is converted, checked and reverted with its chunks, and keeps the answers
# of a heap table through TimescaleDB's own ways to move rows.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosProgram qw(gives);
use ThermosTest qw(:all);

my ($shared) = run_command([ 'pg_config', '--sharedir' ]);
plan skip_all => 'needs TimescaleDB in this installation' if !-e "$shared/extension/timescaledb.control";

my $node = new_node('timescale',
	conf => [ q{shared_preload_libraries = 'timescaledb, thermos'}, 'timescaledb.telemetry_level = off',
		'timescaledb.max_background_workers = 0' ]);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

sub error_of
{
	my ($sql) = @_;

	return ($node->psql('postgres', $sql))[2];
}

sub methods
{
	return sql(<<'SQL');
SELECT string_agg(DISTINCT amname::text, ' ') FROM pg_class c JOIN pg_am a ON a.oid = relam
WHERE c.oid IN (SELECT show_chunks('readings') UNION SELECT 'readings'::regclass)
SQL
}

sub on_both
{
	my ($sql) = @_;

	return sql(join q{;}, map { $sql =~ s/@/$_/gr } qw(readings twin));
}

sub agrees_with_heap
{
	my ($name) = @_;
	my $query = 'SELECT * FROM %s WHERE value > 0';

	return is_by_every_plan($node, sprintf($query, 'readings'), sql(sprintf $query, 'twin'), $name);
}

sql('CREATE EXTENSION timescaledb');
on_both(<<'SQL');
CREATE TABLE @ (at int PRIMARY KEY, device int, value int) WITH (fillfactor = 30);
CREATE INDEX ON @ (value);
CREATE INDEX ON @ (device)
SQL
sql(q{SELECT create_hypertable('readings', by_range('at', 100))});
on_both('INSERT INTO @ SELECT g, g % 5, g FROM generate_series(0, 299) g');
my @chunks = split /\n/, sql(q{SELECT show_chunks('readings')});

sql(q{SELECT thermos_convert('readings')});
is(methods(), 'thermos', 'a hypertable is converted with its chunks');
on_both('INSERT INTO @ SELECT g, g % 5, g FROM generate_series(300, 499) g');
sql("COPY $_ FROM stdin;\n" . join(q{}, map { "$_\t1\t$_\n" } 500 .. 699) . "\\.\n") for qw(readings twin);
is(methods(), 'thermos', 'new chunks follow it');
on_both('UPDATE @ SET value = value + 1000 WHERE at % 2 = 0');
cmp_ok(sql('SELECT sum(warm_updates) FROM pg_stat_thermos'), '>', 300, 'updates of chunks are WARM');
agrees_with_heap(q{and give heap's answer});
on_both('INSERT INTO @ SELECT g, 2, g FROM generate_series(650, 749) g ON CONFLICT (at) DO UPDATE SET value = @.value + 1');
agrees_with_heap('so do upserts');

like(error_of("CALL merge_chunks('$chunks[0]', '$chunks[1]')"), qr/"thermos" is not supported/, 'merge_chunks refuses');
like(error_of("CALL split_chunk('$chunks[0]')"), qr/"thermos" is not supported/, 'split_chunk refuses');
sql("SELECT thermos_revert('$_')") for @chunks[ 0, 1 ];
sql("CALL merge_chunks('$chunks[0]', '$chunks[1]')");
sql(q{SELECT thermos_convert('readings')});
agrees_with_heap('chunks can be reverted, merged and converted');

sql("SELECT reorder_chunk('$chunks[2]', 'readings_value_idx')");
agrees_with_heap('a chunk is reordered');
on_both('UPDATE @ SET value = value + 1 WHERE at % 3 = 0');
sql(q{ALTER TABLE readings SET (timescaledb.compress, timescaledb.compress_segmentby = 'device')});
sql(q{SELECT compress_chunk(chunk) FROM show_chunks('readings', older_than => 400) chunk});
on_both('UPDATE @ SET value = value + 1 WHERE device = 1');
on_both('UPDATE @ SET value = value + 1 WHERE device = 1');
agrees_with_heap('compressed chunks are updated');
sql(q{SELECT compress_chunk(chunk) FROM show_chunks('readings', older_than => 200) chunk});
agrees_with_heap('compressed again');
sql("SELECT decompress_chunk('$chunks[2]')");
agrees_with_heap('and decompressed');
gives($node, ['check'], 0, qr/_hyper_1_3_chunk: sound/, 'the program checks the chunks');
my $packed = sql('SELECT min(compress_relid::text) FROM _timescaledb_catalog.compression_settings');
gives($node, [qw(check -t readings)], 0, qr/\Q$packed\E: sound/, 'and their compressed rows');

sql(q{SELECT thermos_revert('readings')});
is(methods(), 'heap', 'a hypertable is reverted with its chunks');
agrees_with_heap('heap finds no stale entry');

sql(<<'SQL');
CREATE FUNCTION latest() RETURNS int STABLE RETURN 1000;
SELECT set_integer_now_func('readings', 'latest');
CREATE MATERIALIZED VIEW totals WITH (timescaledb.continuous) AS
SELECT time_bucket(10, at), sum(value) FROM readings GROUP BY 1
SQL
gives($node, [qw(convert -T twin)], 0, qr/_timescaledb_catalog.chunk: belongs to extension/, q{the program leaves TimescaleDB's own tables});
is(methods(), 'thermos', 'but not the chunks');
is(sql(q{SELECT relname FROM pg_stat_thermos WHERE relid NOT IN (SELECT show_chunks('readings'))}),
	'readings', 'compressed data and continuous aggregates stay heap');
gives($node, [qw(revert -n public)], 0, qr/_hyper_1_3_chunk: reverted/, q{a schema brings its hypertables' chunks});
is(sql('SELECT count(*) FROM pg_stat_thermos'), 0, 'all of them');

sql(q{UPDATE pg_index SET indkey = '2' WHERE indexrelid::regclass::text ~ '_hyper_1_6_chunk_readings_value_idx'});
like(faults($node, 'readings'), qr/In "_hyper_1_6_chunk"/, 'thermos_check covers the chunks');

sql("CREATE INDEX askew ON $packed (device); UPDATE pg_index SET indkey = '1' WHERE indexrelid::regclass::text ~ 'askew'");
like(faults($node, 'readings'), qr/askew/, 'and their compressed rows');

done_testing();
