# Release 0.1 damages tables.  Today's thermos_check finds the damage, and what the
# changelog prescribes repairs it.  Stale entries that it left where an expression follows
# a setting are no damage, and must not become any.
use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::RecursiveCopy;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

plan skip_all => $ENV{THERMOS_NO_RELEASE} // 'needs make test to build the release'
  if !$ENV{THERMOS_RELEASE_PREFIX};

my $node = PostgreSQL::Test::Cluster->new('empty');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

# Goes on with a copy of the stopped server's files.
sub start_on_copy
{
	my ($name, %options) = @_;
	my $copy = PostgreSQL::Test::Cluster->new($name, %options);

	PostgreSQL::Test::RecursiveCopy::copypath($node->data_dir, $copy->data_dir);
	chmod 0700, $copy->data_dir or croak "chmod: $!";
	$copy->append_conf('postgresql.conf', 'port = ' . $copy->port);
	$node = $copy;
	return $node->start;
}

sub kinds_of_fault
{
	my ($table) = @_;

	return sql("SELECT string_agg(DISTINCT fault, ', ') FROM thermos_check('$table')");
}

$node->init;
$node->append_conf('postgresql.conf', <<'CONF');
autovacuum = off
allow_in_place_tablespaces = on
default_table_access_method = thermos
CONF
start_on_copy('release', install_path => $ENV{THERMOS_RELEASE_PREFIX});
$node->safe_psql('postgres', 'SET default_table_access_method = heap; CREATE EXTENSION thermos; CREATE EXTENSION amcheck');

sql(<<'SQL');
CREATE TABLESPACE elsewhere LOCATION '';
CREATE TABLE moved (id int PRIMARY KEY, a int) WITH (fillfactor = 30);
CREATE INDEX ON moved (a);
INSERT INTO moved SELECT n, n FROM generate_series(1, 10) n;
BEGIN; ALTER TABLE moved SET TABLESPACE elsewhere; UPDATE moved SET a = a + 100; ROLLBACK;
SQL

# A load's map bits are still pending when a subtransaction swaps the file, loads more
# pages and fails.
my $files = PostgreSQL::Test::Utils::tempdir;
append_to_file("$files/narrow", join q{}, map { "-$_\t2020-01-01\n" } 1 .. 5);
append_to_file("$files/wide", "0\t" . 'x' x 50_000 . "\n");
append_to_file("$files/faulty", join q{}, map { "$_\t2020-01-01\n" } 1 .. 10_000, 1);
sql(<<"SQL") for qw(loaded refilled aged);
CREATE TABLE $_ (id int PRIMARY KEY, filler text, at timestamptz DEFAULT clock_timestamp());
DO \$\$ BEGIN
	TRUNCATE $_;
	COPY $_ (id, at) FROM '$files/narrow';
	COPY $_ (id, filler) FROM '$files/wide';
	BEGIN
		TRUNCATE $_;
		COPY $_ (id, at) FROM '$files/faulty';
	EXCEPTION WHEN unique_violation THEN NULL;
	END;
	COMMIT;
END \$\$
SQL
sql(<<'SQL');
INSERT INTO refilled (id) SELECT generate_series(1, 2000);
DELETE FROM refilled WHERE id > 0;
INSERT INTO aged (id) SELECT generate_series(1, 9000);
VACUUM (FREEZE) aged;
SQL

# The result of @# follows quote_all_identifiers.  Only "thinned" is vacuumed with that on.
sql('CREATE OPERATOR @# (RIGHTARG = text, FUNCTION = quote_ident)');
sql(<<"SQL") for qw(thinned whole);
CREATE TABLE $_ (id int PRIMARY KEY, a int, word text) WITH (fillfactor = 30);
CREATE INDEX ON $_ (a) WHERE @# word = 'x';
INSERT INTO $_ SELECT n, n, 'x' FROM generate_series(1, 10) n;
UPDATE $_ SET a = a + 100;
UPDATE $_ SET word = 'y' WHERE id > 2;
SQL
sql('SET quote_all_identifiers = on; VACUUM (INDEX_CLEANUP on) thinned');
$node->stop;

start_on_copy('today');

is(kinds_of_fault('moved'), 'stale entry', 'entries that outlived their marks are found');
sql('REINDEX TABLE moved');
is_sound($node, 'moved', 'REINDEX repairs them');
is_by_every_plan($node, 'SELECT count(*) FROM moved WHERE a > 0', 10, 'and each row comes once');

like(faults($node, 'loaded'), qr/wrong visibility map.*past the end/, 'map bits for pages that do not exist are found');
is(kinds_of_fault('refilled'), 'wrong visibility map', 'and so are those that rows have come under');
for my $table (qw(loaded refilled))
{
	sql("VACUUM FULL $table");
	is_sound($node, $table, "VACUUM FULL repairs $table");
	is_by_every_plan($node, "SELECT count(*) FROM $table WHERE id > 0", 0, 'for every plan');
}

like(kinds_of_fault('aged'), qr/damaged row/, 'so are rows that vacuum has skipped, and not frozen');
sql(q{ALTER TABLE aged SET ACCESS METHOD heap; SELECT thermos_convert('aged')});
is_sound($node, 'aged', 'a rewrite repairs them');
is_by_every_plan($node, 'SELECT count(*) FROM aged WHERE id > 0', 9000, 'and keeps them all');

is(kinds_of_fault('thinned'), 'missing entry', 'entries that a vacuum with other settings deleted are found');
sql('REINDEX TABLE thinned');
is(kinds_of_fault('whole'), q{}, 'stale entries in such an index are no fault');
sql('SET quote_all_identifiers = on; VACUUM (INDEX_CLEANUP on) whole');
for my $table (qw(thinned whole))
{
	is_sound($node, $table);
	is_by_every_plan($node, "SELECT id FROM $table WHERE a > 0 AND @# word = 'x'", "1\n2", "$table has each row once");
}

done_testing;
