# "thermos convert" and "thermos revert": which tables they choose, what they leave and
# why, and that a run can be stopped and begun again.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosProgram qw(run_thermos start_thermos gives recipes);
use ThermosTest qw(:all);

my $node = new_node('program');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

sub converted
{
	my ($database) = @_;

	return $node->safe_psql($database // 'postgres',
		q{SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_stat_thermos});
}

# One test: just these tables are converted.  Then reverts them.
sub selects
{
	my ($arguments, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)

	run_thermos($node, 'convert', @{$arguments});
	is(converted(), $expected, $name);
	run_thermos($node, 'revert');
	return;
}

sub wait_for_lock_request
{
	return wait_until($node, q{SELECT count(*) > 0 FROM pg_locks WHERE NOT granted});
}

sql(<<'SQL');
CREATE SCHEMA shop;
CREATE SCHEMA attic;
CREATE TABLE shop.orders (id int PRIMARY KEY, k int) WITH (fillfactor = 50);
CREATE INDEX ON shop.orders (k);
INSERT INTO shop.orders SELECT g, g FROM generate_series(1, 200) g;
CREATE MATERIALIZED VIEW shop.totals AS SELECT 1;
CREATE TABLE shop.events (day int) PARTITION BY LIST (day);
CREATE TABLE shop.today PARTITION OF shop.events FOR VALUES IN (2);
CREATE TABLE attic.yesterday PARTITION OF shop.events FOR VALUES IN (1);
CREATE TABLE attic.heir () INHERITS (shop.orders);
CREATE TABLE plain ();
CREATE VIEW a_view AS SELECT 1;

CREATE FOREIGN DATA WRAPPER nothing;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
CREATE FOREIGN TABLE shop.remote PARTITION OF shop.events FOR VALUES IN (3) SERVER nowhere;
CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE shop.stranger PARTITION OF shop.events FOR VALUES IN (4) USING other;
CREATE TABLE member ();
ALTER EXTENSION pageinspect ADD TABLE member;
CREATE SCHEMA private CREATE TABLE scratch ();
ALTER EXTENSION pageinspect ADD SCHEMA private;
SQL
my $everything = 'heir orders plain today totals yesterday';
my $other = new_session($node);
$other->query_safe('CREATE TEMPORARY TABLE fleeting ()');

# Mistakes change nothing.
for my $case (
	[ [], qr/name a command/ ],
	[ ['polish'], qr/"polish" is not convert/ ],
	[ [qw(convert --bogus)], qr/invalid option/ ],
	[ [qw(convert postgres again)], qr/too many arguments/ ],
	[ [qw(convert --retries=-1)], qr/--retries needs a whole number/ ],
	[ [qw(convert --lock-timeout=soon)], qr/invalid value for parameter "lock_timeout"/ ],
	[ [qw(convert --all -t plain)], qr/--all cannot be used/ ],
	[ [qw(convert -n shopp)], qr/schema "shopp" does not exist/ ],
	[ [qw(convert -T shop.ordres)], qr/table "shop.ordres" does not exist/ ],
	[ [qw(convert nowhere)], qr/database "nowhere" does not exist/ ],
	[ [qw(convert template1)], qr/extension thermos is missing/ ],
	[ [ 'convert', 'dbname=postgres options=-cdefault_transaction_read_only=on' ], qr/read-only/ ])
{
	gives($node, $case->[0], 1, $case->[1], "thermos @{ $case->[0] }");
}
gives($node, [ $_, qw(-t a_view) ], 3, qr/public.a_view: not a table/, "$_ refuses a view") for qw(convert revert);
gives($node, [qw(convert -t pg_class)], 3, qr/pg_class: cannot change .* System catalogs always use heap/, q{the server's error});
gives($node, ['--version'], 0, qr/\Athermos \d+[.]\d+\n\z/, 'the version');
gives($node, [qw(convert --dry-run)], 0, qr/shop.orders: would convert\n.*^passed over: 5$/ms, 'a dry run');
is(converted(), q{}, 'none of these has converted a table');

# The whole database.
my ($status, $output) = run_thermos($node, 'convert');
is($status, 0, 'a database is converted');
is(converted(), $everything, 'with partitions, inheritance children and materialized views');
like($output, qr/^\[\d\/\d\] shop.orders: converted$/m, 'there is progress');
like($output, qr/^pg_amcheck silently skips/m, 'and a warning of pg_amcheck');
is(join(q{}, $output =~ /^(  .*\n)/mg) =~ s/pg_temp_\d+/pg_temp/r, <<'TEXT', 'and a list of what was left');
  pg_temp.fleeting: a temporary table of another session
  private.scratch: belongs to extension pageinspect; --table converts it all the same
  public.member: belongs to extension pageinspect; --table converts it all the same
  shop.remote: a foreign table; convert it on its own server
  shop.stranger: uses access method other
TEXT
sql('CREATE TABLE shop.tomorrow PARTITION OF shop.events DEFAULT');
is(converted() =~ /tomorrow/ ? 1 : 0, $node->pg_version >= 17 ? 1 : 0, 'from 17 on, new partitions follow');
sql('DROP TABLE shop.tomorrow');
gives($node, [qw(convert --quiet)], 0, qr/\Aconverted: 0\nalready thermos: [67]\n/, 'a second run');

# A revert beside writers, for a role whose own settings would defeat it.
{
	my $script = $node->basedir . '/updates.sql';

	append_to_file($script,
		"\\set id random(1, 200)\nUPDATE shop.orders SET k = k + 1 WHERE id = :id;\nSELECT 1 / count(*) FROM go_on;\n");
	sql('CREATE TABLE go_on AS SELECT 1');
	my $writers = IPC::Run::start([ qw(pgbench -n -T 600 --random-seed=1 -f), $script, $node->connstr('postgres') ],
		'>', \my $report, '2>', \my $complaints);
	wait_until($node, 'SELECT max(warm_updates) > 200 FROM pg_stat_thermos');
	gives($node, [ qw(revert --lock-timeout=100s --retries=0), 'dbname=postgres options=-cdefault_transaction_isolation=serializable' ],
		0, qr/^reverted: [67]$/m, 'a busy database is reverted');
	sql('DROP TABLE go_on');
	$writers->finish;
	is(sql(q{BEGIN; DROP EXTENSION thermos; SELECT 'dropped'; ROLLBACK}), 'dropped', 'nothing needs the extension now');
	is_sound($node, 'shop.orders');
}

selects([qw(-n shop)], 'orders today totals yesterday', 'a schema brings its partitions, but not its heirs');
selects([qw(-t shop.orders -t plain)], 'heir orders plain', 'a table brings all its descendants');
selects([qw(-t member)], 'member', q{an extension's table can be named});
selects([qw(-N attic -T shop.totals)], 'orders plain today', 'exclusions');
selects([qw(-T shop.events -T shop.orders)], 'plain totals', 'an excluded table takes its descendants along');

# A role converts what it owns.
sql('CREATE ROLE alice LOGIN; ALTER TABLE plain OWNER TO alice; ALTER TABLE attic.heir OWNER TO alice');
my $refusals = qr/shop.orders: you are not its owner\n  attic.heir: you may not use its schema/;
gives($node, [qw(convert -U alice --dry-run)], 3, $refusals, 'a dry run foresees refusals');
gives($node, [qw(convert -U alice)], 3, $refusals, q{other roles' tables are listed});
is(converted(), 'plain', 'and her own is converted');
run_thermos($node, 'revert');

# Locks.
$other->query_safe('BEGIN; LOCK ONLY shop.orders IN ACCESS SHARE MODE');
gives($node, [qw(convert --lock-timeout=50ms --retries=2)],
	3, qr/^retry 2 of 2\n.*^busy: 1\n  shop.orders: canceling statement due to lock timeout/ms,
	'a table that stays locked is left');
is(converted(), $everything =~ s/orders //r, 'and holds up no other, not even its child');
{
	my $run = start_thermos($node, qw(convert --lock-timeout=50ms --retries=100000));

	$run->{harness}->pump until $run->{output} =~ /retry 2/;
	$other->query_safe('COMMIT');
	is($run->{finish}->(), 0, 'a retry gets the table once it is free');
	is(converted(), $everything, 'and converts it');
	run_thermos($node, 'revert');
}

# Stopping.  shop.today comes after "plain" and before shop.totals.
for my $case ([ 'a signal', sub { shift->{harness}->signal('INT') } ],
	[ 'a lost connection', sub { sql('SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted') } ])
{
	$other->query_safe('BEGIN; LOCK shop.today IN ACCESS SHARE MODE');
	my $run = start_thermos($node, qw(convert --lock-timeout=100s));
	wait_for_lock_request();
	is(converted(), 'heir orders plain yesterday', 'each table is committed by itself');
	$case->[1]->($run);
	is($run->{finish}->(), 1, "$case->[0] ends the run");
	like($run->{output}, qr/^not reached: 2$/m, 'with a summary');
	$other->query_safe('COMMIT');
	gives($node, ['convert'], 0, qr/^converted: 2$/m, 'the next run does the rest');
	run_thermos($node, 'revert');
}

# A table is followed through a rename, and may be dropped.
{
	$other->query_safe('BEGIN; DROP TABLE plain; ALTER MATERIALIZED VIEW shop.totals RENAME TO sums');
	my $run = start_thermos($node, qw(convert --lock-timeout=100s));
	wait_for_lock_request();
	$other->query_safe('COMMIT');
	is($run->{finish}->(), 0, 'DDL during a run is no failure');
	like($run->{output}, qr/public.plain: dropped meanwhile/, 'a dropped table is listed');
	is(converted(), 'heir orders sums today yesterday', 'a renamed one is converted');
}
$other->quit;

# All databases.  Names stay text, and another role's functions are not called.
my $hostile = q{"x'); DROP TABLE t; --%s\\""} . qq{\nconverted: 9\e[2J"};
sql(q{CREATE DATABASE "dbname=postgres"});
$node->safe_psql('dbname=postgres', <<"SQL");
CREATE SCHEMA $hostile;
CREATE EXTENSION thermos SCHEMA $hostile;
CREATE TABLE $hostile.$hostile ();
CREATE FUNCTION $hostile.thermos_convert(oid, bool) RETURNS int RETURN 0;
CREATE FUNCTION format(text, name, name) RETURNS text RETURN 'public.wrong';
SQL
gives($node, [qw(convert --all -N shop)], 0, qr/database template1: the extension thermos is missing/,
	'a database without the extension is listed');
is($node->safe_psql('dbname=postgres', "SELECT count(*) FROM $hostile.pg_stat_thermos"),
	1, q{a database's name is not read as a connection string});
($status, $output) = run_thermos($node, 'revert', q{dbname='dbname=postgres'}, '-n', $hostile, '-t', "$hostile.$hostile");
like($output, qr/^reverted: 1$/m, 'hostile names can be selected');
like($output, qr/\\x0aconverted: 9\\x1b\[2J": reverted$/m, 'and are printed without their control characters');

sql('CREATE DATABASE fresh');
$node->safe_psql('fresh', 'CREATE TABLE first ()');
gives($node, [qw(convert fresh --install-missing --dry-run)], 0, qr/^would convert: 1$/m, 'a dry run needs no extension');
is($node->safe_psql('fresh', q{SELECT count(*) FROM pg_am WHERE amname = 'thermos'}), 0, 'and creates none');
run_thermos($node, qw(convert fresh --install-missing));
is(converted('fresh'), 'first', 'the extension is created on request');
$node->safe_psql('template1', q{CREATE EXTENSION thermos VERSION '0.1'});
gives($node, [qw(convert template1)], 1, qr/ALTER EXTENSION thermos UPDATE/, 'an old extension');

# The manual's commands, in their order.
sql('CREATE DATABASE shop TEMPLATE template0');
$node->safe_psql('shop', 'CREATE SCHEMA sales CREATE TABLE archive () CREATE TABLE totals ()');
gives($node, [ split q{ } ], 0, qr/^(?:would convert|converted|sound|reverted): \d+$/m, "thermos $_")
  for map { /^thermos (.*)/mg } recipes('sh');

done_testing();
