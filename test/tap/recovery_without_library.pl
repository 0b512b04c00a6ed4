# Crash recovery needs no thermos: every record is one of PostgreSQL's own.
use strict;
use warnings FATAL => 'all';

use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use TwinWorkload;

# The installation is shared, so this server uses a copy that can be taken away.
my ($installed) = run_command([ 'pg_config', '--pkglibdir' ]);
my $library = PostgreSQL::Test::Utils::tempdir . '/thermos.so';
copy("$installed/thermos.so", $library) or die "could not copy the library: $!";

my $node = new_node('main', conf => ['wal_level = replica']);
$node->safe_psql('postgres', "UPDATE pg_proc SET probin = '$library' WHERE probin = '\$libdir/thermos' OR probin = 'thermos'");
$node->append_conf('postgresql.conf', "shared_preload_libraries = '$library'");
$node->restart;

my $workload = TwinWorkload->new($node);
$workload->run($node, 20);

# No checkpoint comes after this, so each kind of record is replayed.
$node->safe_psql(
	'postgres',
	TwinWorkload::on_twins(<<'SQL'));
UPDATE updated@ SET a = 999 - a WHERE id % 5 = 0;
VACUUM (FREEZE, INDEX_CLEANUP on) updated@;
UPDATE updated@ SET a = 999 - a WHERE id % 7 = 0;
INSERT INTO appended@ SELECT 0, i FROM generate_series(1, 500) i;
REFRESH MATERIALIZED VIEW copied@;
SQL
$node->stop('immediate');

rename $library, "$library.away" or die "could not move the library: $!";
$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
my $offset = -s $node->logfile;
$node->start;
ok($node->log_contains(qr/redo done at/, $offset), 'the server recovers');
like(
	($node->psql('postgres', 'TABLE updated'))[2],
	qr/could not access file "\Q$library\E"/,
	'the library is indeed gone');
cmp_ok($node->safe_psql('postgres', 'SELECT count(*) FROM updated_twin'), '>', 0, 'heap tables work');

rename "$library.away", $library or die "could not move the library back: $!";
$workload->is_intact($node, 'with the library back');

done_testing();
