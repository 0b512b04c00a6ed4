# thermos_check finds the damage that release 0.1 could do by losing marks or by keeping a
# wrong entry, and REINDEX repairs it.
use strict;
use warnings FATAL => 'all';

use Test::More;
use TestLibrary qw(build_library);
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node);

# Without these counts, thermos notices neither direct updates nor swapped files.
my $node = new_warm_node('lost_marks', conf => ['track_counts = off']);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

sub new_tables
{
	my ($method, $key) = @_;

	sql('DROP TABLE IF EXISTS t, twin');
	for my $table ([ 't', $method ], [ 'twin', 'thermos' ])
	{
		my ($name, $using) = @{$table};

		sql(<<"SQL");
CREATE TABLE $name (id int PRIMARY KEY, k int) USING $using;
CREATE INDEX ${name}_k ON $name ($key);
INSERT INTO $name VALUES (1, 1), (2, 2);
SQL
	}
	return;
}

sub swap_files
{
	my @suffixes = @_;

	return sql(join q{}, map { <<"SQL" } @suffixes);
UPDATE pg_class a SET relfilenode = b.relfilenode FROM pg_class b
WHERE (a.relname, b.relname) IN (('t$_', 'twin$_'), ('twin$_', 't$_'));
SQL
}

sub is_found_and_repaired
{
	my ($key, $damage) = @_;
	my $query = "SELECT id FROM t WHERE $key > 0";

	like(faults($node, 't'), qr/t_k/, "thermos_check finds $damage");
	sql('REINDEX TABLE t');
	is_sound($node, 't', 'and REINDEX repairs it');
	return is_by_every_plan($node, $query, "1\n2", 'for every plan');
}

new_tables('thermos', 'k');
sql('BEGIN; UPDATE twin SET k = k + 10; ROLLBACK');
swap_files('_k');
is_found_and_repaired('k', 'the entries of an update whose marks were rolled back');

my $library = build_library(<<'INIT', prelude => <<'PRELUDE');
Relation table = table_open(RelnameGetRelid("t"), RowExclusiveLock);
SysScanDesc scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);
HeapTuple row = heap_modify_tuple_by_cols(systable_getnext(scan), table->rd_att, 0, NULL, NULL, NULL);

CatalogTupleUpdate(table, &row->t_self, row);
systable_endscan(scan);
table_close(table, NoLock)
INIT
#include "access/genam.h"
#include "access/heapam.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
PRELUDE

for my $afterwards ('SELECT', 'VACUUM (INDEX_CLEANUP off) t')
{
	new_tables('thermos', 'k');
	sql("UPDATE t SET k = k + 10; LOAD '$library'; $afterwards");
	is_found_and_repaired('k', "a version that C code left unmarked, after $afterwards");
}

new_tables('heap', 'k');
sql('UPDATE twin SET k = k + 10');
swap_files(q{}, '_pkey', '_k');
is_found_and_repaired('k', 'stale entries under a heap table');

sql(<<'SQL');
CREATE FUNCTION group_of(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN RETURN CASE current_setting('application_name') WHEN 'coarse' THEN 1 ELSE k END; END $$
SQL
new_tables('thermos', 'group_of(k)');
sql('SET thermos.trust_index_functions = on; SET application_name = coarse; UPDATE t SET k = k + 10');
is_found_and_repaired('group_of(k)', 'an entry that a function wrongly called unchanged');

# The entry was made while the index could still compress the value.
sql(<<'SQL');
CREATE TABLE long_key (v text) USING thermos;
ALTER TABLE long_key ALTER v SET STORAGE external;
CREATE INDEX ON long_key (v);
UPDATE pg_attribute SET attstorage = 'x' WHERE attrelid = 'long_key_v_idx'::regclass;
INSERT INTO long_key VALUES (repeat('a', 8000));
ALTER TABLE long_key ALTER v SET STORAGE external;
SQL
like(faults($node, 'long_key'), qr/wrong entry.*too long for the index/, 'thermos_check finds a value that REINDEX refuses');
sql('ALTER TABLE long_key ALTER v SET STORAGE extended');
is_sound($node, 'long_key', 'and letting the index compress it again repairs that');

done_testing;
