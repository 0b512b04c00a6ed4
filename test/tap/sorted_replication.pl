# A subscriber sorts the entries of its first copy and of large transactions (S2, S5).
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

plan skip_all => 'runs only with THERMOS_FULL' if !$ENV{THERMOS_FULL};

my $publisher = new_node('publisher', allows_streaming => 'logical', conf => ['logical_decoding_work_mem = 64kB']);
my $subscriber = new_node('subscriber', preload => 1, conf => ['wal_retrieve_retry_interval = 50ms']);
my $sorted = 0;

sub load
{
	my ($from, $to) = @_;
	return "INSERT INTO t SELECT g, md5(g::text), g % 5 FROM generate_series($from, $to) g;";
}

sub is_replicated
{
	my ($name) = @_;
	my $query = q{SELECT count(*), sum(hashtext(k)) FROM t WHERE k > ''};
	my $before = $sorted;

	$publisher->wait_for_catchup('changes');
	is_by_every_plan($subscriber, $query, $publisher->safe_psql('postgres', $query), "$name: the same rows");
	is_sound($subscriber, 't', "$name: sound");
	$sorted = $subscriber->safe_psql('postgres', 'SELECT sum(entries_sorted) FROM pg_stat_thermos');
	return cmp_ok($sorted, '>', $before + 1000, "$name: entries were sorted");
}

$publisher->safe_psql('postgres',
	'CREATE TABLE t (id int PRIMARY KEY, k text, kind int); CREATE PUBLICATION everything FOR TABLE t;' . load(1, 2000));
$subscriber->safe_psql('postgres', <<"SQL");
CREATE TABLE t (id int PRIMARY KEY, k text, kind int) USING thermos;
CREATE INDEX ON t (k);
CREATE INDEX ON t (kind);
CREATE SUBSCRIPTION changes CONNECTION '@{[ $publisher->connstr ]} dbname=postgres' PUBLICATION everything
WITH (streaming = @{[ $subscriber->pg_version >= 16 ? 'parallel' : 'on' ]});
SQL
$subscriber->wait_for_subscription_sync($publisher, 'changes');
is_replicated('the first copy');

my %transactions = (
	'inserts' => load(2001, 4000),
	'updates of old rows' => 'UPDATE t SET k = md5(k), kind = kind + 1 WHERE id <= 2000;',
	'keys of new rows that change and return' => load(4001, 6000)
	  . q{UPDATE t SET k = k || 'x' WHERE id > 5900; UPDATE t SET k = rtrim(k, 'x') WHERE id > 5900;},
	'rolled back savepoints' => load(6001, 8000) . 'SAVEPOINT s;' . load(8001, 10000) . 'ROLLBACK TO s;',
	'truncation' => load(10001, 12000) . 'TRUNCATE t;' . load(1, 1000));
for my $name (sort keys %transactions)
{
	$publisher->safe_psql('postgres', "BEGIN; $transactions{$name} COMMIT");
	is_replicated($name);
}

done_testing();
