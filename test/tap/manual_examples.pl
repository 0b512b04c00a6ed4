# Each example of the manual is read from its page and run, in the page's order.  It must
# succeed, print what the page shows, and have the effect that the page promises.
use strict;
use warnings FATAL => 'all';

use Manual qw(examples_of run_example is_as_shown);
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

# The harness's tests of the packages run make, and tool_exporter.pl runs the exporter.
my $RUN_ELSEWHERE = qr/\A(?:make|prometheus-postgres-exporter)\b/;

my $node = new_node('manual', conf => [ 'wal_level = replica', 'max_wal_senders = 2', 'shared_buffers = 64MB' ]);
my $directory = PostgreSQL::Test::Utils::tempdir;

sub sql { my ($sql, $database) = @_; return $node->safe_psql($database // 'shop', $sql); }

# The database's tables, each with its access method.
sub methods
{
	my ($database) = @_;

	return sql(<<'SQL', $database);
SELECT string_agg(relname || ' ' || amname, ', ' ORDER BY relname)
FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE relkind IN ('r', 'm') AND c.oid >= 16384
  AND relnamespace <> 'information_schema'::regnamespace
SQL
}

# The bytes of WAL of each EXPLAIN's top node.
sub wal_bytes
{
	my ($output) = @_;

	return $output =~ /^ {3}WAL: .*bytes=(\d+)/mg;
}

# Runs a page in a new database "shop".
#
#   setup => SQL                 what the page takes for granted
#   after => {heading => sub}    gets all that the examples under a heading have printed
#   skip => {heading => reason}
#   own_figures => heading       its estimates depend on the server's past and version
#   own_output => 1              the output shown is that of another database
sub run_page
{
	my ($page, %options) = @_;
	my @examples = grep { $_->{text} !~ $RUN_ELSEWHERE } examples_of($page);
	my %checks = %{ $options{after} // {} };
	my %printed;

	sql('DROP DATABASE IF EXISTS shop (FORCE); CREATE DATABASE shop', 'postgres');
	sql($options{setup}) if $options{setup};
	return subtest $page => sub {
		while (my $example = shift @examples)
		{
			my $heading = $example->{heading};
			my $check = @examples && $examples[0]{heading} eq $heading ? undef : delete $checks{$heading};

			if (my $reason = $options{skip}{$heading})
			{
				note "$heading: skipped, as $reason";
				next;
			}
			my $output = run_example($node, $example, $directory);

			$printed{$heading} .= $output;
			if ($example->{shown} && !$options{own_output})
			{
				my @both = ($output, $example->{shown});

				@both = map { s/\d+/0/gr =~ s/: 0% of that[^;]*//r } @both if $heading eq ($options{own_figures} // q{});
				is_as_shown(@both, "$heading: prints what is shown");
			}
			$check->($printed{$heading}, \%printed) if $check;
		}
		is(join(q{, }, sort keys %checks), q{}, 'no check has lost its example');
	};
}

my $two_tables = <<'SQL';
CREATE EXTENSION thermos;
CREATE TABLE orders (id int PRIMARY KEY, a int, b int) USING thermos;
CREATE INDEX ON orders (a);
CREATE INDEX ON orders (b);
INSERT INTO orders SELECT g, g, g FROM generate_series(1, 10) g;
UPDATE orders SET a = -a;
CREATE TABLE jobs AS SELECT 1 AS id;
SQL

run_page(
	'README.md',
	after => {
		'See it work' => sub {
			my ($heap, $thermos) = wal_bytes(shift);

			cmp_ok($thermos * 2, '<', $heap, 'the second update logs less than half as much');
		}
	});

run_page(
	'docs/getting-started.md',
	own_figures => '1. Ask which tables would gain',
	after => {
		'3. Watch the gain' => sub {
			my ($output, $printed) = @_;

			cmp_ok((wal_bytes($output))[0] * 2, '<', (wal_bytes($printed->{'A table to try it on'}))[0],
				'the update logs less than half as much');
		},
		'4. Check' => sub { unlike(shift, qr/[(]/, 'no fault is found') },
		'5. Go back, if you wish' => sub { is(methods(), 'orders heap', 'the table is heap again') },
		'New tables' => sub {
			sql('CREATE TABLE later ()');
			is(methods(), 'jobs thermos, later thermos, orders heap, sales thermos', 'new tables are thermos');
		}
	});

run_page(
	'docs/how-it-works.md',
	setup => 'CREATE EXTENSION thermos',
	after => {
		'Room on the page' => sub {
			cmp_ok(sql(q{SELECT warm_updates FROM pg_stat_thermos WHERE relname = 'sensors'}),
				'>', 3000, 'most updates are WARM');
		}
	});
run_page('docs/large-values.md', setup => 'CREATE EXTENSION thermos');

my $old = new_session($node);
my $pid = $old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_backend_pid()');
run_page(
	'docs/when-to-use.md',
	setup => 'SELECT pg_current_xact_id()',
	after => { 'Finding old snapshots' => sub { like(shift, qr/\A.*\n.*\n *$pid /, 'the oldest comes first') } });
$old->quit;

sub is_restored
{
	my ($database, $methods, $has_thermos) = @_;

	is(methods($database), $methods, "$database has $methods");
	return is(sql(q{SELECT sum(a), EXISTS (SELECT FROM pg_am WHERE amname = 'thermos') FROM orders}, $database),
		"-55|$has_thermos", 'with the rows, and the extension only if it was wanted');
}

run_page(
	'docs/backups.md',
	setup => $two_tables,
	skip => { $node->pg_version < 17 ? ('Restoring without thermos' => 'it needs PostgreSQL 17') : () },
	after => {
		'Dumps' => sub { is_restored('copy', 'jobs heap, orders thermos', 't') },
		'Restoring into thermos' => sub { is_restored('converted', 'jobs thermos, orders thermos', 't') },
		'Restoring without thermos' => sub { is_restored('plain', 'jobs heap, orders heap', 'f') },
		'Restoring an existing dump without thermos' =>
		  sub { is_restored('elsewhere', 'jobs heap, orders heap', 'f') }
	});

run_page(
	'docs/whole-database.md',
	setup => 'CREATE EXTENSION amcheck; CREATE SCHEMA sales; CREATE TABLE orders (); CREATE TABLE sales.archive ()',
	own_output => 1,
	after => {
		'Converting' => sub { is(methods(), 'archive thermos, orders thermos', 'all is converted') },
		'Reverting' => sub { is(methods(), 'archive heap, orders heap', 'and reverted') }
	});

# The remaining pages preload a library.
$node->append_conf('postgresql.conf', q{shared_preload_libraries = 'pg_stat_statements'});
$node->restart;
run_page(
	'docs/advice.md',
	setup => <<'SQL',
CREATE EXTENSION thermos;
CREATE TABLE orders (id int PRIMARY KEY, customer int, product int, price int) WITH (fillfactor = 40);
INSERT INTO orders SELECT n, n, n, n FROM generate_series(1, 5000) n;
CREATE INDEX ON orders (customer);
CREATE INDEX ON orders (product);
CREATE INDEX ON orders (price);
CREATE TABLE accounts (id int PRIMARY KEY, token int UNIQUE) WITH (fillfactor = 40);
INSERT INTO accounts SELECT n, n FROM generate_series(1, 100) n;
ANALYZE;
SELECT pg_stat_force_next_flush();
SELECT pg_stat_reset();
UPDATE orders SET price = -price WHERE id > 0;
UPDATE accounts SET token = -token;
SELECT pg_stat_force_next_flush();
SQL
	after => {
		'Following the advice' => sub { is(methods(), 'accounts heap, orders thermos', 'what gains is converted') }
	});

run_page(
	'docs/operations.md',
	setup => "$two_tables SELECT thermos_convert('jobs')",
	after => {
		'Preloading' => sub {
			is(sql('SHOW thermos.wal_resource_id'), 128, 'the library is preloaded');
			sql('UPDATE orders SET a = 0');
		},
		'Monitoring' => sub { like(shift, qr/orders +[|] +20 [|].*orders +[|] +100 [|]/s, 'the updates show') },
		'Bloat' => sub { like(shift, qr/orders_a_idx +[|] +[1-9]/, 'and their stale entries') },
		'Checking' => sub { unlike(shift, qr/[(]/, 'no fault is found') },
		'Leaving' => sub {
			is(methods(), 'jobs heap, orders heap', 'both ways lead to heap');
			sql(q{SELECT thermos_convert('orders')});
		},
		'Removing the library' => sub {
			is(methods() . sql(q{SELECT amname FROM pg_am WHERE amname = 'thermos'}),
				'jobs heap, orders heap', 'the tables outlive the extension');
		}
	});

run_page(
	'docs/page-life.md',
	setup => 'CREATE EXTENSION thermos; CREATE TABLE loaded USING thermos AS SELECT generate_series(1, 20000)',
	after => {
		'Which setting gives which saving' => sub { like(shift, qr/loaded +[|] +[1-9]/, 'frozen pages show') },
		'Compact freezing' => sub { is(sql('SHOW thermos.compact_freeze'), 'on', 'the setting is accepted') }
	});

done_testing();
