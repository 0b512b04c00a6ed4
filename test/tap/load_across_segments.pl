# With checksums on, a load runs into the table's second file, and across five
# pages of the visibility map.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

plan skip_all => 'writes 1 GB; set THERMOS_FULL' if !$ENV{THERMOS_FULL};

my $node = new_node('main', extra => ['--data-checksums'], conf => ['shared_buffers = 128MB']);
my $rows = 2**17 + 100;

sub sql { my ($text) = @_; return $node->safe_psql('postgres', $text) }

# One row to a page.
sql(<<"SQL");
CREATE TABLE t USING thermos WITH (fillfactor = 10) AS
SELECT generate_series(1, $rows) AS id, repeat('x', 400) AS pad;
ALTER TABLE t ADD PRIMARY KEY (id);
SQL
ok(-s $node->data_dir . q{/} . sql(q{SELECT pg_relation_filepath('t')}) . '.1', 'the table has a second file');

$node->stop;
command_ok([ 'pg_checksums', '--check', '--pgdata', $node->data_dir ], 'the checksums are right');
$node->start;

is(sql('SELECT count(*), sum(id), sum(length(pad)) FROM t'),
	join(q{|}, $rows, $rows * ($rows + 1) / 2, $rows * 400), 'all rows are there');
is(sql('SELECT count(pad) FROM t WHERE id BETWEEN 131001 AND 131100'), 100, 'the key finds rows in both files');
is(sql(q{SELECT * FROM pg_visibility_map_summary('t')}), "$rows|$rows", 'all pages are marked');

done_testing();
