# A dump of tables with suspect chains restores as thermos tables, or as heap.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use TwinWorkload;

plan skip_all => 'runs only with THERMOS_FULL' if !$ENV{THERMOS_FULL};

my $node = new_node('main');
my $workload = TwinWorkload->new($node);
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';

# A restore fills a materialized view by refreshing it.
$workload->run($node, 30);
$node->safe_psql('postgres', TwinWorkload::on_twins('REFRESH MATERIALIZED VIEW copied@;'));
my $contents = TwinWorkload::contents($node, TwinWorkload::TABLES);

$node->command_ok([ qw(pg_dump --no-sync -Fd -j2 -f), $dump, 'postgres' ], 'pg_dump');

# Returns the names of the thermos tables.
sub restore
{
	my @options = @_;

	$node->safe_psql('template1', 'DROP DATABASE postgres; CREATE DATABASE postgres');
	$node->command_ok([ qw(pg_restore --exit-on-error -d postgres), @options, $dump ], "pg_restore @options");
	is(TwinWorkload::contents($node, TwinWorkload::TABLES), $contents, 'the rows are the same');
	return $node->safe_psql('postgres', q{SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_stat_thermos});
}

# Both of these load into tables that are new in the transaction.
for my $option ('--jobs=2', '--single-transaction')
{
	is(restore($option), join(q{ }, sort(TwinWorkload::TABLES())), 'the tables keep their access methods');
	$workload->is_intact($node, 'and are intact');
}
is(restore('--no-table-access-method'), q{}, 'or all become heap tables');

done_testing();
