# pgBackRest backs up WARM chains, in full and incrementally, and restores them to
# a point in time and to the end of the archive.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosOrders qw(:all);
use ThermosTest qw(:all);

plan skip_all => 'THERMOS_TOOLS is not set' if !$ENV{THERMOS_TOOLS};

my $work = PostgreSQL::Test::Utils::tempdir;
my @pgbackrest = ('pgbackrest', "--config=$work/pgbackrest.conf", '--stanza=test');

# Every update is to be WARM, and a page that the background writer has pinned is not pruned.
my $node = new_node('source', allows_streaming => 1, checksums => 1, conf => ['bgwriter_lru_maxpages = 0']);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

append_to_file("$work/pgbackrest.conf", <<"CONF");
[global]
repo1-path=$work/repository
repo1-retention-full=2
repo1-bundle=y
lock-path=$work
spool-path=$work
log-level-file=off
log-level-console=warn
compress-type=lz4
start-fast=y
[test]
pg1-path=@{[ $node->data_dir ]}
pg1-socket-path=@{[ $node->host ]}
pg1-port=@{[ $node->port ]}
CONF
$node->append_conf('postgresql.conf',
	"archive_mode = on\narchive_command = '@pgbackrest archive-push %p'");
$node->restart;
command_ok([ @pgbackrest, 'stanza-create' ], 'stanza-create');

# It would warn of a page that fails its checksum.
sql(create_orders() . update_orders());
command_like([ @pgbackrest, qw(--type=full backup) ], qr/\A\z/, 'a full backup');
sql('VACUUM orders;' . update_orders());
command_like([ @pgbackrest, qw(--type=incr backup) ], qr/\A\z/, 'an incremental backup');

sql(update_orders());
my $midway = orders_of($node);
sql(q{SELECT pg_create_restore_point('midway');} . 'VACUUM orders;' . update_orders());
my $final = orders_of($node);
is(sql('SELECT warm_updates FROM pg_stat_thermos'), 4000, 'all those updates were WARM');
command_ok([ @pgbackrest, 'check' ], 'the last segment is archived');
$node->stop;

sub restore
{
	my (@options) = @_;

	command_ok([ @pgbackrest, qw(--delta --archive-mode=off), @options, 'restore' ],
		"restore @options");
	$node->start;
	wait_until($node, 'SELECT NOT pg_is_in_recovery()');
	return;
}

restore(qw(--type=name --target=midway --target-action=promote));
has_orders($node, $midway, 'restored to a point in time');
$node->stop;
restore();
has_orders($node, $final, 'restored to the end');

done_testing();
