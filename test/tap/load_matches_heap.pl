# Loads into tables of random shapes give heap's rows: on the primary, on a
# standby that checks each record against its page, and in logical decoding.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $seed = $ENV{THERMOS_SEED} // 1;
my $shapes = $ENV{THERMOS_SOAK} ? 200 : $ENV{THERMOS_FULL} ? 6 : 3;
srand $seed;
note "seed $seed";

# Each type, and a value of it for row number g.
my %fixed = (
	'bool' => 'g % 3 = 0',
	'"char"' => 'chr(65 + g % 26)',
	'int2' => 'g % 30000',
	'int4' => '-g',
	'int8' => 'g * 4294967311',
	'float8' => 'g / 7.0');
my %other = (
	'uuid' => 'md5(g::text)',
	'macaddr' => 'left(md5(g::text), 12)',
	'numeric' => 'g / 3.0',
	'int8[]' => 'array_fill(g, ARRAY[g % 20])',
	'timetz' => q{'00:00+03'::timetz + g * interval '1 s'},
	'int2vector' => 'g % 100 || $$ 7$$',
	'varchar' => q{repeat('v', g % 140)},
	'text' => q{CASE g % 97 WHEN 0 THEN noise(g, 200) WHEN 1 THEN repeat('z', 9000)}
	  . ' WHEN 2 THEN noise(g, 60) ELSE g::text END');
my %value_of = (%fixed, %other);

my $node = new_node(
	'primary',
	allows_streaming => 'logical',
	conf => [ q{wal_consistency_checking = 'heap,heap2'}, 'max_wal_size = 1GB' ]);
my $standby = new_standby($node, 'standby');

sub sql { my ($text) = @_; return $node->safe_psql('postgres', $text) }
sub pick { my @choices = @_; return $choices[ rand @choices ] }

sql(<<'SQL');
CREATE FUNCTION noise(g int, n int) RETURNS text IMMUTABLE
	RETURN (SELECT string_agg(md5((g + i)::text), '') FROM generate_series(1, n) i);
SELECT pg_create_logical_replication_slot('changes', 'test_decoding');
SQL

# The first shapes are sure to cover by-value columns alone, and TOAST.
sub create_source
{
	my ($shape) = @_;
	my @choices = sort keys %{ $shape % 3 == 1 ? \%fixed : \%value_of };
	my @types = map { pick(@choices) } 1 .. pick(1, 3, 9, 20);
	my @values;

	push @types, 'text' if $shape % 3 == 2;
	for my $type (@types)
	{
		my $every = pick(1000, 1000, 7, 2);

		push @values,
		  "CASE WHEN g % $every <> 1 THEN ($value_of{$type})::$type END AS c" . @values;
	}
	my $list = join q{, }, @values;
	my $rows = 300 + int rand 900;
	sql("CREATE UNLOGGED TABLE source AS SELECT g AS id, $list FROM generate_series(1, $rows) g");
	return join q{, }, 'id', map { "c$_" } 0 .. $#types;
}

# Every route into a table, for one access method, in the schema of that name.
sub load_script
{
	my ($method, $columns, $fillfactor, $file) = @_;
	my $with = "WITH (fillfactor = $fillfactor)";

	return <<"SQL";
CREATE SCHEMA $method;
SET search_path = $method, public;
SET default_table_access_method = $method;
CREATE TABLE created $with AS SELECT * FROM source;
SELECT array_append(ARRAY[id], 1) AS expanded, $columns INTO selected FROM source;
CREATE UNLOGGED TABLE sorted $with AS SELECT * FROM source ORDER BY id DESC;
CREATE MATERIALIZED VIEW refreshed $with AS SELECT * FROM source;
REFRESH MATERIALIZED VIEW refreshed;

CREATE TABLE altered $with AS SELECT * FROM source;
ALTER TABLE altered DROP c0, ADD added int DEFAULT 5;
INSERT INTO altered (id) SELECT -id FROM source;
ALTER TABLE altered ALTER id TYPE int8;

BEGIN;
CREATE TABLE copied (LIKE source, PRIMARY KEY (id)) $with;
COPY copied FROM '$file';
COMMIT;

CREATE TABLE reused (gone int8, LIKE source, PRIMARY KEY (id)) $with;
ALTER TABLE reused DROP gone;
INSERT INTO reused SELECT * FROM source;
DELETE FROM reused WHERE id % 3 > 0;
VACUUM reused;
COPY reused FROM '$file' WHERE id % 3 = 1;
VACUUM reused;
INSERT INTO reused SELECT * FROM source WHERE id % 3 = 2;

CREATE TEMP TABLE fleeting $with AS SELECT * FROM source;
INSERT INTO fleeting SELECT * FROM fleeting;
CREATE TABLE kept AS SELECT * FROM fleeting ORDER BY id;
SQL
}

sub digests
{
	my ($where, $schema, @tables) = @_;

	return $where->safe_psql(
		'postgres',
		join q{},
		map {
			"SELECT '$_', count(*), md5(string_agg(md5(t::text), '' ORDER BY md5(t::text))) FROM $schema.$_ t;"
		} @tables);
}

# Bit 4 of t_infomask marks a TOAST pointer, whose bytes differ from table to table.
sub layouts
{
	my ($schema) = @_;

	return sql(<<"SQL");
SELECT md5(string_agg(
	concat_ws(' ', t_ctid, lp_off, lp_len, t_infomask & 15, t_infomask2, t_hoff, t_bits,
		CASE t_infomask & 4 WHEN 0 THEN t_data END), ',' ORDER BY t, blkno, lp))
FROM unnest(ARRAY['$schema.created', '$schema.selected']) t,
	pg_visibility_map(t::regclass), heap_page_items(get_raw_page(t, blkno))
SQL
}

sub decoded_inserts
{
	return sql(<<'SQL');
SELECT count(*), md5(string_agg(md5(substr(data, strpos(data, '.'))), '' ORDER BY n))
FROM pg_logical_slot_get_changes('changes', NULL, NULL) WITH ORDINALITY c(lsn, xid, data, n)
WHERE data LIKE 'table %: INSERT:%'
SQL
}

my @logged = qw(created selected refreshed altered copied reused kept);
my $file = $node->basedir . '/rows';

for my $shape (1 .. $shapes)
{
	my $columns = create_source($shape);
	my $fillfactor = pick(100, 100, 70, 20);
	my $settings =
	    $shape % 6 == 5 ? 'SET thermos.batch_loads = off;'
	  : $shape % 6 == 0 ? 'SET thermos.freeze_on_load = off;'
	  : q{};
	my %decoded;

	sql("COPY source TO '$file'");
	for my $method (qw(heap thermos))
	{
		sql($settings . load_script($method, $columns, $fillfactor, $file));
		$decoded{$method} = decoded_inserts();
	}

	my $expected = digests($node, 'heap', @logged);
	is(digests($node, 'thermos', @logged), $expected, "shape $shape: heap's rows");
	is(digests($node, 'thermos', 'sorted'), digests($node, 'heap', 'sorted'),
		"shape $shape: heap's rows, unlogged");
	like($decoded{heap}, qr/^\d{4,}\|/, "shape $shape: rows are decoded");
	is($decoded{thermos}, $decoded{heap}, "shape $shape: heap's changes");
	is(layouts('thermos'), layouts('heap'), "shape $shape: heap's bytes, where heap puts them");
	is_by_every_plan($node, "SELECT id FROM thermos.$_ WHERE id > 0",
		undef, "shape $shape: the index of $_")
	  for qw(copied reused);
	is( sql(<<'SQL'), 0, "shape $shape: the visibility map is true");
SELECT count(*)
FROM pg_class, unnest(ARRAY[oid, nullif(reltoastrelid, 0)]) t,
	LATERAL (SELECT pg_check_frozen(t) UNION ALL SELECT pg_check_visible(t)) faults
WHERE relnamespace = 'thermos'::regnamespace AND relkind IN ('r', 'm')
SQL

	$node->wait_for_catchup($standby);
	is(digests($standby, 'thermos', @logged), $expected, "shape $shape: the standby's rows");
	sql('DROP SCHEMA heap, thermos CASCADE; DROP TABLE source');
}

# A function uses the table in subtransactions, while rows are queued (L2).
sql(<<'SQL');
CREATE FUNCTION change(fails bool) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO interrupted SELECT -count(*) FROM interrupted;
	RETURN 1 / (NOT fails)::int;
EXCEPTION WHEN division_by_zero THEN
	RETURN 0;
END $$;
SQL
for my $call ('change(false)', 'change(true)', 'change(true) + change(true) + change(false) + change(true)')
{
	my ($heap, $thermos) = map {
		sql(<<"SQL") . decoded_inserts()
CREATE TABLE interrupted USING $_ AS
SELECT CASE g WHEN 600 THEN $call ELSE g END AS n FROM generate_series(1, 700) g;
SELECT count(*), sum(n) FROM interrupted;
DROP TABLE interrupted;
SQL
	} qw(heap thermos);

	is($thermos, $heap, "heap's rows and changes from a load that calls $call");
}

sql('CREATE TABLE parent (id int) PARTITION BY RANGE (id)');
my $initial_copy = new_session($node);
$initial_copy->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql(<<'SQL');
BEGIN;
CREATE TABLE child PARTITION OF parent DEFAULT USING thermos;
COPY parent FROM stdin;
1
\.
COMMIT;
SQL
is($initial_copy->query_safe('SELECT count(*) FROM parent'),
	0, 'an older snapshot does not see rows of a new partition that decoding will deliver');
$initial_copy->quit;

sql(<<'SQL');
CREATE TABLE counted (n int8) USING thermos;
CREATE FUNCTION recount(int8, int) RETURNS int8 LANGUAGE plpgsql
AS 'BEGIN RETURN (SELECT count(*) FROM counted); END';
CREATE AGGREGATE rows_so_far(int) (sfunc = recount, stype = int8);
INSERT INTO counted
SELECT rows_so_far(g) FILTER (WHERE g = 100) OVER (ORDER BY g) FROM generate_series(1, 100) g;
SQL
is(sql('SELECT max(n) FROM counted'), 99, 'a function inside an aggregate sees every earlier row');
$node->wait_for_catchup($standby);

done_testing();
