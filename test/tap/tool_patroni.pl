# Patroni fails over from a primary that dies under WARM updates and vacuums.  No
# acknowledged update is lost, and the old primary comes back as a standby.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use JSON::PP;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosOrders qw(:all);
use ThermosTest qw(:all);
use Time::HiRes qw(usleep);

plan skip_all => 'THERMOS_TOOLS is not set' if !$ENV{THERMOS_TOOLS};

# Patroni runs the servers; these objects only choose their places, and query them.
my @nodes = map { PostgreSQL::Test::Cluster->new($_) } qw(east west);
my $work = PostgreSQL::Test::Utils::tempdir;
my $user = getpwuid $<;
my %running;

# Patroni needs TCP, which other users of this machine can reach.
my $password = join q{}, map { int rand 1e9 } 1 .. 4;

sub free_address { return '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port(); }

# Raft needs a third member to keep its majority.
my %raft_address = map { $_ => free_address() } qw(east west arbiter);

sub launch
{
	my ($program, $name, %config) = @_;
	my $file = "$work/$name.yml";

	$config{raft} = {
		data_dir => "$work/$name",
		password => $password,
		self_addr => $raft_address{$name},
		partner_addrs => [ map { $raft_address{$_} } grep { $_ ne $name } keys %raft_address ]
	};
	unlink $file;
	append_to_file($file, encode_json(\%config));
	$running{$name} = IPC::Run::start([ $program, $file ],
		'>>', "$PostgreSQL::Test::Utils::log_path/tool_patroni_$name.log", '2>&1');
	return;
}

sub launch_member
{
	my ($node) = @_;
	my ($api, $address) = (free_address(), '127.0.0.1:' . $node->port);

	return launch(
		'patroni', $node->name,
		scope => 'thermos',
		name => $node->name,
		restapi => {
			listen => $api,
			connect_address => $api,
			authentication => { username => $user, password => $password }
		},
		watchdog => { mode => 'off' },
		bootstrap => {
			initdb => [ 'data-checksums', 'no-sync', { 'auth-host' => 'scram-sha-256' } ],
			dcs => {
				ttl => 20,
				loop_wait => 1,
				retry_timeout => 8,
				primary_start_timeout => 0,
				synchronous_mode => JSON::PP::true,
				postgresql => { use_pg_rewind => JSON::PP::true }
			}
		},
		postgresql => {
			listen => $address,
			connect_address => $address,
			data_dir => $node->data_dir,
			pgpass => "$work/pgpass_" . $node->name,
			basebackup => { checkpoint => 'fast' },
			authentication => {
				superuser => { username => $user, password => $password },
				replication => { username => 'copier', password => $password }
			},
			parameters => {
				unix_socket_directories => $node->host,
				shared_preload_libraries => 'thermos',
				autovacuum_naptime => 1,
				wal_keep_size => '1GB',
				fsync => 'off'
			}
		});
}

sub await_output
{
	my ($command, $pattern) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;    ## no critic (ProhibitPackageVars)

	until ((run_command($command))[0] =~ $pattern)
	{
		die "timed out waiting for: @{$command}\n" if time > $deadline;
		usleep(200_000);
	}
	return;
}

# Unlike wait_until(), this bears with a server that is down.
sub await
{
	my ($node, $query) = @_;

	return await_output([ qw(psql -XAt -c), $query, $node->connstr('postgres') ], qr/\At\z/);
}

# Patroni stops its server when it is told to end.
END
{
	local $? = 0;
	$running{$_}->kill_kill(grace => 30) for grep { $running{$_} } qw(east west arbiter);
}

my ($east, $west) = @nodes;
my $is_synchronous = q{SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'};

launch('patroni_raft_controller', 'arbiter');
launch_member($east);
await($east, q{SELECT count(*) = 1 FROM pg_roles WHERE rolname = 'copier'});
$east->safe_psql('postgres', 'CREATE EXTENSION thermos; CREATE EXTENSION amcheck;' . create_orders());
launch_member($west);
await($east, $is_synchronous);

# Patroni fails over only to a standby that it has recorded as synchronous.
await_output([ 'patronictl', '-c', "$work/west.yml", 'list', 'thermos' ], qr/Sync Standby/);

append_to_file("$work/load.sql",
	"\\set id random(1, 1000)\nUPDATE orders SET price = price + 1 WHERE id = :id;\n");
my $load = IPC::Run::start(
	[ qw(pgbench -n -c 4 -T 600 --random-seed=1 -f), "$work/load.sql", $east->connstr('postgres') ],
	'>', \my $report, '2>', \my $complaints);
await($east, 'SELECT warm_updates > 2000 AND stale_entries_removed > 0 FROM pg_stat_thermos');

my ($postmaster) = split /\n/, slurp_file($east->data_dir . '/postmaster.pid');
kill 'QUIT', $postmaster;
$load->finish;
my ($acknowledged) = $report =~ /actually processed: (\d+)/;

await($west, 'SELECT NOT pg_is_in_recovery()');
my $kept = $west->safe_psql('postgres', 'SELECT sum(price - id) FROM orders');
ok($kept >= $acknowledged && $kept <= $acknowledged + 4,
	"the new primary has all $acknowledged acknowledged updates: $kept");
has_orders($west, undef, 'after the failover');

await($west, $is_synchronous);
$west->safe_psql('postgres',
	'VACUUM orders; SET synchronous_commit = remote_apply;' . update_orders());
has_orders($east, orders_of($west), 'the old primary follows the new');

done_testing();
