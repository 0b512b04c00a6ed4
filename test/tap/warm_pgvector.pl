# An update of a btree's key leaves an HNSW index alone, and its searches still find the row.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

my ($shared) = run_command([ 'pg_config', '--sharedir' ]);
plan skip_all => 'pgvector is not installed' if !-e "$shared/extension/vector.control";

my $node = new_node('vectors');
my $fingerprint = <<'SQL';
SELECT md5(string_agg(get_raw_page('t_embedding', block::int), '' ORDER BY block))
FROM generate_series(0, pg_relation_size('t_embedding') / 8192 - 1) block
SQL
my $nearest = q{SELECT id, last_seen FROM t ORDER BY embedding <-> '[7.1,0]' LIMIT 3};

$node->safe_psql('postgres', <<'SQL');
CREATE EXTENSION vector;
CREATE TABLE t (id int, embedding vector(2), last_seen int) USING thermos WITH (fillfactor = 30);
INSERT INTO t SELECT i, ARRAY[i, 0], 0 FROM generate_series(1, 30) i;
CREATE INDEX t_embedding ON t USING hnsw (embedding vector_l2_ops);
CREATE INDEX ON t (last_seen);
SQL

my $before = $node->safe_psql('postgres', $fingerprint);
$node->safe_psql('postgres', 'UPDATE t SET last_seen = id');
is($node->safe_psql('postgres', $fingerprint), $before, 'the HNSW index is not touched');
is_by_every_plan($node, $nearest, "6|6\n7|7\n8|8", 'its searches find the new versions');

$node->safe_psql('postgres', q{UPDATE t SET embedding = '[7,0.5]', last_seen = 1 WHERE id = 20; VACUUM t});
is_by_every_plan($node, $nearest, "7|7\n8|8\n20|1", 'and a changed vector, after vacuum');
is_sound($node, 't');
done_testing;
