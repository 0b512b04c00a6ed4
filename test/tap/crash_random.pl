# A crash at a random moment loses no acknowledged commit, keeps nothing else, and
# leaves the tables sound.  THERMOS_CRASHES sets the number of crashes.
use strict;
use warnings FATAL => 'all';

use Crashes qw(:all);
use POSIX qw(ceil);
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use Time::HiRes qw(usleep);
use TwinWorkload;

# Checksums, and then settings.
my @setups = (
	[ 'off', 'shared_buffers = 512kB', 'wal_level = replica', 'thermos.compact_freeze = on' ],
	[ 'off', 'shared_buffers = 16MB', 'wal_level = minimal', 'thermos.compact_freeze = off' ],
	[ 'on', 'shared_buffers = 16MB', 'wal_level = replica' ],
	[ 'on', 'shared_buffers = 512kB', 'wal_level = logical' ]);
my $crashes = $ENV{THERMOS_CRASHES} // ($ENV{THERMOS_SOAK} ? 500 : $ENV{THERMOS_FULL} ? 12 : 4);

my $node = new_node(
	'main',
	preload => 1,
	conf => [ crash_conf(), 'wal_skip_threshold = 16kB', 'thermos.settle_delay = 10ms' ]);
my $workload = TwinWorkload->new($node);

# Each looks up its victim beforehand, and gives the function that strikes.
my @ways = (
	[
		'kill -9 of the checkpointer' => sub {
			my $pid = $node->safe_psql('postgres',
				q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'});

			return sub { kill_process($node, $pid) };
		}
	],
	[ 'kill -9 of every process' => sub { sub { kill_server($node) } } ],
	[ 'immediate shutdown' => sub { sub { stop_immediately($node) } } ]);

sub crash_once
{
	my ($number) = @_;
	my ($way, $aim) = @{ $ways[ $number % @ways ] };
	my $strike = $aim->();

	$workload->start($node, 40);
	$workload->wait_for_commits(1 + int rand 30);
	usleep(rand 5000);
	my $recover = $strike->();
	$workload->finish(crashed => 1);
	$recover->();
	return $workload->is_intact($node, "crash $number: $way");
}

my $done = 0;

SETUP: for my $setup (@setups)
{
	my ($checksums, @settings) = @{$setup};

	note "checksums $checksums, @settings";
	set_checksums($node, $checksums);
	$node->append_conf('postgresql.conf', join "\n", @settings);
	$node->start;
	crash_once(++$done) or last SETUP for 1 .. ceil($crashes / @setups);
}

$node->stop;
command_ok([ 'pg_checksums', '--check', $node->data_dir ], 'every page has its checksum');
unlike(
	slurp_file($node->logfile),
	qr/\bPANIC:|terminated by signal (?!9\b)/,
	'the server never crashed by itself');
diag "$done crashes, $workload->{committed} commits" if $ENV{THERMOS_SOAK} || $ENV{THERMOS_CRASHES};

done_testing();
