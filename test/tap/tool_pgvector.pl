# pgvector's indexes work on a thermos table, and WARM updates leave them alone.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

plan skip_all => 'THERMOS_FULL is not set' if !$ENV{THERMOS_FULL};

my $node = new_node('pgvector');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

plan skip_all => 'pgvector is not installed'
  if !sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'});

sub nearest
{
	my ($point) = @_;
	my $query = "SELECT id, last_seen FROM items ORDER BY embedding <-> '$point' LIMIT 3";
	my $settings = 'SET enable_seqscan = off; SET ivfflat.probes = 4;';

	like(sql("$settings EXPLAIN $query"), qr/Index Scan using near/, 'the search uses the index');
	return sql("$settings $query");
}

sub index_checksum
{
	return sql(q{SELECT md5(string_agg(get_raw_page('near', n::int), '' ORDER BY n))}
		  . q{ FROM generate_series(0, pg_relation_size('near') / 8192 - 1) n});
}

sql('CREATE EXTENSION vector');
for my $index ('hnsw (embedding vector_l2_ops)', 'ivfflat (embedding vector_l2_ops) WITH (lists = 4)')
{
	# The index is built over WARM chains, by parallel workers.
	sql(<<"SQL");
DROP TABLE IF EXISTS items;
CREATE TABLE items (id int PRIMARY KEY, last_seen int, embedding vector(2))
USING thermos WITH (fillfactor = 25, parallel_workers = 2);
CREATE INDEX ON items (last_seen);
INSERT INTO items SELECT g, 0, ARRAY[g, 0] FROM generate_series(1, 500) g;
UPDATE items SET last_seen = 1;
CREATE INDEX near ON items USING $index;
SQL
	my $before = index_checksum();

	sql('UPDATE items SET last_seen = 2');
	is(index_checksum(), $before, "$index: updating last_seen does not touch it");
	is(nearest('[10.1,0]'), "10|2\n11|2\n9|2", 'and it finds the new versions');

	sql(q{UPDATE items SET embedding = '[10.2,0]', last_seen = 3 WHERE id = 400; VACUUM items});
	like(nearest('[10.3,0]'), qr/\A400\|3\n10\|2\n11\|2\z/, 'a changed vector is found too');
	is_sound($node, 'items');
}

done_testing();
