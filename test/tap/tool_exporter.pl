# postgres_exporter serves every count of pg_stat_thermos, with the query that the
# docs give, to a role that may only monitor.
use strict;
use warnings FATAL => 'all';

use FindBin;
use HTTP::Tiny;
use IPC::Run;
use PostgreSQL::Test::Cluster;
use Test::More;
use ThermosOrders qw(:all);
use ThermosTest qw(:all);
use Time::HiRes qw(usleep);

plan skip_all => 'THERMOS_TOOLS is not set' if !$ENV{THERMOS_TOOLS};

my $node = new_node('exporter');
my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();

$node->safe_psql('postgres',
	'CREATE ROLE exporter LOGIN IN ROLE pg_monitor;' . create_orders() . update_orders());

local $ENV{DATA_SOURCE_NAME} = $node->connstr('postgres') . ' user=exporter sslmode=disable';
my $exporter = IPC::Run::start(
	[
		'prometheus-postgres-exporter', "--web.listen-address=$address",
		"--extend.query-path=$FindBin::RealBin/../../docs/postgres_exporter.yaml"
	],
	'>', \my $log, '2>&1');

END
{
	local $? = 0;
	$exporter->kill_kill if $exporter;
}

my $client = HTTP::Tiny->new(proxy => undef, http_proxy => undef);
my $response;
until (($response = $client->get("http://$address/metrics"))->{success})
{
	$exporter->pump_nb;
	die "the exporter ended: $log\n" if !$exporter->pumpable;
	usleep(50_000);
}

my %served = $response->{content} =~ /^pg_stat_thermos_(\w+)\{.*relname="orders".*\} (\S+)$/mg;
my %counted = split /[|\n]/, $node->safe_psql('postgres', <<'SQL');
SELECT key, value
FROM pg_stat_thermos s,
     jsonb_each_text(to_jsonb(s) - '{relid,schemaname,relname,stats_since}'::text[])
SQL

cmp_ok(delete $served{stats_since}, '>=', $^T, 'it tells when counting began');
is($served{warm_updates}, 1000, 'and of the WARM updates');
is_deeply(\%served, \%counted, 'every count is there');
unlike($response->{content}, qr/^# TYPE pg_stat_thermos_\w+ untyped/m, 'each with its type');

done_testing();
