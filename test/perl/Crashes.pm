# Ways to crash a server, and settings to crash it under.
package Crashes;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils;
use Time::HiRes qw(time usleep);

our @EXPORT_OK = qw(crash_conf kill_process kill_server stop_immediately set_checksums);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# For new_node()'s conf.
sub crash_conf
{
	return ('restart_after_crash = on', 'max_connections = 12', 'shared_buffers = 16MB');
}

sub _wait_for
{
	my ($what, $condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	until ($condition->())
	{
		croak "timed out waiting for $what" if time > $deadline;
		usleep(5000);
	}
	return;
}

sub _postmaster
{
	my ($node) = @_;

	return (split /\n/, slurp_file($node->data_dir . '/postmaster.pid'))[0];
}

sub _children
{
	my ($pid) = @_;

	return grep { (eval { slurp_file("/proc/$_/stat") } // q{}) =~ /\) \S $pid / }
	  map { m{(\d+)$} } glob '/proc/[0-9]*';
}

# A zombie counts: in a container there may be nobody to reap it.
sub _is_dead
{
	my ($pid) = @_;

	return (eval { slurp_file("/proc/$pid/stat") } // ') Z ') =~ /\) Z /;
}

# Each crash returns when no process is left that could write, and gives the function
# that brings the server back.

# kill -9 of one process, after which the postmaster recovers by itself.
sub kill_process
{
	my ($node, $pid) = @_;
	my $offset = -s $node->logfile;
	my $logged = sub {
		my ($message) = @_;

		_wait_for($message, sub { index(slurp_file($node->logfile, $offset), $message) >= 0 });
	};

	kill 'KILL', $pid or croak "could not kill process $pid: $!";
	$logged->('all server processes terminated');
	return sub { $logged->('ready to accept connections') };
}

# kill -9 of every process.  The postmaster is stopped first, to start no more.
sub kill_server
{
	my ($node) = @_;
	my $postmaster = _postmaster($node);

	kill 'STOP', $postmaster;
	_wait_for('the postmaster to stop', sub { slurp_file("/proc/$postmaster/stat") =~ /\) T / });
	my @children = _children($postmaster);
	kill 'KILL', @children;
	$node->kill9;
	_wait_for('the processes to die', sub { !grep { !_is_dead($_) } $postmaster, @children });

	unlink $node->data_dir . '/postmaster.pid', $node->host . '/.s.PGSQL.' . $node->port . '.lock';
	return sub { $node->start };
}

sub stop_immediately
{
	my ($node) = @_;

	$node->stop('immediate');
	return sub { $node->start };
}

# Leaves the node stopped.
sub set_checksums
{
	my ($node, $wanted) = @_;
	my $current = $node->safe_psql('postgres', 'SHOW data_checksums');

	$node->stop;
	system_or_bail('pg_checksums', '--no-sync', $wanted eq 'on' ? '--enable' : '--disable', $node->data_dir)
	  if $current ne $wanted;
	return;
}

1;
